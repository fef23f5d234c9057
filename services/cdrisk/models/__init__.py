"""This package keeps models on disk, runs them, and follows which ones are active."""
