"""Find the fastest correct GEMM tile for each shape."""

__version__ = "0.1.0"
