"""The network that a placement is for, from the words of a command line."""

from dataclasses import fields

from cosim.errors import InputError
from cosim.scenarios.reading import Overrides, override_settings
from link.checks import require_choice
from link.network.embedded import EmbeddedNetwork
from link.network.model import Wifi
from link.network.ns3 import Ns3Network


def make_network(
    backend: str = "embedded", overrides: Overrides = (), seed: int = 0
) -> EmbeddedNetwork | Ns3Network:
    """A back end whose `Wifi` has the changes in `overrides`, such as `["load_bps=1e6"]`."""
    require_choice(("embedded", "ns3"), backend=backend)
    changes = {".".join(key): value for key, value in override_settings(overrides).items()}
    known = [field.name for field in fields(Wifi)]
    for key, value in changes.items():
        if key not in known:
            raise InputError(f"the network has no setting {key!r}: it has {', '.join(known)}")
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{key} must be a plain number, such as 20 or 500e3, got {value!r}")
    wifi = Wifi(**changes)
    return Ns3Network(wifi, seed=seed) if backend == "ns3" else EmbeddedNetwork(wifi)
