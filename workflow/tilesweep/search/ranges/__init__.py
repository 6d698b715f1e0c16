"""Finding a few kernels for a range of M. Tables have a row a kernel, and a column a cell of M."""
