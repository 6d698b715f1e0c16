"""Slurm: what a cluster has, what a job was given, and Snakemake's executor for it."""
