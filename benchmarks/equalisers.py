"""Equalisers: W5 against padasip and komm, and every named one at its defaults."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import link
from benchmarks.peers import run_peer
from benchmarks.peers.timing import millions_per_second
from link.equalisers.adaptive import adapt
from link.equalisers.channels import ISI_TAPS, IsiChannel
from link.equalisers.trellis import Trellis

TAPS, NOISE_VARIANCE = np.array(ISI_TAPS["proakis-b"]), 0.05
BPSK, LEVELS = link.Modem("bpsk"), np.array([1.0, -1.0])
TRAINED, SETTLED, DELAY, BLOCK = 20_000, 2000, 6, 10_000


def _draw(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels, symbols and real samples. A complex draw of twice the variance is two real ones."""
    labels = BPSK.random_labels(count, rng)
    sent = 1 - 2.0 * labels
    noise = link.add_awgn(np.zeros(count // 2, np.complex64), 2 * NOISE_VARIANCE, rng)
    return labels, sent, np.convolve(sent, TAPS)[:count] + noise.view(np.float32)


def train(rule: str, rng: np.random.Generator) -> float:
    _, sent, received = _draw(TRAINED + DELAY, rng)
    outputs = adapt(rule, received, sent[:TRAINED], weights=np.zeros(11), delay=DELAY).outputs
    errors = outputs[SETTLED:] - sent[SETTLED:TRAINED]
    return errors @ errors / len(errors)


def detect(rng: np.random.Generator) -> float:
    labels, _, received = _draw(BLOCK + 2, rng)
    return np.mean(Trellis.linear(LEVELS, TAPS).viterbi(received[2:])[2:] != labels[2:])


def _w5(name: str, with_peer: bool) -> Iterator[dict]:
    rng, figures = np.random.default_rng(0), []
    call, symbols = (detect, BLOCK) if name == "mlse" else (partial(train, name), TRAINED)
    rate = millions_per_second(lambda: figures.append(call(rng)), symbols, 2)
    row = {"rate": rate, "unit": "Msym/s", "ber" if name == "mlse" else "mse": np.mean(figures)}
    peer = ["komm_mlse.py"] if name == "mlse" else ["padasip_filters.py", name]
    yield row | ((with_peer and run_peer(*peer)) or {})


def named(with_peer: bool) -> Iterator[dict]:
    """Each equaliser on a nonlinear channel: the time to fit 5,000 symbols, and its rate."""
    from cosim.equalisation.simulation import EqualisedLink
    from learning.equalisers.factory import EQUALISERS, make_equaliser
    from learning.equalisers.learned import Learned

    modem, rng = link.Modem("qpsk"), np.random.default_rng(0)
    channel = IsiChannel("complex-multipath", distortion=(0.2, -0.1))
    source = EqualisedLink(modem=modem, ebn0_db=13, channel=channel, equaliser=None)
    (heard, known), (received, sent) = source.draw(5000, rng), source.draw(100_000, rng)
    for name, kind in EQUALISERS.items():
        for options in [{}, {"feedback": True}] if issubclass(kind, Learned) else [{}]:
            equaliser = make_equaliser(name, **options).fit(heard[:200], modem.map(known[:200]))
            start = time.perf_counter()
            equaliser.fit(heard, modem.map(known))
            fit_s = time.perf_counter() - start
            yield {
                "workload": "-".join(["equalisers", name, *options]),
                "rate": millions_per_second(partial(equaliser.predict, received), len(sent), 0.3),
                "unit": "Msym/s",
                "fit_s": fit_s,
                "ber": np.mean(modem.to_bits(equaliser.predict_labels(received) ^ sent)),
            }


WORKLOADS = {f"W5-{name}": partial(_w5, name) for name in ("lms", "rls", "mlse")} | {
    "equalisers": named
}
