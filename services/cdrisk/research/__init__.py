"""These tools study a cohort and its sequences. No model needs them in order to train or serve."""
