"""A library as a server offers it: behind keys, with uploads, and with indexing in another process."""
