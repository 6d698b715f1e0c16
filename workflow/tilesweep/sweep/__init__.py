"""From settings to what will be tuned."""
