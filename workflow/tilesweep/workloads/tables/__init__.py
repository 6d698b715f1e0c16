"""Reading tables of shapes as problems."""
