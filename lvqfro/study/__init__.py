"""The paper's comparison of samplers."""
