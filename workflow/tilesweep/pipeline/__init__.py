"""The sweep: settings resolved against families and chips, and one function per stage."""
