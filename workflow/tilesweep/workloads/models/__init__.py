"""From a language model's config to problems."""
