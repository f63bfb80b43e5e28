"""Where a rectifier's input power goes, each share measured from its own waveforms."""

from dataclasses import replace

import numpy as np

from netlists.circuit import GROUND, OUT, RF
from netlists.spice import session
from netlists.steady.bench import LOAD_CURRENT, SOURCE_CURRENT, Bench, between
from netlists.steady.senses import TRANSISTOR_KINDS, Sensed, with_senses
from netlists.steady.shooting import find_orbit

SHARES = (
    "reflected",
    "matching",
    "conduction",
    "leakage",
    "gate_drive",
    "controller",
    "bias",
    "ripple",
    "delivered",
)
_LOSSLESS_KINDS = "lckt"
_PASSIVE_KINDS = "royp"
_REPLAYED_SAMPLES = 256


def _static_a(bench: Bench, sensed: Sensed, volts: np.ndarray) -> np.ndarray:
    """A transistor's terminal currents at these voltages, were they held still."""
    element, reference, terminals = sensed.element, sensed.reference, sensed.currents
    names = {reference: GROUND} | {node: f"t{j}" for j, node in enumerate(terminals)}
    alone = replace(element, nodes=tuple(names[node] for node in element.nodes))
    cards = [*bench.circuit.definitions, alone.card]
    cards += [f".options temp={bench.temperature_c} reltol=1e-6 abstol=1e-13", "vindex index 0 0"]
    for j, wave in enumerate(volts):
        points = ",".join(f"{n},{v:.9g}" for n, v in enumerate(wave))
        cards += [f"bt{j} s{j} 0 v=pwl(v(index),{points})", f"vt{j} s{j} t{j} 0"]
    currents = [f"vt{j}#branch" for j in range(len(terminals))]
    found = session.analyse(cards, f"dc vindex 0 {volts.shape[1] - 1} 1", currents)
    return np.array([found[name] for name in currents])


def _by_direction(watts: np.ndarray, volts: np.ndarray, forward: float) -> dict[str, float]:
    along = volts * forward >= 0
    return {"conduction": np.mean(watts * along), "leakage": np.mean(watts * ~along)}


def _dissipation(
    bench: Bench, sensed: Sensed, volts: np.ndarray, amps: np.ndarray
) -> dict[str, float]:
    """One element's mean power, by share. `volts` and `amps` have a row for each terminal."""
    element, watts = sensed.element, (volts * amps).sum(axis=0)
    if element.kind in "vi":
        return {"bias": watts.mean()}
    if element.kind in _PASSIVE_KINDS:
        mean_v, mean_a = volts.mean(axis=1, keepdims=True), amps.mean(axis=1, keepdims=True)
        alternating_w = ((volts - mean_v) * (amps - mean_a)).sum(axis=0).mean()
        return {"matching": alternating_w, "conduction": (mean_v * mean_a).sum()}
    if element.kind not in TRANSISTOR_KINDS:
        # A junction holds the same energy whenever its voltage is zero, so its capacitance adds
        # nothing to either half but the loss in its series resistance.
        forward = 1 if element.kind == "d" else np.sign(amps[0].mean())
        return _by_direction(watts, volts[0], forward)
    every = max(1, volts.shape[1] // _REPLAYED_SAMPLES)
    static_a = _static_a(bench, sensed, volts[:, ::every])
    static_w = (volts[:, ::every] * static_a).sum(axis=0)
    # The charging currents are what flows beyond the static ones.
    charging_w = watts.mean() - static_w.mean()
    forward = np.sign(static_a[0].mean()) or 1
    return _by_direction(static_w, volts[0, ::every], forward) | {"gate_drive": charging_w}


def _reflected_w(bench: Bench, volts: np.ndarray, amps: np.ndarray) -> float:
    """The power wave that returns at the carrier, and what leaves the port at other frequencies."""
    v, i = np.fft.rfft([volts, amps], norm="forward")
    z_ohm = complex(bench.carrier_ohm)
    carrier_w = abs(v[1] - z_ohm.conjugate() * i[1]) ** 2 / (2 * z_ohm.real)
    return float(carrier_w - (v[0] * i[0]).real - 2 * np.vdot(i[2:], v[2:]).real)


def rectifier_flow(bench: Bench) -> dict[str, float]:
    """Watts for each of `SHARES`, and `output_v`. No share is a remainder, so their sum is a test.

    `cosim.losses` defines the shares.
    """
    probed, sensed = with_senses(bench, lambda element: element.kind not in _LOSSLESS_KINDS)
    waves = find_orbit(probed).cycle.vectors
    flow = dict.fromkeys(SHARES, 0.0)
    rf_v = between(waves, RF, bench.circuit.rf_return)
    flow["reflected"] = _reflected_w(bench, rf_v, waves[SOURCE_CURRENT])
    flow["delivered"] = float(waves[OUT].mean() * waves[LOAD_CURRENT].mean())
    flow["ripple"] = float(np.mean(waves[OUT] * waves[LOAD_CURRENT])) - flow["delivered"]
    for one in sensed:
        volts = np.array([between(waves, node, one.reference) for node in one.currents])
        amps = np.array([waves[current] for current in one.currents.values()])
        for share, watts in _dissipation(bench, one, volts, amps).items():
            flow[share] += float(watts)
    return flow | {"output_v": float(waves[OUT].mean())}
