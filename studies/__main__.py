"""`python -m studies` is the `cosim` command."""

from studies.cli import main

main()
