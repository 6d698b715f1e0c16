"""Finding GPUs, and running kernels on them."""
