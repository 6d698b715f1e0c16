"""The structs that a host passes to a kernel at run time, their heuristics and their rules."""
