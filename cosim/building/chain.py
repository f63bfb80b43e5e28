"""Rectifier, then converter: DC power against RF power, sampled where the curve needs it."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim.cache import Arrays
from cosim.circuits.engine import CHECKED_STRESS, Engine, SpotCheck
from cosim.circuits.loads import best_point
from cosim.converters.base import Converter, Harvested
from cosim.converters.chain import Chain as Chain
from cosim.errors import SIMULATION_ERRORS, InputError
from cosim.harvesters.curve import HarvestCurve
from cosim.runner import Runner
from link.units import dbm_to_w, w_to_dbm

LOWEST_DBM = -60
HIGHEST_DBM = 30
# The curve is made in fixed spans, so a sample never depends on how far a scenario reaches.
_SPAN_DB = 10
_SURE_TO_DBM = 10
_FIRST_STEP_DB = 2
_FINEST_STEP_DB = 0.02
_SMALLEST_PCE = 1e-7
_SMALLEST_DRAIN_W = 2e-9
# While the converter delivers nothing, the rectifier's current need only be roughly right.
_IDLE_W = 1e-8


@dataclass(frozen=True, kw_only=True)
class ChainCurve(HarvestCurve):
    """A chain's curve, with the rectifier's state at each sample."""

    rectified_w: NDArray[np.float64]
    rectified_v: NDArray[np.float64]
    stress: NDArray[np.float64]
    """The highest peak voltage of any device over its rating."""
    settle_s: NDArray[np.float64]
    """Four time constants of the capacitors that the rectifier has to charge."""
    engine: NDArray[np.str_]
    z_in_ohm: NDArray[np.complex128]
    source_ohm: complex = 50.0
    settings: dict[str, float] = field(default_factory=dict)
    """What was chosen at the design power."""
    kind = "circuit"  # type: ignore[assignment]

    def input_ohm(self, rf_power_w: NDArray[np.float64]) -> NDArray[np.complex128]:
        """Interpolated as a reflection, which stays finite where an impedance need not."""
        gamma = (self.z_in_ohm - 50) / (self.z_in_ohm + 50)
        with np.errstate(divide="ignore"):
            gamma = np.interp(np.log(rf_power_w), np.log(self.input_w), gamma)
        return 50 * (1 + gamma) / (1 - gamma)


class _Sample(NamedTuple):
    input_w: float
    output_w: float
    net_w: float
    rectified_w: float
    rectified_v: float
    stress: float
    settle_s: float
    engine: str
    z_in_ohm: complex


def _refine(
    output_at: Callable[[float], Harvested], low_dbm: float, tolerance: float
) -> list[Harvested]:
    """One span's points, in order."""
    found = {}

    def heights(dbm: float) -> tuple[float, float]:
        """What the curve joins by straight lines: the efficiency, and the drain on the store."""
        if dbm not in found:
            found[dbm] = output_at(float(dbm_to_w(dbm)))
        return found[dbm].output_w / found[dbm].bench.input_w, max(-found[dbm].net_w, 0.0)

    def halve(low: float, high: float) -> None:
        middle = (low + high) / 2
        below, between, above = np.array([heights(low), heights(middle), heights(high)])
        allowed = tolerance * between + [_SMALLEST_PCE, _SMALLEST_DRAIN_W]
        missed = np.any(abs(between - (below + above) / 2) > allowed)
        if missed and high - low > 2 * _FINEST_STEP_DB:
            halve(low, middle)
            halve(middle, high)

    for low, high in pairwise(np.arange(0, _SPAN_DB + 1, _FIRST_STEP_DB) + low_dbm):
        halve(low, high)
    return [found[dbm] for dbm in sorted(found)]


def _span(chain: Chain, converter: Converter, engine: Engine, low_dbm: int) -> Arrays:
    found = _span_points(chain, converter, engine, low_dbm)
    samples = [_sample(harvested) for harvested in found]
    return dict(zip(_Sample._fields, map(np.array, zip(*samples, strict=True)), strict=True))


def _span_points(
    chain: Chain, converter: Converter, engine: Engine, low_dbm: int
) -> list[Harvested]:
    """The middle and the top of the span are checked."""
    if chain.waveform is not None:
        from cosim.waveforms.chain import span_harvester

        harvest = span_harvester(chain, converter, engine, (low_dbm, low_dbm + _SPAN_DB))
        return _refine(harvest, low_dbm, chain.tolerance)

    starts = [chain.bench(float(dbm_to_w(d))) for d in range(_SURE_TO_DBM, low_dbm + 1, _SPAN_DB)]
    if starts and engine.name == "auto" and engine.is_quick(starts):
        # So far past the ratings no model holds, and transients of one would take minutes.
        points = (converter.harvest(engine.solver(), start).point for start in starts)
        engine = engine.balance_only if any(p.stress > CHECKED_STRESS for p in points) else engine

    def sample(engine: Engine) -> list[Harvested]:
        solve = engine.solver()

        def harvest(input_w: float) -> Harvested:
            return converter.with_settling(solve, converter.harvest(solve, chain.bench(input_w)))

        return _refine(harvest, low_dbm, chain.tolerance)

    def chosen_checks(found: list[Harvested]) -> list[SpotCheck]:
        sound = [one for one in found if one.point.stress <= CHECKED_STRESS]
        wanted_w = [
            w for w in chain.checked_w if found[0].bench.input_w < w <= found[-1].bench.input_w
        ]
        nearest = (min(sound, key=lambda one: abs(one.bench.input_w - w)) for w in wanted_w)
        return [check for one in (nearest if sound else ()) for check in spot_checks([one])]

    return engine.checked(sample, chosen_checks if chain.checked_w else spot_checks)


def harvesting(chain: Chain, converter: Converter, engine: Engine) -> Callable[[float], Harvested]:
    """The chain's steady state at any input power, unchecked and with no settling time."""
    if chain.waveform is None:
        solve = engine.solver()
        return lambda input_w: converter.harvest(solve, chain.bench(input_w))
    from cosim.waveforms.chain import span_harvester

    @functools.cache
    def span(low_dbm: float) -> Callable[[float], Harvested]:
        return span_harvester(chain, converter, engine, (low_dbm, low_dbm + _SPAN_DB))

    return lambda input_w: span(float(w_to_dbm(input_w)) // _SPAN_DB * _SPAN_DB)(input_w)


def spot_checks(found: Sequence[Harvested]) -> list[SpotCheck]:
    """The middle and the last of the points at which the devices' models hold."""
    sound = [harvested for harvested in found if harvested.point.stress <= CHECKED_STRESS]
    chosen = {len(sound) // 2, len(sound) - 1} if sound else ()
    return [
        SpotCheck(sound[i].bench, sound[i].point, 0 if sound[i].output_w else _IDLE_W)
        for i in sorted(chosen)
    ]


def _sample(harvested: Harvested) -> _Sample:
    point, bench = harvested.point, harvested.bench
    rectified_w = max(harvested.rectified_w, 0.0)
    if rectified_w > bench.input_w:
        raise InputError(
            f"{bench} gives more power than it receives, so it has a supply of its own; "
            "a harvester must be passive"
        )
    return _Sample(
        bench.input_w,
        min(harvested.output_w, rectified_w),
        min(harvested.net_w, rectified_w),
        rectified_w,
        point.output_v,
        harvested.stress,
        harvested.settle_s,
        point.engine,
        complex(point.z_in_ohm),
    )


def design_converter(chain: Chain, engine: Engine) -> Converter:
    """The chain's converter, set for the rectifier's best point at the design power."""
    from cosim.converters.design import make_converter, needs_best_point

    if not needs_best_point(chain):
        return make_converter(chain, None, engine.runner)
    bench = chain.bench(chain.design_input_w)
    if chain.waveform is not None:
        from cosim.waveforms.chain import best_for_waveform

        best = best_for_waveform(chain, engine)
    else:
        _, best = engine.checked(
            lambda engine: best_point(engine.solver(), bench), lambda best: [SpotCheck(*best)]
        )
    # Where ngspice had to find that point, it finds the thresholds too.
    solve = (engine.strict if best.engine == "ngspice" else engine).solver()
    return make_converter(chain, best, engine.runner, solve)


def _up_to_failure(parts: list[Arrays | Exception], lows_dbm: list[int]) -> list[Arrays]:
    """A span may have no steady state if it is far past the ratings. The curve then ends there."""
    kept: list[Arrays] = []
    for part, low_dbm in zip(parts, lows_dbm, strict=True):
        if isinstance(part, Exception):
            if kept and low_dbm >= _SURE_TO_DBM and kept[-1]["stress"][-1] > 1:
                break
            raise part
        kept.append(part)
    return kept


def characterise(
    chain: Chain,
    highest_w: float,
    runner: Runner,
    *,
    lowest_w: float = 1e-9,
    converter: Converter | None = None,
) -> ChainCurve:
    """The curve from `lowest_w` to `highest_w` or just past them, within -60 to 30 dBm.

    It ends sooner where a circuit that is already over-stressed cannot be followed.
    `converter` is one from `design_converter`, to be used in place of one designed for `chain`.
    """
    low_dbm, high_dbm = np.clip(w_to_dbm([lowest_w, highest_w]), LOWEST_DBM, HIGHEST_DBM)
    first = min(math.floor(low_dbm / _SPAN_DB + 1e-9), HIGHEST_DBM // _SPAN_DB - 1)
    last = max(math.ceil(high_dbm / _SPAN_DB - 1e-9), first + 1)
    lows_dbm = [_SPAN_DB * i for i in range(first, last)]
    given = converter
    if chain.engine != "auto" or chain.waveform is not None:
        chain = replace(chain, checked_w=())
    # Each lies within a span, and not on the edge between two.
    checked_dbm = np.clip(w_to_dbm(chain.checked_w), lows_dbm[0] + 1, lows_dbm[-1] + _SPAN_DB - 1)
    chain = replace(chain, checked_w=tuple(dbm_to_w(np.unique(checked_dbm // 1) + 0.5).tolist()))
    key = f"{chain.key} {given and given.settings}"

    def compute() -> Arrays:
        engine = Engine(chain.engine, runner)
        engine.prepare([chain.bench(chain.design_input_w)])
        runner.report("Designing the converter", 0)
        converter = given or design_converter(chain, engine)

        def span(low_dbm: int) -> Arrays | Exception:
            try:
                return runner.remember(
                    f"span {low_dbm} {key}", lambda: _span(chain, converter, engine, low_dbm)
                )
            except SIMULATION_ERRORS as error:
                return error

        parts = _up_to_failure(runner.map(span, lows_dbm, "Simulating the harvester"), lows_dbm)
        joined = {
            name: np.concatenate([parts[0][name], *(part[name][1:] for part in parts[1:])])
            for name in _Sample._fields
        }
        return joined | {f"setting {k}": np.array(v) for k, v in converter.settings.items()}

    arrays = runner.remember(f"curve {lows_dbm} {key}", compute)
    if chain.checked_w and "ngspice" in arrays["engine"][arrays["stress"] <= CHECKED_STRESS]:
        whole = replace(chain, checked_w=())
        return characterise(whole, highest_w, runner, lowest_w=lowest_w, converter=given)
    settings = {k.removeprefix("setting "): float(v) for k, v in arrays.items() if " " in k}
    samples = {name: arrays[name] for name in _Sample._fields}
    return ChainCurve(**samples, source_ohm=chain.bench(1e-3).carrier_ohm, settings=settings)
