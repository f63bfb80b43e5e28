"""`cosim.settle`: start-up from cold, of a rectifier alone or of the whole chain."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import Values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.startup.sensitivity import power_to_reach
from cosim.startup.setup import Setup, refuse_without, set_up
from link.brief import brief, brief_html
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
    """A harvester's start-up from cold, as `simulate_start_up` returns it.

    Attributes
    ----------
    table : DataFrame
        As ``settling.csv``: the times at each power, with the columns that `cosim.settle` lists.
    waveforms : DataFrame
        As ``waveforms.csv``: ``input_dbm``, ``time_s``, ``output_v`` and, with a converter,
        ``rectified_v``.
    pulses : DataFrame
        As ``pulses.csv``: the boost converter's last pulse at each power, with ``inductor_a``,
        ``switch_v``, ``input_v`` and ``output_v`` against ``time_s``.
    sensitivity : DataFrame
        As ``sensitivity.csv``: the least ``input_dbm`` for each ``case``, and the ``stress`` there.
        It is NaN if no power will do, up to 20 dBm or twice a device's rating.
    converter : dict
        The converter's settings, with the input capacitor and the store.
    """

    table: pd.DataFrame
    waveforms: pd.DataFrame
    pulses: pd.DataFrame = field(default_factory=pd.DataFrame)
    sensitivity: pd.DataFrame = field(default_factory=pd.DataFrame)
    converter: dict[str, float] = field(default_factory=dict)

    __repr__ = brief
    _repr_html_ = brief_html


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


def _whole_chain(whole: WholeChain, sensitivity: bool) -> StartUp:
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
    """Simulate start-up from cold, of a rectifier alone or with its converter and store.

    The source starts at full amplitude with every capacitor empty; ``ic=`` in a deck is ignored.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz : float
        The carrier frequency.
    input_dbm : float, array_like or str
        Up to 1,000 available powers.
    load_ohm : float, optional
        The resistor across the rectifier's output. With a converter it is optional, and lies across
        the store.
    converter : str, float or Path, optional
        ``"boost"``, ``"timer"``, a charger's name, an efficiency or a file, as in a scenario's
        ``[harvester]``. By default the rectifier is simulated alone.
    store_f : float, default 1e-6
        The storage capacitor that the converter charges.
    precharge_v : float, default 0
        The store's initial voltage.
    output_v : float, default 5
        The store's voltage at which charging stops.
    inductor_h : float, default 100e-6
        The boost converter's inductor.
    voc_share, hold_v, limit_v, controller_w : float, optional
        The converter's MPPT fraction, fixed input voltage, input limit and quiescent power, as in a
        scenario's ``[harvester]``.
    sensitivity : bool, default True
        Whether to search for the least input power that reaches `reach_v` or fills the store.
    reach_v : float, default 1
        The output voltage, of either sign, that defines the sensitivity of a rectifier alone.
    temperature_c, parameters, source : optional
        As for `cosim.harvest`, with one value each.
    engine : {"auto", "hb", "ngspice"}, default "auto"
        The solver. ``"ngspice"`` uses transients only.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    StartUp
        The rise and settling times, the waveforms and the sensitivity.

    Notes
    -----
    **A rectifier alone** is simulated by the first of these methods that passes its own check, and
    that ends within 0.5 % of the steady state of `cosim.harvest`:

    - ``envelope`` is harmonic balance whose coefficients change in time. Every capacitor, inductor
      and device charge keeps its state, and it takes about 50 steps whatever the capacitor. The
      steps' summed error, one cycle and any line's delay must be under 1 % of both times, so a rise
      of under about 250 cycles fails it.
    - ``scaled transient`` runs three transients with the largest capacitors scaled down together,
      and extrapolates to their true size. The output must rise steadily, and the three times must
      lie on a line to 1 %.
    - ``transient`` runs every cycle in ngspice, at 256 steps a cycle or more, for 2.2 settling
      times. Its tail must be level, and more than 40 million steps are refused.

    **With a converter**, the rectifier enters as its DC current against voltage. Each pulse of
    ``"boost"`` or ``"timer"`` is the charge that ngspice gives on a grid of input and store
    voltages; the first 150 pulses are taken one by one and the rest are averaged (``averaged``).
    Other converters are followed by their mean power once their input capacitor has charged
    (``energy balance``), a charger after its cold start. These things are assumed:

    - The controller draws a constant current from 1.1 V up, and in proportion below. Its timing and
      thresholds do not change with its supply, and sensing the store costs nothing more.
    - A precharged store is connected to ``"timer"`` once the input is high enough for a pulse to
      gain anything, or has stopped rising.
    - Pulses do not overlap, and none lifts the store by a tenth of `output_v`. Both are refused.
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


@accepts_runner
def settle(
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
    reach_v: float = 1.0,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Simulate a harvester's rise and settling times from cold.

    This is the ``table`` of `simulate_start_up`, which describes the arguments and the method.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz : float
        The carrier frequency.
    input_dbm : float, array_like or str
        The available powers.
    load_ohm : float, optional
        The resistor across the rectifier's output or, with a converter, across the store.
    converter, store_f, precharge_v, output_v, inductor_h : optional
        The converter and its store, as for `simulate_start_up`.
    voc_share, hold_v, limit_v, controller_w : float, optional
        The converter's settings, as for `simulate_start_up`.
    reach_v : float, optional
        It has no effect on this table, and is accepted so that both functions take one set of
        arguments.
    temperature_c, parameters, source, engine : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        As ``settling.csv``, with a row for each ``input_dbm``:

        - ``output_v``, ``ripple_v``: the final voltage and its peak-to-peak ripple. With a
          converter the ripple is that of the last pulse, without a capacitor's ESR.
        - ``rise90_s``: when the output, averaged over a carrier cycle, first reaches 90 % of its
          final value.
        - ``settle_s``: from when it stays within 2 %.
        - ``stress``: the highest peak voltage of any device over its rating.
        - ``method`` and, for a rectifier alone, its relative ``estimated_error``.

        A converter adds:

        - ``state``: ``starts``, ``never switches``, ``falls short`` (it runs, but the store stays
          below `output_v`) or ``drains the store``. Only the first has rise and settling times.
        - ``switching_s``: when the converter starts.
        - ``rectified_v``, ``net_w``: its final input voltage, and the power that a full store
          gains.
        - ``inductor_peak_a``, ``inductor_highest_a``: the inductor's peak current in the last
          pulse, and at the highest input voltage on the way.

    Examples
    --------
    >>> settle("doubler", frequency_hz=900e6, input_dbm=-12, load_ohm=21e3)  # doctest: +SKIP
    """
    return simulate_start_up(**locals(), sensitivity=False).table
