"""The catalogue of analytes, and the reading of a lab's values, units and words."""
