"""Harvest under a waveform, against a full ngspice transient of the modulated carrier."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cosim
import link
import netlists
from link.waveforms.envelopes import from_subcarriers
from tests.netlists.plain_transient import plain_modulated

FREQUENCY_HZ = 900e6
# The rectifier and its parameters, the signal and its width, dBm, ohms, added farads.
CASES = [
    ("doubler", {}, "two-tone", 2e5, -18, 2e4, 0),
    ("doubler", {}, "two-tone", 8e7, -9, 1e4, 0),
    ("doubler", {}, "multisine", 4e6, -22, 1e5, 1e-10),
    ("doubler", {}, "ofdm", 5e6, -3, 5e3, 0),
    ("doubler", {}, "ofdm", 1.2e8, -15, 2e4, 1e-10),
    ("doubler", {"stages": 3}, "multisine", 2e6, -10, 5e4, 0),
    ("half-wave", {}, "multisine", 5e7, -6, 3e3, 0),
    ("tg-dickson", {}, "two-tone", 2e6, -21, 3e4, 0),
    ("tg-dickson", {}, "multisine", 3e7, -14, 2e4, 0),
    ("tg-dickson", {}, "ofdm", 2e7, -12, 2e4, 0),
    ("cross-coupled", {}, "two-tone", 1e6, -13, 6e3, 0),
    ("cross-coupled", {}, "multisine", 1e7, -7, 2e4, 1e-10),
    ("cross-coupled", {}, "ofdm", 2e7, -10, 6e3, 0),
]


def _signal(kind: str, bandwidth_hz: float) -> tuple[link.Envelope, dict, float]:
    """The envelope, the sines that make it up, and its period."""
    if kind == "ofdm":
        symbol = 1j ** np.random.default_rng(1).integers(4, size=64)
        tones = dict(zip(FREQUENCY_HZ + np.fft.fftfreq(64) * bandwidth_hz, symbol, strict=True))
        return from_subcarriers(symbol, bandwidth_hz), tones, 64 / bandwidth_hz
    count = 2 if kind == "two-tone" else 8
    tones = dict.fromkeys(FREQUENCY_HZ + np.linspace(-0.5, 0.5, count) * bandwidth_hz, 1)
    return cosim.waveform(kind, bandwidth_hz=bandwidth_hz), tones, (count - 1) / bandwidth_hz


def _plain_w(circuit: netlists.Circuit, **conditions: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        cards = [*circuit.definitions, ".subckt flat port_rf port_out ref"]
        cards += [*(element.card for element in circuit.elements), ".ends"]
        (deck := Path(folder, "flat.cir")).write_text("\n".join(cards) + "\n")
        return plain_modulated(deck, "flat", **conditions)


def against_transients(with_peer: bool) -> Iterator[dict]:
    """Single points, each with nothing cached. The peer settles, then runs one period."""
    for name, parameters, kind, bandwidth_hz, dbm, load_ohm, added_f in CASES:
        envelope, tones, period_s = _signal(kind, bandwidth_hz)
        rectifier, started = cosim.Rectifier(name), time.perf_counter()
        at = {"input_dbm": dbm, "load_ohm": load_ohm}
        found = cosim.harvest_waveform(
            rectifier, envelope, frequency_hz=FREQUENCY_HZ, output_f=added_f,
            parameters=parameters, jobs=1, cache=False, **at,
        ).iloc[0]  # fmt: skip
        row = {"workload": f"waveform-{name}-{kind}-{bandwidth_hz:g}Hz", "unit": "points/s"}
        row |= {"rate": 1 / (time.perf_counter() - started), "method": found["method"]}
        if with_peer:
            # From cold, charging takes longer than the time constant at the end suggests.
            lead_s = 8 * found["time_constant_s"] + (3e-6 if added_f else 5e-7)
            circuit, started = rectifier.circuit(FREQUENCY_HZ, parameters), time.perf_counter()
            true_w = _plain_w(
                circuit, tones=tones, period_s=period_s, lead_s=lead_s, extra_f=added_f, **at
            )
            row |= {"peer": "plain transient", "peer_rate": 1 / (time.perf_counter() - started)}
            row |= {"error": found["output_w"] / true_w - 1}
            row |= {"surface_error": found["surface_w"] / true_w - 1}
        yield row


def sweeps(with_peer: bool) -> Iterator[dict]:
    """41 powers of 1 MHz OFDM. The peer is charged one symbol a power, and we follow 256."""
    envelope, at = cosim.waveform("ofdm"), {"input_dbm": "-30:10:1", "load_ohm": 2e4}
    started = time.perf_counter()
    cosim.harvest_waveform(
        "doubler", envelope, frequency_hz=FREQUENCY_HZ, jobs=1, cache=False, **at
    )
    row = {"workload": "waveform-sweep", "unit": "points/s"}
    row["rate"] = 41 / (time.perf_counter() - started)
    if with_peer:
        _, tones, period_s = _signal("ofdm", 1e6)
        circuit, started = cosim.Rectifier("doubler").circuit(FREQUENCY_HZ), time.perf_counter()
        _plain_w(circuit, tones=tones, period_s=period_s, lead_s=1e-6, input_dbm=-10, load_ohm=2e4)
        row |= {"peer": "plain transient", "peer_rate": 1 / (time.perf_counter() - started)}
    yield row


# The rectifier, dBm, ohms, added farads, tones, their span, antennas and the delay spread.
DESIGNS = [
    ("doubler", -30, 1e4, 0, 4, 3e6, 4, 5e-8),
    ("doubler", -18, 1e4, 0, 6, 4e7, 2, 2e-8),
    ("half-wave", -30, 5e3, 0, 4, 4e6, 2, 5e-8),
    ("dickson", -28, 1e4, 0, 4, 6e6, 4, 3e-8),
    ("tg-dickson", -27, 1e4, 0, 4, 6e6, 4, 3e-8),
]


def designs(with_peer: bool) -> Iterator[dict]:
    """Chosen multisines. `lead_db` is over the best rival, by plain transients of all four."""
    for seed, (name, dbm, load_ohm, added_f, tones, span_hz, antennas, spread_s) in enumerate(
        DESIGNS
    ):
        channel = {
            "tones": tones,
            "bandwidth_hz": span_hz,
            "antennas": antennas,
            "delay_spread_s": spread_s,
        }
        started = time.perf_counter()
        design = cosim.design_multisine(
            name, frequency_hz=FREQUENCY_HZ, input_dbm=dbm, load_ohm=load_ohm, output_f=added_f,
            seed=seed, jobs=1, cache=False, **channel,
        )  # fmt: skip
        row = {"workload": f"multisine {name} {dbm} dBm", "unit": "designs/s"}
        row["rate"] = 1 / (time.perf_counter() - started)
        if with_peer:
            circuit, plain_w = cosim.Rectifier(name).circuit(FREQUENCY_HZ), []
            at = {
                "period_s": (tones - 1) / span_hz,
                "lead_s": 7 * load_ohm * (added_f + 15e-12),
            }
            known_w: dict[bytes, float] = {}
            for received, level_dbm in zip(design.received, design.table.received_dbm, strict=True):
                if (key := received.round(6).tobytes()) not in known_w:
                    sines = dict(zip(design.frequencies_hz, received, strict=True))
                    at |= {"input_dbm": level_dbm, "load_ohm": load_ohm, "extra_f": added_f}
                    known_w[key] = _plain_w(circuit, tones=sines, **at)
                plain_w.append(known_w[key])
            row["lead_db"] = 10 * np.log10(plain_w[0] / max(plain_w[1:]))
            row["error"] = np.abs(design.table.output_w / plain_w - 1).max()
        yield row


WORKLOADS = {
    "waveform-accuracy": against_transients,
    "waveform-sweep": sweeps,
    "multisine-design": designs,
}
