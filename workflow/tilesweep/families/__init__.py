"""Kernel families: a declaration and a template each."""
