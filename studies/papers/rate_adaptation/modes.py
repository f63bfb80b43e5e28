"""What choosing the constellation and the antennas gains, with every choice put to the decoder."""

import functools
import itertools

import numpy as np
import pandas as pd

import link
from cosim.runner import Runner
from learning.rates.dataset import RATE_NAMES, RATES, Array
from learning.rates.selector import RateSelector, candidate_modes
from link.spatial.information import mutual_information
from link.spatial.modem import SpatialModem
from link.spatial.thresholds import FRAMES, meets_target
from studies.papers.rate_adaptation.labels import MODES

RATE_ONLY, JOINT, GENIE = "rate only", "rate, constellation and antennas", "genie"
_Choice = tuple[tuple[int, ...], SpatialModem, float]


def compare_modes(
    selector: RateSelector,
    snr_db: Array,
    runner: Runner,
    *,
    matrices: int,
    tx_antennas: int = 4,
    rx_antennas: int = 2,
    frames: int = FRAMES,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each Rayleigh matrix, SNR and `strategy`: what it sent, and what got through.

    "rate only" keeps QPSK on all antennas. The genie tries the modes in falling order of
    efficiency, except those that mutual information rules out, until one decodes.
    """
    rng = np.random.default_rng([seed, MODES])
    channels = link.complex_normal((matrices, rx_antennas, tx_antennas), rng)
    points = list(itertools.product(range(matrices), snr_db))

    def try_out(job: tuple[tuple[int, float], np.random.Generator]) -> list[dict]:
        (matrix, own_db), own_rng = job
        rows = _try_out(selector, channels[matrix], own_db, frames, own_rng)
        return [{"matrix": matrix, "snr_db": own_db} | row for row in rows]

    jobs = list(zip(points, rng.spawn(len(points)), strict=True))
    results = runner.map(try_out, jobs, "Decoding the chosen modes", resume=True)
    return pd.DataFrame(itertools.chain.from_iterable(results))


def _try_out(
    selector: RateSelector, h: np.ndarray, snr_db: float, frames: int, rng: np.random.Generator
) -> list[dict]:
    @functools.cache
    def works(choice: _Choice) -> bool:
        active, modem, rate = choice
        return meets_target(h[:, active], snr_db, link.Dvbs2Code(rate), modem, rng, frames=frames)

    def row(strategy: str, choice: _Choice | None) -> dict:
        if choice is None or not choice[2]:
            return {"strategy": strategy, "antennas": 0, "outage": False, "throughput_bps_hz": 0.0}
        active, modem, rate = choice
        return {
            "strategy": strategy,
            "antennas": len(active),
            "modulation": modem.modem.name,
            "rate": RATE_NAMES[list(RATES).index(rate) - 1],
            "outage": not works(choice),
            "throughput_bps_hz": rate * modem.bits_per_use * works(choice),
        }

    possible: list[_Choice] = []
    for active, modem in candidate_modes(h.shape[1]):
        most = mutual_information(h[:, active], snr_db, modem, bitwise=True) / modem.bits_per_use
        possible += [(tuple(active), modem, rate) for rate in RATES[1:] if rate <= most]
    possible.sort(key=lambda choice: -choice[2] * choice[1].bits_per_use)

    every = tuple(range(h.shape[1]))
    plain = every, SpatialModem(antennas=len(every)), float(selector.select(h, snr_db))
    mode, joint = selector.select_mode(h, snr_db), None
    if used := tuple(np.flatnonzero(mode.active).tolist()):
        joint = used, SpatialModem(link.Modem(str(mode.modulation)), len(used)), float(mode.rate)
    return [
        row(RATE_ONLY, plain),
        row(JOINT, joint),
        row(GENIE, next(filter(works, possible), None)),
    ]
