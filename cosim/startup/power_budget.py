"""`cosim.losses`: where the available power goes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError, SimulationError
from cosim.lists import Values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.startup.setup import refuse_without, set_up
from netlists.power_flow import SHARES, rectifier_flow

CLOSURE = 0.01
"""How closely the shares must add up to the available power."""


@accepts_runner
def losses(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: Values,
    load_ohm: float | None = None,
    converter: str | float | Path | None = None,
    output_v: float = 5.0,
    inductor_h: float = 100e-6,
    voc_share: float | None = None,
    hold_v: float | None = None,
    limit_v: float | None = None,
    controller_w: float | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Measure where a harvester's input power goes.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz : float
        The carrier frequency.
    input_dbm : float, array_like or str
        Up to 1,000 available powers.
    load_ohm : float, optional
        The load resistor, for the rectifier alone.
    converter : str, float or Path, optional
        In place of `load_ohm`: ``"boost"``, ``"timer"``, a charger's name, an efficiency or a file,
        as in a scenario's ``[harvester]``.
    output_v : float, default 5
        The voltage of the store that the converter charges.
    inductor_h : float, default 100e-6
        The boost converter's inductor.
    voc_share, hold_v, limit_v, controller_w : float, optional
        The converter's MPPT fraction, fixed input voltage, input limit and quiescent power, as in a
        scenario's ``[harvester]``.
    temperature_c, parameters, source : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        As ``losses.csv``, with a row for each ``input_dbm`` and ``input_w``:

        - ``reflected_w``: the power wave that returns at the carrier, and what leaves the RF port
          at DC and the harmonics.
        - ``matching_w``: the RF part of the loss in resistors and lossy lines.
        - ``conduction_w``: the loss in devices while they are forward-biased, and the DC part of
          that in resistors. A converter adds its winding, core, switches and body diodes.
        - ``leakage_w``: the loss in devices while they are reverse-biased, with breakdown, and in a
          converter's switches at rest.
        - ``gate_drive_w``: the cost of charging transistors through their gate and body
          resistances, which is their loss beyond that of their static currents, and the supply of a
          converter's drivers.
        - ``controller_w``: the converter's quiescent power.
        - ``bias_w``: the power into the deck's own DC sources, negative where they supply it.
        - ``ripple_w``: what the carrier's ripple leaves in the load.
        - ``delivered_w``, ``pce``: the DC power into the load, or the net power into the store, and
          its share of the input. It is negative where the converter drains the store.
        - ``accounted``: the sum of these over what the source, and a store that drains, supply.
        - ``rectified_v``: the rectifier's output voltage.
        - ``converter_loss_w``: the converter's part of the losses, if there is one.

    Raises
    ------
    RuntimeError
        If ``accounted`` differs from 1 by over 1 %.

    Notes
    -----
    Every element that can dissipate gets an ammeter in each terminal, and each share is measured
    over a converged cycle of ngspice's transient. None is a remainder, so their sum tests the
    result.

    A diode's forward direction is its own, and any other device's is the direction of its mean
    current. A diode's series resistance counts in the half of the cycle in which it dissipates. The
    boost converter's shares are measured on its pulses. For any other converter, ``conduction_w``
    takes whatever its output and its quiescent power leave of its input.

    Examples
    --------
    >>> losses("doubler", frequency_hz=900e6, input_dbm="-24:0:6", load_ohm=21e3)  # doctest: +SKIP
    """
    if load_ohm is not None and converter is not None:
        raise InputError("the converter is the rectifier's load, so give no load_ohm with it")
    settings = {"voc_share": voc_share, "hold_v": hold_v, "limit_v": limit_v}
    refuse_without(converter, controller_w=controller_w, **settings)
    runner = Runner(jobs, cache, progress)
    setup = set_up(
        circuit,
        runner,
        frequency_hz=frequency_hz,
        input_dbm=input_dbm,
        load_ohm=load_ohm,
        converter=converter,
        temperature_c=temperature_c,
        parameters=parameters,
        source=source,
        engine="auto",
    )
    chain, designed = None, None
    if converter is not None:
        hardware = {"output_v": output_v, "inductor_h": inductor_h, "controller_w": controller_w}
        chain, designed = setup.design(converter, **hardware, **settings)

    def measure(dbm: float) -> Arrays:
        if designed is None:
            flow = rectifier_flow(setup.at(dbm, load_ohm or 0.0))
        else:
            harvested = setup.steady(designed, dbm)
            flow, behind = rectifier_flow(harvested.bench), designed.flow_w(harvested)
            flow["delivered"] = 0.0
            flow |= {share: flow[share] + watts for share, watts in behind.items()}
            flow["converter"] = sum(behind.values()) - behind["delivered"]
        return {name: np.array(value) for name, value in flow.items()}

    def row(dbm: float) -> dict[str, float]:
        bench = setup.at(dbm, load_ohm or 0.0)
        key = f"losses {bench!r} {chain and chain.key}"
        flow = {name: float(v) for name, v in runner.remember(key, lambda: measure(dbm)).items()}
        drained_w = max(-flow["delivered"], 0.0)
        taken_w = math.fsum(flow[share] for share in SHARES) + drained_w
        accounted = taken_w / (bench.input_w + drained_w)
        if abs(accounted - 1) > CLOSURE:
            raise SimulationError(
                f"at {dbm:g} dBm the measured shares add up to {accounted:.1%} of the input; "
                "an inductor, capacitor or line of the deck may have losses inside its model"
            )
        return {
            "input_dbm": dbm,
            "input_w": bench.input_w,
            **{f"{share}_w": flow[share] for share in SHARES},
            "accounted": accounted,
            "pce": flow["delivered"] / bench.input_w,
            "rectified_v": flow["output_v"],
            **({"converter_loss_w": flow["converter"]} if designed else {}),
        }

    frame = pd.DataFrame(runner.map(row, setup.input_dbm, "Measuring the losses"))
    frame.attrs = dict(setup.attrs.items())
    return frame
