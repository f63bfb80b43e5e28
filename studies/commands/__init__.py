"""One module for each subcommand of `cosim`, registered in `studies.cli.COMMANDS`."""
