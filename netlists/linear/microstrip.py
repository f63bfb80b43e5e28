"""Copper microstrip by its geometry, in metres: lines, stubs, steps, tees and vias.

Lines are scikit-rf's `MLine`: Hammerstad and Jensen's impedance, Kirschning and Jansen's
dispersion, and a Djordjevic–Svensson dielectric. Radiation and coupling between lines are left out.
"""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.constants import mu_0, speed_of_light

from netlists.linear.lines import line_scattering
from netlists.linear.scattering import (
    Frequencies,
    Matrices,
    from_states,
    nearest_passive,
    reflection,
)

# The dispersion formulas hold while the substrate is thinner than 0.13 wavelengths in free space.
_HIGHEST_HZ_M = 0.13 * speed_of_light
_LOWEST_HZ = 1e5
_RADIAL_SECTIONS = 16
_FREE_SPACE_OHM = mu_0 * speed_of_light


@dataclass(frozen=True, kw_only=True)
class Substrate:
    """Under the names that a deck gives them. `er` and `tand` hold at 1 GHz."""

    h: float
    er: float
    tand: float = 0.0
    t: float = 35e-6
    rho: float = 1.68e-8
    rough: float = 0.15e-6


@dataclass(frozen=True)
class _Strip:
    """A line's constants at each frequency. The first two are for a metre of it."""

    series_ohm: np.ndarray
    shunt_s: np.ndarray
    z_ohm: np.ndarray
    permittivity: np.ndarray

    def scattering(self, length_m: float | np.ndarray) -> Matrices:
        return line_scattering(self.series_ohm * length_m, self.shunt_s * length_m)

    def carried(self, length_m: np.ndarray, volts: np.ndarray, amps: np.ndarray) -> np.ndarray:
        """The voltage and the current going in, `length_m` before the place that has these."""
        series_ohm, shunt_s = (
            (self.series_ohm * length_m)[:, None],
            (self.shunt_s * length_m)[:, None],
        )
        phase = np.sqrt(-series_ohm * shunt_s + 0j)
        cosine, share = np.cos(phase), np.sinc(phase / np.pi)
        return np.array(
            [cosine * volts + share * series_ohm * amps, share * shunt_s * volts + cosine * amps]
        )


@functools.lru_cache(512)
def _cached_strip(board: Substrate, width_m: float, frequencies: bytes) -> _Strip:
    from skrf import Frequency
    from skrf.media import MLine

    frequency_hz = np.frombuffer(frequencies)
    held_hz = np.clip(frequency_hz, _LOWEST_HZ, _HIGHEST_HZ_M / board.h)
    rising_hz, place = np.unique(held_hz, return_inverse=True)
    with warnings.catch_warnings(action="ignore"):  # It warns of a skin deeper than the copper.
        line = MLine(
            Frequency.from_f(rising_hz, unit="Hz"),
            w=width_m,
            h=board.h,
            t=board.t or None,
            ep_r=board.er,
            tand=board.tand,
            rho=board.rho,
            rough=board.rough,
        )
    rate, z_ohm = line.gamma[place] * frequency_hz / held_hz, line.z0_characteristic[place]
    series_ohm, shunt_s = rate * z_ohm, rate / z_ohm
    # scikit-rf has only the skin effect, which vanishes at DC, where the copper's resistance stays.
    direct_ohm = board.rho / (width_m * board.t) if board.t else 0.0
    series_ohm += np.maximum(direct_ohm - 2 * (rate.real * z_ohm.real), 0)
    return _Strip(series_ohm, shunt_s, z_ohm.real, line.ep_reff_f[place].real)


def _strip(board: Substrate, width_m: float, frequency_hz: Frequencies) -> _Strip:
    return _cached_strip(board, width_m, np.asarray(frequency_hz, float).tobytes())


def open_end_m(board: Substrate, width_m: float) -> float:
    """The length that the fringing field adds to an open end.

    M. Kirschning, R. H. Jansen and N. H. L. Koster, Electronics Letters 17(3), 1981.
    """
    u, er = width_m / board.h, board.er
    effective = float(_strip(board, width_m, np.array([1e9])).permittivity[0])
    base = 0.434907 * (effective**0.81 + 0.26) / (effective**0.81 - 0.189)
    base *= (u**0.8544 + 0.236) / (u**0.8544 + 0.87)
    power = 1.9413 / (1 + u**0.371 / (2.358 * er + 1))
    wide = 1 + 0.5274 * math.atan(0.084 * u**power) / effective**0.9236
    dense = 1 + 0.0377 * math.atan(0.067 * u**1.456) * (6 - 5 * math.exp(0.036 * (1 - er)))
    return float(board.h * base * wide / dense * (1 - 0.218 * math.exp(-7.5 * u)))


def _ended(s: Matrices, end: np.ndarray | float) -> np.ndarray:
    """The reflection of a two-port whose far end meets the reflection `end`."""
    return s[:, 0, 0] + s[:, 0, 1] * s[:, 1, 0] * end / (1 - s[:, 1, 1] * end)


def _line(board: Substrate, frequency_hz: Frequencies, *, w: float, l: float) -> Matrices:  # noqa: E741
    return _strip(board, w, frequency_hz).scattering(l)


def _open_stub(board: Substrate, frequency_hz: Frequencies, *, w: float, l: float) -> np.ndarray:  # noqa: E741
    return _ended(_line(board, frequency_hz, w=w, l=l + open_end_m(board, w)), 1.0)


def _shorted_stub(board: Substrate, frequency_hz: Frequencies, *, w: float, l: float) -> np.ndarray:  # noqa: E741
    return _ended(_line(board, frequency_hz, w=w, l=l), -1.0)


def _radial_stub(
    board: Substrate,
    frequency_hz: Frequencies,
    *,
    w: float,
    l: float,  # noqa: E741
    angle: float,
) -> np.ndarray:
    """A sector that is `w` wide at its feed, as a row of lines that are as wide as its arcs."""
    sector = math.radians(angle)
    inner_m = w / 2 / math.sin(sector / 2)
    radii_m = np.geomspace(inner_m, inner_m + l, _RADIAL_SECTIONS + 1).tolist()
    end = _open_stub(board, frequency_hz, w=radii_m[-1] * sector, l=0.0)
    for near_m, far_m in zip(radii_m[-2::-1], radii_m[:0:-1], strict=True):
        section = _line(board, frequency_hz, w=(near_m + far_m) / 2 * sector, l=far_m - near_m)
        end = _ended(section, end)
    return end


def _via(board: Substrate, frequency_hz: Frequencies, *, d: float) -> np.ndarray:
    """A plated hole to ground.

    M. E. Goldfarb and R. A. Pucel, IEEE Microwave and Guided Wave Letters 1(6), 1991.
    """
    h, radius = board.h, d / 2
    henry = (
        mu_0 / (2 * math.pi) * (h * math.asinh(h / radius) + 1.5 * (radius - math.hypot(radius, h)))
    )
    wall = min(board.t or radius, radius)
    skin_m = np.sqrt(board.rho / (math.pi * mu_0 * np.maximum(frequency_hz, 1e-9)))
    ohm = board.rho * h / (math.pi * wall * (d - wall)) * np.hypot(1, wall / (skin_m + 1e-30))
    return reflection(ohm + 2j * np.pi * frequency_hz * henry)


def _step(board: Substrate, frequency_hz: Frequencies, *, w1: float, w2: float) -> Matrices:
    """The fringing of the wide line's exposed edge, between the halves of the step's inductance.

    The inductance is from K. C. Gupta et al., Microstrip Lines and Slotlines, section 3.4.
    """
    wide_m, ratio = max(w1, w2), max(w1, w2) / min(w1, w2)
    shunt_s = (
        _strip(board, wide_m, frequency_hz).shunt_s * open_end_m(board, wide_m) * (1 - 1 / ratio)
    )
    nanohenry = board.h * (40.5 * (ratio - 1) - 75 * math.log10(ratio) + 0.2 * (ratio - 1) ** 2)
    strips = [_strip(board, w, frequency_hz) for w in (w1, w2)]
    shares = np.array([strip.z_ohm * np.sqrt(strip.permittivity) for strip in strips])
    series_ohm = (2e-9j * np.pi * frequency_hz * nanohenry * shares / shares.sum(axis=0)).T
    amps = np.array([[[y, 1], [0, -1]] for y in shunt_s])
    return from_states(np.array([1, 0]) + series_ohm[:, :, None] * amps, amps)


def _tee(
    board: Substrate, frequency_hz: Frequencies, *, w1: float, w2: float, w3: float
) -> Matrices:
    """Between the edges of the junction. `w3` is the branch.

    E. Hammerstad, IEEE MTT-S International Microwave Symposium Digest, 1981.
    """
    strips = [_strip(board, w, frequency_hz) for w in (w1, w2, w3)]
    z_ohm, roots = np.array([(s.z_ohm, np.sqrt(s.permittivity)) for s in strips]).swapaxes(0, 1)
    plates_m, ratios = _FREE_SPACE_OHM * board.h / z_ohm / roots, z_ohm[:2] / z_ohm[2]
    # The model holds to half the frequency of the first higher mode, and stays as it is there.
    heights = np.minimum(frequency_hz * board.h / (0.4e6 * z_ohm[:2]), 0.5)
    ratio, height = np.sqrt(ratios.prod(axis=0)), heights.prod(axis=0)
    main_m = 0.055 * plates_m[2] * ratios * np.maximum(1 - 2 * ratios * heights**2, 0)
    bulge = 0.05 + 0.7 * np.exp(-1.6 * ratio) + 0.25 * ratio * height - 0.17 * np.log(ratio)
    branch_m = np.sqrt(plates_m[:2].prod(axis=0)) * (0.5 - ratio * bulge)
    drop = np.pi * heights**2 * (ratios**2 / 12 + (0.5 - branch_m / plates_m[:2]) ** 2)
    turns = np.sqrt(np.maximum(1 - drop, 0.1))
    shape = 1 + 0.9 * np.log(ratio) + 4.5 * ratio * height - 4.4 * np.exp(-1.3 * ratio)
    shape -= 20 * (z_ohm[2] / _FREE_SPACE_OHM) ** 2
    sizes = np.sqrt((plates_m[:2] * roots[:2] * main_m).prod(axis=0)) / plates_m[2]
    shunt_s = 5.5j * (1 + 2 / board.er) * shape * sizes * frequency_hz / speed_of_light
    shunt_s /= z_ohm[2] * turns.prod(axis=0)
    # Three states: a voltage on the junction, and a current from each main arm into the branch.
    amps = np.array([[[0, 1, 0], [0, 0, 1], [y, -1, -1]] for y in shunt_s]).swapaxes(0, 1)
    lengths_m = [*(w3 / 2 - main_m), max(w1, w2) / 2 - branch_m]
    arms = [
        _lossless(strip).carried(
            length_m, np.array([1, 0, 0]) / turn[:, None], own_a * turn[:, None]
        )
        for strip, length_m, turn, own_a in zip(
            strips, lengths_m, [*turns, np.ones(len(ratio))], amps, strict=True
        )
    ]
    return from_states(*np.stack(arms, axis=2))


def _lossless(strip: _Strip) -> _Strip:
    """For a shift of the reference plane, which may be negative, and would then be a gain."""
    return replace(strip, series_ohm=1j * strip.series_ohm.imag, shunt_s=1j * strip.shunt_s.imag)


@dataclass(frozen=True)
class Shape:
    """A kind of microstrip part."""

    ports: int
    sizes: tuple[str, ...]
    law: Callable[..., np.ndarray]

    def scattering(self, values: dict[str, float], frequency_hz: Frequencies) -> Matrices:
        board = Substrate(**{name: v for name, v in values.items() if name not in self.sizes})
        s = self.law(board, frequency_hz, **{name: values[name] for name in self.sizes})
        return nearest_passive(s.reshape(-1, self.ports, self.ports))


SHAPES = {
    "mlin": Shape(2, ("w", "l"), _line),
    "mloc": Shape(1, ("w", "l"), _open_stub),
    "mlsc": Shape(1, ("w", "l"), _shorted_stub),
    "mrstub": Shape(1, ("w", "l", "angle"), _radial_stub),
    "mstep": Shape(2, ("w1", "w2"), _step),
    "mtee": Shape(3, ("w1", "w2", "w3"), _tee),
    "mvia": Shape(1, ("d",), _via),
}
"""By the name under which a deck calls them."""
