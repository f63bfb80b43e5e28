"""The slopes of steady states in a deck's parameters, at a cost that hardly grows with their count.

The adjoint needs only how each entry of the nodal equations changes. Parameters that change
different entries are stepped in one circuit, and their effects are told apart afterwards.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from netlists.circuit import Circuit
from netlists.harmonic.adjoint import FIGURES, Adjoint, Array
from netlists.harmonic.solver import HarmonicBalance, System
from netlists.steady.bench import Bench


class RewiredError(Exception):
    """A step changed which elements there are, so there is no slope."""


@dataclass(frozen=True)
class _Source:
    """The benches that share a frequency and a source, and so a linear network."""

    bench: Bench
    system: System
    adjoints: dict[int, Adjoint]


@dataclass(frozen=True)
class _Step:
    """What one other circuit changes."""

    by_entry: Array
    """Shape (benches, figures, entries of all the networks)."""
    touched: np.ndarray
    """Which entries differ at all."""
    other: Array | None
    """What its devices and DC sources add, if they differ. Shape (benches, figures)."""


class Gradients:
    """For one deck. It learns which entries each parameter changes when it is first asked."""

    def __init__(
        self, balance: HarmonicBalance, circuit_at: Callable[[Mapping[str, float]], Circuit]
    ) -> None:
        self._balance, self._circuit_at = balance, circuit_at
        self._touches: dict[tuple[object, str], np.ndarray] = {}

    def slopes(
        self,
        adjoints: Sequence[Adjoint],
        values: Mapping[str, float],
        steps: Mapping[str, float],
    ) -> Array:
        """Each of `FIGURES` against each parameter of `steps`, and then against the load.

        The benches all have the circuit for `values`. Only the elements' values are differenced, by
        `steps`, so those may be as small as 1e-7 of the value. Shape (benches, figures, steps + 1).
        """
        sources: dict[object, _Source] = {}
        for i, adjoint in enumerate(adjoints):
            bench = adjoint.bench
            key = bench.frequency_hz, bench.source_ohm, bench.temperature_c
            sources.setdefault(key, _Source(bench, adjoint.system, {})).adjoints[i] = adjoint
        own = [self._entries(one, one.system) for one in sources.values()]
        # A parameter that is zero hides the others that it multiplies.
        zeros = frozenset(name for name, value in values.items() if not value)
        layout = tuple(sources), tuple(len(rows) for rows, _, _ in own), zeros

        found: dict[str, Array] = {}
        waiting = self._groups(layout, list(steps))
        while waiting:
            names = waiting.pop()
            circuit = self._circuit_at({**values, **{n: values[n] + steps[n] for n in names}})
            step = self._step(list(sources.values()), own, circuit, len(adjoints))
            if len(names) == 1:
                whole = step.by_entry.sum(axis=2)
                found[names[0]] = whole if step.other is None else whole + step.other
                if step.other is None:
                    known = self._touches.get((layout, names[0]), False)
                    self._touches[layout, names[0]] = step.touched | known
                continue
            claimed = np.array([self._touches[layout, name] for name in names])
            if step.other is not None or (step.touched & ~claimed.any(axis=0)).any():
                waiting += [[name] for name in names]
            else:
                found |= dict(zip(names, np.moveaxis(step.by_entry @ claimed.T, 2, 0), strict=True))
        by_load = np.array([adjoint.by_load_ohm for adjoint in adjoints])
        return np.stack([*(found[name] / steps[name] for name in steps), by_load], axis=2)

    def _groups(self, layout: object, names: Sequence[str]) -> list[list[str]]:
        """Parameters that are known to change different entries. Any other goes alone."""
        groups: list[tuple[list[str], np.ndarray]] = []
        for name in names:
            if (touches := self._touches.get((layout, name))) is not None:
                for members, taken in groups:
                    if not (taken & touches).any():
                        members.append(name)
                        np.logical_or(taken, touches, out=taken)
                        break
                else:
                    groups.append(([name], touches.copy()))
        alone = [[name] for name in names if (layout, name) not in self._touches]
        return [members for members, _ in groups] + alone

    @staticmethod
    def _entries(source: _Source, system: System) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        width = max(adjoint.width for adjoint in source.adjoints.values())
        return system.equations.nodal.triplets(source.bench.frequency_hz * np.arange(width))

    def _step(
        self,
        sources: Sequence[_Source],
        own: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]],
        circuit: Circuit,
        count: int,
    ) -> _Step:
        by_entry, touched, other = [], [], np.zeros((count, len(FIGURES)))
        has_other = False
        for source, (rows, columns, before) in zip(sources, own, strict=True):
            bench = replace(source.bench, circuit=circuit)
            system = self._balance.system(bench, 0, source.system.on_ladders)
            *places, after = self._entries(source, system)
            if not (np.array_equal(places[0], rows) and np.array_equal(places[1], columns)):
                raise RewiredError
            changed = np.flatnonzero((change := after - before).any(axis=0))
            supply = system.equations.causes[:, -2] - source.system.equations.causes[:, -2]
            is_same = np.array_equal(system.devices.store, source.system.devices.store)
            has_other |= bool(supply.any() or not is_same)
            by_entry.append(np.zeros((count, len(FIGURES), len(rows))))
            touched.append(change.any(axis=0))
            for i, adjoint in source.adjoints.items():
                entries = rows[changed], columns[changed], change[:, changed]
                by_entry[-1][i][:, changed] = adjoint.by_entries(*entries)
                other[i] = adjoint.by_sources(supply)
                other[i] += 0 if is_same else adjoint.by_devices(system.devices)
        return _Step(
            np.concatenate(by_entry, 2), np.concatenate(touched), other if has_other else None
        )
