"""This package writes a report on a cohort, which is meant to be read before training on it."""
