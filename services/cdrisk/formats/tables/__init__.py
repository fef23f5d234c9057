"""This package reads tables as people and lab systems save them.

A file becomes `sheets` of records, and a sheet with a header is a `grid`. `results` turns a grid's rows into events,
from what `readings` makes of their tests and `identity` of their patients and times.
"""
