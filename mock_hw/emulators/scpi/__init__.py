"""SCPI instrument emulators."""
