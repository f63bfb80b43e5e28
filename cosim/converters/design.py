"""The converter of a chain, set to suit its rectifier."""

import functools
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from cosim.circuits.loads import best_point, held_at, storage_f
from cosim.converters.averaged import Holding, IdealMppt, Resistive
from cosim.converters.base import Converter
from cosim.converters.chain import Chain
from cosim.converters.chargers import CHARGERS, USUAL_VOC_SHARE
from cosim.converters.fixed_timing import USUAL_V, FixedTiming
from cosim.converters.kinds import BOOSTS
from cosim.converters.own import SimulatedConverter
from cosim.converters.skipping import SAMPLE_INTERVAL_S, Skipping, floor_and_least_limit_v
from cosim.errors import InputError
from cosim.runner import Runner
from link.units import from_db
from netlists import converter as boost
from netlists.circuit import Circuit
from netlists.converter.own import clock_s
from netlists.converter.skipping import HIGHEST_SHARE, INPUT_RIPPLE, SKIPPING_W
from netlists.startup.switching import with_ripple
from netlists.steady.bench import OperatingPoint, SteadyStateSolver

# From the design power: where the limit is the best voltage, and how far up it keeps every device
# within this share of its rating.
_LIMIT_DB, _PROTECTED_DB = 6, 20
_MOST_STRESS = 0.95
_MOST_PROTECTED_W = 0.01


class Window(NamedTuple):
    """The input voltages between which the boost converter should work."""

    floor_v: float
    limit_v: float
    is_rated: bool = False


def window_for(chain: Chain, best: OperatingPoint, solve: SteadyStateSolver) -> Window:
    """The rectifier's best voltages well below and above the design power, within its ratings."""

    def best_at(offset_db: float) -> OperatingPoint:
        bench = chain.bench(chain.design_input_w * float(from_db(offset_db)))
        return best_point(solve, bench)[1]

    floor_v, least_v = floor_and_least_limit_v(best_at, best.output_v)
    limit_v = max(best_at(_LIMIT_DB).output_v, best.output_v)
    protected_w = min(chain.design_input_w * float(from_db(_PROTECTED_DB)), _MOST_PROTECTED_W)
    bench = chain.bench(max(protected_w, chain.design_input_w * float(from_db(_LIMIT_DB))))

    @functools.cache
    def excess(volts: float) -> float:
        return held_at(solve, bench, volts)[1].stress - _MOST_STRESS

    if excess(limit_v) <= 0:
        return Window(floor_v, limit_v)
    rated_v = least_v if excess(least_v) >= 0 else brentq(excess, least_v, limit_v, rtol=1e-4)
    return Window(floor_v, rated_v, is_rated=True)


def needs_best_point(chain: Chain) -> bool:
    """Whether `make_converter` must be told the rectifier's best point at the design power."""
    return chain.load_ohm is None and not isinstance(chain.own_converter, Circuit)


def make_converter(
    chain: Chain,
    best: OperatingPoint | None,
    runner: Runner,
    solve: SteadyStateSolver | None = None,
) -> Converter:
    """The converter of `chain`, set where it needs setting to draw the rectifier's `best`.

    Without `solve`, the boost converter's thresholds are those of a usual rectifier.
    """
    if isinstance(own := chain.own_converter, Circuit):
        return _own_deck(own, chain.output_v, runner)
    if best is None:
        return _averaged(chain, None)
    design_v, design_w = best.output_v, best.output_v * best.output_a
    if design_w <= 1e-9 * chain.design_input_w or design_v < 0:
        raise InputError(
            f"{chain.circuit.name} gives {design_v:.3g} V and {design_w:.3g} W at the design "
            "power, which no converter can use; check its ports, its diodes and the frequency"
        )
    if chain.converter not in BOOSTS:
        return _averaged(chain, design_v**2 / design_w)
    design = {"design_v": design_v, "design_w": design_w}
    if chain.converter == "timer" or chain.tracking:
        return _timer(chain, design, runner)
    if chain.hold_v is not None:
        level_v = chain.hold_v / (1 - INPUT_RIPPLE / 2)
        window = Window(level_v, level_v, is_rated=True)
    elif solve is None:
        window = Window(0.4 * design_v, 1.2 * design_v)
    else:
        window = window_for(chain, best, solve)
    return _skipping(chain, design, window, runner)


def _own_deck(circuit: Circuit, output_v: float, runner: Runner) -> Converter:
    simulated = SimulatedConverter(circuit, output_v, runner)
    period_s = (clock_s(circuit) or (0, 0))[1]
    drawn_s = max(simulated.input_a(volts) / volts for volts in (USUAL_V, 2 * USUAL_V))
    input_f = max(drawn_s, 0) * period_s / INPUT_RIPPLE
    return FixedTiming(simulated, {"output_v": output_v, "input_capacitor_f": input_f})


def _averaged(chain: Chain, best_ohm: float | None) -> Converter:
    """A constant efficiency, a table of it, or a charger."""
    chip, table = CHARGERS.get(str(chain.converter)), chain.own_converter
    share, on_share, input_v = chain.voc_share, 1.0, (0.0, np.inf)
    settings = {} if chain.controller_w is None else {"controller_w": chain.controller_w}
    if chip:
        own = {"output_v": chain.output_v, "controller_w": chip.quiescent_a * chain.output_v}
        settings = own | settings | {"input_capacitor_f": chip.input_capacitor_f}
        input_v = chip.input_v[0], min(chip.input_v[1], chain.output_v)
        if not (chain.hold_v or chain.tracking):
            share, on_share = share or USUAL_VOC_SHARE, 1 - chip.sample_s / chip.sample_interval_s
            settings["sample_interval_s"] = chip.sample_interval_s
    controller_w = settings.get("controller_w", 0.0)

    def delivered_w(volts: float, watts: float) -> float:
        if chip:
            return (
                on_share * chip.gross_w(volts, watts) * (volts >= 0.99 * input_v[0]) - controller_w
            )
        if table:  # Below its curves a table says too little to show a drain.
            return max(table.output_w(volts, watts), 0.0) - controller_w  # type: ignore[union-attr]
        return float(str(chain.converter)) * watts - controller_w

    if chain.tracking:
        return IdealMppt(delivered_w=delivered_w, settings=settings)
    if share or chain.hold_v:
        settings |= {"voc_share": share} if share else {"hold_v": chain.hold_v or 0.0}
        return Holding(delivered_w=delivered_w, settings=settings, input_v=input_v)
    settings["load_ohm"] = best_ohm or chain.load_ohm or 0.0
    return Resistive(delivered_w=delivered_w, settings=settings, smoothed=best_ohm is not None)


def _remembered(runner: Runner, key: str, simulate: Callable[[], Any]) -> dict[str, Any]:
    """The fields of the dataclass that `simulate` returns, with those of any inside it."""

    def arrays() -> dict[str, np.ndarray]:
        fields = asdict(simulate())
        return {name: np.asarray(v) for name, v in (fields.pop("boost", {}) | fields).items()}

    found = runner.remember(f"{key} {boost.deck_text()}", arrays)
    return {name: value if value.ndim else float(value) for name, value in found.items()}


def _table(
    timed: boost.Boost, span_v: tuple[float, float] | None, runner: Runner
) -> boost.BoostTable:
    key = f"table of {timed!r} over {span_v}"
    return boost.BoostTable(
        **_remembered(runner, key, lambda: boost.characterise_boost(timed, span_v))
    )


def _hardware(chain: Chain, controller_w: float) -> dict[str, float]:
    controller_w = controller_w if chain.controller_w is None else chain.controller_w
    return {
        "output_v": chain.output_v,
        "inductor_h": chain.inductor_h,
        "controller_w": controller_w,
    }


def _timer(chain: Chain, design: dict[str, float], runner: Runner) -> Converter:
    """Fixed timing for the design point, or that hardware with ideal tracking."""
    (design_v, design_w), wanted = design.values(), _hardware(chain, boost.CONTROLLER_W)
    fields = _remembered(
        runner, f"boost {design} {wanted}", lambda: boost.design_boost(design_v, design_w, **wanted)
    )
    timed = boost.Boost(**fields)
    table, input_f = _table(timed, None, runner), design_w * timed.period_s / design_v**2
    settings = design | fields | {"input_capacitor_f": input_f / INPUT_RIPPLE}
    if not chain.tracking:
        whole_f = settings["input_capacitor_f"] + storage_f(chain.circuit)
        key = f"table of {timed!r} on {whole_f!r} F"
        rippled = _remembered(runner, key, lambda: with_ripple(table, timed, whole_f))
        return FixedTiming(boost.BoostTable(**rippled), settings)
    fields = _remembered(
        runner, f"tracking {timed!r}", lambda: boost.characterise_tracking(timed, table)
    )
    bound = boost.TrackingTable(**fields)
    return IdealMppt(
        delivered_w=lambda volts, watts: float(bound.output_w(max(volts, 0), watts)),
        settings=settings,
    )


def _skipping(chain: Chain, design: dict[str, float], window: Window, runner: Runner) -> Converter:
    highest_v = HIGHEST_SHARE * chain.output_v
    floor_v, limit_v, is_rated = window
    if chain.limit_v is not None:
        floor_v, limit_v, is_rated = min(floor_v, chain.limit_v), chain.limit_v, True
    elif chain.hold_v is None:
        # A converter that samples leaves its input open anyway, so a limit would protect nothing.
        limit_v = highest_v if chain.voc_share else min(limit_v, highest_v)
        floor_v, is_rated = min(floor_v, limit_v), is_rated or bool(chain.voc_share)
    load_ohm = design["design_v"] ** 2 / design["design_w"]
    wanted = _hardware(chain, SKIPPING_W) | {"floor_v": floor_v, "limit_v": limit_v}
    fields = _remembered(
        runner,
        f"skipping boost {load_ohm!r} {wanted}",
        lambda: boost.design_skipping_boost(load_ohm, **wanted),
    )
    circuit = boost.SkippingBoost.from_settings(fields)
    settings = design | fields
    if chain.voc_share:
        settings |= {"voc_share": chain.voc_share, "sample_interval_s": SAMPLE_INTERVAL_S}

    @functools.cache
    def flat_out() -> FixedTiming:
        table = _table(circuit.flat_out, (lowest_v, np.inf), replace(runner, progress=None))
        own = settings | {"period_s": circuit.tick_s, "design_v": limit_v}
        return FixedTiming(table, own, lowest_v)

    lowest_v = floor_v if chain.voc_share else limit_v
    return Skipping(
        circuit=circuit,
        table=_table(circuit.boost, ((1 - INPUT_RIPPLE) * floor_v, 1.01 * limit_v), runner),
        input_f=circuit.input_capacitor_f + storage_f(chain.circuit),
        flat_out=flat_out,
        is_rated=is_rated,
        settings=settings,
    )
