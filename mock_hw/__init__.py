"""Simulated circuits and instruments."""
