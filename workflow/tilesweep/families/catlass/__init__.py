"""Kernels built from the user's CATLASS checkout."""
