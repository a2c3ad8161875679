"""Bench files, and opening the benches that they describe."""
