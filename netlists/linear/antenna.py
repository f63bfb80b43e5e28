"""An antenna as measured: its impedance at DC and at each harmonic, wherever its file reaches."""

import functools
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from netlists.errors import InputError
from netlists.linear.sampled import Sampled
from netlists.linear.scattering import (
    REFERENCE_OHM,
    Frequencies,
    Matrices,
    impedance_ohm,
    reflection,
)
from netlists.linear.touchstone import read_touchstone
from netlists.syntax import number

EXTEND = "extend"
_TERMINATIONS = {"open": math.inf, "short": 0.0}
# A file speaks for DC only if it starts this far below the carrier.
_DC_REACH = 1 / 6


def _termination_ohm(name: str, value: str | float, *more: str) -> float:
    word = str(value).strip().lower()
    try:
        ohm = _TERMINATIONS[word] if word in _TERMINATIONS else number(word)
    except InputError:
        ohm = -1.0
    if ohm < 0:
        words = ", ".join([*_TERMINATIONS, *more])
        raise InputError(f"the antenna's {name} must be {words} or a resistance, got {value!r}")
    return ohm


@dataclass(frozen=True, eq=False, repr=False)
class Antenna:
    """A receiving antenna, given by a one-port Touchstone file.

    Pass it as the ``source`` of any function that takes a circuit. A rectifier also sees its
    antenna at DC and at the harmonics, which a measurement often does not cover.

    Parameters
    ----------
    path : str or Path
        The Touchstone file.
    dc : {"open", "short"} or float, optional
        What the antenna is at DC, or its resistance there in ohms. A dipole or a patch is open, and
        a loop, a slot or an inverted F is a short. By default a row at 0 Hz decides, or else the
        trend of the lowest rows, if they start below a sixth of the carrier and their phase heads
        for the real axis. Over 20 kΩ counts as open.
    harmonics : {"open", "short", "extend"} or float, optional
        What it is beyond the file's band, or its resistance there in ohms. ``"extend"`` continues
        it from the highest harmonic in the file, as R and L in series or R and C in parallel.
    data : object, optional
        The file's content, if it has already been read.

    Notes
    -----
    What neither the file nor the arguments settle is extended from the carrier. The functions of
    `cosim` then solve the ends and the middle of their sweep again with an open circuit and with a
    short in its place, and refuse to run if that moves the output by over 3 %.

    Within the file's band the reflection is a cubic spline through the rows, with their median
    delay taken out, so a cable may turn the phase by up to about 300° a row. A carrier at which
    linear interpolation differs from the spline by over 0.1 in S11 is refused.

    Touchstone versions 1 and 2 are read, with S, Y, Z, G or H parameters, the options in any order
    or left out, decimal commas, and rows in any order. ``Port Impedance`` comments, as HFSS writes
    them, give the reference impedance, with travelling waves unless a comment says ``S-parameter
    uses the power definition`` (or ``pseudo``). Mixed-mode files, and files without an option line,
    are refused.

    Examples
    --------
    >>> patch = Antenna("patch.s1p", dc="open", harmonics="extend")  # doctest: +SKIP
    >>> patch.impedance_ohm(915e6)  # doctest: +SKIP
    """

    path: str | Path
    dc: str | float | None = None
    harmonics: str | float | None = None
    data: Sampled = field(default=None, kw_only=True)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.data is None:
            object.__setattr__(self, "data", read_touchstone(Path(self.path)))
        if (ports := self.data.s.shape[1]) != 1:
            raise InputError(f"{self.path} has {ports} ports, and an antenna must have one")
        repr(self)  # Refuses a termination that means nothing.

    @functools.cached_property
    def _dc_ohm(self) -> float | None:
        return None if self.dc is None else _termination_ohm("dc", self.dc)

    @functools.cached_property
    def _beyond_ohm(self) -> float | None:
        if self.harmonics is None or str(self.harmonics).strip().lower() == EXTEND:
            return None
        return _termination_ohm("harmonics", self.harmonics, EXTEND)

    def __repr__(self) -> str:
        return f"Antenna({self.data.digest}, {self._dc_ohm}, {self._beyond_ohm})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Antenna) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def impedance_ohm(self, frequency_hz: float) -> complex:
        """The antenna's impedance at a carrier.

        Parameters
        ----------
        frequency_hz : float
            The carrier, which the file must cover.

        Returns
        -------
        complex
            Ohms.
        """
        return _carrier_ohm(self, frequency_hz)

    def knows_dc(self, carrier_hz: float) -> bool:
        """Whether `dc` or the file settles what the antenna is at DC.

        :meta private:
        """
        reaches = self.data.frequency_hz[0] <= _DC_REACH * carrier_hz
        return self.dc is not None or bool(reaches and self.data.dc[1])

    def is_only_carrier(self, carrier_hz: float) -> bool:
        """Whether the impedance at the carrier is all that is known.

        :meta private:
        """
        reaches = self.data.covers(np.array([2 * carrier_hz]))[0]
        return not (reaches or self.knows_dc(carrier_hz) or self._beyond_ohm is not None)

    def scattering(self, carrier_hz: float, frequency_hz: Frequencies) -> Matrices:
        """The antenna's reflection coefficient at any frequencies, within the file or beyond it.

        Parameters
        ----------
        carrier_hz : float
            The carrier, from whose harmonics the file is extended.
        frequency_hz : ndarray, shape (frequencies,)
            From 0 Hz up.

        Returns
        -------
        ndarray of complex, shape (frequencies, 1, 1)
            S11, referred to 50 Ω.
        """
        data = self.data
        reached = max(1, math.floor(data.frequency_hz[-1] * (1 + 1e-9) / carrier_hz))
        anchors_hz = np.where(frequency_hz > carrier_hz, reached, 1) * carrier_hz
        s11 = extended(_inside_unit_circle(data.at(anchors_hz)[:, 0, 0]), frequency_hz / anchors_hz)
        if self._beyond_ohm is not None:
            s11[frequency_hz > 0] = reflection(np.array(self._beyond_ohm))
        if self.knows_dc(carrier_hz):
            dc = data.dc[0][0, 0] if self._dc_ohm is None else reflection(np.array(self._dc_ohm))
            s11[frequency_hz == 0] = dc
            lowest_hz = data.frequency_hz[0]
            if (below := (frequency_hz > 0) & (frequency_hz < lowest_hz)).any():
                s11[below] = dc + (data.s[0, 0, 0] - dc) * frequency_hz[below] / lowest_hz
                if self._dc_ohm is None:
                    s11[below] = data.below(frequency_hz[below])[:, 0, 0]
        inside = data.covers(frequency_hz) & (frequency_hz > 0)
        s11[inside] = data.at(frequency_hz[inside])[:, 0, 0]
        return (s11 / np.maximum(np.abs(s11), 1))[:, None, None]


def _inside_unit_circle(s11: np.ndarray) -> np.ndarray:
    return s11 / np.maximum(np.abs(s11) * (1 + 1e-12), 1)


def extended(s11: np.ndarray, ratio: np.ndarray | float) -> np.ndarray:
    """The reflection at `ratio` times the frequency, of a series RL or a parallel RC."""
    sign = np.where(s11.imag >= 0, 1, -1)  # The admittance of one is the impedance of the other.
    own = impedance_ohm(sign * s11)
    return sign * reflection(own.real + 1j * own.imag * ratio)


@functools.lru_cache(4096)
def _carrier_ohm(antenna: Antenna, frequency_hz: float) -> complex:
    data, at_hz, where = antenna.data, np.array([frequency_hz]), f"{frequency_hz / 1e6:g} MHz"
    data.check_carrier(frequency_hz)
    s11 = complex(data.at(at_hz)[0, 0, 0])
    if not abs(s11) < 1:
        raise InputError(
            f"{antenna.path} has |S11| of 1 or more at {where}, so it can deliver no power there"
        )
    return REFERENCE_OHM * (1 + s11) / (1 - s11)
