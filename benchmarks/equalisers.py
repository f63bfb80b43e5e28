"""Equalisers: W5 against liquid-dsp and komm, and every named one at its defaults."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import brentq

import link
from benchmarks.peers import run_peer
from benchmarks.peers.timing import millions_per_second
from link.equalisers.adaptive import adapt
from link.equalisers.channels import ISI_TAPS, IsiChannel
from link.equalisers.trellis import Trellis, branch_symbols, branches_of
from link.waveforms.modems import QPSK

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
    peer = ["komm_mlse.py"] if name == "mlse" else ["liquid_filters.py", name]
    yield row | ((with_peer and run_peer(*peer)) or {})


def named(with_peer: bool) -> Iterator[dict]:
    """Each equaliser on a nonlinear channel: the time to fit 5,000 symbols, and its rate."""
    from cosim.links.equalised_link import EqualisedLink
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


def _each_axis(bend: Callable) -> Callable:
    return lambda v: bend(v.real) + 1j * bend(v.imag)


# Of these, only the linear one was used in designing neural-viterbi.
BENDS = {
    "linear": lambda v: v,
    "clipped": lambda v: v / np.maximum(1, abs(v) / 0.8),
    "iq-clipped": _each_axis(lambda x: np.clip(x, -0.6, 0.6)),
    "am-pm": lambda v: v * np.exp(0.7j * abs(v) ** 2),
    "cosine": lambda v: v + 0.2 * v**2 - 0.1 * v**3 + 0.5 * np.cos(np.pi * v.real),
    "quantised": _each_axis(lambda x: np.clip(np.round(3 * x), -3, 3) / 3),
    "iq-imbalance": lambda v: v + 0.2 * v.conj() + 0.25 * abs(v) ** 2,
    "root": lambda v: v / np.sqrt(abs(v) + 0.05),
    "sine": _each_axis(lambda x: np.sin(1.2 * x)),
    "cubic": lambda v: v + 0.3 * v**3,
}


def _losses_db(bend: Callable, rng: np.random.Generator) -> list[float]:
    """On one random channel: the SNR that neural-viterbi loses at BER 1e-3, by `refine`."""
    from learning.equalisers.factory import make_equaliser

    taps = rng.normal(size=3) + 1j * rng.normal(size=3)
    outputs = bend(branch_symbols(QPSK.points, 3) @ (taps / np.linalg.norm(taps)))
    informed = Trellis(QPSK.points, outputs / outputs.std())

    def draw(count: int) -> tuple[np.ndarray, Callable]:
        labels, noise = QPSK.random_labels(count, rng), link.complex_normal(count, rng)
        clean = informed.outputs[branches_of(labels, 4, 3)]
        return labels, lambda snr_db: clean + noise * 10 ** (-snr_db / 20)

    (sent, received), (known, heard) = draw(300_000), draw(1000)

    def ber(decided: np.ndarray) -> float:
        return np.mean(QPSK.to_bits(decided[:-4] ^ sent[: len(decided) - 4]))

    def best(snr_db: float, count: int | None = None) -> float:
        return ber(informed.viterbi(received(snr_db)[:count])[2:])

    snr_db = brentq(lambda db: np.log(best(db, 60_000) / 1e-3 + 0.01), 5, 30, xtol=0.05)
    least = best(snr_db)
    slope = np.log(best(snr_db - 0.5) / least) / 0.5
    equaliser = make_equaliser("neural-viterbi").fit(heard(snr_db), QPSK.map(known))
    losses = []
    for equaliser.refine in (0, 1):
        losses.append(np.log(ber(equaliser.predict_labels(received(snr_db))) / least) / slope)
    return losses


def gap(with_peer: bool) -> Iterator[dict]:
    """neural-viterbi after 1,000 symbols, against the detector that knows the channel."""
    rng = np.random.default_rng(2028)
    losses = np.array([_losses_db(bend, rng) for bend in BENDS.values() for _ in range(4)])
    for refine, column in enumerate(losses.T):
        yield {"refine": refine, "mean_loss_db": column.mean(), "worst_loss_db": column.max()}


WORKLOADS = {f"W5-{name}": partial(_w5, name) for name in ("lms", "rls", "mlse")} | {
    "equalisers": named,
    "neural-viterbi-gap": gap,
}
