"""The scikit-learn face: the samplers, `evaluate`, and corrected probabilities."""
