"""The analytical cost model. docs/model.md describes it."""
