"""The error that bad input raises, so that it can be told from a fault in the program."""


class InputError(ValueError):
    """A netlist or a bench that cannot be simulated as given. The message names the cause."""
