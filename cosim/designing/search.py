"""`cosim.design`: the match, the sizes, the stage count and the load that harvest most."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.rectifier import Rectifier
from cosim.circuits.touchstone import source_impedance_ohm
from cosim.designing.ranges import parse_ranges
from cosim.errors import InputError
from cosim.runner import Progress, Runner
from link.units import dbm_to_w, w_to_dbm
from netlists import sizing
from netlists.builtin import MOST_STAGES, check_choices
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

_STRESSED_SHARE = 0.01
_FADING_NODES = 7
_WORTH_A_STAGE = 0.005
_LOAD = sizing.Size(1e4, 10, 1e8)


@dataclass(frozen=True, kw_only=True)
class Design:
    """The best circuit found. Its figures are ngspice's, unless the engine is `hb`."""

    text: str
    """A self-contained SPICE file, as `design.cir`."""
    subckt: str
    parameters: dict[str, float]
    """Every `.param` that was set or chosen."""
    varied: tuple[str, ...]
    bench: Bench
    """The circuit and its load at the design power."""
    point: OperatingPoint
    pce: float
    """At the design power or, under fading, the mean output over the mean input."""
    stress: float
    """At the design power or, under fading, at the power that 1 % of blocks pass."""
    trials: pd.DataFrame
    """The best of each stage count that was tried."""
    warnings: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """The one row of `design.csv`."""
        row = {"load_ohm": self.bench.load_ohm, "pce": self.pce}
        row |= {
            "input_dbm": float(w_to_dbm(self.bench.input_w)),
            "frequency_hz": self.bench.frequency_hz,
        }
        row |= {
            "output_v": self.point.output_v,
            "output_w": self.point.output_w,
            "stress": self.stress,
        }
        row |= {"pce_absorbed": self.point.output_w / self.point.absorbed_w}
        return pd.DataFrame([row | {n: v for n, v in self.parameters.items() if n not in row}])


def _fading(input_w: float, rician_k: float, antennas: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Powers and weights for a mean over the best antenna's gain, and the power that 1 % pass."""
    from scipy.stats import ncx2

    if not (0 <= rician_k <= 1e4 and 1 <= antennas <= 64):
        raise InputError("rician_k must be from 0 to 10,000, and antennas from 1 to 64")
    # Gauss's rule in the square root of the tail's probability, where the output is smooth.
    roots, weights = np.polynomial.legendre.leggauss(_FADING_NODES)
    roots = (1 - roots) / 2
    below = 1 - np.append(roots**2, _STRESSED_SHARE)
    gains = ncx2.ppf(below ** (1 / antennas), 2, 2 * rician_k) / (2 * (rician_k + 1))
    return input_w * gains[:-1], weights * roots, float(input_w * gains[-1])


def _sizes(
    rectifier: Rectifier,
    frequency_hz: float,
    vary: str | Sequence[str] | None,
    given: Mapping[str, float],
) -> tuple[dict[str, sizing.Size], list[str]]:
    """What to choose, and the parameters that are held as facts about the parts."""
    deck = rectifier.deck
    held: list[str] = []
    usual = (
        rectifier.built_in.sizes(deck, frequency_hz) if rectifier.built_in else {sizing.LOAD: _LOAD}
    )
    if vary:
        sizes = {sizing.LOAD: usual[sizing.LOAD]} | parse_ranges(vary, deck, usual)
        if both := (sizes.keys() - {sizing.LOAD}) & given.keys():
            raise InputError(f"{min(both)} is both set and varied")
    elif rectifier.built_in:
        sizes = usual
    else:
        own = {name: value for name, value in given.items() if name != sizing.LOAD}
        sizes, held = sizing.component_sizes(deck, own)
        sizes = usual | sizes
    sizes = {name: size for name, size in sizes.items() if name not in given}
    if not sizes:
        raise InputError(
            f"{rectifier.name} leaves nothing to choose; give it .params, or free the load"
        )
    return sizes, held


def design(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: float,
    inductor_q: float | None = None,
    vary: str | Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
    load_ohm: float | None = None,
    rician_k: float | None = None,
    antennas: int = 1,
    within_ratings: bool = True,
    temperature_c: float = 27.0,
    source: complex | str | Path = 50.0,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Design:
    """Choose a circuit's values for the most DC power.

    Parameters
    ----------
    inductor_q
        The deck's parameter `q`, which is 80 in the built-ins.
    vary
        The `.param`s to choose, as `name` or `name=low:high`. By default a built-in's match, widths
        and stage count; in your own deck, those that size an inductor, capacitor or transistor
        and are not parasitics.
    parameters, load_ohm
        Values to hold.
    rician_k, antennas
        Design for the mean output when the best of `antennas` fades with this K; 0 is Rayleigh.
    within_ratings
        Keep every device within its voltage rating; under fading, in 99 % of blocks.
    """
    runner = Runner(jobs, cache, progress)
    solver = Engine(engine, runner)
    rectifier = Rectifier.of(circuit, runner)
    deck, entry = rectifier.deck, rectifier.built_in
    given = {name.lower(): float(value) for name, value in (parameters or {}).items()}
    if inductor_q is not None:
        if not 0 < inductor_q < math.inf:
            raise InputError(f"inductor_q must be positive and finite, got {inductor_q:g}")
        given["q"] = float(inductor_q)
    if entry:
        check_choices(given)
        given = entry.at_frequency(deck, frequency_hz) | given
    input_w = float(dbm_to_w(input_dbm))
    bench = Bench(
        circuit=deck.circuit(given),
        frequency_hz=frequency_hz,
        input_w=input_w,
        load_ohm=load_ohm or _LOAD.start,
        source_ohm=source_impedance_ohm(source, frequency_hz)[0],
        temperature_c=temperature_c,
    )
    powers_w, weights, stress_w = [input_w], [1.0], input_w
    if rician_k is not None:
        nodes_w, shares, stress_w = _fading(input_w, rician_k, antennas)
        powers_w, weights = nodes_w.tolist(), shares.tolist()
    goal = sizing.Goal(
        bench=bench,
        input_w=tuple(powers_w),
        weights=tuple(weights),
        stress_w=stress_w,
        within_ratings=within_ratings,
    )
    given |= {} if load_ohm is None else {sizing.LOAD: float(load_ohm)}
    sizes, held = _sizes(rectifier, frequency_hz, vary, given)
    choose_stages = (
        bool(entry) and not vary and "stages" in deck.parameters and "stages" not in given
    )

    def search(engine: Engine) -> list[sizing.Sized]:
        found: list[sizing.Sized] = []
        for stages in range(1, MOST_STAGES + 1 if choose_stages else 2):
            runner.report("Searching", len(found))
            fixed = given | ({"stages": float(stages)} if choose_stages else {})
            start = _next_start(sizes, found[-1], stages) if found else sizes
            found.append(rectifier.optimise(engine, goal, start, fixed))
            # Past the best count a stage only adds loss, unless it is needed to share the stress.
            if _best(found, goal) is not found[-1] and _merit(found[-2], goal) >= 0:
                break
        return found

    def rests_on(found: list[sizing.Sized]) -> list[SpotCheck]:
        best, solve = _best(found, goal), solver.solver()
        solved = [(one, solve(one)) for one in sizing.benches_of(deck, goal, best.values)]
        mean_w = (best.pce + 2e-5) * input_w
        return [SpotCheck(one, at, 0.005 * max(at.output_w, mean_w)) for one, at in solved]

    solver.prepare([bench])
    best = _best(found := solver.checked(search, rests_on), goal)
    benches = sizing.benches_of(deck, goal, best.values)
    benches.append(replace(benches[0], input_w=input_w))
    points = list(map(solver.strict.solver(), benches))
    pce, stress = sizing.score(goal, points[:-1])
    if pce < 1e-7:
        raise ConvergenceError(f"the search found no values at which {rectifier.name} rectifies")
    chosen = {name: value for name, value in best.values.items() if name != sizing.LOAD}
    warnings = [*benches[0].circuit.warnings, *_at_limits(sizes, best.values, bool(entry))]
    if held:
        warnings.append(f"held as parasitics or facts: {', '.join(held)}; vary names what is free")
    if (absorbed := sizing.absorbed_share(goal, points)) < sizing.MATCHED:
        warnings.append(
            f"{1 - absorbed:.0%} of the power is still reflected; another match, other starting "
            "values or wider ranges may do better"
        )
    if stress > 1:
        warnings.append(
            f"a device is at {stress:.2f} times its voltage rating"
            + ", and no values in range avoid that" * within_ratings
        )
    title = f"Designed as {benches[-1]}"
    return Design(
        text=deck.text(chosen, title),
        subckt=deck.name,
        parameters=chosen,
        varied=tuple(sizes),
        bench=benches[-1],
        point=points[-1],
        pce=pce,
        stress=stress,
        trials=pd.DataFrame(
            [{"pce": one.pce, "stress": one.stress, **one.values} for one in found]
        ),
        warnings=tuple(warnings),
    )


def _merit(sized: sizing.Sized, goal: sizing.Goal) -> float:
    """The PCE, or below zero for an over-stressed circuit."""
    return 1 - sized.stress if goal.within_ratings and sized.stress > 1 else sized.pce


def _best(found: Sequence[sizing.Sized], goal: sizing.Goal) -> sizing.Sized:
    """The fewest stages that do as well as any, since narrower transistors make many do alike."""
    merits = np.array([_merit(sized, goal) for sized in found])
    return found[int(np.argmax(merits >= merits.max() - _WORTH_A_STAGE * abs(merits.max())))]


def _next_start(
    sizes: Mapping[str, sizing.Size], last: sizing.Sized, stages: int
) -> dict[str, sizing.Size]:
    """With one more stage of narrower transistors, the match sees about what it did."""
    growth = stages / (stages - 1)
    factors = {name: 1 / growth for name in sizes if name.startswith("w_")} | {
        sizing.LOAD: growth**2
    }
    return {
        name: replace(size, start=last.values[name] * factors.get(name, 1))
        for name, size in sizes.items()
    }


def _at_limits(
    sizes: Mapping[str, sizing.Size], values: Mapping[str, float], built_in: bool
) -> list[str]:
    """A built-in's coils are meant to stop at the largest that is practical."""
    return [
        f"{name} ended at {values[name]:g}, the end of its range; {name}=low:high widens that"
        for name, size in sizes.items()
        if any(
            end and math.isclose(values[name], end, rel_tol=1e-3)
            for end in (size.lowest, size.highest)
        )
        and not (built_in and name.startswith("l_"))
    ]
