"""The figures and reports of the commands that only the relay has."""
