"""Arrow columns to matrices and back."""
