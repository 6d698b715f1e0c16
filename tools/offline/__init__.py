"""The parts of `make bundle` and `make gpu-wheels`."""
