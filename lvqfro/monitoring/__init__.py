"""Is tonight's source sound? Drift, breaks and leaks."""
