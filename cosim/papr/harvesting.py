"""What a scheme's symbols give a rectifier: as a gradient to train on, and by the full model."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cosim.circuits.rectifier import Rectifier
from cosim.circuits.sweeps import harvest
from cosim.papr.comparison import draw
from cosim.runner import Progress, Runner, accepts_runner
from cosim.waveforms.harvesting import current_table, harvest_waveform
from link.papr.scheme import Scheme
from link.units import dbm_to_w, w_to_dbm
from link.waveforms.envelopes import from_subcarriers

if TYPE_CHECKING:
    from learning.papr.harvester import DifferentiableHarvester

# Squares of even steps, which are dense where the rectifier turns on.
_GRID = np.linspace(0, 1, 193) ** 2
_SPARE = 1.05


@accepts_runner
def differentiable_harvester(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_dbm: float,
    load_ohm: float,
    speed: str,
    most_papr: float = 64.0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> "DifferentiableHarvester":
    """The circuit in torch, for envelopes of mean `input_dbm` and peaks to `most_papr` times that.

    `speed` is `slow` or `fast`: the envelope's, against the output filter.
    """
    from learning.papr.harvester import DifferentiableHarvester

    runner, mean_w = Runner(jobs, cache, progress), float(dbm_to_w(input_dbm))
    input_w = _SPARE * most_papr * mean_w * _GRID
    tones = harvest(
        circuit,
        frequency_hz=frequency_hz,
        input_dbm=w_to_dbm(input_w[16::16]),
        load_ohm=load_ohm,
        jobs=jobs,
        cache=cache,
    )["output_v"]
    sign, volts = np.sign(tones.iloc[-1]), _SPARE**2 * tones.abs().max() * _GRID
    current_a = sign * current_table(
        circuit, frequency_hz=frequency_hz, input_w=input_w, output_v=sign * volts, runner=runner
    )
    return DifferentiableHarvester(
        input_w, volts, current_a, load_ohm=load_ohm, mean_input_w=mean_w, speed=speed
    )


def harvest_schemes(
    circuit: str | Path | Rectifier,
    schemes: Mapping[str, Scheme],
    *,
    bandwidth_hz: float,
    symbols: int = 256,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """`harvest_waveform`, with its `options`, for random symbols of each named scheme."""
    envelopes = [
        from_subcarriers(draw(scheme, symbols, seed).subcarriers, bandwidth_hz, name)
        for name, scheme in schemes.items()
    ]
    return harvest_waveform(circuit, envelopes, **options)
