"""The registry of models on disk, the running of one model, and the set that serves."""
