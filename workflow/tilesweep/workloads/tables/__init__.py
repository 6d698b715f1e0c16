"""From tables of shapes to problems."""
