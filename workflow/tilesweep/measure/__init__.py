"""Verifying and timing kernels on a device."""
