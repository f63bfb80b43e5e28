"""C2 in circulax. Arguments: the true output voltages at -30 to 10 dBm.

It is compiled beforehand, and starts each point from its neighbour. It cannot choose its harmonics,
so the true answers are used to pick, for each point, the fastest count that holds 0.5 %.
`peer_one_count_rate` is with the fastest single count that holds the whole sweep.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from circulax import compile_circuit
from circulax.components.base_component import PhysicsReturn, Signals, component
from circulax.components.electronic import Capacitor, Inductor, Resistor, VoltageSourceAC

jax.config.update("jax_enable_x64", True)
FREQUENCY_HZ = 900e6


@component(ports=("p1", "p2"))
def Junction(signals: Signals, saturation: float = 5e-6) -> PhysicsReturn:
    """The SMS7630 of the deck, by SPICE's equations."""
    v, vt = signals.p1 - signals.p2, 1.05 * 0.025865
    knee = 2.0  # ngspice leaves it at BV, since IBV is below IS·BV/Vt.

    def limited_exp(x):
        return jnp.exp(jnp.minimum(x, 12)) * (1 + jnp.maximum(x - 12, 0))

    current = saturation * (limited_exp(v / vt) - 1 - limited_exp(-(knee + v) / vt))
    below, above = jnp.minimum(v, 0.17), jnp.maximum(v - 0.17, 0)
    depletion = 0.34 / 0.6 * (1 - (1 - below / 0.34) ** 0.6)
    depletion += 0.5**-0.4 * (above + 0.4 * above**2 / 0.34)
    charge = 0.14e-12 * depletion + 1e-11 * current
    return {"p1": current, "p2": -current}, {"p1": charge, "p2": -charge}


def build():
    parts = {
        "V": ("source", "s", "0", {"V": 0.1, "freq": FREQUENCY_HZ}),
        "Rs": ("resistor", "s", "a", {"R": 53.64}),
        "Lm": ("inductor", "a", "b", {"L": 51.5e-9}),
        "Cm": ("capacitor", "b", "0", {"C": 0.358e-12}),
        "Cs": ("capacitor", "b", "c", {"C": 10e-12}),
        "R1": ("resistor", "0", "d1", {"R": 20.0}),
        "D1": ("junction", "d1", "c", {}),
        "R2": ("resistor", "c", "d2", {"R": 20.0}),
        "D2": ("junction", "d2", "out", {}),
        "Co": ("capacitor", "out", "0", {"C": 1e-9}),
        "Rl": ("resistor", "out", "0", {"R": 1e4}),
    }
    instances = {"GND": {"component": "ground"}}
    pins = {"0": ["GND,p1"]}
    for name, (kind, plus, minus, settings) in parts.items():
        instances[name] = {"component": kind, "settings": settings}
        pins.setdefault(plus, []).append(f"{name},p1")
        pins.setdefault(minus, []).append(f"{name},p2")
    netlist = {"instances": instances, "connections": {a: tuple(b) for a, *b in pins.values()}}
    models = {"source": VoltageSourceAC, "resistor": Resistor, "inductor": Inductor}
    models |= {"capacitor": Capacitor, "junction": Junction, "ground": lambda: 0}
    return compile_circuit(netlist, models)


def sweep(circuit, harmonics):
    """Seconds and output voltage for each power."""
    rest = circuit.dc()

    @jax.jit
    def solve(amplitude_v, start):
        waves, spectrum = circuit.hb(
            freq=FREQUENCY_HZ,
            harmonics=harmonics,
            y0=rest,
            y_flat_init=start,
            params={"V.V": amplitude_v},
            rtol=1e-3,
            atol=1e-4,
        )
        return waves.ravel(), circuit.port(spectrum[0], "Rl,p1").real

    state = jnp.tile(rest, 2 * harmonics + 1)
    solve(0.02, state)[1].block_until_ready()
    rows = []
    for input_dbm in range(-30, 11):
        started = time.perf_counter()
        state, output_v = solve((0.4 * 10 ** (input_dbm / 10)) ** 0.5, state)
        output_v = float(output_v)
        rows.append((time.perf_counter() - started, output_v))
    return np.transpose(rows)


true_v = np.array(sys.argv[1:], dtype=float)
doubler = build()
counts = np.array([3, 5, 8, 10, 12, 14, 16, 20, 24, 32])
seconds, volts = np.stack([sweep(doubler, int(count)) for count in counts], axis=1)
accurate = np.abs((volts / true_v) ** 2 - 1) < 0.005
whole_s = np.where(accurate.all(axis=1), seconds.mean(axis=1), np.inf)
told_s = np.where(accurate, seconds, np.inf).min(axis=0).mean()
row = {"peer": "circulax", "peer_rate": 1 / told_s, "peer_one_count_rate": 1 / whole_s.min()}
print(json.dumps(row))
