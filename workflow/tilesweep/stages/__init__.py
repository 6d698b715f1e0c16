"""One module for each rule of the workflow, and what runs them."""
