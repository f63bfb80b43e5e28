"""`cosim.settle`: start-up from cold, of a rectifier alone or of the whole chain."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import Values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.startup.sensitivity import power_to_reach
from cosim.startup.setup import Setup, refuse_without, set_up
from link.brief import brief
from netlists.startup.solver import start_up
from netlists.steady.bench import Bench, OperatingPoint

if TYPE_CHECKING:
    from cosim.startup.whole_chain import WholeChain

STORE_F = 1e-6
_WAVE_POINTS = 400
# An output below this share of the drive is lost in the solvers' rounding.
_LEAST_OUTPUT = 1e-5


@dataclass(frozen=True, kw_only=True, eq=False)
class StartUp:
    """Everything that `cosim settle` writes."""

    table: pd.DataFrame
    waveforms: pd.DataFrame
    """`input_dbm, time_s, output_v`, and with a converter `rectified_v`."""
    pulses: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The converter's last pulse at each power."""
    sensitivity: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The least `input_dbm` for each `case`; NaN where no power will do."""
    converter: dict[str, float] = field(default_factory=dict)

    __repr__ = brief


def _stack(frames: list[pd.DataFrame], powers_dbm: list[float]) -> pd.DataFrame:
    stacked = pd.concat(frames, keys=powers_dbm, names=["input_dbm", None])
    return stacked.reset_index(level=0).reset_index(drop=True)


def _rectifier_alone(setup: Setup, load_ohm: float, reach_v: float | None) -> StartUp:
    engine, runner = setup.engine, setup.engine.runner
    benches = [setup.at(dbm, load_ohm) for dbm in setup.input_dbm]
    points = engine.solve(benches)
    for bench, point in zip(benches, points, strict=True):
        if abs(point.output_v) < _LEAST_OUTPUT * bench.amplitude_v:
            raise InputError(
                f"{bench} gives only {point.output_v:.2g} V, too little to have a settling time; "
                "check the power, the ports and the frequency"
            )
    balance = engine.balance_for(setup.bench)

    def solve(bench: Bench, point: OperatingPoint) -> Arrays:
        rise = start_up(bench, point.output_v, balance)
        time_s = np.linspace(0, min(2 * rise.settle_s, rise.time_s[-1]), _WAVE_POINTS)
        found = {name: getattr(rise, name) for name in ("rise90_s", "settle_s", "method", "error")}
        found |= {"time_s": time_s, "output_v": np.interp(time_s, rise.time_s, rise.output_v)}
        return {name: np.asarray(value) for name, value in found.items()}

    rises = runner.map(
        lambda at: runner.remember(f"start-up {engine.name} {at[0]!r}", lambda: solve(*at)),
        list(zip(benches, points, strict=True)),
        "Starting from cold",
    )
    table = pd.DataFrame(
        {
            "input_dbm": dbm,
            "output_v": point.output_v,
            "rise90_s": rise["rise90_s"].item(),
            "settle_s": rise["settle_s"].item(),
            "ripple_v": point.ripple_v,
            "method": rise["method"].item(),
            "estimated_error": rise["error"].item(),
            "stress": point.stress,
        }
        for dbm, point, rise in zip(setup.input_dbm, points, rises, strict=True)
    )
    waves = [pd.DataFrame({name: rise[name] for name in ("time_s", "output_v")}) for rise in rises]
    rows = []
    if reach_v is not None:
        reach_v = math.copysign(reach_v, points[-1].output_v)
        dbm, stress = power_to_reach(setup, reach_v, load_ohm)
        rows = [{"case": f"to {reach_v:g} V", "input_dbm": dbm, "stress": stress}]
    return StartUp(
        table=table, waveforms=_stack(waves, setup.input_dbm), sensitivity=pd.DataFrame(rows)
    )


def _whole_chain(whole: "WholeChain", sensitivity: bool) -> StartUp:
    powers_dbm, runner = whole.setup.input_dbm, whole.setup.engine.runner
    found = runner.map(whole.charge, powers_dbm, "Charging the store")
    rows, waves, pulses = map(list, zip(*found, strict=True))
    sizes = {"input_f": whole.input_f, "store_f": whole.store_f, "start_v": whole.start_v}
    return StartUp(
        table=pd.DataFrame(rows),
        waveforms=_stack(waves, powers_dbm),
        pulses=_stack(pulses, powers_dbm),
        sensitivity=whole.sensitivity() if sensitivity else pd.DataFrame(),
        converter=whole.converter.settings | sizes,
    )


@accepts_runner
def simulate_start_up(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: Values,
    load_ohm: float | None = None,
    converter: str | float | Path | None = None,
    store_f: float = STORE_F,
    precharge_v: float = 0.0,
    output_v: float = 5.0,
    inductor_h: float = 100e-6,
    voc_share: float | None = None,
    hold_v: float | None = None,
    limit_v: float | None = None,
    controller_w: float | None = None,
    sensitivity: bool = True,
    reach_v: float = 1.0,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> StartUp:
    """Start-up at each power, with the waveforms and the sensitivity.

    Parameters
    ----------
    load_ohm
        The resistor on the rectifier or, with a converter, on the store, where it is optional.
    converter
        For the whole chain, as in a scenario's `[harvester]`: `boost`, `timer`, a charger, an
        efficiency or a file. It charges `store_f` from `precharge_v` to `output_v`.
    inductor_h, voc_share, hold_v, limit_v, controller_w
        The converter's settings, as in a scenario.
    reach_v
        For the rectifier alone, the output voltage (of either sign) that defines the sensitivity.

    See `cosim.harvest` for the rest. The engine `ngspice` uses transients only.
    """
    if not 0 < abs(reach_v) < 1e3:
        raise InputError(f"reach_v must be above 0 and below 1000, got {reach_v:g}")
    settings = {"voc_share": voc_share, "hold_v": hold_v, "limit_v": limit_v}
    refuse_without(converter, controller_w=controller_w, **settings)
    setup = set_up(
        circuit,
        Runner(jobs, cache, progress),
        frequency_hz=frequency_hz,
        input_dbm=input_dbm,
        load_ohm=load_ohm,
        converter=converter,
        temperature_c=temperature_c,
        parameters=parameters,
        source=source,
        engine=engine,
    )
    if converter is None:
        assert load_ohm is not None
        found = _rectifier_alone(setup, float(load_ohm), reach_v if sensitivity else None)
    else:
        from cosim.startup.whole_chain import WholeChain

        hardware = {"output_v": output_v, "inductor_h": inductor_h, "controller_w": controller_w}
        chain, designed = setup.design(converter, **hardware, **settings)
        whole = WholeChain(
            setup=setup,
            chain=chain,
            converter=designed,
            store_f=store_f,
            load_ohm=load_ohm or math.inf,
            precharge_v=precharge_v,
        )
        found = _whole_chain(whole, sensitivity)
    found.table.attrs = dict(setup.attrs.items())
    return found


def settle(circuit: str | Path | Rectifier, **settings: Any) -> pd.DataFrame:
    """Rise and settling times, as `settling.csv`. It takes what `simulate_start_up` takes."""
    return simulate_start_up(circuit, **settings, sensitivity=False).table
