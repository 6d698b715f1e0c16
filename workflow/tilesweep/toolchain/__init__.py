"""Compilers, and building kernels in batches."""
