"""A version's column profiles, for users."""

from lvqfro.outputs.profile import read_profile

__all__ = ["read_profile"]
