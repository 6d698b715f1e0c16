"""The basic types and helpers that every layer shares."""
