"""Training turns a recipe and its cohort into a published model. `study.py` is the place to start reading."""
