"""A rectifier's test bench, and what a solver measures on it."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netlists.circuit import BY_FREQUENCY, GROUND, OUT, RF, Circuit, Element
from netlists.errors import InputError, SimulationError
from netlists.junctions import check_junctions
from netlists.linear.antenna import Antenna, extended
from netlists.linear.joining import joined
from netlists.linear.lines import lossless_line
from netlists.linear.lumped import lumped
from netlists.linear.nodal import floats
from netlists.linear.parts import check_band, parts_of
from netlists.linear.scattering import Part, impedance_ohm, reflection
from netlists.spice.session import Vectors
from netlists.steady.carriers import MOST_CARRIERS, Tone
from netlists.stress import limits

SOURCE = "vbench_source"
SOURCE_CURRENT = "vbench_rf#branch"
LOAD_CURRENT = "vbench_load#branch"
NEGLIGIBLE_PCE = 1e-7
"""The floor under which errors in the output count as absolute, not as relative."""
_SILENT_PCE = 1e-10
# A held output also takes the carrier's current, of which its mean is a very small part.
_SILENT_HELD_PCE = 1e-5
_OPEN_OHM = 1e18
_ANTENNA = ("bench_s", "bench_r")
_USUAL_HARMONICS = 8


@dataclass(frozen=True, kw_only=True)
class Bench:
    r"""A rectifier on its test bench, with a sine source across its input and a load on its output.

    The source has the peak voltage :math:`\sqrt{8 R P}` behind a resistance :math:`R`, which makes
    the power :math:`P` available. The load is `load_ohm` in series with a DC source of `load_v`.

    Parameters
    ----------
    circuit : Circuit
        The rectifier.
    frequency_hz : float
        The carrier, from 1 kHz to 1 THz.
    input_w : float
        The power available from the source.
    load_ohm : float
        The load resistor. With 0, the output is held at `load_v`.
    load_v : float, default 0
        The DC voltage behind the load resistor.
    smoothed : bool, default False
        Whether a large capacitor lies across `load_ohm`, as at a converter's input.
    source_ohm : complex or Antenna, default 50
        The source's impedance. A number holds at the carrier, and is built as R and L in series or
        R and C in parallel.
    temperature_c : float, default 27
        The circuit's temperature.
    tones : tuple, optional
        Up to three further carriers, each with a ``frequency_hz`` and an ``input_w``.

    Notes
    -----
    ngspice cannot run a file of S-parameters, and cannot restart a transmission line. A steady
    state meets such a part only at DC and the harmonics, so ngspice gets a lumped equivalent
    network with exactly the part's S-parameters there. It is passive by construction (boundary
    Nevanlinna–Pick interpolation), and parts that touch share one. It keeps the charge that the
    part stores at DC, except in a steady state, where a large charge only slows the search.

    Shooting starts with 4 harmonics and adds more, up to 48, until the power that the rest could
    move is under 0.04 % of the output. Start-up, modulated carriers and ``bench.cir`` use 8
    harmonics, and ngspice's own lossless lines.
    """

    circuit: Circuit
    frequency_hz: float
    input_w: float
    load_ohm: float
    load_v: float = 0.0
    smoothed: bool = False
    source_ohm: complex | Antenna = 50.0
    temperature_c: float = 27.0
    tones: tuple[Tone, ...] = ()

    def __post_init__(self) -> None:
        for name, value, lowest, highest in [
            ("frequency_hz", self.frequency_hz, 1e3, 1e12),
            ("the input power in watts", self.input_w, 1e-15, 1e3),
            ("load_ohm", self.load_ohm, 0, 1e12),
            ("the load voltage", self.load_v, -1e3, 1e3),
            ("the source resistance", self.carrier_ohm.real, 1e-3, 1e9),
            ("the source reactance", self.carrier_ohm.imag, -1e9, 1e9),
            ("temperature_c", self.temperature_c, -200, 500),
        ]:
            if not lowest <= value <= highest:
                raise InputError(f"{name} must be from {lowest:g} to {highest:g}, got {value:g}")
        object.__setattr__(self, "circuit", self.circuit.at(self.temperature_c))
        check_junctions(self.circuit, self.temperature_c)
        if self.tones:
            self._check_tones()
        check_band(self.circuit, self.frequency_hz)

    def _check_tones(self) -> None:
        if len(self.carriers_hz) > MOST_CARRIERS:
            raise InputError(f"a bench takes at most {MOST_CARRIERS} carriers")
        if len(set(self.carriers_hz)) < len(self.carriers_hz):
            raise InputError("two carriers have the same frequency")
        for index in range(1, len(self.carriers_hz)):
            self.alone(index)

    def alone(self, index: int) -> "Bench":
        """The bench with only one of its carriers.

        Parameters
        ----------
        index : int
            The carrier's place in `carriers_hz`.

        Returns
        -------
        Bench
        """
        frequency_hz, input_w = (Tone(self.frequency_hz, self.input_w), *self.tones)[index]
        source = self.source_ohm
        if index and not isinstance(source, Antenna):  # The same R and L, or R and C.
            s11 = extended(reflection(np.array(source + 0j)), frequency_hz / self.frequency_hz)
            source = complex(impedance_ohm(s11)) if source.imag else source
        return replace(
            self, frequency_hz=frequency_hz, input_w=input_w, tones=(), source_ohm=source
        )

    @property
    def carriers_hz(self) -> tuple[float, ...]:
        """The frequencies of all the carriers, with `frequency_hz` first."""
        return self.frequency_hz, *[tone.frequency_hz for tone in self.tones]

    @property
    def total_w(self) -> float:
        """The power available in all the carriers."""
        return self.input_w + (sum(tone.input_w for tone in self.tones) if self.tones else 0.0)

    def __str__(self) -> str:
        load = f"into {self.load_ohm:g} ohm" if self.load_ohm else f"held at {self.load_v:.4g} V"
        carriers = " and ".join(
            f"{10 * math.log10(w) + 30:.4g} dBm, {hz / 1e6:g} MHz"
            for hz, w in ((self.frequency_hz, self.input_w), *self.tones)
        )
        return f"{self.circuit.name} at {carriers}, {load}"

    @property
    def carrier_ohm(self) -> complex:
        """The source's impedance at the carrier."""
        source = self.source_ohm
        return source.impedance_ohm(self.frequency_hz) if isinstance(source, Antenna) else source

    @property
    def antenna(self) -> Antenna | None:
        """The source, if more is known of it than its impedance at the carrier.

        :meta private:
        """
        source = self.source_ohm
        is_known = isinstance(source, Antenna) and (
            self.tones or not source.is_only_carrier(self.frequency_hz)
        )
        return source if is_known else None  # type: ignore[return-value]

    @property
    def parts(self) -> list[Part]:
        """What is given by frequency, and so is no element that ngspice could run.

        :meta private:
        """
        if antenna := self.antenna:
            scattering = functools.partial(antenna.scattering, self.frequency_hz)
            return [Part("antenna", (_ANTENNA,), scattering), *parts_of(self.circuit)]
        return list(parts_of(self.circuit))

    @property
    def plain_elements(self) -> list[Element]:
        """The circuit's elements other than its `parts`.

        :meta private:
        """
        return [element for element in self.circuit.elements if element.kind not in BY_FREQUENCY]

    def joined_parts(self, *, lines: bool) -> list[Part]:
        """`parts`, and the lossless lines if asked, with those that touch made one.

        :meta private:
        """
        own = [e for e in self.plain_elements if lines and e.kind == "t"]
        others = [e for e in (*self.plain_elements, *self.source_elements("0")) if e not in own]
        outside = {OUT, *(node for element in others for node in element.nodes)}
        outside |= {w for e in others if e.kind == "b" for w in re.split(r"[(),]", e.rest)}
        return joined([*self.parts, *map(lossless_line, own)], outside)

    @property
    def _resistor_ohm(self) -> float:
        z_ohm = self.carrier_ohm
        return float(
            z_ohm.real if z_ohm.imag >= 0 or self.antenna else abs(z_ohm) ** 2 / z_ohm.real
        )

    @property
    def amplitude_v(self) -> float:
        """The peak voltage of the source that makes `input_w` available."""
        return math.sqrt(8 * self._resistor_ohm * self.input_w)

    @functools.cached_property
    def amplitudes_v(self) -> tuple[float, ...]:
        """As `amplitude_v`, for each carrier."""
        ohms = [
            self.antenna.impedance_ohm(hz).real if self.antenna else self._resistor_ohm
            for hz, _ in self.tones
        ]
        others = (math.sqrt(8 * ohm * w) for ohm, (_, w) in zip(ohms, self.tones, strict=True))
        return self.amplitude_v, *others

    @property
    def short_f(self) -> float:
        """A capacitor this large has 5 mΩ at the carrier, so a larger one changes nothing.

        :meta private:
        """
        return 1 / (2 * math.pi * min(self.carriers_hz) * 0.005)

    @property
    def load_f(self) -> float:
        """What smooths the load: a quarter of an ohm, on which shooting converges far sooner.

        :meta private:
        """
        return self.short_f / 50 if self.smoothed else 0.0

    def source_elements(self, drive: str) -> list[Element]:
        """The source, but for an antenna. `drive` is a SPICE value, or `v=` and a formula.

        :meta private:
        """
        omega, z_ohm, back = (
            2 * math.pi * self.frequency_hz,
            self.carrier_ohm,
            self.circuit.rf_return,
        )
        name = "bbench_source" if drive.startswith("v=") else SOURCE
        behind, node = _ANTENNA
        elements = [Element(name, (behind, back), drive)]
        if not self.antenna:
            elements.append(Element("rbench_source", _ANTENNA, f"{self._resistor_ohm:.15g}"))
            if z_ohm.imag > 0:
                coil = node, (node := "bench_l")
                elements.append(Element("lbench_source", coil, f"{z_ohm.imag / omega:.15g}"))
            elif z_ohm.imag < 0:
                farad = (1 / z_ohm).imag / omega
                elements.append(Element("cbench_source", (node, back), f"{farad:.15g}"))
        return [*elements, Element("vbench_rf", (node, RF), "0")]

    def lumped_parts(self, steps: int = 0, harmonics: int = _USUAL_HARMONICS) -> list[Element]:
        """`parts` as elements: exact up to `harmonics`, in a transient of `steps` a cycle.

        :meta private:
        """
        step_s = 1 / self.frequency_hz / steps if steps else 0.0
        return [
            e
            for part in self.joined_parts(lines=False)
            for e in lumped(part, range(harmonics + 1), self.frequency_hz, step_s)
        ]

    def cards(self, drive: str | None = None) -> list[str]:
        """The source, the load and the temperature, for a transient that also has `lumped_parts`.

        A `drive` takes the place of the sine.

        :meta private:
        """
        sine = f"sin(0 {self.amplitude_v:.15g} {self.frequency_hz:.15g})"
        cards = [f".options temp={self.temperature_c:.15g}"]
        source, *others = self.source_elements(drive or sine)
        ends = [source.nodes[0], *(f"bench_s{i}" for i in range(len(self.tones))), source.nodes[1]]
        cards += [element.card for element in (replace(source, nodes=tuple(ends[:2])), *others)]
        for i, (hz, _) in enumerate(self.tones, 1):
            sine = f"sin(0 {self.amplitudes_v[i]:.15g} {hz:.15g})"
            cards.append(f"{SOURCE}{i} {ends[i]} {ends[i + 1]} {sine}")
        if floats(self.circuit):  # Behind a transformer. No current can flow in this one tie.
            cards.append(f"rbench_tie {self.circuit.rf_return} 0 1")
        if not self.load_ohm:
            return [*cards, f"vbench_load {OUT} 0 {self.load_v:.15g}"]
        if self.smoothed:
            cards.append(f"cbench_load {OUT} 0 {self.load_f:.15g}")
        resistor = f"rbench_load {OUT} bench_v {self.load_ohm:.15g}"
        return [*cards, resistor, f"vbench_load bench_v 0 {self.load_v:.15g}"]


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """A rectifier's periodic steady state, as means over one carrier cycle.

    Attributes
    ----------
    output_v, output_a : float
        The mean voltage and current at the load.
    output_w : float
        The DC power, which is their product. The ripple's power is not counted.
    absorbed_w : float
        The power that enters the RF port.
    z_in_ohm : complex
        The large-signal input impedance at the carrier.
    ripple_v : float
        The output's peak-to-peak ripple.
    stress : float
        The highest peak voltage of any device over its rating. Above 1, a device is over-stressed.
    engine : {"hb", "ngspice"}
        The solver that found it.
    """

    output_v: float
    output_a: float
    output_w: float
    absorbed_w: float
    z_in_ohm: complex
    ripple_v: float
    stress: float
    engine: str


class ConvergenceError(SimulationError):
    """A solver could not show that it had reached the steady state."""


SteadyStateSolver = Callable[[Bench], OperatingPoint]
"""The type of a solver: a function from a `Bench` to its `OperatingPoint`.

A solver may start from its last solution, so it is quickest when each bench is much like the one
before.
"""
Follow = SteadyStateSolver
"""Another name for `SteadyStateSolver`."""


def between(vectors: Vectors, plus: str, minus: str) -> np.ndarray:
    """The voltage of one node over another."""
    zero = np.zeros_like(vectors[RF])
    return np.subtract(*(zero if node == GROUND else vectors[node] for node in (plus, minus)))


def probes(circuit: Circuit, vectors: Vectors, load_a: np.ndarray) -> np.ndarray:
    """The rows that `measure` takes. They are linear in `vectors`, so phasors serve as well."""
    stresses = [between(vectors, x.plus, x.minus) / x.rating_v for x in limits(circuit)]
    rf_v = between(vectors, RF, circuit.rf_return)
    return np.array([rf_v, vectors[SOURCE_CURRENT], vectors[OUT], load_a, *stresses])


@functools.cache
def _lowest_harmonics(samples: int, cycles: int) -> NDArray[np.float64]:
    """From samples to the real and imaginary parts of the mean and the fundamental."""
    return (
        np.exp(-2j * np.pi * np.outer(np.arange(samples), [0, cycles]) / samples).view(float)
        / samples
    )


def measure(waves: NDArray[np.float64], engine: str, cycles: int = 1) -> OperatingPoint:
    """The point for `probes` sampled evenly over `cycles` of the carrier, shape (rows, samples)."""
    samples = waves.shape[1]
    rf_v, rf_a, out_v, out_a = (
        (waves[:4] @ _lowest_harmonics(samples, cycles)).view(complex).tolist()
    )
    highest = waves.max(axis=1).tolist()
    means = out_v[0].real, out_a[0].real, float(waves[0] @ waves[1]) / samples
    ripple_v = highest[2] - float(waves[2].min())
    return point_of(*means, rf_v[1], rf_a[1], ripple_v, max([0.0, *highest[4:]]), engine)


def point_of(
    output_v: float,
    output_a: float,
    absorbed_w: float,
    rf_v: complex,
    rf_a: complex,
    ripple_v: float,
    stress: float,
    engine: str,
) -> OperatingPoint:
    """`rf_v` and `rf_a` are the input's phasors at the carrier."""
    return OperatingPoint(
        output_v=output_v,
        output_a=output_a,
        output_w=output_v * output_a,
        absorbed_w=absorbed_w,
        z_in_ohm=rf_v / rf_a if rf_a else complex(_OPEN_OHM),
        ripple_v=ripple_v,
        stress=stress,
        engine=engine,
    )


def _is_negligible(bench: Bench, output_a: float, part_a: float) -> bool:
    """Whether `part_a`, of an output of `output_a`, is worth too little power to count."""
    if bench.load_ohm and not bench.load_v:
        return abs(part_a * output_a) * bench.load_ohm < _SILENT_PCE * bench.total_w
    worth_v = max(abs(bench.load_v), bench.amplitude_v)
    return abs(part_a) * worth_v < _SILENT_HELD_PCE * bench.total_w


def is_silent(bench: Bench, point: OperatingPoint) -> bool:
    """Whether the output is so far under the floor of accuracy that it is as good as none."""
    return _is_negligible(bench, point.output_a, point.output_a)


def disagreement(bench: Bench, one: OperatingPoint, other: OperatingPoint) -> float:
    """The largest relative difference in output power, absorbed power and input impedance.

    The output has a floor, since it passes through zero near open circuit and at no power at all.
    A difference that is worth next to no power is none.
    """
    load_ohm = max(bench.load_ohm, 1e3)
    floor_v = math.sqrt(NEGLIGIBLE_PCE * bench.total_w * load_ohm)
    floor_a = floor_v / load_ohm
    if load_v := abs(bench.load_v):
        floor_a += min(0.05 * abs(one.absorbed_w) / load_v, load_v / 1e5)
    highest_a = max(abs(one.output_a), abs(other.output_a))
    if _is_negligible(bench, 2 * highest_a, one.output_a - other.output_a):
        output = 0.0
    else:
        output = abs(one.output_v - other.output_v) / (abs(one.output_v) + floor_v)
        output += abs(one.output_a - other.output_a) / (abs(one.output_a) + floor_a)
    # With several carriers the input's figures converge far more slowly than the output does,
    # and with no output they hang on inner nodes that leakage alone sets.
    weight = 0.2 if bench.tones or is_silent(bench, one) else 1.0
    return max(
        output,
        weight
        * abs(one.absorbed_w - other.absorbed_w)
        / (abs(one.absorbed_w) + 1e-5 * bench.input_w),
        weight * abs(one.z_in_ohm - other.z_in_ohm) / (abs(one.z_in_ohm) + abs(bench.carrier_ohm)),
    )
