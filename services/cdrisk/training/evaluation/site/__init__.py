"""A published model meets a site's own patients: validation, and recalibration."""
