"""The error that bad input raises, so that it can be told from a fault in the program."""


class InputError(ValueError):
    """An argument, a setting or a file that cannot be used. The message names the cause."""
