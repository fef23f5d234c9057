"""This package bounds the time and memory that requests and connections can take."""
