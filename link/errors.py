"""The errors that the package raises on purpose. Any other is a fault in the program."""


class InputError(ValueError):
    """An argument, a setting or a file that cannot be used. The message names the cause."""


class RunError(RuntimeError):
    """Valid work could not be done, as when a library is missing. The message says what to do."""


class SimulationError(RunError):
    """A numerical method found no answer for these values. A search may try others."""


class NoDensityError(InputError):
    """Quadrature was asked of a fading law that can only be sampled."""
