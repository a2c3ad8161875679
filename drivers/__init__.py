"""Instruments, benches and recording files."""
