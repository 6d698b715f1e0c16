"""Finding NPUs, and running kernels on them."""
