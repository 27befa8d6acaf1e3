"""Measuring retrieval on labelled questions, and tuning a store to them."""
