"""The errors that are raised on purpose. Any other is a fault in the program.

`link` and `netlists` share no code, so each has its own classes. Raise `link`'s, and catch both.
"""

import netlists.errors
from link.errors import InputError as InputError
from link.errors import RunError as RunError
from link.errors import SimulationError as SimulationError

INPUT_ERRORS = (InputError, netlists.errors.InputError)
"""Bad input. These are kinds of `ValueError`."""
RUN_ERRORS = (RunError, netlists.errors.RunError)
"""Valid work that could not be done. These are kinds of `RuntimeError`."""
SIMULATION_ERRORS = (SimulationError, netlists.errors.SimulationError)
"""Those of `RUN_ERRORS` in which a solver found no answer for the values given."""
INFEASIBLE_ERRORS = (*INPUT_ERRORS, *SIMULATION_ERRORS)
"""All that a search may read as a point that it cannot use. A killed worker is not among them."""
