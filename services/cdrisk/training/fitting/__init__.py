"""Selection, tuning, calibration and the decision rule are fitted around a learner, on training rows alone."""
