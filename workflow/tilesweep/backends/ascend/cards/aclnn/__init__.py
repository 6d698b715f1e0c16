"""CANN's own operators, which winners on an NPU are timed against."""
