"""Fuzzy rules, and the methods that draw from a class's own rules: LVQFRO, FRO and joint."""
