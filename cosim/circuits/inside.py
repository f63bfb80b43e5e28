"""`cosim.inspect`: every node's and every element's waveform and spectrum, at one point."""

from __future__ import annotations

import contextlib
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.single import single_bench
from cosim.errors import InputError
from cosim.runner import Progress, Runner, accepts_runner
from link.brief import brief, brief_html
from link.units import to_db, w_to_dbm
from netlists.circuit import GROUND, OUT, RF, Element
from netlists.harmonic.devices import NotApplicableError
from netlists.steady.bench import SOURCE_CURRENT, Bench, ConvergenceError, OperatingPoint, between
from netlists.steady.senses import with_senses
from netlists.steady.shooting import find_orbit
from netlists.syntax import written_name

HARMONICS = 8
"""How many are listed. The waveforms have all that the solver found."""
_SAMPLES = 256
_DEVICE_KINDS = "dmqjzbsw"
# In a larger circuit, such as an extracted layout, only the devices' currents are measured.
_MOST_SENSED = 200
_LEAST_W = 1e-30


@dataclass(frozen=True)
class Inspection:
    """A rectifier's waveforms and spectra at one operating point, as `cosim.inspect` returns them.

    Signals are named as in SPICE. ``v(x1.a)`` is the voltage of node ``a`` in subcircuit ``X1``,
    over the load's return. ``i(d1)`` is the current into an element's first node, which for a diode
    includes that of its capacitance. An element with more terminals has ``i(m1:node)`` for each. In
    a circuit of over 200 elements, only the devices' currents are measured.

    Attributes
    ----------
    waves : DataFrame
        As ``waves.csv``: ``time_s`` through one cycle from the source's peak, and a column for each
        signal in volts or amperes.
    spectrum : DataFrame
        As ``spectrum.csv``: for each ``signal`` at DC and 8 harmonics, the ``harmonic``, its
        ``frequency_hz``, and the peak ``amplitude`` and ``phase_deg`` of a cosine.
    radiated : DataFrame
        As ``radiated.csv``: the power that goes back into the antenna at each ``harmonic`` and
        ``frequency_hz``, as ``power_w``, ``power_dbm``, and ``dbc`` against the available power.
        The first harmonic's is the reflected wave. The antenna's own losses are not subtracted.
    default_signals : list of str
        The signals that are drawn by default: the ports' voltages, and each device's voltage and
        current.
    point : netlists.OperatingPoint
        The DC output, the input impedance and the stress.
    """

    waves: pd.DataFrame
    spectrum: pd.DataFrame
    radiated: pd.DataFrame
    default_signals: list[str]
    point: OperatingPoint

    __repr__ = brief
    _repr_html_ = brief_html

    def wave(self, signal: str) -> pd.Series:
        """One signal over a carrier cycle.

        Parameters
        ----------
        signal : str
            A column of `waves`, or a difference of two nodes such as ``"v(a,b)"``.

        Returns
        -------
        Series
            Volts or amperes, indexed by ``time_s``.
        """
        name, waves = signal.lower().replace(" ", ""), self.waves.set_index("time_s")
        if pair := re.fullmatch(r"v\((.+),(.+)\)", name):
            return (self.wave(f"v({pair[1]})") - self.wave(f"v({pair[2]})")).rename(name)
        if name == "v(0)":
            return pd.Series(0.0, waves.index, name=name)
        if name not in waves:
            close = difflib.get_close_matches(name, list(map(str, waves)), 6, 0)
            raise InputError(f"there is no signal {signal}; the nearest are {', '.join(close)}")
        return waves[name]


def _phasors(
    bench: Bench, names: Sequence[str], engine: Engine
) -> tuple[OperatingPoint, dict[str, np.ndarray]]:
    """The point, and the Fourier coefficients of the vectors `names`, for a cosine source."""
    if balance := engine.balance_for(bench):
        from netlists.harmonic.solver import Continuation

        solver, failures = (
            Continuation(balance, first_level=2),
            (ConvergenceError, NotApplicableError),
        )
        with contextlib.suppress(*() if engine.name == "hb" else failures):
            point = solver.solve(bench)
            if solver.solution:
                return point, dict(zip(names, solver.phasors(bench, names), strict=True))
    orbit = find_orbit(bench, range(HARMONICS + 1))
    vectors = orbit.cycle.vectors
    lines = np.fft.rfft([vectors[name] for name in names], norm="forward")[:, : _SAMPLES // 4]
    start = bench.frequency_hz * vectors["time"][0] - 0.25
    turned = lines * np.exp(-2j * np.pi * start * np.arange(lines.shape[1]))
    return orbit.point, dict(zip(names, turned, strict=True))


def _radiated(bench: Bench, phasors: dict[str, np.ndarray]) -> pd.DataFrame:
    harmonics, z_ohm = np.arange(1, HARMONICS + 1), complex(bench.carrier_ohm)
    volts = between(phasors, RF, bench.circuit.rf_return)[harmonics]
    amps = phasors[SOURCE_CURRENT][harmonics]
    power_w = -2 * (volts * amps.conj()).real
    power_w[0] = abs(volts[0] - z_ohm.conjugate() * amps[0]) ** 2 / (2 * z_ohm.real)
    power_w = np.maximum(power_w, _LEAST_W)
    table = {"harmonic": harmonics, "frequency_hz": harmonics * bench.frequency_hz}
    levels = {"power_dbm": w_to_dbm(power_w), "dbc": to_db(power_w / bench.input_w)}
    return pd.DataFrame(table | {"power_w": power_w} | levels)


def _label(element: Element) -> str:
    """Its name in the deck. The loader puts a letter before that of a part given by frequency."""
    path, dot, own = element.label.rpartition(".")
    return written_name(path + dot + own[element.kind == "p" :])


@accepts_runner
def inspect(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float | None = None,
    input_dbm: float | None = None,
    load_ohm: float | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Inspection:
    """Simulate every waveform and spectrum in a rectifier, and the harmonics that it reradiates.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz, input_dbm, load_ohm : float, optional
        The carrier, the available power and the load resistor. By default the deck's own.
    temperature_c, parameters, source, engine : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Inspection
        The tables, which `cosim.plot.waveforms` and `cosim.plot.spectrum` draw.

    Examples
    --------
    >>> found = inspect(
    ...     "doubler", frequency_hz=900e6, input_dbm=-12, load_ohm=1e4
    ... )  # doctest: +SKIP
    >>> found.wave("v(rf,out)").max()  # doctest: +SKIP
    """
    solver = Engine(engine, Runner(jobs, cache, progress))
    rectifier = Rectifier.of(circuit, solver.runner)
    bench = single_bench(
        rectifier, solver, frequency_hz, input_dbm, load_ohm, temperature_c, parameters, source
    )
    elements = bench.circuit.elements
    is_small = len(elements) <= _MOST_SENSED
    probed, sensed = with_senses(bench, lambda e: is_small or e.kind in _DEVICE_KINDS)
    pins = dict(zip(rectifier.deck.nodes, rectifier.deck.choice.top.ports, strict=True))

    def shown(node: str) -> str:
        return GROUND if node == GROUND else written_name(pins.get(node, node.removeprefix("x1.")))

    nodes = dict.fromkeys([*pins, *(node for element in elements for node in element.nodes)])
    signals = {f"v({shown(node)})": node for node in nodes if node != GROUND and "__" not in node}
    back = bench.circuit.rf_return
    usual = [f"v({shown(RF)},{shown(back)})".replace(",0)", ")"), f"v({shown(OUT)})"]
    for one in sensed:
        for node, current in one.currents.items():
            is_plain = list(one.currents) == [one.element.nodes[0]]
            signals[name := f"i({_label(one.element)}{'' if is_plain else f':{shown(node)}'})"] = (
                current
            )
            if one.element.kind in _DEVICE_KINDS and "__" not in node:
                usual += [f"v({shown(node)},{shown(one.reference)})".replace(",0)", ")"), name]
    names = list(dict.fromkeys([*signals.values(), SOURCE_CURRENT]))
    point, phasors = solver.checked(
        lambda engine: _phasors(probed, names, engine), lambda found: [SpotCheck(bench, found[0])]
    )

    lines = np.array([phasors[name] for name in signals.values()])
    samples = max(_SAMPLES, 2 * lines.shape[1])
    waves = {"time_s": np.arange(samples) / samples / bench.frequency_hz}
    waves |= dict(zip(signals, np.fft.irfft(lines, samples, norm="forward"), strict=True))
    harmonics = np.tile(np.arange(HARMONICS + 1), len(signals))
    listed = lines[:, : HARMONICS + 1].ravel()
    spectrum = {
        "signal": np.repeat(list(signals), HARMONICS + 1),
        "harmonic": harmonics,
        "frequency_hz": harmonics * bench.frequency_hz,
        "amplitude": np.abs(listed) * np.where(harmonics, 2, 1),
        "phase_deg": np.angle(listed, deg=True),
    }
    tables = pd.DataFrame(waves), pd.DataFrame(spectrum), _radiated(bench, phasors)
    return Inspection(*tables, list(dict.fromkeys(usual)), point)
