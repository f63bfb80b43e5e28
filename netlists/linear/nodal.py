"""Modified nodal analysis of linear elements and parts, at many frequencies at once."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from netlists.circuit import GROUND, OUT, RF, Circuit, Element
from netlists.linear.scattering import REFERENCE_OHM, Frequencies, Part

LINEAR_KINDS = "rclkefghvi"
Pair = tuple[str, str]
# In series with every coil and source, so that a loop of them has a current at DC.
_WIRE_OHM = 1e-9
_LARGEST_DENSE = 90
_NEGLIGIBLE = 1e-11


def branch(name: str) -> str:
    """The name of the current that enters an element's first node, as ngspice has it."""
    return f"{name}#branch"


def islands(nodes: Iterable[str], paths: Iterable[Sequence[str]]) -> list[str]:
    """One node of each group that `paths` join to one another, but not to ground."""
    leader = {node: node for node in (GROUND, *nodes)}

    def find(node: str) -> str:
        while leader[node] != node:
            leader[node] = node = leader[leader[node]]
        return node

    for first, *others in paths:
        for other in others:
            one, two = sorted([find(first), find(other)], key=lambda node: node == GROUND)
            leader[one] = two
    return [node for node, own in leader.items() if node == own != GROUND]


class Nodal:
    """The equations of a linear network. Its unknowns are named as ngspice's vectors are.

    `values` has each element's conductance, capacitance, inductance, coupling or gain.
    Sources count as zero; `solve` takes the causes.
    """

    def __init__(
        self, elements: Sequence[Element], values: Sequence[float], parts: Sequence[Part] = ()
    ) -> None:
        self._parts = parts
        nodes = [node for element in elements for node in element.nodes]
        nodes += [node for part in parts for port in part.ports for node in port]
        self._nodes = list(dict.fromkeys([GROUND, *nodes]))
        names = self._nodes + [branch(e.name) for e in elements if e.kind in "lveh"]
        names += [branch(f"{part.name}:{i}") for part in parts for i in range(len(part.ports))]
        self.index = {name: i for i, name in enumerate(names)}
        """Each unknown's row. Ground is row 0, and stays at zero."""
        self._entries: list[tuple[int, int, float, float]] = []
        """Row, column, and what multiplies 1 and jω there."""
        self._paths: list[Pair] = []
        self._ac_paths: list[Pair] = []
        henry = {e.name: value for e, value in zip(elements, values, strict=True) if e.kind == "l"}
        for element, value in zip(elements, values, strict=True):
            self._stamp(element, value, henry)

    def unit_vectors(self) -> dict[str, np.ndarray]:
        """For each unknown, the row that picks it out. Each is made when it is asked for."""
        return _UnitVectors(self.index)

    def _add(
        self, rows: Sequence[str], columns: Sequence[str], real: float, rate: float = 0
    ) -> None:
        """A term in the difference of two unknowns, for the difference of two equations."""
        index = self.index
        for i, row in enumerate(rows):
            for j, column in enumerate(columns):
                sign = 1 if i == j else -1
                self._entries.append((index[row], index[column], sign * real, sign * rate))

    def _stamp(self, element: Element, value: float, henry: dict[str, float]) -> None:
        kind, own, words = element.kind, [branch(element.name)], element.rest.split()
        if kind == "k":
            one, other = element.card.split()[1:3]
            mutual_h = value * (henry[one] * henry[other]) ** 0.5
            self._add([branch(one)], [branch(other)], 0, -mutual_h)
            self._add([branch(other)], [branch(one)], 0, -mutual_h)
            return
        ends = element.nodes[0], element.nodes[1]
        control = [branch(words[0])] if kind in "fh" else element.nodes[2:] or ends
        if kind in "rgf":
            self._add(ends, control, value)
        elif kind == "c":
            self._add(ends, ends, 0, value)
        elif kind != "i":
            self._add(ends, own, 1)
            self._add(own, ends, 1)
            self._add(own, own, -_WIRE_OHM, -value if kind == "l" else 0)
            if kind in "eh":
                self._add(own, control, -value)
        if kind in "lveh" or (value and kind in "rg" and set(control) == set(ends)):
            self._paths.append(ends)
        elif value and kind in "cgf":
            # A controlled current may hold a node's voltage by way of others, even at DC.
            (self._ac_paths if kind == "c" else self._paths).append(ends)

    def islands_at_dc(self) -> list[str]:
        """One node of each group that has no path to ground at DC."""
        through = [pair for part in self._parts for pair in _dc_paths(part)]
        return islands(self._nodes, self._paths + through)

    def triplets(self, frequency_hz: Frequencies) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, columns, and values of shape (frequencies, entries). Repeated entries add up.

        Ground is left out, so an unknown's row and column are its `index` less one.
        """
        rows, columns, real, rate = np.array(self._entries).reshape(-1, 4).T
        places = list(zip(rows.astype(int).tolist(), columns.astype(int).tolist(), strict=True))
        values = list((real + 2j * np.pi * frequency_hz[:, None] * rate).T)
        index, ones, is_dc = self.index, np.ones(len(frequency_hz)), frequency_hz == 0
        for part in self._parts:
            s = part.scattering(frequency_hz)
            unit = np.eye(len(part.ports))
            currents = [index[branch(f"{part.name}:{i}")] for i in range(len(unit))]
            for j, (plus, minus) in enumerate(part.ports):
                places += [(index[plus], currents[j]), (index[minus], currents[j])]
                values += [ones, -ones]
                for i, row in enumerate(currents):
                    places += [(row, index[plus]), (row, index[minus]), (row, currents[j])]
                    taken = unit[i, j] - s[:, i, j]
                    values += [taken, -taken, -REFERENCE_OHM * (unit[i, j] + s[:, i, j])]
        # No current can leave an island, so tying it to ground only settles its common voltage.
        ports = [port for part in self._parts for port in part.ports]
        adrift = islands(self._nodes, self._paths + self._ac_paths + ports)
        for nodes, where in [(adrift, ~is_dc), (self.islands_at_dc(), is_dc)]:
            places += [(index[node], index[node]) for node in nodes]
            values += [1.0 * where] * len(nodes)
        at = np.array(places).T
        kept = at.all(axis=0)
        return at[0, kept] - 1, at[1, kept] - 1, np.array(values, complex).T[:, kept]

    def solve(
        self, frequency_hz: Frequencies, causes: np.ndarray, *, transposed: bool = False
    ) -> np.ndarray:
        """The unknowns, shape (frequencies, unknowns, causes), or a `LinAlgError`.

        A column of `causes` has the currents that enter the nodes, and the sources' voltages.
        """
        rows, columns, values = self.triplets(frequency_hz)
        if transposed:
            rows, columns = columns, rows
        size = len(self.index) - 1
        found = np.zeros((len(frequency_hz), *causes.shape), complex)
        if size <= _LARGEST_DENSE:
            matrices = np.zeros((size * size, len(frequency_hz)), complex)
            np.add.at(matrices, rows * size + columns, values.T)
            found[:, 1:] = np.linalg.solve(matrices.T.reshape(-1, size, size), causes[None, 1:])
            return found
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        for own, entries in zip(found, values, strict=True):
            try:
                factors = splu(csc_array((entries, (rows, columns)), (size, size)))
            except RuntimeError as error:
                raise np.linalg.LinAlgError(error) from None
            own[1:] = factors.solve(causes[1:].astype(complex))
        return found


def _dc_paths(part: Part) -> list[Pair]:
    """The pairs of a part's nodes that cannot move apart at DC without a current."""
    s = part.scattering(np.zeros(1))[0].real
    nodes = list(dict.fromkeys(node for port in part.ports for node in port))
    across = np.array([[(n == plus) - (n == minus) for n in nodes] for plus, minus in part.ports])
    coupling = np.abs(across.T @ (np.eye(len(s)) - s) @ across)
    return [(nodes[i], nodes[j]) for i, j in np.argwhere(coupling > _NEGLIGIBLE) if i != j]


class _UnitVectors(dict[str, np.ndarray]):
    def __init__(self, index: dict[str, int]) -> None:
        self._index = index

    def __missing__(self, name: str) -> np.ndarray:
        vector = np.zeros(len(self._index))
        vector[self._index[name]] = 1
        return vector


@functools.lru_cache(64)
def floats(circuit: Circuit) -> bool:
    """Whether nothing, not even a capacitor, joins the source's side of a circuit to the load's."""
    if circuit.rf_return == GROUND:
        return False
    paths: list[Sequence[str]] = [(RF, circuit.rf_return), (OUT, GROUND)]
    for element in circuit.elements:
        nodes = element.nodes
        paths += (
            [nodes[i : i + 2] for i in range(0, len(nodes), 2)]
            if element.kind in "egstpoy"
            else [nodes]
        )
    paths = [path for path in paths if path]
    nodes = tuple(node for path in paths for node in path)
    return len(islands(nodes, paths)) > len(islands(nodes, [*paths, (RF, GROUND)]))
