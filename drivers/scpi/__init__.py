"""SCPI transport, AWG and oscilloscope drivers."""
