"""The one search. Start at search.py."""
