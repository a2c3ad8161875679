"""The NI-DAQmx driver."""
