"""Encoding, tasks, readouts, campaigns, studies and tuning."""
