"""One module a kind of input, which names its recipe section's class `SECTION`."""
