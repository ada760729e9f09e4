"""Validation with Great Expectations."""
