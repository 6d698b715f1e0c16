"""Building with nvcc."""
