"""Our own AscendC kernels."""
