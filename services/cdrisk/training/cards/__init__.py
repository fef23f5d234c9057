"""A model card is one HTML file that needs no other file."""
