"""A report on a cohort, to read before training on it."""
