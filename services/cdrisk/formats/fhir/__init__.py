"""This package reads results from FHIR R4, and writes risks in it."""
