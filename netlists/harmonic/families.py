"""The one MOSFET that is sampled in full for all those of its model card and length.

Widths, fingers and junctions are set to fixed values, so that the choice depends on nothing but
the device. A poor choice costs time and no accuracy: `tables` measures the difference in ngspice.
"""

import functools
import math
from dataclasses import replace

from netlists.harmonic.devices import Device
from netlists.syntax import join_assignments, number, split_assignments

_BSIM4_LEVELS = (14, 54)
_WIDTH_M = 20e-6
_FINGER_M = 2e-6
_WIDEST_BIN = 12
# Smaller than a real device's, so that the difference is no larger than the device's own current.
_JUNCTION_M = 0.1e-6
_THRESHOLD_STEP_V = 0.04


def _on_ladder(value: float, rung: float) -> float:
    """The nearest of `rung` times a power of four."""
    return rung * 4.0 ** round(math.log(value / rung, 4)) if value > 0 else 0.0


@functools.lru_cache(256)
def relative(device: Device) -> tuple[Device, float] | None:
    """The device that stands for a MOSFET's family, and how many of it come near the MOSFET.

    None for other devices, for those whose table has one dimension and is quickly made, and for
    those with the body on the gate.
    """
    given = split_assignments(device.element.rest)[1]
    if device.element.kind != "m" or device.dimensions == 1 or "w" not in given:
        return None
    # Its junctions conduct beside its channel, and no few lines show how the two differ together.
    if device.element.nodes[1] == device.element.nodes[3]:
        return None
    model = device.models[0]

    def own(name: str, default: str = "0") -> float:
        return number(given.pop(name, default))

    own_width_m, fingers = own("w"), own("nf", "1")
    # A bin's narrow-width terms go with 1/W, and hold only inside it.
    low_m, high_m = device.bin_m
    if 0 < high_m < _WIDEST_BIN * low_m:
        width_m = 2 / (1 / low_m + 1 / high_m)
    else:
        width_m = min(_on_ladder(own_width_m / fingers, _FINGER_M), 4 * _FINGER_M)
    values = {}
    if number(model.parameters.get("level", "1")) in _BSIM4_LEVELS:
        values["nf"] = 2.0 * max(1, round(_WIDTH_M / width_m / 2))
    values["w"] = width_m = width_m * values.get("nf", 1)
    for name, size in [("a", _JUNCTION_M * width_m), ("p", width_m)]:
        values |= {name + end: size * bool(own(name + end)) for end in "ds" if name + end in given}
    for name in given.keys() & {"nrd", "nrs"}:
        values[name] = _on_ladder(own(name) * own_width_m, 0.25e-6) / width_m
    if steps := round((own("delvto") + own("delvt0")) / _THRESHOLD_STEP_V):
        values["delvto"] = steps * _THRESHOLD_STEP_V
    given.pop("mulu0", None)
    texts = given | {name: f"{value:.6g}" for name, value in values.items()}
    element = replace(device.element, rest=join_assignments("family", dict(sorted(texts.items()))))
    family = replace(device, element=element, models=(replace(model, name="family"),))
    return family, own_width_m / width_m
