"""Choosing a round's trials, and cutting them into shards."""
