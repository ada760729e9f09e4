"""What people read about a version, drawn only from its stored files."""
