"""Training a model on a version: `lvqfro.train`."""
