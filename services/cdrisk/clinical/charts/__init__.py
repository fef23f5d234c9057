"""Each patient's results in all their versions, and the merges between patients."""
