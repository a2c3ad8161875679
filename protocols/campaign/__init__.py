"""Planning, running and storing campaigns."""
