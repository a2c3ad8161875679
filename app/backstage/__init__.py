"""What the window has done for it, mostly in other processes. Nothing here knows Qt."""
