"""The Python API, which `cdrisk` exports and the command line calls."""
