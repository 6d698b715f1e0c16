"""Reading the Ascend profiler's output as problems."""
