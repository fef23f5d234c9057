"""All of training builds on these types and tools."""
