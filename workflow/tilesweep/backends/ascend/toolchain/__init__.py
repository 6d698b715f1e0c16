"""Building with CANN, or for the emulator."""
