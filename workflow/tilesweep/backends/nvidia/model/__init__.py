"""The prior that predicts a GPU kernel's time."""
