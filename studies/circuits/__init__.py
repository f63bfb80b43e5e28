"""The reports and figures of the commands that take a circuit."""
