"""Chips, as data."""
