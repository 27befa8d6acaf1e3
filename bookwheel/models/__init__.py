"""Embedders and rerankers: one narrow interface each, and three engines behind them."""
