"""msTuner's flags and file formats."""
