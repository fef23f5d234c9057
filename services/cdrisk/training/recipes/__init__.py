"""Recipes are read and checked here. The TOML files beside this code are the built-in recipes."""
