"""DVB-S2 decoding (W4 and every rate), spatial modulation and rate adaptation."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

import learning
import link
from benchmarks.peers import run_peer
from benchmarks.peers.timing import millions_per_second
from cosim.runner import Runner
from learning.rates.selector import CONSTELLATIONS
from link.codes.dvbs2 import NORMAL_BITS, SHORT_BITS, dvbs2_rates
from link.spatial.information import mutual_information
from link.spatial.modem import SpatialModem
from studies.papers.rate_adaptation.labels import rayleigh_channels


def _received(code: link.Dvbs2Code, frames: int, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Messages, and the LLRs of their frames as ±1 in real noise."""
    rng = np.random.default_rng(0)
    sent = rng.integers(0, 2, (frames, code.k), dtype=np.uint8)
    noise = np.sqrt(variance) * rng.standard_normal((frames, code.frame_bits))
    return sent, (2 / variance * (1 - 2.0 * code.encode(sent) + noise)).astype(np.float32)


def _decoding(code: link.Dvbs2Code, sent: np.ndarray, llr: np.ndarray, seconds: float) -> dict:
    def count_errors() -> int:
        return np.count_nonzero(code.decode(llr) != sent)

    return {
        "rate": millions_per_second(count_errors, sent.size, seconds),
        "unit": "Mbit/s",
        "ber": count_errors() / sent.size,
        "frames": len(sent),
        "iterations": code.decode_fully(llr).iterations.mean(),
    }


def w4(with_peer: bool) -> Iterator[dict]:
    code = link.Dvbs2Code("1/2", iterations=25)
    sent, llr = _received(code, 200, 10**-0.12)
    row = _decoding(code, sent, llr, 2)
    if with_peer:
        with tempfile.TemporaryDirectory() as folder:
            checks, bits = code.parity_checks()
            path, with_bch = Path(folder, "frames.npz"), code.encode(sent[:16])[:, : code.k_ldpc]
            np.savez(path, checks=checks, bits=bits, llr=llr[:16], sent=with_bch)
            row |= run_peer("sionna_ldpc.py", path) or {}
    yield row


def _threshold_db(code: link.Dvbs2Code) -> float:
    """Es/N0 with QPSK, as mutual information estimates it."""
    modem, wanted = SpatialModem(antennas=1), 2 * code.threshold_information
    return brentq(lambda db: mutual_information([[1]], db, modem, bitwise=True) - wanted, -10, 10)


def every_rate(with_peer: bool) -> Iterator[dict]:
    for size, frame_bits, above_db in (("normal", NORMAL_BITS, 0.4), ("short", SHORT_BITS, 0.7)):
        for rate in dvbs2_rates(frame_bits):
            code = link.Dvbs2Code(rate, frame_bits)
            esn0_db = _threshold_db(code) + above_db
            sent, llr = _received(code, 32 * NORMAL_BITS // frame_bits, 10 ** (-esn0_db / 10))
            row = {"workload": f"dvbs2-{size}-{rate}", **_decoding(code, sent, llr, 0.2)}
            encoding = millions_per_second(partial(code.encode, sent), sent.size, 0.1)
            yield row | {"esn0_db": esn0_db, "encoding_rate": encoding}


def soft_detection(with_peer: bool) -> Iterator[dict]:
    rng, uses = np.random.default_rng(0), 2**14
    for antennas in (2, 4, 8):
        for name in CONSTELLATIONS:
            modem = SpatialModem(link.Modem(name), antennas)
            channel, received = (link.complex_normal(x, rng) for x in ((2, antennas, 1), (2, uses)))
            call = partial(modem.llr, channel, received, 0.1)
            rate = millions_per_second(call, uses * modem.bits_per_use, 0.2)
            yield {"workload": f"spatial-llr-{antennas}-{name}", "rate": rate, "unit": "Mbit/s"}


def adaptation(with_peer: bool) -> Iterator[dict]:
    runner = Runner(jobs=1, cache=False)
    rayleigh_channels(1, runner, frames=1)
    start = time.perf_counter()
    channels = rayleigh_channels(20, runner)
    each_s = (time.perf_counter() - start) / len(channels)
    yield {
        "workload": "rate-labels",
        "rate": 1 / each_s,
        "unit": "matrices/s",
        "data_set_core_minutes": 1000 * each_s / 60,
    }
    call = partial(
        learning.RateSelector.pretrained().select, channels.h[:, None], np.arange(-5, 16)
    )
    choices = call().size
    yield {
        "workload": "rate-select",
        "rate": 1e6 * millions_per_second(call, choices, 0.5),
        "unit": "choices/s",
    }


WORKLOADS = {"W4": w4, "dvbs2": every_rate, "spatial-llr": soft_detection, "rate": adaptation}
