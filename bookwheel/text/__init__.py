"""Text analysis, the same at index and query time."""
