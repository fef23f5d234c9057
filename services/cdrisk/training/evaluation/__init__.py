"""This package measures a model on patients that it has not seen."""
