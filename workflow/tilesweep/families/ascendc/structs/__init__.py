"""The structs of run-time tilings, their rules, and pp_matmul's heuristic."""
