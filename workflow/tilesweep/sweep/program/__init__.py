"""From the settings of `program=FILE` to what will be tuned, and how it is run."""
