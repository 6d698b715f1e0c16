"""The emulator as a device, and its clock and traces."""
