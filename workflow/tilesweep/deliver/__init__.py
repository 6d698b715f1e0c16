"""What a user reads at the end."""
