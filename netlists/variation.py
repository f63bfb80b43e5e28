"""A flat circuit as it comes out of manufacture: process shifts and component tolerances."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import numpy as np

from netlists.circuit import Circuit, Element, Model
from netlists.errors import InputError
from netlists.syntax import join_assignments, number, split_assignments

LIMIT_SIGMA = 3.0
MOS_STEP_SIGMA = 0.5
"""Drawn transistors are rounded to this, so that parts share their device tables."""
DIODE_FACTORS = ("diode_is", "diode_rs", "diode_cjo")
_DIODE_NAMES = {"diode_is": ("is", "js"), "diode_rs": ("rs",), "diode_cjo": ("cjo", "cj0", "cj")}
_PASSIVES = {"l": "inductor", "c": "capacitor", "r": "resistor"}
_SPICE_LEVELS = (1, 2, 3, 9)


@dataclass(frozen=True, kw_only=True)
class Spread:
    """Process spreads and component tolerances, for `cosim.corners`.

    Each is the 3σ limit of a normal distribution, which is clipped there. All but the threshold are
    fractions of the nominal value, and 0 switches one off. The defaults are assumptions, and
    describe no foundry or vendor.

    Parameters
    ----------
    threshold_v : float, default 0.03
        The MOS threshold voltage, in volts. All NMOS move together, and so do all PMOS.
    mobility : float, default 0.10
        The MOS mobility, which is higher where the threshold is lower.
    diode_is : float, default 0.30
        The saturation current of all diode models together.
    diode_rs : float, default 0.20
        Their series resistance, drawn independently.
    diode_cjo : float, default 0.15
        Their junction capacitance, drawn independently.
    inductor : float, default 0.02
        The tolerance of each inductor on its own, parasitics included.
    capacitor : float, default 0.05
        That of each capacitor.
    resistor : float, default 0.05
        That of each resistor.

    Notes
    -----
    BSIM4, and BSIM3 from version 3.2, are shifted by ``delvto`` and ``mulu0``. MOS levels 1, 2, 3
    and 9 and older BSIM3 are shifted on their cards, and other MOS models are refused.

    Examples
    --------
    >>> Spread(inductor=0.05, resistor=0).inductor
    0.05
    """

    threshold_v: float = 0.03
    mobility: float = 0.10
    diode_is: float = 0.30
    diode_rs: float = 0.20
    diode_cjo: float = 0.15
    inductor: float = 0.02
    capacitor: float = 0.05
    resistor: float = 0.05

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < 1:
                example = "0.03 for 30 mV" if name == "threshold_v" else "0.05 for 5 %"
                raise InputError(
                    f"the spread {name} must be at least 0 and below 1, such as {example}; "
                    f"got {value:g}"
                )


@dataclass(frozen=True, kw_only=True)
class Deviation:
    """One part, in standard deviations from the nominal."""

    process: Mapping[str, float] = field(default_factory=dict)
    """By `nmos` and `pmos`, where positive is fast, and by `DIODE_FACTORS`."""
    components: Mapping[str, float] = field(default_factory=dict)
    """By element name."""


def process_factors(circuit: Circuit, spread: Spread) -> list[str]:
    """The keys of `Deviation.process` that have an effect on `circuit`."""
    kinds = {m.kind for e in circuit.elements if e.kind in "md" for m in circuit.models_of(e)}
    moves = spread.threshold_v or spread.mobility
    return [kind for kind in ("nmos", "pmos") if kind in kinds and moves] + [
        name for name in DIODE_FACTORS if "d" in kinds and getattr(spread, name)
    ]


def toleranced(circuit: Circuit, spread: Spread) -> list[Element]:
    """The inductors, capacitors and resistors that have a tolerance."""
    return [
        element
        for element in circuit.elements
        if element.kind in _PASSIVES and getattr(spread, _PASSIVES[element.kind])
    ]


def unvaried(circuit: Circuit) -> list[str]:
    """The devices and lines that stay nominal."""
    return [element.label.upper() for element in circuit.elements if element.kind in "qjztoyub"]


def draw(circuit: Circuit, spread: Spread, rng: np.random.Generator) -> Deviation:
    """Independent normal deviations, clipped at the limits.

    Every quantity is drawn whatever its spread, so that switching one off leaves the others alone.
    """
    names = ["nmos", "pmos", *DIODE_FACTORS, *(element.name for element in circuit.elements)]
    sigmas = np.clip(rng.standard_normal(len(names)), -LIMIT_SIGMA, LIMIT_SIGMA)
    sigmas[:2] = np.round(sigmas[:2] / MOS_STEP_SIGMA) * MOS_STEP_SIGMA + 0.0
    drawn = dict(zip(names, sigmas.tolist(), strict=True))
    return Deviation(
        process={name: drawn[name] for name in process_factors(circuit, spread)},
        components={element.name: drawn[element.name] for element in toleranced(circuit, spread)},
    )


def vary(circuit: Circuit, spread: Spread, deviation: Deviation) -> Circuit:
    """`circuit` with `deviation`. A fast transistor has a lower threshold and a higher mobility."""
    return circuit.changed(partial(_varied, spread=spread, deviation=deviation))


def _varied(circuit: Circuit, spread: Spread, deviation: Deviation) -> Circuit:
    shares = {name: sigma / LIMIT_SIGMA for name, sigma in deviation.process.items() if sigma}

    def shifts(model: Model) -> tuple[float, float]:
        # A PMOS's threshold is negative, in its card and in `delvto` alike.
        share, sign = shares[model.kind], 1 if model.kind == "pmos" else -1
        return sign * share * spread.threshold_v, 1 + share * spread.mobility

    def element_of(element: Element) -> Element:
        if sigma := deviation.components.get(element.name):
            tolerance = getattr(spread, _PASSIVES[element.kind])
            return _scaled(element, 1 + tolerance * sigma / LIMIT_SIGMA)
        if element.kind == "m":
            model = circuit.models_of(element)[0]
            if model.kind in shares and _takes_instance_shifts(model):
                shift_v, factor = shifts(model)
                head, values = split_assignments(element.rest)
                _change(values, ("delvto", "delvt0"), default=0, add=shift_v)
                _change(values, ("mulu0",), default=1, times=factor)
                return replace(element, rest=join_assignments(head, values))
        return element

    def model_of(model: Model) -> Model:
        head, values = split_assignments(model.rest)
        if model.kind == "d" and shares.keys() & set(DIODE_FACTORS):
            for name, aliases in _DIODE_NAMES.items():
                factor = 1 + shares.get(name, 0) * getattr(spread, name)
                _change(values, aliases, default=1e-14 if name == "diode_is" else 0, times=factor)
        elif model.kind in shares and not _takes_instance_shifts(model):
            _shift_card(model, values, *shifts(model))
        else:
            return model
        return Model(model.name, model.kind, join_assignments(head, values))

    return replace(
        circuit,
        elements=tuple(map(element_of, circuit.elements)),
        models=tuple(map(model_of, circuit.models)),
    )


def _change(
    values: dict[str, str],
    aliases: tuple[str, ...],
    *,
    default: float,
    add: float = 0.0,
    times: float = 1.0,
) -> None:
    name = next((name for name in reversed(values) if name in aliases), aliases[0])
    changed = (number(values[name]) if name in values else default) * times + add
    if changed or name in values:
        values[name] = f"{changed:.12g}"


def _scaled(element: Element, factor: float) -> Element:
    first, _, others = element.rest.partition(" ")
    try:
        return replace(element, rest=f"{number(first) * factor:.12g} {others}".strip())
    except InputError:
        # Its value comes from a model or a keyword, so there are more or fewer in parallel.
        head, values = split_assignments(element.rest)
        _change(values, ("m",), default=1, times=factor if element.kind == "c" else 1 / factor)
        return replace(element, rest=join_assignments(head, values))


def _level(model: Model) -> int:
    return round(number(model.parameters.get("level", "1")))


def _takes_instance_shifts(model: Model) -> bool:
    """ngspice has `delvto` and `mulu0` in BSIM3 from version 3.2, and in every BSIM4."""
    if _level(model) in (8, 49):
        return not model.parameters.get("version", "").startswith(("3.0", "3.1"))
    return _level(model) in (14, 54)


def _shift_card(model: Model, values: dict[str, str], shift_v: float, factor: float) -> None:
    given, level = set(values), _level(model)
    if level in _SPICE_LEVELS and (given & {"vto", "vt0"} or "nsub" not in given):
        _change(values, ("vto", "vt0"), default=0, add=shift_v)
        _change(values, ("uo", "u0"), default=600, times=factor)
        # Without KP, ngspice derives it from UO, except at level 1 with no oxide.
        if "kp" in given or (level == 1 and "tox" not in given):
            _change(values, ("kp",), default=2e-5, times=factor)
    elif level in (8, 49) and "u0" in given and given & {"vth0", "vtho"}:
        _change(values, ("vth0", "vtho"), default=0, add=shift_v)
        _change(values, ("u0",), default=0, times=factor)
    else:
        raise InputError(
            f"the threshold and mobility of {model.name.upper()} (level {level}) cannot be "
            "shifted; set the spreads threshold_v and mobility to 0, and use its own corner cards"
        )
