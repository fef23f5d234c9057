"""What training alone does with spectra."""
