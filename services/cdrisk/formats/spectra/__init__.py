"""This package reads MALDI-TOF spectra as instruments and their software export them."""
