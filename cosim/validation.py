"""The measurements behind `cosim validate`: the source paper's harvester under each reading."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cosim.circuits.engine import AGREEMENT, Engine
from cosim.circuits.parameters import built_in_ranges
from cosim.circuits.rectifier import Rectifier
from cosim.circuits.sweeps import harvest
from cosim.runner import Progress, Runner, accepts_runner
from cosim.startup.power_budget import CLOSURE, losses
from cosim.startup.settling import StartUp, settle, simulate_start_up
from link.brief import brief, brief_html
from link.units import dbm_to_w
from netlists import BUILT_IN, Bench, sizing
from netlists.converter import Boost, design_boost
from netlists.converter.boost import SHORTEST_S
from netlists.converter.pulse import mean_currents, single_pulse
from netlists.startup.charging import START_V, Charger
from netlists.startup.switching import Stage, converter_flow
from netlists.steady.bench import disagreement

CIRCUIT = "tg-dickson"
"""Its four transistors and the converter's two are the paper's six."""
FREQUENCY_HZ = 900e6
INPUT_DBM = -12.0
INPUT_W = float(dbm_to_w(INPUT_DBM))
RECTIFIED_V = 0.8
STORE_F = 100e-9
FASTER = 25
"""In discontinuous mode, this many times the switching frequency gives a fifth of the ripple."""
_LOSSLESS_Q = 1e6
_AT: dict[str, Any] = {"frequency_hz": FREQUENCY_HZ, "input_dbm": INPUT_DBM}


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    """The simulations behind ``cosim validate``, as `cosim.validate` returns them.

    Attributes
    ----------
    budgets : DataFrame
        The columns of `cosim.losses` at -12 dBm, indexed by the match (``real`` or ``lossless``)
        and then by ``rectifier`` or ``chain``.
    sweep : DataFrame
        The power budget of the rectifier and its converter against input power.
    built_ins : DataFrame
        Each built-in ``circuit`` at -12 dBm into its own load, with its ``pce`` and its count of
        ``transistors``.
    settling : DataFrame
        The columns of `cosim.settle` for the rectifier alone, with its own output capacitor
        ``c_out_f`` and with 1 nF.
    cold, precharged : StartUp
        The start-up of the rectifier and its converter from an empty store, and from 1.2 V.
    converter : dict
        The efficiencies, ripples and final voltages of the converter alone, fed with all of -12 dBm
        at 0.8 V.
    checks : DataFrame
        Each ``check`` of one solver against another, with its ``difference``, its ``limit`` and
        whether it ``passed``.
    """

    budgets: pd.DataFrame
    sweep: pd.DataFrame
    built_ins: pd.DataFrame
    settling: pd.DataFrame
    cold: StartUp
    precharged: StartUp
    converter: dict[str, float]
    checks: pd.DataFrame

    __repr__ = brief
    _repr_html_ = brief_html


def _lossless(rectifier: Rectifier) -> dict[str, float]:
    """The match, the widths and the load, chosen again for an inductor without loss."""
    assert rectifier.built_in is not None
    ranges = built_in_ranges(rectifier.built_in, FREQUENCY_HZ)
    return rectifier.sized(FREQUENCY_HZ, ranges, {"q": _LOSSLESS_Q})


def _budgets(rectifier: Rectifier, load_ohm: float, runner: Runner, how: dict) -> pd.DataFrame:
    lossless = _lossless(rectifier)
    designs = {"lossless": (lossless.pop(sizing.LOAD), lossless), "real": (load_ohm, {})}
    rows = {}
    for match, (ohm, values) in designs.items():
        budget = functools.partial(losses, rectifier, parameters=values, **_AT, **how)
        rows[match, "rectifier"] = budget(load_ohm=ohm).iloc[0]
        rows[match, "chain"] = budget(converter="timer").iloc[0]
    return pd.DataFrame(rows).T


def _built_ins(how: dict) -> pd.DataFrame:
    rows = []
    for name, entry in BUILT_IN.items():
        if not entry.preset:
            rectifier = Rectifier(name)
            row = harvest(rectifier, load_ohm=entry.load_ohm, **_AT, **how).iloc[0]
            count = sum(e.kind == "m" for e in rectifier.circuit(FREQUENCY_HZ).elements)
            columns = ["load_ohm", "output_v", "pce", "pce_absorbed", "stress"]
            rows.append({"circuit": name, "transistors": count, **row[columns].to_dict()})
    return pd.DataFrame(rows)


def converter_alone() -> dict[str, float]:
    """Efficiencies, inductor ripples and final voltages of the converter fed at 0.8 V."""

    def efficiency(boost: Boost) -> float:
        flow = converter_flow(boost, RECTIFIED_V)
        return flow["delivered"] / sum(flow.values())

    def ripple_a(boost: Boost) -> float:
        stiff = Stage(boost=boost, input_f=1e-4, store_f=1e-4)
        return float(np.ptp(stiff.pulse(RECTIFIED_V, boost.output_v)["inductor_a"]))

    boost = design_boost(RECTIFIED_V, INPUT_W)
    shorter = FASTER**-0.5
    fast = replace(
        boost,
        on_s=boost.on_s * shorter,
        off_s=boost.off_s * shorter,
        period_s=boost.period_s / FASTER,
    )
    charger = Charger(Stage(boost=boost, input_f=1e-6, store_f=STORE_F))
    cold, precharged = (
        charger.charge(lambda volts: (RECTIFIED_V - volts) / 10, start_v)
        for start_v in (0, START_V)
    )
    drawn_a = mean_currents(boost, RECTIFIED_V, single_pulse(boost, RECTIFIED_V))[0]
    return {
        "period_s": boost.period_s,
        "efficiency": efficiency(boost),
        "efficiency_1uh": efficiency(design_boost(RECTIFIED_V, INPUT_W, inductor_h=1e-6)),
        "efficiency_fast": efficiency(fast),
        "ripple_a": ripple_a(boost),
        "ripple_fast_a": ripple_a(fast),
        "ripple_diode_a": ripple_a(replace(boost, off_s=SHORTEST_S)),
        "cold_v": float(cold.store_v[-1]),
        "precharged_v": min(float(precharged.store_v[-1]), boost.output_v),
        "closure": sum(converter_flow(boost, RECTIFIED_V).values()) / (RECTIFIED_V * drawn_a) - 1,
    }


def _solver_checks(name: str, runner: Runner, how: dict) -> list[tuple[str, float, float]]:
    circuit, load_ohm = Rectifier(name).circuit(FREQUENCY_HZ), BUILT_IN[name].load_ohm
    benches = [
        Bench(circuit=circuit, frequency_hz=FREQUENCY_HZ, input_w=input_w, load_ohm=load_ohm)
        for input_w in dbm_to_w([-25, -12, 0]).tolist()
    ]
    solved = (Engine(engine, runner).solve(benches) for engine in ("ngspice", "hb"))
    # Twice the deck's output capacitor, so that the envelope passes its error check with ease.
    slow = {"c_out": 2 * sizing.literal_values(Rectifier(name).deck)["c_out"]}
    quick, full = (
        settle(name, load_ohm=load_ohm, parameters=slow, engine=engine, **_AT, **how).iloc[0]
        for engine in ("auto", "ngspice")
    )
    return [
        (
            f"{name}: harmonic balance against shooting, at -25, -12 and 0 dBm",
            max(map(disagreement, benches, *solved)),
            2 * AGREEMENT,
        ),
        (
            f"{name}: rise and settling times, {quick['method']} against {full['method']}",
            max(abs(quick[time] / full[time] - 1) for time in ("rise90_s", "settle_s")),
            0.02,
        ),
    ]


@accepts_runner
def validate(
    *, jobs: int | None = None, cache: bool = True, progress: Progress | None = None
) -> Validation:
    """Simulate the source paper's harvester, and check the solvers against each other.

    The harvester is the built-in ``tg-dickson`` at 900 MHz and -12 dBm, followed by the boost
    converter on its free-running timer.

    Parameters
    ----------
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Validation
        The power budgets, the start-up and the checks.
    """
    runner = Runner(jobs, cache, progress)
    how: dict[str, Any] = {"jobs": 1, "cache": cache}
    quiet, load_ohm = Runner(1, cache), BUILT_IN[CIRCUIT].load_ohm
    rectifier = Rectifier(CIRCUIT, runner=quiet)
    chain: dict[str, Any] = {"converter": "timer", "store_f": STORE_F, **_AT, **how}

    def settling() -> pd.DataFrame:
        own_f = sizing.literal_values(rectifier.deck)["c_out"]
        tables = [
            settle(rectifier, load_ohm=load_ohm, parameters={"c_out": f}, **_AT, **how).assign(
                c_out_f=f
            )
            for f in (own_f, 1e-9)
        ]
        return pd.concat(tables, ignore_index=True)

    tasks: dict[str, Callable[[], Any]] = {
        "cold": lambda: simulate_start_up(rectifier, **chain),
        "converter": converter_alone,
        "budgets": lambda: _budgets(rectifier, load_ohm, quiet, how),
        "mos": lambda: _solver_checks(CIRCUIT, quiet, how),
        "sweep": lambda: losses(
            rectifier, frequency_hz=FREQUENCY_HZ, input_dbm="-24:0:3", converter="timer", **how
        ),
        "built_ins": lambda: _built_ins(how),
        "precharged": lambda: simulate_start_up(
            rectifier, precharge_v=START_V, sensitivity=False, **chain
        ),
        "schottky": lambda: _solver_checks("doubler", quiet, how),
        "settling": settling,
    }
    results = runner.map(lambda task: task(), list(tasks.values()), "Simulating the harvester")
    found = dict(zip(tasks, results, strict=True))
    accounted = pd.concat([found["budgets"]["accounted"], found["sweep"]["accounted"]])
    checks = pd.DataFrame(
        [
            *found.pop("mos"),
            *found.pop("schottky"),
            (
                "power budgets: the sum of the shares against the input",
                (accounted - 1).abs().max(),
                CLOSURE,
            ),
            (
                "converter: the sum of its shares against its input",
                abs(found["converter"]["closure"]),
                CLOSURE,
            ),
        ],
        columns=["check", "difference", "limit"],
    )
    return Validation(checks=checks.assign(passed=checks["difference"] <= checks["limit"]), **found)
