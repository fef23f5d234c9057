"""Each module is one kind of input, and names the class of its recipe section `SECTION`."""
