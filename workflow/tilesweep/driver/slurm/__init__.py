"""Submitting a run's jobs to Slurm."""
