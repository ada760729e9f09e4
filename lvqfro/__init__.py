"""Rebalance imbalanced training tables with fuzzy rules."""
