"""Instrument emulators, wired to one simulated board."""
