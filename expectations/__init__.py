"""Validation. Only `engine`, `guarantees` and `suites` load Great Expectations, which is slow."""
