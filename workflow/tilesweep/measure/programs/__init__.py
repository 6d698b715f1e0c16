"""Running a user's whole program, and judging whether it was right."""
