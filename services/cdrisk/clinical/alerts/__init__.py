"""The one policy that decides what people are told, and when they are paged."""
