"""A circuit split into its linear elements and the nonlinear devices that get tables."""

import functools
from dataclasses import dataclass, replace

from netlists.circuit import BY_FREQUENCY, Circuit, Element, Model
from netlists.errors import InputError
from netlists.harmonic.behavioural import Formula, as_current
from netlists.linear.nodal import LINEAR_KINDS, Pair
from netlists.stress import rating_v
from netlists.syntax import join_assignments, number, split_assignments

# BSIM3 and BSIM4 conserve charge. The capacitances of levels 1 to 3 do not, once TOX is given.
_CHARGE_LEVELS = {8, 14, 49, 54}
_UNRATED_V = 5.0
_SUBSTRATE = {"cjs", "ccs", "csub", "iss"}


class NotApplicableError(InputError):
    """Harmonic balance cannot represent this circuit."""


@dataclass(frozen=True, kw_only=True)
class Device:
    """A diode or transistor on its own, with the nodes `0`, `t0`, `t1` and `t2`.

    Terminals that are tied together share a node, so a diode-connected MOSFET has a table of one
    dimension. `t0` is the anode or the drain, and `0` the cathode or the source.
    """

    element: Element
    models: tuple[Model, ...]
    options: tuple[str, ...]
    polarity: int
    """-1 for a PMOS or a PNP, whose table is that of its mirror image."""

    @property
    def dimensions(self) -> int:
        return len(set(self.element.nodes)) - 1

    @property
    def rating_v(self) -> float:
        return rating_v(self.models[0], "vds") or _UNRATED_V

    @property
    def bin_m(self) -> tuple[float, float]:
        """The least and the greatest width of a finger that its card is for; 0 if it has none."""
        values = self.models[0].parameters
        return number(values.get("wmin", "0")), number(values.get("wmax", "0"))

    def is_gate(self, axis: int) -> bool:
        return self.element.nodes[1] == f"t{axis}"

    def without_series_resistance(self) -> "Device":
        """The bare junction of a diode."""
        return replace(self, models=tuple(replace(m, rest=f"{m.rest} rs=0") for m in self.models))

    def cards(self, temperature_c: float) -> list[str]:
        """The options and models that a deck with this device needs."""
        settings = f".options temp={temperature_c:.15g} reltol=1e-8 vntol=1e-10 abstol=1e-12"
        return [*self.options, settings, *(model.card for model in self.models)]


@dataclass(frozen=True)
class Placement:
    """Where a device sits in the circuit, and how many of it in parallel."""

    device: Device | Formula
    reads: tuple[Pair, ...]
    """The voltages that it depends on."""
    drives: tuple[Pair, ...]
    """The pairs that its currents cross."""
    count: float
    name: str
    """Its element's."""


def _covered(element: Element, model: Model) -> bool:
    values = model.parameters
    if element.kind == "d":
        return len(element.nodes) == 2
    if element.kind == "q":  # A table holds no charge that lies behind a resistance.
        given = {name for name, text in values.items() if number(text)}
        lags = given & {"rb", "rc", "re"} and given & {"cje", "cjc", "tf", "tr", *_SUBSTRATE}
        return number(values.get("level", "1")) == 1 and not lags and "ptf" not in given
    if element.kind != "m" or model.kind not in ("nmos", "pmos") or len(element.nodes) != 4:
        return False
    level = round(number(values.get("level", "1")))
    has_memory = any(
        number(given.get("trnqsmod", "0")) for given in (values, split_assignments(element.rest)[1])
    )
    return not has_memory and (level in _CHARGE_LEVELS or (level <= 3 and "tox" not in values))


@functools.lru_cache(16)
def split(circuit: Circuit) -> tuple[tuple[Element, ...], tuple[Placement, ...]]:
    """The linear elements and the devices, or a `NotApplicableError` that names what is neither."""
    linear: list[Element] = []
    placements: list[Placement] = []
    for element in circuit.elements:
        if element.kind in BY_FREQUENCY:
            continue
        if element.kind in f"{LINEAR_KINDS}t":
            linear.append(element)
            continue
        if element.kind == "b" and element.data is not None:
            formula, reads, drives, more = as_current(element, f"bench_b{len(placements)}")
            placements.append(Placement(formula, tuple(reads), (drives,), 1.0, element.name))
            linear += more
            continue
        models = circuit.models_of(element)
        if not models or not _covered(element, models[0]):
            raise NotApplicableError(
                f"harmonic balance does not cover {element.label.upper()} in {circuit.name}; "
                "use the engine auto or ngspice"
            )
        if element.kind == "q" and not models[0].parameters.keys() & _SUBSTRATE:
            element = replace(element, nodes=(*element.nodes[:3], element.nodes[2]))
        # SPICE's order is drain, gate, source, body (or a bipolar's like), or anode, cathode.
        order = (1, 0) if element.kind == "d" else (2, 0, 1, 3)
        reference, *terminals = dict.fromkeys(element.nodes[i] for i in order)
        if not terminals:
            continue
        names = {reference: "0"} | {node: f"t{i}" for i, node in enumerate(terminals)}
        head, values = split_assignments(element.rest)
        count = number(values.pop("m", "1"))
        alone = Element(
            element.kind + "1",
            tuple(names[n] for n in element.nodes),
            join_assignments(head, values),
        )
        polarity = -1 if models[0].kind in ("pmos", "pnp") else 1
        device = Device(
            element=alone, models=tuple(models), options=circuit.options, polarity=polarity
        )
        pairs = tuple((terminal, reference) for terminal in terminals)
        placements.append(Placement(device, pairs, pairs, count, element.name))
    return tuple(linear), tuple(placements)
