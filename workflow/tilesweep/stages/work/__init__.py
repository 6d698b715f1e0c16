"""A sweep's work folder, and the files that jobs leave in it for each other."""
