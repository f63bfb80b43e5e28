"""A flat circuit: what the loader makes and the solvers take."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from netlists.errors import InputError
from netlists.formulas import evaluate
from netlists.syntax import number, split_assignments

RF = "port_rf"
RF_RETURN = "port_rfn"
OUT = "port_out"
GROUND = "0"
BY_FREQUENCY = "poy"
"""The kinds of element that are known at each frequency, and that ngspice is never given: lossy
lines, and P, the product's own kind for Touchstone files, microstrip and formulas of frequency."""
STAND_IN_HZ = 1e9


@dataclass(frozen=True)
class Element:
    """One element of a flat `Circuit`.

    Parameters
    ----------
    name : str
        Its SPICE name in lower case, whose first letter gives its kind.
    nodes : tuple of str
        The nodes that it connects.
    rest : str
        What follows the nodes: a value or a model's name, then parameters.
    data : object, optional
        For a behavioural source or a part given by frequency, the formula or the file's content
        that `rest` stands for.

    Examples
    --------
    >>> Element("c1", ("out", "0"), "1e-09").card
    'c1 out 0 1e-09'
    """

    name: str
    nodes: tuple[str, ...]
    rest: str
    data: Any = field(default=None, compare=False, repr=False)

    @property
    def kind(self) -> str:
        """The first letter of its name, such as ``"d"`` for a diode."""
        return self.name[0]

    @property
    def label(self) -> str:
        """The name that the user gave it, behind those of the subcircuits that hold it."""
        return self.name.split(".", 2)[-1]

    @property
    def card(self) -> str:
        """Its line in a SPICE netlist."""
        return " ".join([self.name, *self.nodes, self.rest])

    @property
    def farad(self) -> float:
        """The value of a capacitor that is given as a number, and 0 for anything else."""
        if self.kind == "c":
            with contextlib.suppress(InputError):
                count = split_assignments(self.rest)[1].get("m", "1")
                return number(self.rest.partition(" ")[0]) * number(count)
        return 0.0


@dataclass(frozen=True)
class Model:
    """A device's ``.model`` card, with its parameters evaluated.

    Parameters
    ----------
    name : str
        The name by which elements refer to it.
    kind : str
        Its SPICE type, such as ``"d"`` or ``"nmos"``.
    rest : str
        Its parameters, as ``name=value`` pairs.
    """

    name: str
    kind: str
    rest: str

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The text of each parameter's value, by name."""
        return split_assignments(self.rest)[1]

    @property
    def card(self) -> str:
        """Its ``.model`` line in a SPICE netlist."""
        return f".model {self.name} {self.kind} {self.rest}"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """How a circuit came from its deck."""

    netlist: str
    """The `netlist_digest` of the circuit that this describes, and so not of a changed copy."""
    temperature_c: float
    hierarchy: Callable[[], list[str]] | None = None
    """Gives the same circuit with its subcircuits, for ngspice to expand."""
    mosfets_at: Callable[[str, float], dict[str, str]] | None = None
    """Gives each MOSFET's `Element.rest` by its name, with one parameter of the deck changed."""
    remake: Callable[[float], Circuit] | None = None
    """Gives the circuit at another temperature, if a formula in it depends on that."""
    temperature_law: str = ""
    """A hash of those formulas."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Circuit:
    """A rectifier as a flat netlist, which `load_circuit` makes and the solvers take.

    It is fed between the node ``port_rf`` and `rf_return`, and loaded between ``port_out`` and
    ground. Two circuits are equal, and have the same ``repr``, when their flat netlists are.

    Attributes
    ----------
    name : str
        The name of its subcircuit.
    elements : tuple of Element
        Its parts, with all subcircuits expanded.
    models : tuple of Model
        The device models that they use.
    rf_return : str
        The source's other terminal: ground, or a node of its own for a differential input.
    options : tuple of str
        The deck's ``.options`` cards that affect the devices.
    warnings : tuple of str
        What the loader found doubtful.
    files : tuple of Path
        The files that it was read from.
    parameters : dict
        The values that were given in place of the deck's own ``.param`` values.
    origin : object or None
        How it came from its deck, which lets it be evaluated again at another temperature.
    """

    name: str
    elements: tuple[Element, ...]
    models: tuple[Model, ...]
    rf_return: str = GROUND
    options: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    parameters: dict[str, float] = field(default_factory=dict)
    origin: Origin | None = None

    def models_of(self, element: Element) -> list[Model]:
        """The device model of an element.

        Parameters
        ----------
        element : Element
            One of `elements`.

        Returns
        -------
        list of Model
            Its model, or nothing if it has none.
        """
        name = element.rest.partition(" ")[0]
        return [model for model in self.models if model.name == name]

    def at(self, temperature_c: float) -> Circuit:
        """The circuit with its formulas evaluated at a temperature.

        Parameters
        ----------
        temperature_c : float
            The temperature in degrees Celsius.

        Returns
        -------
        Circuit
            The circuit itself, if no formula in it depends on temperature.
        """
        origin = self.origin
        if not origin or not origin.remake or temperature_c == origin.temperature_c:
            return self
        assert origin.netlist == self.netlist_digest, "use `changed` to alter such a circuit"
        if temperature_c not in self._remade:
            self._remade[temperature_c] = origin.remake(temperature_c)
        return self._remade[temperature_c]

    @cached_property
    def _remade(self) -> dict[float, Circuit]:
        return {}

    def changed(self, change: Callable[[Circuit], Circuit]) -> Circuit:
        """`change(self)`, in a form that keeps the change at every temperature.

        :meta private:
        """
        result = change(self)
        if not self.origin or not self.origin.remake:
            return result
        remake = partial(_changed_at, self, change)
        origin = replace(self.origin, netlist=result.netlist_digest, remake=remake)
        origin = replace(origin, hierarchy=None, mosfets_at=None)
        return replace(result, origin=origin)

    def hierarchy(self) -> list[str] | None:
        """Its deck's cards, with the subcircuits not expanded; none if it has been changed.

        :meta private:
        """
        origin = self.origin
        is_as_loaded = origin and origin.netlist == self.netlist_digest
        return origin.hierarchy() if origin and origin.hierarchy and is_as_loaded else None

    @cached_property
    def definitions(self) -> list[str]:
        """The cards other than elements.

        :meta private:
        """
        return [*self.options, *(model.card for model in self.models)]

    @cached_property
    def cards(self) -> list[str]:
        """The whole flat netlist, as a list of SPICE lines."""
        return [*self.definitions, *(element.card for element in self.elements)]

    @cached_property
    def stand_in_cards(self) -> list[str]:
        """`cards`, with stand-ins for what is given by frequency: to check the rest in ngspice.

        :meta private:
        """
        cards = list(self.definitions)
        for element in self.elements:
            form, *given = [*element.rest.split(), ""]
            if element.kind not in BY_FREQUENCY:
                cards.append(element.card)
            elif element.kind == "p" and form in ("r", "l", "c"):
                value = float(evaluate(element.data, {"hertz": STAND_IN_HZ}))
                count = [word for word in given if word.startswith("m=")]
                cards.append(
                    " ".join([form + element.name, *element.nodes, f"{value:.15g}", *count])
                )
            else:
                cards += stand_ins(element.name, element.nodes)
        return cards

    @cached_property
    def netlist_digest(self) -> str:
        """A SHA-256 hash of the flat netlist.

        :meta private:
        """
        return hashlib.sha256("\n".join([*self.cards, self.rf_return]).encode()).hexdigest()

    @cached_property
    def digest(self) -> str:
        """A hash of the netlist and its dependence on temperature, which keys the cache.

        :meta private:
        """
        return self.netlist_digest + (self.origin.temperature_law if self.origin else "")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Circuit) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Circuit({self.digest})"


def stand_ins(name: str, nodes: Sequence[str]) -> list[str]:
    """Resistors that join a part's ports, and so show whether it is wired as it was written."""
    pairs = [*zip(nodes[::2], nodes[1::2], strict=True), *pairwise(nodes[::2])]
    sizes = [1e4] * (len(nodes) // 2) + [10.0] * len(pairs)
    return [f"r{name}__{i} {a} {b} {sizes[i] * (1 + i / 8)}" for i, (a, b) in enumerate(pairs)]


def _changed_at(
    circuit: Circuit, change: Callable[[Circuit], Circuit], temperature_c: float
) -> Circuit:
    return circuit.at(temperature_c).changed(change)
