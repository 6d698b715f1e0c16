"""The `tilesweep tiling` commands."""
