"""The stored schema, as Pydantic models. Quick to import."""
