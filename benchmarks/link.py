"""The link layer: W1 to W3, other sizes of the same work, and two threads against one."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import j0

import cosim
import link
from benchmarks.peers import run_peer
from benchmarks.peers.timing import millions_per_second
from link.relay.outage import Hop, RelayLink, UserHop

QAM16 = link.Modem("16qam")
W1 = link.FlatLink(modem=QAM16, ebn0_db=10)
W2 = link.OfdmLink(
    modem=QAM16,
    ebn0_db=20 - 10 * np.log10(4),
    channel=link.Multipath(link.DelayProfile.standard("tdl-a", 300e-9), doppler_hz=350.2),
    grid=link.OfdmGrid(antennas=2),
    rx_antennas=2,
)
W2_TIME = replace(W2, domain="time")


def _simulate(simulated: link.Link, seconds: float = 1.0, map: Callable = map) -> dict:
    """The rate of one `link.simulate` call that is sized to last about `seconds`."""
    rng, batch = np.random.default_rng(0), simulated.batch_bits
    pace = millions_per_second(lambda: simulated.run(batch, rng), batch, seconds / 10)
    bits = batch * max(1, round(pace * 1e6 * seconds / batch))
    start = time.perf_counter()
    rates = link.simulate(simulated, rng, bits=bits, map=map).values()
    rate = len(rates) * bits / (time.perf_counter() - start) / 1e6
    return {"rate": rate, "unit": "Mbit/s", "ber": np.mean([user.ber for user in rates])}


def _against(simulated: link.Link, peer: list[str], with_peer: bool) -> Iterator[dict]:
    yield _simulate(simulated, 2) | ((with_peer and run_peer(*peer)) or {})


def fading(with_peer: bool) -> Iterator[dict]:
    draw = partial(link.jakes, 23, 1024, 0.01, np.random.default_rng(0), sinusoids=20)
    rate = millions_per_second(draw, 23 * 1024, 2)
    gains, lags = np.concatenate([draw() for _ in range(100)]), np.arange(201)
    correlation = [np.mean(gains[:, lag:] * gains[:, : 1024 - lag].conj()) for lag in lags]
    yield {
        "rate": rate,
        "unit": "MS/s",
        "mean_power": correlation[0].real,
        "autocorrelation_error": np.abs(correlation - j0(2 * np.pi * 0.01 * lags)).max(),
    } | ((with_peer and run_peer("sionna_link.py", "fading")) or {})


def _variants() -> Iterator[tuple[str, link.Link]]:
    for name in link.MODULATIONS:
        yield name, replace(W1, modem=link.Modem(name))
    faded = replace(W1, fading=link.RAYLEIGH)
    yield "rayleigh", faded
    yield "rician", replace(W1, fading=link.Rician(10))
    yield "nakagami", replace(W1, fading=link.Nakagami(2))
    yield "jakes", replace(faded, doppler_per_symbol=0.01, block_symbols=256)
    yield "pulse-rapp", replace(W1, pulse=link.RootRaisedCosine(), amplifier=link.Rapp(6))
    for detector, tx, rx in [("mrc", 1, 4), ("selection", 1, 4), ("alamouti", 2, 2)] + [
        (detector, n, n) for detector in ("zf", "lmmse", "ml") for n in (2, 4, 8)
    ]:
        yield (
            f"{detector}-{tx}x{rx}",
            replace(faded, detector=detector, tx_antennas=tx, rx_antennas=rx),
        )
    for size in (64, 600, 601, 1024, 4096):
        grid = link.OfdmGrid(antennas=2, fft_size=size, prefix=size // 4, spacing_hz=3.84e6 / size)
        # Longer symbols get a slower channel, so that it moves as far in a frame.
        channel = replace(W2.channel, doppler_hz=W2.channel.doppler_hz * 256 / size)
        yield f"ofdm-{size}-frequency", replace(W2, grid=grid, channel=channel)
        yield f"ofdm-{size}-time", replace(W2_TIME, grid=grid, channel=channel)
    for n in (1, 4, 8):
        yield f"ofdm-{n}x{n}", replace(W2, grid=link.OfdmGrid(antennas=n), rx_antennas=n)
    yield "ofdm-lmmse-estimate", replace(W2, estimator="lmmse")
    yield (
        "noma",
        link.NomaLink(superposition=link.Superposition(), ebn0_db=15, fading=link.RAYLEIGH),
    )
    user = UserHop(antennas=2, rician_k=10, path_loss_db=70, sinr_threshold=1)
    relay = RelayLink(
        relay=Hop(antennas=2, rician_k=10),
        far=user,
        near=user,
        noise_w=1e-13,
        harvest_fraction=0.3,
        transmit_share=0.5,
        far_power_share=0.8,
    )
    yield "relay", link.RelayedLink(relay=relay, harvest=lambda power_w: power_w / 2, input_w=1e-4)


def variants(with_peer: bool) -> Iterator[dict]:
    for name, simulated in _variants():
        yield {"workload": f"link-{name}"} | _simulate(simulated, 0.3)
    symbols = link.complex_normal(2**16, np.random.default_rng(0))
    for modem in map(link.Modem, ["qpsk", "8psk", "16qam", "256qam"]):
        for kind in ("exact", "max-log"):
            call = partial(modem.llr, symbols, 0.1, max_log=kind == "max-log")
            rate = millions_per_second(call, symbols.size * modem.bits_per_symbol, 0.2)
            yield {"workload": f"link-llr-{modem.name}-{kind}", "rate": rate, "unit": "Mbit/s"}


def two_threads(with_peer: bool) -> Iterator[dict]:
    with ThreadPoolExecutor(2) as pool:
        for name, simulated in [("W1", W1), ("W2-frequency", W2), ("W2-time", W2_TIME)]:
            one, two = _simulate(simulated, 3), _simulate(simulated, 6, pool.map)
            yield {"workload": f"link-threads-{name}", **two, "speedup": two["rate"] / one["rate"]}


def through_link_files(with_peer: bool) -> Iterator[dict]:
    """`cosim.ber` on one core, with reading the keys, theory and intervals."""
    w2 = "channel=tdl-a channel.doppler_hz=350.2 tx_antennas=2 rx_antennas=2 ebn0_db=13.98"
    for name, words in {
        "W1": "ebn0_db=10 bits=2e9",
        "W2-frequency": f"{w2} bits=2e8",
        "W2-time": f"{w2} domain=time bits=1e8",
    }.items():
        keys = ["modulation=16qam", *words.split()]
        cosim.ber(None, [*keys, "bits=1"], jobs=1)
        start = time.perf_counter()
        row = cosim.ber(None, keys, jobs=1).iloc[0]
        rate = row.bits / (time.perf_counter() - start) / 1e6
        yield {"workload": f"ber-{name}", "rate": rate, "unit": "Mbit/s", "ber": row.ber}


WORKLOADS = {
    "W1": partial(_against, W1, ["hermespy_qam.py"]),
    "W2-frequency": partial(_against, W2, ["sionna_link.py", "frequency"]),
    "W2-time": partial(_against, W2_TIME, ["sionna_link.py", "time"]),
    "W3": fading,
    "link-variants": variants,
    "link-threads": two_threads,
    "ber": through_link_files,
}
