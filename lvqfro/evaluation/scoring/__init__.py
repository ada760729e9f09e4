"""Fitting a classifier on a bounded sample, and scoring its predictions."""
