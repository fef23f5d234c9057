"""A stool profile as a model's input."""
