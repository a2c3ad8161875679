"""A stand-in for NI's C library."""
