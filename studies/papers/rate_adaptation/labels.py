"""Rayleigh channels labelled by decoding, on all cores and through the cache."""

import functools
import itertools

import numpy as np

import link
from cosim.cache import source_digest
from cosim.runner import Runner
from learning.rates.dataset import LabelledChannels, label_channels
from learning.rates.selector import CONSTELLATIONS, PAPER_MODEM, RateSelector
from link.spatial.modem import ANTENNA_COUNTS, SpatialModem
from link.spatial.thresholds import FRAMES

# Whatever their seeds, the shipped selector and a study never share a channel.
STUDY, TRAINING, MODES = range(3)


def rayleigh_channels(
    matrices: int,
    runner: Runner,
    *,
    modem: SpatialModem = PAPER_MODEM,
    rx_antennas: int = 2,
    frames: int = FRAMES,
    seed: int = 0,
    purpose: int = STUDY,
) -> LabelledChannels:
    """Matrices with entries of unit variance, and each rate's threshold on them."""
    entropy = [seed, purpose, rx_antennas, modem.antennas, modem.bits_per_use]
    rng = np.random.default_rng(entropy)
    h = link.complex_normal((matrices, rx_antennas, modem.antennas), rng)
    stage = f"Decoding {modem.modem.name} over {rx_antennas} × {modem.antennas} channels"

    def decode() -> dict[str, np.ndarray]:
        spread_out = functools.partial(runner.map, stage=stage, resume=True)
        labelled = label_channels(h, modem, rng, frames=frames, map=spread_out)
        return {"thresholds_db": labelled.thresholds_db}

    # The cache's own key covers neither the studies nor the codes' tables.
    code = source_digest(("link", "studies/papers/rate_adaptation"), ("*.toml", "labels.py"))
    key = f"rate thresholds {matrices} {modem} {frames} {entropy} {code}"
    return LabelledChannels(h, modem, runner.remember(key, decode)["thresholds_db"])


def train_selector(
    runner: Runner, *, matrices: int = 400, others: int = 2, frames: int = FRAMES, seed: int = 0
) -> RateSelector:
    """The shipped selector, by default.

    Of `matrices` 2 × 2 channels with QPSK, a third are for fitting and the rest for calibration.
    Every other modem adds `others` channels for each of 2 and 4 receive antennas, in halves.
    """
    draw = functools.partial(
        rayleigh_channels, runner=runner, frames=frames, seed=seed, purpose=TRAINING
    )
    paper = draw(matrices)
    training, calibration = [paper[: matrices // 3]], [paper[matrices // 3 :]]
    for name, antennas, rx_antennas in itertools.product(CONSTELLATIONS, ANTENNA_COUNTS, (2, 4)):
        if (modem := SpatialModem(link.Modem(name), antennas)) != PAPER_MODEM and others:
            part = draw(others, modem=modem, rx_antennas=rx_antennas)
            training.append(part[: others // 2])
            calibration.append(part[others // 2 :])
    return RateSelector.fit(training, calibration)
