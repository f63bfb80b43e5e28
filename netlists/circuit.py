"""A flat circuit: what the loader makes and the solvers take."""

from __future__ import annotations

import contextlib
import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from netlists.loader.syntax import number, split_assignments

RF = "port_rf"
RF_RETURN = "port_rfn"
OUT = "port_out"
GROUND = "0"


@dataclass(frozen=True)
class Element:
    """One line of the flat netlist. Its kind is the first letter of its name, as in SPICE."""

    name: str
    nodes: tuple[str, ...]
    rest: str
    """What follows the nodes: a value or a model's name, then parameters."""

    @property
    def kind(self) -> str:
        return self.name[0]

    @property
    def label(self) -> str:
        """The name that the user gave it, behind those of the subcircuits that hold it."""
        return self.name.split(".", 2)[-1]

    @property
    def card(self) -> str:
        return " ".join([self.name, *self.nodes, self.rest])

    @property
    def farad(self) -> float:
        """The value of a capacitor that is given as a number, and 0 for anything else."""
        if self.kind == "c":
            with contextlib.suppress(ValueError):
                count = split_assignments(self.rest)[1].get("m", "1")
                return number(self.rest.partition(" ")[0]) * number(count)
        return 0.0


@dataclass(frozen=True)
class Model:
    """A `.model` card, with its parameters evaluated."""

    name: str
    kind: str
    rest: str

    @cached_property
    def parameters(self) -> dict[str, str]:
        return split_assignments(self.rest)[1]

    @property
    def card(self) -> str:
        return f".model {self.name} {self.kind} {self.rest}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Circuit:
    """A rectifier, fed between `RF` and `rf_return`, and loaded between `OUT` and `GROUND`.

    Two circuits are equal, and have the same `repr`, when their flat netlists are the same.
    """

    name: str
    elements: tuple[Element, ...]
    models: tuple[Model, ...]
    rf_return: str = GROUND
    """The source's other terminal: a node of its own where it is not the load's return."""
    options: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    parameters: dict[str, float] = field(default_factory=dict)
    """The values that were given in place of the deck's own `.param`s."""

    def models_of(self, element: Element) -> list[Model]:
        """The element's model, or all the bins among which ngspice chooses by size."""
        name = element.rest.partition(" ")[0]
        return [model for model in self.models if name in (model.name, bin_family(model.name))]

    @cached_property
    def definitions(self) -> list[str]:
        """The cards other than elements."""
        return [*self.options, *(model.card for model in self.models)]

    @cached_property
    def cards(self) -> list[str]:
        return [*self.definitions, *(element.card for element in self.elements)]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join([*self.cards, self.rf_return]).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Circuit) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Circuit({self.digest})"


def bin_family(model_name: str) -> str:
    """`nch` for the bin `nch.3`; any other name as it is."""
    family, _, number = model_name.rpartition(".")
    return family if family and number.isdigit() else model_name
