"""The lab window."""
