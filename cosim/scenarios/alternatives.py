"""Which keys of a scenario an override takes the place of."""

from cosim.scenarios.axes import INPUT_KEY, POWER_AXIS
from cosim.scenarios.harvester import displace_harvester
from cosim.scenarios.hops import FREE_SPACE, NLOS_KEYS
from cosim.scenarios.protocols import displaced_protocol_keys
from cosim.scenarios.reading import Key, Settings
from cosim.scenarios.storage import displaced_storage_keys
from cosim.scenarios.values import any_case
from cosim.scenarios.waveform import displace_waveform
from link.relay.protocol import USERS

# Keys that set the same thing, of which an override on one side displaces the other side.
_ALTERNATIVES = [
    ("threshold_db", "rate_bps_hz"),
    ("noise_dbm", "bandwidth_hz noise_figure_db"),
    ("csi_error", "pilot_symbols"),
    ("estimator", "csi_error pilot_symbols"),
    ("sweep.input_dbm", POWER_AXIS),
    ("harvester.antenna", "harvester.source_ohm"),
    *((f"{user}.threshold_db", f"{user}.rate_bps_hz") for user in USERS),
    *((f"{user}.path_loss_db", f"{user}.distance_m") for user in USERS),
    *((f"{hop}.rician_k", f"{hop}.k_from_elevation") for hop in ("relay", *USERS)),
]


def _name(key: Key) -> str:
    """The dotted name of the key that a setting gives a value, or a list of values."""
    name = ".".join(key)
    return name if key == INPUT_KEY else name.removeprefix("sweep.").removeprefix("axes.")


def displace(settings: Settings, changes: Settings) -> None:
    """Remove the settings to which one of `changes` is the alternative."""
    changed = {_name(key) for key in changes}
    dropped = set(changed)
    changed -= {_name(key) for key, value in changes.items() if value is False}
    for pair in _ALTERNATIVES:
        for new, old in (pair, pair[::-1]):
            if changed.intersection(new.split()):
                dropped.update(old.split())
    for hop in ("relay", *USERS):
        place = any_case((settings | changes).get((hop, "environment"), FREE_SPACE))
        if place == FREE_SPACE and changes.get((hop, "los_probability")) == 1:
            dropped.update(f"{hop}.{key}" for key in NLOS_KEYS)
    named = {tuple(_name(key).split(".")): value for key, value in changes.items()}
    dropped |= displaced_protocol_keys(named) | displaced_storage_keys(named)
    displace_harvester(settings, named)
    displace_waveform(settings, named)
    if ("harvester", "model") in named:
        changes.setdefault(("harvester", "model"), named["harvester", "model"])
    for key in [key for key in settings if _name(key) in dropped]:
        del settings[key]
