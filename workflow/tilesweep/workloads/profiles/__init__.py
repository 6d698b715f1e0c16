"""From the Ascend profiler's output to problems."""
