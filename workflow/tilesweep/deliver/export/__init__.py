"""A folder of kernels that builds into a library without tilesweep."""
