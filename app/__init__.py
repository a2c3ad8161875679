"""Command line, lab window and reports."""
