"""Watching a bench: short NARMA-10 shots, one after another, as traces and as running scores."""
