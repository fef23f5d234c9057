"""This package validates a published model on a site's own patients."""
