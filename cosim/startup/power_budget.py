"""`cosim.losses`: where the available power goes."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.rectifier import Rectifier
from cosim.errors import InputError, SimulationError
from cosim.lists import Values
from cosim.runner import Progress, Runner
from cosim.startup.setup import set_up
from netlists.power_flow import SHARES, rectifier_flow

CLOSURE = 0.01
"""How closely the shares must add up to the available power."""


def losses(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: Values,
    load_ohm: float | None = None,
    converter: str | None = None,
    output_v: float = 5.0,
    inductor_h: float = 100e-6,
    temperature_c: float = 27.0,
    parameters: Mapping[str, float] | None = None,
    source: complex | str | Path = 50.0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The power budget at each input power, as `losses.csv`.

    Give `load_ohm` for the rectifier alone, or the `converter` `boost` for the whole chain into a
    store at `output_v`. Each share is measured on its own, and `accounted` is their sum over
    `input_w`. If that is not 1 within 1 %, a `RuntimeError` is raised.
    """
    if load_ohm is not None and converter is not None:
        raise InputError("the converter is the rectifier's load, so give no load_ohm with it")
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
    designed = setup.design(output_v, inductor_h) if converter else None

    def measure(dbm: float) -> Arrays:
        bench = setup.at(dbm, load_ohm or 0.0)
        if designed is None:
            return {name: np.array(value) for name, value in rectifier_flow(bench).items()}
        from netlists.startup.switching import converter_flow

        harvested = designed[0].harvest(setup.engine.solver(), bench)
        if not harvested.output_w:  # The converter would drain the store, so it is off.
            flow = rectifier_flow(setup.at(dbm, 1e12)) | {"delivered": 0.0, "converter": 0.0}
        else:
            flow = rectifier_flow(harvested.bench) | {"delivered": 0.0}
            behind = converter_flow(designed[1], flow["output_v"])
            flow |= {share: flow[share] + watts for share, watts in behind.items()}
            flow["converter"] = sum(behind.values()) - behind["delivered"]
        return {name: np.array(value) for name, value in flow.items()}

    def row(dbm: float) -> dict[str, float]:
        bench = setup.at(dbm, load_ohm or 0.0)
        key = f"losses {bench!r} {designed and designed[1]!r}"
        flow = {name: float(v) for name, v in runner.remember(key, lambda: measure(dbm)).items()}
        accounted = math.fsum(flow[share] for share in SHARES) / bench.input_w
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
