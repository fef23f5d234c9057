"""Each kind of model input says how it is picked, turned into features and described when it is missing."""
