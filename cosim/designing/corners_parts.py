"""The parts that `cosim.corners` simulates: named corners, and random draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cosim.converters.chain import Chain
from netlists import variation
from netlists.circuit import Circuit
from netlists.variation import LIMIT_SIGMA, Deviation, Spread

_SPEEDS = {"fast": LIMIT_SIGMA, "slow": -LIMIT_SIGMA}


@dataclass(frozen=True)
class Part:
    name: str
    kind: Literal["nominal", "corner", "drawn"]
    temperature_c: float
    deviation: Deviation

    def chain(self, nominal: Chain, spread: Spread) -> Chain:
        circuit = variation.vary(nominal.circuit, spread, self.deviation)
        return replace(nominal, circuit=circuit, temperature_c=self.temperature_c)


def _processes(factors: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each process corner by name. Transistors and diodes go to theirs apart."""
    found: dict[str, dict[str, float]] = {"typical": {}}
    if transistors := [kind for kind in ("nmos", "pmos") if kind in factors]:
        for choice in np.ndindex(*[2] * len(transistors)):
            speeds = dict(zip(transistors, (list(_SPEEDS)[i] for i in choice), strict=True))
            name = ", ".join(f"{speed} {kind.upper()}" for kind, speed in speeds.items())
            found[name] = {kind: _SPEEDS[speed] for kind, speed in speeds.items()}
    if diodes := [name for name in variation.DIODE_FACTORS if name in factors]:
        for speed, sigma in _SPEEDS.items():
            found[f"{speed} diodes"] = {n: sigma if n == "diode_is" else -sigma for n in diodes}
    return found


def corner_parts(
    circuit: Circuit, spread: Spread, nominal_c: float, temperatures_c: Sequence[float]
) -> list[Part]:
    """Each process corner at the coldest and the hottest, then the match detuned either way."""
    parts = [
        Part(name, "corner", heat_c, Deviation(process=process))
        for name, process in _processes(variation.process_factors(circuit, spread)).items()
        for heat_c in sorted({min(temperatures_c), max(temperatures_c)})
        if process or heat_c != nominal_c
    ]
    if reactive := [e.name for e in variation.toleranced(circuit, spread) if e.kind != "r"]:
        for side, sigma in (("low", -LIMIT_SIGMA), ("high", LIMIT_SIGMA)):
            deviation = Deviation(components=dict.fromkeys(reactive, sigma))
            parts.append(Part(f"L and C {side}", "corner", nominal_c, deviation))
    return parts


def drawn_parts(
    circuit: Circuit, spread: Spread, temperatures_c: Sequence[float], count: int, seed: int
) -> list[Part]:
    """Independent parts. Each has a stream of its own, so a larger count only adds to them."""
    parts = []
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        heat_c = temperatures_c[int(rng.random() * len(temperatures_c))]
        parts.append(
            Part(f"part {index + 1}", "drawn", heat_c, variation.draw(circuit, spread, rng))
        )
    return parts
