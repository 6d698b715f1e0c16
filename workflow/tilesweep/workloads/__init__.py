"""Reading users' workloads and shapes as problems."""
