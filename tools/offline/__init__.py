"""The parts of `make bundle`."""
