"""From what users write to problems."""
