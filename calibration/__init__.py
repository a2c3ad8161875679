"""Measuring a circuit and fitting its twin."""
