"""The default backend: a SQLite catalogue, with FAISS and tantivy as caches that follow it."""
