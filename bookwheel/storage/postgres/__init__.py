"""A library in PostgreSQL, with pgvector."""
