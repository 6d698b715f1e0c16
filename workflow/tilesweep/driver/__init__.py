"""The Snakefile's Python side, and all else that touches Snakemake's or Slurm's internals."""
