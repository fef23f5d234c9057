"""This package reads results and merges from HL7 version 2, and writes risks in it."""
