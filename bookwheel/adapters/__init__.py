"""Memory where agents live. Each module serves one framework, and only that module imports it."""
