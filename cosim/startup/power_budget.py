"""`cosim.losses`: where the available power goes."""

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
    """The power budget at each input power, as `losses.csv`.

    Give `load_ohm` for the rectifier alone, or a `converter` for the whole chain into a store at
    `output_v`. That and its settings are as in a scenario's `[harvester]`. `delivered_w` is then
    `net_w` of `harvester.csv`, and is negative where the converter drains the store.

    Each share is measured on its own. `accounted` is what they take over what the source and the
    store give. If that is not 1 within 1 %, a `SimulationError` is raised.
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
