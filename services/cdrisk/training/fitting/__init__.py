"""What is fitted around a learner, on training rows alone: selection, calibration and the decision."""
