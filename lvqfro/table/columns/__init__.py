"""What a column means: its role, its grid, and its values as a model's input."""
