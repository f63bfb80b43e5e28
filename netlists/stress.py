"""Voltage ratings. ngspice runs a device far past its rating without a word, so we watch."""

import functools
from dataclasses import dataclass

from netlists.circuit import Circuit, Model
from netlists.syntax import number

# For a MOSFET card that states no rating: the field that I/O oxides are rated for, and the
# 1.0 V + 10 % of the thinnest core devices, which are run at a higher field.
_OXIDE_V_PER_M = 0.45e9
_LOWEST_RATING_V = 1.1


@dataclass(frozen=True)
class Limit:
    """The voltage of `plus` over `minus` should stay below `rating_v`."""

    plus: str
    minus: str
    rating_v: float


def _stated(model: Model, *names: str) -> float | None:
    for name in names:
        if name in model.parameters and "{" not in model.parameters[name]:
            return abs(number(model.parameters[name])) or None
    return None


def rating_v(model: Model, pair: str = "vgs") -> float | None:
    """A diode's reverse voltage or a MOSFET's `vgs`, `vgd` or `vds`, if the card tells."""
    if model.kind == "d":
        return _stated(model, "bv_max", "bv")
    oxide_m = _stated(model, "toxe", "tox")
    by_oxide_v = oxide_m and max(_LOWEST_RATING_V, _OXIDE_V_PER_M * oxide_m)
    return _stated(model, f"{pair}_max", "vgs_max") or by_oxide_v


@functools.lru_cache(64)
def limits(circuit: Circuit) -> tuple[Limit, ...]:
    """The tightest limit on each ordered pair of nodes."""
    tightest: dict[tuple[str, str], float] = {}
    for element in circuit.elements:
        if element.kind == "d":
            pairs = [(1, 0, "")]
        elif element.kind == "m":
            pairs = [(1, 2, "vgs"), (1, 0, "vgd"), (0, 2, "vds")]
            pairs += [(minus, plus, name) for plus, minus, name in pairs]
        else:
            continue
        model = circuit.models_of(element)[0]
        for plus, minus, name in pairs:
            nodes = element.nodes[plus], element.nodes[minus]
            if nodes[0] != nodes[1] and (rated_v := rating_v(model, name)):
                tightest[nodes] = min(rated_v, tightest.get(nodes, rated_v))
    return tuple(Limit(*nodes, rated_v) for nodes, rated_v in tightest.items())
