"""The ops whose inputs are integers or narrow floats, with scales."""
