"""Bad input, as against a fault in the program."""

import netlists.errors
from link.errors import InputError as InputError

INPUT_ERRORS = (InputError, netlists.errors.InputError)
"""What to catch for bad input. `link` and `netlists` share no code, so each has its own class."""
