"""Trained readouts."""
