"""The `tilesweep` command and its subcommands."""
