"""Long-term memory: facts and conversation turns, on the same storage and search as documents."""
