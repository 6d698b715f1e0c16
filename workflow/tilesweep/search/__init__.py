"""The cost model, and the choice of what to try next."""
