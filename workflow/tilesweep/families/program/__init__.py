"""A user's whole program as a family: its marks, its CATLASS tiles, and its variants."""
