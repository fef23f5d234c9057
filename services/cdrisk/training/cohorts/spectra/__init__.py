"""Only training does these things with spectra."""
