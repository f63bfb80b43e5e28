"""What a scheme's symbols give a rectifier: as a gradient to train on, and by the full model."""

from __future__ import annotations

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
    max_papr: float = 64.0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> DifferentiableHarvester:
    """Simulate a rectifier, and give its DC power as a torch function of the RF envelope.

    Pass the result to `learning.papr.training.train`, whose `Recipe` then takes `harvest_weight`
    times the DC power in dB off the loss. The transmitter is taken as linear, and pays nothing for
    a high PAPR.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in rectifier's name, a SPICE file, or a loaded circuit.
    frequency_hz : float
        The carrier frequency.
    input_dbm : float
        The mean RF power available from the source.
    load_ohm : float
        The DC load.
    speed : {"slow", "fast"}
        Whether the envelope is much slower or much faster than the output filter.
    max_papr : float, default 64
        The highest instantaneous power to cover, as a multiple of the mean.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    learning.DifferentiableHarvester

    Examples
    --------
    >>> import cosim
    >>> from learning.papr.training import Recipe, train  # doctest: +SKIP
    >>> bench = {"frequency_hz": 900e6, "input_dbm": -25, "load_ohm": 20e3}
    >>> slow = cosim.differentiable_harvester("doubler", speed="slow", **bench)  # doctest: +SKIP
    >>> peaky = train(Recipe(papr_weight=0, harvest_weight=0.01, steps=500), slow)  # doctest: +SKIP
    """
    from learning.papr.harvester import DifferentiableHarvester

    runner, mean_w = Runner(jobs, cache, progress), float(dbm_to_w(input_dbm))
    input_w = _SPARE * max_papr * mean_w * _GRID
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
    """Give a rectifier's DC output under random symbols of each OFDM scheme.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in rectifier's name, a SPICE file, or a loaded circuit.
    schemes : mapping of str to link.Scheme
        The schemes by name.
    bandwidth_hz : float
        The number of subcarriers times their spacing.
    symbols : int, default 256
        The OFDM symbols in one period of each signal.
    seed : int, default 0
        The seed of the bits, which are the same for every scheme.
    frequency_hz : float
        The carrier frequency. It is required.
    input_dbm : float, sequence or str
        The mean RF powers available from the source. It is required.
    load_ohm, output_f, held_v, temperature_c, parameters, source, engine : optional
        The load, the added output capacitance and the other conditions, as in
        `cosim.harvest_waveform`, to which all further keywords go.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    pandas.DataFrame
        The table of `cosim.harvest_waveform`, with each scheme's name as its waveform.
    """
    envelopes = [
        from_subcarriers(draw(scheme, symbols, seed).subcarriers, bandwidth_hz, name)
        for name, scheme in schemes.items()
    ]
    return harvest_waveform(circuit, envelopes, **options)
