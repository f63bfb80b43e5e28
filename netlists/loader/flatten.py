"""Parameters evaluated and subcircuits expanded, into elements whose values are numbers."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from netlists.circuit import Element, Model
from netlists.errors import InputError
from netlists.loader.definitions import UNSET, ModelFamily, Subcircuit
from netlists.loader.elements import parts_of
from netlists.loader.expressions import (
    LAPLACE,
    Expression,
    is_finite,
    names,
    signals,
    simplify,
    write,
)
from netlists.loader.models import Card
from netlists.loader.parts import VALUE, WAVEFORMS, Part, among_copies
from netlists.loader.statements import Statement
from netlists.syntax import join_assignments, plain_name, written_name

MAX_ELEMENTS = 20_000
MAX_DEPTH = 64
CONSTANTS = {"pi": math.pi, "e": math.e}
GROUND_NAMES = ("0", "gnd", plain_name("gnd!"))
# ngspice's own stand-in for a resistor of 0 is 1 mΩ up to version 43, and far too little after it.
_SHORT_OHM = 1e-4
_BIN_EDGE_M = 1e-9


@dataclass
class Flat:
    """A circuit as it is being flattened, with where each piece came from."""

    temperature_c: float = 27.0
    given: Mapping[str, float] = field(default_factory=dict)
    """Values in place of the parameters of the top level and of the rectifier's own subcircuit."""
    clocked: bool = False
    shared_nodes: dict[str, str] = field(default_factory=dict)
    """What the deck's node 0 and its global nodes become."""
    elements: dict[str, Element] = field(default_factory=dict)
    models: dict[tuple[str, str, str], Model] = field(default_factory=dict)
    sources: dict[str, Statement] = field(default_factory=dict)
    """By the name of an element or a model."""
    values: dict[str, dict[str, Expression]] = field(default_factory=dict)
    """Each element's, as numbers or as formulas of signals."""
    warnings: dict[str, str] = field(default_factory=dict)
    """The first place at which each cause arose."""
    used: set[Part] = field(default_factory=set)
    largest: dict[Card, tuple[float, float]] = field(default_factory=dict)
    """For each card in use, the largest length and width that chose it."""
    follows_temperature: bool = False
    calls: int = 0


class Instance:
    """One call of a subcircuit, or the top level: what its names and its nodes stand for."""

    def __init__(
        self, flat: Flat, definition: Subcircuit, caller: "Instance | None" = None, name: str = ""
    ) -> None:
        self.flat, self.definition, self.caller = flat, definition, caller
        self.depth: int = caller.depth + 1 if caller else 0
        self.prefix: str = f"{caller.prefix}{name}." if caller else ""
        self.pins: dict[str, str] = {}
        self.copies = 1.0
        self.known: dict[str, Expression] = {}
        if self.depth < 2:
            self.known |= {n: v for n, v in flat.given.items() if n in definition.parameters}
        self._pending: set[str] = set()
        self._models: dict[Card, str] = {}
        self._bounds: dict[ModelFamily, list[list[float]]] = {}

    def value(self, name: str) -> Expression:
        """A parameter: this call's own, or else that of the nearest caller that has one."""
        if name in self.known:
            return self.known[name]
        if name not in self.definition.parameters:
            return self._outer(name)
        statement = self.definition.parameters[name]
        if name in self._pending:
            raise statement.error(f"the parameter `{name}` depends on itself")
        self._pending.add(name)
        try:
            value = self.evaluate(self.definition.formula(name), statement, defining=name)
        finally:
            self._pending.remove(name)
        if signals(value):
            raise statement.error(f"the parameter `{name}` follows a signal; make it a .func")
        self.known[name] = value
        return value

    def _outer(self, name: str) -> Expression:
        if self.caller:
            return self.caller.value(name)
        if name in ("temper", "temp"):
            self.flat.follows_temperature = True
            return self.flat.temperature_c
        if name in CONSTANTS or name in ("hertz", "time", LAPLACE):
            return CONSTANTS.get(name, name)
        where = " by any .if that holds" * name.endswith(UNSET)
        raise InputError(f"the parameter `{name.removesuffix(UNSET)}` is not defined{where}")

    def evaluate(self, tree: Expression, statement: Statement, defining: str = "") -> Expression:
        if isinstance(tree, float):
            return tree

        def leaf(item: Expression) -> Expression:
            if isinstance(item, str):
                return self._outer(item) if item == defining else self.value(item)
            assert isinstance(item, tuple)
            return item[0], *map(self.node if item[0] == "v" else self.element_name, item[1:])

        def warn(cause: str) -> None:
            self.flat.warnings.setdefault(cause, statement.place)

        with statement.blamed():
            return simplify(tree, leaf, warn)

    def number(self, tree: Expression, statement: Statement) -> float:
        value = self.evaluate(tree, statement)
        if not isinstance(value, float):
            raise statement.error(_not_constant("this value", value))
        return value

    def node(self, name: str) -> str:
        if name in self.pins:
            return self.pins[name]
        shared = self.flat.shared_nodes
        if name in GROUND_NAMES:
            return shared["0"]
        if name in self.definition.settings.global_nodes or name.startswith(plain_name("$g_")):
            return shared.setdefault(name, f"x1.{name}__global")
        if name == "ground" or (self.depth > 1 and name.endswith(plain_name("!"))):
            raise InputError(
                f"`{written_name(name)}` is a global node in some simulators and a local one "
                "in others; declare it with .global, or rename it"
            )
        return self.prefix + name

    def element_name(self, name: str) -> str:
        return f"{name[0]}.{self.prefix}{name}"

    def call(self, part: Part, nodes: tuple[str, ...]) -> "Instance":
        """The instance for an X line whose pins go to `nodes`."""
        called, statement, settings = part.subcircuit, part.statement, self.definition.settings
        assert called
        if any(caller.definition is called for caller in self._callers()):
            raise InputError(f"the subcircuit {called.name.upper()} contains itself")
        if self.depth >= MAX_DEPTH:
            raise InputError(f"subcircuits are nested past the limit of {MAX_DEPTH}")
        inner = Instance(self.flat, called, self, part.name)
        inner.copies = self.copies * (copies := self.number(part.copies, statement))
        if not 0 < copies < math.inf:
            raise InputError(f"M must be positive, got {copies:g}")
        inner.known |= {key: self.evaluate(tree, statement) for key, tree in part.values.items()}
        if part.copies != 1:
            inner.known.setdefault("m", copies)
        for pin, node in zip(called.ports, nodes, strict=True):
            is_shared = pin == "0" or pin in settings.global_nodes
            if inner.pins.setdefault(pin, node) != node or (is_shared and self.node(pin) != node):
                raise InputError(
                    f"the pin `{written_name(pin)}` of {called.name.upper()} is a global node, or "
                    "is listed twice, and is wired to something else here; rename the pin"
                )
        root = list(self._callers())[-1].definition
        if settings.globals_win and (hidden := called.parameters.keys() & root.parameters.keys()):
            raise settings.globals_win.error(
                f"with PARHIER=GLOBAL the top-level `{min(hidden)}` overrides that of "
                f"{called.name.upper()}, as it does in no other simulator; rename one"
            )
        return inner

    def _callers(self) -> list["Instance"]:
        return [self, *(self.caller._callers() if self.caller else ())]

    def expand(self) -> None:
        """Add this call's elements to the flat circuit."""
        flat, seen = self.flat, set()
        for part in parts_of(self.definition):
            statement = part.statement
            if not self.number(part.condition, statement):
                continue
            if part.fault:
                raise part.fault
            flat.used.add(part)
            flat.calls += 1
            with statement.blamed():
                if flat.calls > 10 * MAX_ELEMENTS or len(flat.elements) >= MAX_ELEMENTS:
                    raise InputError(f"the circuit passes the limit of {MAX_ELEMENTS} elements")
                if part.name in seen:
                    raise InputError(f"there is already a {written_name(part.name).upper()}")
                seen.add(part.name)
                nodes = tuple(map(self.node, part.nodes))
                if part.subcircuit:
                    self.call(part, nodes).expand()
                else:
                    self._add(among_copies(part, self.copies), nodes)

    def _add(self, part: Part, nodes: tuple[str, ...]) -> None:
        statement, label = part.statement, written_name(part.name).upper()
        values = {key: self.evaluate(tree, statement) for key, tree in part.values.items()}
        if part.kind in "rcl" and names(values.get(VALUE, 0.0)) == {"hertz"}:
            if others := values.keys() - {VALUE, "m"}:
                raise InputError(f"{label} uses `hertz`, so put its {min(others)} in the formula")
            part = replace(part, name=f"p{part.name}", flags=(part.kind,))
            values["law"] = values.pop(VALUE)
        if part.data:
            self.flat.warnings.setdefault(part.data.assumptions, statement.place)
        for key, value in values.items():
            if key == "law" and names(value) <= {"hertz", LAPLACE} and not signals(value):
                continue
            if key in WAVEFORMS and not (key == "pulse" and self.flat.clocked):
                advice = "a clock must be a PULSE" if self.flat.clocked else "take it out"
                raise InputError(
                    f"{label} is a source that varies in time, and the bench has its own; {advice}"
                )
            if not is_finite(value):
                raise InputError(f"{label} has a value that is not finite")
            if not isinstance(value, float) and (
                names(value) or (signals(value) and part.kind != "b")
            ):
                raise InputError(_not_constant(label, value))
        if part.kind == "r" and values.get(VALUE) == 0:
            values[VALUE] = _SHORT_OHM
        if values.get("m") == 1:
            del values["m"]
        model = self._model(part.model, values) if part.model else ""
        senses = tuple(map(self.element_name, part.senses))
        words = replace(part, values=values, senses=senses).words(
            model, lambda value: write(value, behavioural=True)
        )
        name = self.element_name(part.name)
        data = next(iter(values.values())) if part.kind == "b" else values.get("law", part.data)
        self.flat.elements[name] = Element(name, nodes, " ".join(words), data)
        self.flat.sources[name], self.flat.values[name] = statement, values

    def _model(self, family: ModelFamily, values: Mapping[str, Expression]) -> str:
        """The name of the flat model. Calls that give a card the same numbers share one."""
        owner = next(level for level in self._callers() if level.definition is family.owner)
        size = self._size(values)
        card = owner._bin(family, *size) if family.is_binned else family.cards[0]
        largest = self.flat.largest.get(card, size)
        self.flat.largest[card] = max(largest[0], size[0]), max(largest[1], size[1])
        if card not in owner._models:
            contents, statement = card.contents, card.statement
            numbers = {key: owner.number(tree, statement) for key, tree in contents.values.items()}
            if infinite := [key for key, value in numbers.items() if not math.isfinite(value)]:
                raise statement.error(f"{infinite[0].upper()} is not finite")
            texts = {key: f"{value:.15g}" for key, value in numbers.items()}
            key = family.name, contents.kind, join_assignments(" ".join(contents.words), texts)
            if key not in self.flat.models:
                name = base = family.plain_name
                while name in self.flat.sources:
                    name = f"{base}__{len(self.flat.sources)}" if name == base else f"{name}_"
                self.flat.models[key], self.flat.sources[name] = Model(name, *key[1:]), statement
            for cause in contents.warnings:
                self.flat.warnings.setdefault(cause, statement.place)
            owner._models[card] = self.flat.models[key].name
        return owner._models[card]

    def _size(self, values: Mapping[str, Expression]) -> tuple[float, float]:
        """The length and width that choose a bin: those of one finger, as foundries mean them."""
        sizes = defaultdict(float, {k: v for k, v in values.items() if isinstance(v, float)})
        by_finger = self.definition.settings.options.get("wnflag", 1)
        return sizes["l"], sizes["w"] / ((by_finger and sizes["nf"]) or 1)

    def _bin(self, family: ModelFamily, length_m: float, width_m: float) -> Card:
        """The bin that holds a size. One on the edge between two belongs to the larger."""
        if family not in self._bounds:
            self._bounds[family] = [
                [self.number(side, card.statement) for side in card.bounds] for card in family.cards
            ]
        bounds = self._bounds[family]
        holding = [
            (l_low, w_low, i)
            for i, (l_low, l_high, w_low, w_high) in enumerate(bounds)
            if l_low - _BIN_EDGE_M < length_m < l_high + _BIN_EDGE_M
            and w_low - _BIN_EDGE_M < width_m < w_high + _BIN_EDGE_M
        ]
        if not holding:
            low, high = (
                [f"{pick(b[i] for b in bounds) * 1e6:g}" for i in sides]
                for pick, sides in ((min, (0, 2)), (max, (1, 3)))
            )
            raise InputError(
                f"no bin of {family.name.upper()} holds L={length_m * 1e6:g} um and "
                f"W={width_m * 1e6:g} um a finger; they lie within L {low[0]} to {high[0]} um and "
                f"W {low[1]} to {high[1]} um"
            )
        return family.cards[max(holding)[2]]


def _not_constant(what: str, value: Expression) -> str:
    if "hertz" in names(value):
        return f"{what} uses `hertz`, which only the plain value of an R, an L or a C may"
    if "time" in names(value):
        return f"{what} varies with time, so there is no steady state"
    return f"{what} must be a constant, and follows a voltage or a current"
