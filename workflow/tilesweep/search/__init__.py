"""The guided search, which chooses the kernels to try next."""
