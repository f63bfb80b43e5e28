"""The errors that the package raises on purpose. Any other is a fault in the program."""


class InputError(ValueError):
    """A netlist or a bench that cannot be simulated as given. The message names the cause."""


class RunError(RuntimeError):
    """Valid work could not be done, as when a library is missing. The message says what to do."""


class SimulationError(RunError):
    """A solver found no answer for this circuit at this point. A search may try another."""
