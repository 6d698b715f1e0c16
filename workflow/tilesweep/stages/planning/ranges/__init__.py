"""Planning the rounds of a range of M, which follow the search at its anchors."""
