"""Reading settings as users give them: arguments, files, lists of values and durations."""
