"""This package has the catalogue of analytes, and reads a lab's values, units and words."""
