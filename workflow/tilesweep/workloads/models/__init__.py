"""Deriving problems from a language model's config."""
