"""What turns `docs/`, the docstrings, the schemas and the commands into the site."""
