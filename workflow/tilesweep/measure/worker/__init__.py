"""The child process, which verifies and times kernels."""
