from .spice.library import NgspiceMissingError as NgspiceMissingError
from .spice.library import find_library as find_library
from .spice.session import ngspice_version as ngspice_version
from .spice.session import stop_workers as stop_workers
from .text import read_text as read_text
