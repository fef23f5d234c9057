"""A cohort is read here: its samples, their labels and the measurements of each input."""
