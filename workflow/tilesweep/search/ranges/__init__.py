"""Finding a few kernels for a range of M. docs/ranges.md has the method."""
