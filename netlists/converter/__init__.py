"""The boost converter: its design, and its mean behaviour from simulated pulses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
