"""One optimiser for every command: ranges, the `--vary` syntax, and the search itself."""
