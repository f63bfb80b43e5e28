"""Rectifier, then converter: DC power against RF power, sampled where the curve needs it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim.cache import Arrays
from cosim.circuits.engine import CHECKED_STRESS, Engine, SpotCheck
from cosim.circuits.loads import Converter, Harvested, best_point, make_converter
from cosim.curve import HarvestCurve
from cosim.errors import InputError
from cosim.runner import Runner
from link.units import dbm_to_w, w_to_dbm
from netlists.builtin import DESIGN_INPUT_W
from netlists.circuit import Circuit
from netlists.converter import deck_text
from netlists.steady.bench import Bench

if TYPE_CHECKING:
    from cosim.circuits.own_converter import EfficiencyTable
    from cosim.tables import Choices
    from link.waveforms.envelopes import Envelope

LOWEST_DBM = -60
HIGHEST_DBM = 30
# The curve is made in fixed spans, so a sample never depends on how far a scenario reaches.
_SPAN_DB = 10
_FIRST_STEP_DB = 2
_FINEST_STEP_DB = 0.02
_SMALLEST_PCE = 1e-7
# While the converter delivers nothing, the rectifier's current need only be roughly right.
_IDLE_W = 1e-8


@dataclass(frozen=True, kw_only=True)
class Chain:
    """A rectifier and what loads it."""

    circuit: Circuit
    frequency_hz: float
    converter: Literal["boost"] | float | Path = "boost"
    """The built-in boost converter, a constant efficiency, or the file of the user's own."""
    converter_choices: "Choices | None" = None
    """The columns and rows to take from a converter's table."""
    load_ohm: float | None = None
    """The input resistance of a converter given as an efficiency; by default the best one."""
    output_v: float = 5.0
    inductor_h: float = 100e-6
    controller_w: float | None = None
    design_input_w: float = DESIGN_INPUT_W
    tracking: bool = False
    """Whether the converter finds the best voltage at every power, at no cost: an upper bound."""
    engine: str = "auto"
    temperature_c: float = 27.0
    source_ohm: complex = 50.0
    waveform: "Envelope | None" = None
    """What modulates the carrier, if anything."""
    tolerance: float = 0.004
    """An interval is halved while its middle is further than this share from the straight line."""

    def __post_init__(self) -> None:
        if (
            self.converter != "boost"
            and not self.own_converter
            and not 0 < float(str(self.converter)) <= 1
        ):
            raise InputError(
                f"converter must be 'boost' or an efficiency up to 1, got {self.converter}"
            )
        if self.load_ohm is not None and (self.converter == "boost" or self.tracking):
            raise InputError("load_ohm fixes the load, so it goes with neither boost nor tracking")
        if isinstance(self.own_converter, Circuit) and (self.tracking or self.load_ohm):
            raise InputError(
                "a SPICE converter runs as written, with neither tracking nor load_ohm"
            )

    @cached_property
    def own_converter(self) -> "Circuit | EfficiencyTable | None":
        """The content of the converter's file."""
        if not isinstance(self.converter, Path):
            return None
        from cosim.circuits.own_converter import read_converter

        return read_converter(self.converter, self.converter_choices)

    def bench(self, input_w: float) -> Bench:
        """The rectifier at `input_w`, with its output shorted."""
        return Bench(
            circuit=self.circuit,
            frequency_hz=self.frequency_hz,
            input_w=input_w,
            load_ohm=0,
            source_ohm=self.source_ohm,
            temperature_c=self.temperature_c,
        )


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
    settings: dict[str, float] = field(default_factory=dict)
    """What was chosen at the design power."""


class _Sample(NamedTuple):
    input_w: float
    output_w: float
    rectified_w: float
    rectified_v: float
    stress: float
    settle_s: float
    engine: str


def _refine(
    output_at: Callable[[float], Harvested], low_dbm: float, tolerance: float
) -> list[Harvested]:
    """One span's points, in order."""
    found = {}

    def pce(dbm: float) -> float:
        if dbm not in found:
            found[dbm] = output_at(float(dbm_to_w(dbm)))
        return found[dbm].output_w / found[dbm].bench.input_w

    def halve(low: float, high: float) -> None:
        middle = (low + high) / 2
        below, between, above = pce(low), pce(middle), pce(high)
        missed = abs(between - (below + above) / 2) > tolerance * between + _SMALLEST_PCE
        if missed and high - low > 2 * _FINEST_STEP_DB:
            halve(low, middle)
            halve(middle, high)

    for low, high in pairwise(np.arange(0, _SPAN_DB + 1, _FIRST_STEP_DB) + low_dbm):
        halve(low, high)
    return [found[dbm] for dbm in sorted(found)]


def _span(chain: Chain, converter: Converter, engine: Engine, low_dbm: float) -> Arrays:
    found = _span_points(chain, converter, engine, low_dbm)
    samples = [_sample(harvested) for harvested in found]
    return dict(zip(_Sample._fields, map(np.array, zip(*samples, strict=True)), strict=True))


def _span_points(
    chain: Chain, converter: Converter, engine: Engine, low_dbm: float
) -> list[Harvested]:
    """The middle and the top of the span are checked."""
    if chain.waveform is not None:
        from cosim.waveforms.chain import span_harvester

        harvest = span_harvester(chain, converter, engine, (low_dbm, low_dbm + _SPAN_DB))
        return _refine(harvest, low_dbm, chain.tolerance)

    def sample(engine: Engine) -> list[Harvested]:
        solve = engine.solver()
        return _refine(lambda w: converter.harvest(solve, chain.bench(w)), low_dbm, chain.tolerance)

    def rests_on(found: list[Harvested]) -> list[SpotCheck]:
        sound = [harvested for harvested in found if harvested.point.stress <= CHECKED_STRESS]
        chosen = sound[len(sound) // 2 :][:1] + sound[-1:]
        return [SpotCheck(h.bench, h.point, 0 if h.output_w else _IDLE_W) for h in chosen]

    return engine.checked(sample, rests_on)


def _sample(harvested: Harvested) -> _Sample:
    point, bench = harvested.point, harvested.bench
    rectified_w = max(point.output_v * point.output_a, 0.0)
    if rectified_w > bench.input_w:
        raise InputError(
            f"{bench} gives more power than it receives, so it has a supply of its own; "
            "a harvester must be passive"
        )
    return _Sample(
        bench.input_w,
        min(harvested.output_w, rectified_w),
        rectified_w,
        point.output_v,
        point.stress,
        harvested.settle_s,
        point.engine,
    )


def design_converter(chain: Chain, engine: Engine) -> Converter:
    """The chain's converter, set for the rectifier's best point at the design power."""
    if chain.load_ohm is not None or isinstance(chain.own_converter, Circuit):
        return make_converter(chain, None, engine.runner)
    bench = chain.bench(chain.design_input_w)
    if chain.waveform is not None:
        from cosim.waveforms.chain import best_for_waveform

        return make_converter(chain, best_for_waveform(chain, engine), engine.runner)
    _, point = engine.checked(
        lambda engine: best_point(engine.solver(), bench), lambda best: [SpotCheck(*best)]
    )
    return make_converter(chain, point, engine.runner)


def characterise(
    chain: Chain,
    highest_w: float,
    runner: Runner,
    *,
    lowest_w: float = 1e-9,
    converter: Converter | None = None,
) -> ChainCurve:
    """The curve from `lowest_w` to `highest_w` or just past them, within -60 to 30 dBm.

    `converter` is one from `design_converter`, to be used in place of one designed for `chain`.
    """
    low_dbm, high_dbm = np.clip(w_to_dbm([lowest_w, highest_w]), LOWEST_DBM, HIGHEST_DBM)
    first = min(math.floor(low_dbm / _SPAN_DB + 1e-9), HIGHEST_DBM // _SPAN_DB - 1)
    last = max(math.ceil(high_dbm / _SPAN_DB - 1e-9), first + 1)
    lows_dbm = [_SPAN_DB * i for i in range(first, last)]
    given = converter
    content = deck_text() if chain.converter == "boost" else chain.own_converter
    key = f"{chain!r} {content!r} {given and given.settings}"

    def compute() -> Arrays:
        engine = Engine(chain.engine, runner)
        engine.prepare([chain.bench(chain.design_input_w)])
        runner.report("Designing the converter", 0)
        converter = given or design_converter(chain, engine)
        parts = runner.map(
            lambda low: runner.remember(
                f"span {low} {key}", lambda: _span(chain, converter, engine, low)
            ),
            lows_dbm,
            "Simulating the harvester",
        )
        joined = {
            name: np.concatenate([parts[0][name], *(part[name][1:] for part in parts[1:])])
            for name in _Sample._fields
        }
        return joined | {f"setting {k}": np.array(v) for k, v in converter.settings.items()}

    arrays = runner.remember(f"curve {lows_dbm} {key}", compute)
    settings = {k.removeprefix("setting "): float(v) for k, v in arrays.items() if " " in k}
    return ChainCurve(**{name: arrays[name] for name in _Sample._fields}, settings=settings)
