"""Matching networks for a rectifier that has none: their SPICE text, and their linear response."""

import itertools
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.constants import speed_of_light

from cosim.circuits.parameters import NARROWEST_M, Ranges, coil_range
from cosim.errors import InputError
from cosim.lists import as_value
from cosim.search.ranges import Array, Range
from netlists.circuit import GROUND, OUT, RF, RF_RETURN
from netlists.loader.deck import Deck, read_deck

USUAL_Q = 80.0
FR4 = {"h": 0.8e-3, "er": 4.3, "tand": 0.02, "t": 35e-6}
"""The board for stubs unless another is given, in the parameters of `mlin`."""
# Each family's places, from the antenna to the rectifier: s in series, p in parallel.
_LADDERS = {"l": ("sp", "ps"), "pi": ("psp",), "t": ("sps",), "double-l": ("spsp", "psps")}
FAMILIES = (*_LADDERS, "stub")
_CAPACITOR_OHM = (1.0, 2e4)
_WIDEST = 4.0
"""A line's width over the board's height."""
_PINS = {RF: "rf", RF_RETURN: "rfn", OUT: "out", GROUND: "ref"}


class Branch(NamedTuple):
    kind: Literal["l", "c", "line", "open", "short"]
    """An inductor, a capacitor, a microstrip line, or a stub that ends open or shorted."""
    in_series: bool

    def __str__(self) -> str:
        if self.kind in "lc":
            return f"{'series' if self.in_series else 'shunt'} {self.kind.upper()}"
        return {"line": "line", "open": "open stub", "short": "shorted stub"}[self.kind]


@dataclass(frozen=True, kw_only=True)
class Parts:
    """What a network is built from."""

    centre_hz: float
    inductor_q: float = USUAL_Q
    """At `centre_hz`. The loss is a series resistor."""
    substrate: tuple[tuple[str, float], ...] = tuple(FR4.items())


def checked_substrate(given: Mapping[str, float | str] | None) -> tuple[tuple[str, float], ...]:
    values = {name.lower(): as_value(name, value) for name, value in (given or {}).items()}
    if unknown := values.keys() - FR4.keys():
        raise InputError(f"a substrate has {', '.join(FR4)}, and no {min(unknown)!r}")
    return tuple((FR4 | values).items())


@dataclass(frozen=True)
class Network:
    """A ladder, from the antenna to the rectifier."""

    family: str
    branches: tuple[Branch, ...]
    parts: Parts
    prefix: str = "match"

    def __str__(self) -> str:
        return f"{self.family} ({', '.join(map(str, self.branches))})"

    def _names(self, place: int) -> list[str]:
        kind = self.branches[place].kind
        words = [kind] if kind in "lc" else ["len", "w"]
        return [f"{self.prefix}_{word}{place + 1}" for word in words]

    def ranges(self) -> Ranges:
        hz, board = self.parts.centre_hz, dict(self.parts.substrate)
        wave_m = speed_of_light / hz / math.sqrt((board["er"] + 1) / 2)
        found: list[Range] = []
        for place, branch in enumerate(self.branches):
            names = self._names(place)
            if branch.kind == "l":
                found.append(coil_range(names[0], hz))
                continue
            ends = [(wave_m / 200, 0.6 * wave_m), (NARROWEST_M, _WIDEST * board["h"])]
            if branch.kind == "c":
                ends = [tuple(1 / (2 * math.pi * hz * ohm) for ohm in _CAPACITOR_OHM[::-1])]  # type: ignore[list-item]
            found += [
                Range(name=name, low=low, high=max(high, 2 * low), scale="log")
                for name, (low, high) in zip(names, ends, strict=True)
            ]
        return {one.name: one for one in found}

    def _cards(self, first: str, ground: str) -> Iterator[str]:
        """Its elements, which end on the node `drive`."""
        count = sum(branch.in_series for branch in self.branches)
        nodes = iter([*(f"{self.prefix}_{i}" for i in range(1, count)), "drive"])
        here, board = first, " ".join(f"{n}={v:.6g}" for n, v in self.parts.substrate)
        for place, branch in enumerate(self.branches):
            value, *width = (f"{{{name}}}" for name in self._names(place))
            label = f"{self.prefix}{place + 1}"
            there = next(nodes) if branch.in_series else ground
            if branch.kind == "c":
                yield f"C{label} {here} {there} {value}"
            elif branch.kind == "l":
                per_h = 2 * math.pi * self.parts.centre_hz / self.parts.inductor_q
                yield f"L{label} {here} {label}_loss {value}"
                yield f"R{label} {label}_loss {there} {{{per_h:.6g}*{value[1:]}"
            elif branch.kind == "line":
                yield f"X{label} {here} {there} {ground} mlin w={width[0]} l={value} {board}"
            else:
                stub = _STUBS[branch.kind]
                yield f"X{label} {here} {ground} {stub} w={width[0]} l={value} {board}"
            here = there if branch.in_series else here

    def before(self, deck: Deck, held: Mapping[str, float], values: Mapping[str, float]) -> Deck:
        """A deck of this network, with these `values`, and the rectifier with those `held`."""
        pins = [_PINS[node] for node in _PINS if node in deck.nodes]
        inner = ["drive" if node == RF else _PINS[node] for node in deck.nodes]
        name = f"{deck.name}_matched"
        lines = [
            f".param {' '.join(f'{key}={value:.6g}' for key, value in values.items())}",
            f".subckt {name} {' '.join(pins)}",
            *self._cards("rf", "rfn" if "rfn" in pins else "ref"),
            f"Xrectifier {' '.join(inner)} {deck.name}",
            f".ends {name}",
        ]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{name}.cir")
            path.write_text(deck.text(held) + "\n".join([*lines, ""]), "utf-8")
            matched = read_deck(path, subckt=name)
        return replace(matched, files=deck.files, warnings=deck.warnings)

    def gain(
        self,
        values: Mapping[str, ArrayLike],
        frequency_hz: Array,
        source_ohm: np.ndarray,
        load_ohm: np.ndarray,
    ) -> Array:
        """The share of the available power that reaches a linear load, shape (..., frequencies).

        It only finds a start for the search: a line is taken as having no dispersion and no ends.
        """
        omega = 2 * np.pi * frequency_hz
        volts, amps = load_ohm, np.ones_like(load_ohm)
        for place, branch in reversed(list(enumerate(self.branches))):
            value, *width = (np.asarray(values[name])[..., None] for name in self._names(place))
            if branch.kind == "c":
                z_ohm = 1 / (1j * omega * value)
            elif branch.kind == "l":
                loss = 2 * math.pi * self.parts.centre_hz / self.parts.inductor_q
                z_ohm = value * (1j * omega + loss)
            else:
                z0_ohm, per_m = _line(width[0], dict(self.parts.substrate), omega)
                cosh, sinh = np.cosh(per_m * value), np.sinh(per_m * value)
                if branch.kind == "line":
                    volts, amps = (
                        cosh * volts + z0_ohm * sinh * amps,
                        sinh / z0_ohm * volts + cosh * amps,
                    )
                    continue
                z_ohm = z0_ohm * (cosh / sinh if branch.kind == "open" else sinh / cosh)
            if branch.in_series:
                volts = volts + z_ohm * amps
            else:
                amps = amps + volts / z_ohm
        return 4 * source_ohm.real * load_ohm.real / np.abs(volts + source_ohm * amps) ** 2


_STUBS = {"open": "mloc", "short": "mlsc"}


def _line(width_m: Array, board: Mapping[str, float], omega: Array) -> tuple[Array, np.ndarray]:
    """A microstrip's impedance and propagation constant, to a few per cent."""
    ratio, er = width_m / board["h"], board["er"]
    effective = (er + 1) / 2 + (er - 1) / 2 / np.sqrt(1 + 10 / ratio)
    wide_ohm = 120 * np.pi / (ratio + 2.42 - 0.44 / np.maximum(ratio, 1))
    z0_ohm = np.where(ratio < 1, 60 * np.log(8 / ratio + ratio / 4), wide_ohm) / np.sqrt(effective)
    return z0_ohm, omega * np.sqrt(effective) / speed_of_light * (1j + board["tand"] / 2 + 1e-3)


def checked_families(match: str | Sequence[str]) -> list[str]:
    words = (match if isinstance(match, str) else ",".join(match)).lower().replace("π", "pi")
    families = [word.strip() for word in words.split(",")]
    if families == ["all"]:
        return list(FAMILIES)
    if unknown := set(families) - set(FAMILIES):
        raise InputError(
            f"match must be auto, none, all or some of {', '.join(FAMILIES)}; got {min(unknown)!r}"
        )
    return [family for family in FAMILIES if family in families]


def networks(family: str, parts: Parts, prefix: str) -> Iterator[Network]:
    """Every way to build a family's network."""
    if family == "stub":
        line = Branch("line", True)
        for end in (Branch("open", False), Branch("short", False)):
            for order in ([end, line], [line, end], [line, end, line]):
                yield Network(family, tuple(order), parts, prefix)
        return
    for places in _LADDERS[family]:
        for kinds in itertools.product("lc", repeat=len(places)):
            branches = tuple(Branch(k, p == "s") for k, p in zip(kinds, places, strict=True))  # type: ignore[arg-type]
            yield Network(family, branches, parts, prefix)
