"""A deck written out again with its subcircuits and parameters, for plain ngspice to expand.

It is the deck that `design` saves, and the independent side of the check on flattening. Only what
ngspice would misread is put another way: multipliers, pins named `gnd`, global ports, parameters
inside `.if`, and names that ngspice reserves.
"""

import contextlib
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from netlists.circuit import BY_FREQUENCY, STAND_IN_HZ, stand_ins
from netlists.errors import InputError
from netlists.loader.definitions import ModelFamily, Subcircuit
from netlists.loader.elements import by_frequency, parts_of
from netlists.loader.expressions import LAPLACE, OPERATIONS, Expression, names, substitute, write
from netlists.loader.flatten import CONSTANTS, GROUND_NAMES, Flat
from netlists.loader.models import Card
from netlists.loader.parts import VALUE, Part, among_copies
from netlists.syntax import join_assignments, plain_name

_CELL_SIZE = re.compile(r"w|l|[rc]_width|[rc]_length|mf|mult")
_COPIES = "copies__"
_FLOATING_GROUND = "ground__global"
_RESERVED = {*OPERATIONS, *CONSTANTS, "m", "v", "i", "temp", "pow", "pwr", "int", "log", "sqr"}
_RESERVED |= {"arctan", "limit", "gauss", "agauss", "unif", "aunif", "time", "hertz", "temper"}


class Hierarchy:
    """The cards that define `top`.

    Given the `flat` circuit, they hold only what that uses, at its temperature, and under names
    that cannot be taken for one another. `ground_pin` is the pin that is the deck's node 0, where
    that is not the load's return; an empty one means that node 0 is on no pin.
    """

    def __init__(
        self,
        top: Subcircuit,
        given: Mapping[str, float],
        ground_pin: str | None,
        flat: Flat | None = None,
    ) -> None:
        self._top, self._given, self._ground_pin, self._flat = top, given, ground_pin, flat
        self._root = list(top.outwards())[-1]
        self._names: dict[Subcircuit | ModelFamily, str] = {}
        self._parts: dict[Subcircuit, list[Part]] = {}
        self._passed: dict[Subcircuit, set[str]] = defaultdict(set)
        self._families: list[ModelFamily] = []
        self._globals: set[str] = set()
        self._visit(top)
        self._multiplied = self._under_a_multiplier()
        self.parameters_in_use = self._named_parameters()

    @property
    def name(self) -> str:
        return self._name(self._top)

    @property
    def data_files(self) -> list[Path]:
        """The Touchstone files of its parts."""
        return [part.data.path for parts in self._parts.values() for part in parts if part.data]

    def cards(self) -> list[str]:
        body = list(self._body(self._root))
        options = self._root.settings.options | {
            "wnflag": self._root.settings.options.get("wnflag", 1)
        }
        if not any(family.is_binned for family in self._families):
            del options["wnflag"]
        head = [f".options {key}={value:.15g}" for key, value in options.items() if key != "scale"]
        return [*head, *(f".global {node}" for node in sorted(self._globals)), *body]

    def text(self, title: str) -> str:
        lines = [f"* {' '.join(title.split())}"]
        for card in self.cards():
            lines += (
                [card]
                if "tstonefile=" in card
                else textwrap.wrap(
                    card,
                    100,
                    subsequent_indent="+ ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            )
        return "\n".join([*lines, ""])

    def _visit(self, subcircuit: Subcircuit) -> None:
        kept = self._parts[subcircuit] = []
        for part in parts_of(subcircuit):
            if part.fault or (self._flat and part not in self._flat.used):
                continue
            kept.append(part)
            if part.model and part.model not in self._families:
                self._families.append(part.model)
            if part.subcircuit:
                self._passed[part.subcircuit] |= part.values.keys()
                if part.subcircuit not in self._parts:
                    self._visit(part.subcircuit)

    def _under_a_multiplier(self) -> set[Subcircuit]:
        calls = [(owner, p) for owner, parts in self._parts.items() for p in parts if p.subcircuit]
        found: set[Subcircuit] = set()
        while new := {p.subcircuit for o, p in calls if p.copies != 1 or o in found} - found:
            found |= {subcircuit for subcircuit in new if subcircuit}
        return found

    def _cards_of(self, family: ModelFamily) -> list[Card]:
        return [card for card in family.cards if not self._flat or card in self._flat.largest]

    def _formulas_in(self, subcircuits: Iterable[Subcircuit]) -> list[Expression]:
        return [
            tree
            for subcircuit in subcircuits
            for part in self._parts[subcircuit]
            for tree in (part.condition, part.copies, *part.values.values())
        ]

    def _named_parameters(self) -> set[str]:
        trees = self._formulas_in(self._parts)
        for family in self._families:
            trees += [tree for c in self._cards_of(family) for tree in c.contents.values.values()]
        return self._named_by(trees)

    def process_parameters(self) -> set[str]:
        """Those that only a PDK's devices read, such as a capacitance for each square micron.

        A PDK's device is a subcircuit that is given its size, around at most one other device.
        """
        cells = {
            cell: sizes
            for cell, parts in self._parts.items()
            if cell is not self._top and sum(part.kind in "dmqjx" for part in parts) <= 1
            if (sizes := [name for name in cell.parameters if _CELL_SIZE.fullmatch(name)])
            if len(sizes) > 1 or sizes[0] in ("mf", "mult")
        }
        drawn = self._formulas_in(self._parts.keys() - cells.keys())
        drawn += [self.formula(cell, name) for cell, sizes in cells.items() for name in sizes]
        return self._named_by(self._formulas_in(cells)) - self._named_by(drawn)

    def _named_by(self, trees: list[Expression]) -> set[str]:
        wanted: set[str] = set()
        while new := {name for tree in trees for name in names(tree)} - wanted:
            wanted |= new
            levels = [self._root, *self._parts]
            trees = [self.formula(s, n) for s in levels for n in new & s.parameters.keys()]
        return wanted

    def formula(self, subcircuit: Subcircuit, name: str) -> Expression:
        if name in self._given and subcircuit in (self._root, self._top):
            return self._given[name]
        with contextlib.suppress(InputError):  # One that no call leaves at its default.
            return subcircuit.formula(name)
        return 0.0

    def _name(self, item: Subcircuit | ModelFamily) -> str:
        if item not in self._names:
            name = item.plain_name if isinstance(item, ModelFamily) else plain_name(item.name)
            if self._flat or name in self._names.values():
                name = f"{'m' if isinstance(item, ModelFamily) else 's'}{len(self._names)}__{name}"
            self._names[item] = name
        return self._names[item]

    def _parameter(self, name: str) -> str:
        return f"{name}__" if self._flat or name in _RESERVED else name

    def _node(self, subcircuit: Subcircuit, name: str) -> str:
        settings = subcircuit.settings
        is_global = name in settings.global_nodes or name.startswith(plain_name("$g_"))
        if subcircuit is self._top and name == self._ground_pin:
            name = "0"
        elif name in subcircuit.ports and not (is_global and subcircuit is self._top):
            return f"{name}__" if self._flat or name in GROUND_NAMES or is_global else name
        if name in GROUND_NAMES and self._ground_pin is None:
            return "0"
        if name in GROUND_NAMES or is_global:
            self._globals.add(
                name := _FLOATING_GROUND if name in GROUND_NAMES else f"{name}__global"
            )
            return name
        return f"{name}__" if self._flat else name

    def _text(self, subcircuit: Subcircuit, tree: Expression, *, behavioural: bool = False) -> str:
        def leaf(item: Expression) -> Expression:
            if isinstance(item, tuple):
                is_voltage = item[0] == "v"
                return item[0], *(self._node(subcircuit, n) if is_voltage else n for n in item[1:])
            assert isinstance(item, str)
            if item == _COPIES or any(item in s.parameters for s in (self._root, *self._parts)):
                return self._parameter(item)
            if item in ("hertz", LAPLACE):
                return STAND_IN_HZ if self._flat else "s" if item == LAPLACE else item
            if item in ("temper", "temp"):
                return self._flat.temperature_c if self._flat else "temper"
            # Any other name stands in a branch that is never taken.
            return _COPIES + "__" * bool(self._flat) if item == "m" else CONSTANTS.get(item, 0.0)

        text = write(tree := substitute(tree, leaf), behavioural=behavioural)
        return text if isinstance(tree, float) or behavioural else f"{{{text}}}"

    def _body(self, subcircuit: Subcircuit) -> Iterator[str]:
        in_header = self._in_header(subcircuit)
        for name in subcircuit.parameters:
            if name in self.parameters_in_use and name not in in_header:
                yield f".param {self._parameter(name)}={self._default(subcircuit, name)}"
        for family in self._families:
            if family.owner is subcircuit:
                yield from self._model(family)
        for inner in reversed(self._parts):
            if inner.parent is subcircuit or (inner is self._top and subcircuit is self._root):
                yield from self._subcircuit(inner)
        for position, part in enumerate(self._parts.get(subcircuit, ())):
            yield from self._part(subcircuit, part, position)

    def _in_header(self, subcircuit: Subcircuit) -> list[str]:
        """A parameter that takes the value of one with its own name is passed by each call."""
        return [
            name
            for name, statement in subcircuit.parameters.items()
            if subcircuit.header
            and name in self.parameters_in_use
            and (
                name in self._passed[subcircuit]
                or statement is subcircuit.header
                or name in names(self.formula(subcircuit, name))
            )
        ]

    def _default(self, subcircuit: Subcircuit, name: str) -> str:
        outer = self.formula(self._root, name) if name in self._root.parameters else 0.0
        inherited = outer if subcircuit is self._top else 0.0
        tree = substitute(self.formula(subcircuit, name), lambda n: inherited if n == name else n)
        return self._text(subcircuit, tree)

    def _subcircuit(self, subcircuit: Subcircuit) -> Iterator[str]:
        defaults = {
            self._parameter(n): self._default(subcircuit, n) for n in self._in_header(subcircuit)
        }
        if subcircuit in self._multiplied:
            defaults[self._parameter(_COPIES)] = "1"
        nodes = [self._node(subcircuit, port) for port in subcircuit.ports]
        pins = [n.replace("global", "pin") if n in self._globals else n for n in nodes]
        pins = ["ref__" if pin == "0" else pin for pin in pins]
        yield join_assignments(f".subckt {self._name(subcircuit)} {' '.join(pins)}", defaults)
        for pin, node in zip(pins, nodes, strict=True):
            if node in self._globals:
                yield f"v{pin} {pin} {node} 0"
        yield from self._body(subcircuit)
        yield ".ends"

    def _model(self, family: ModelFamily) -> Iterator[str]:
        for card in self._cards_of(family):
            contents, name = card.contents, self._name(family)
            values = dict(contents.values)
            if family.is_binned:
                name += card.name[card.name.rindex(".") :]
                if self._flat:  # ngspice's modes differ on a size that lies on the edge of two.
                    length_m, width_m = self._flat.largest[card]
                    values["lmax"] = "min", values["lmax"], length_m
                    values["wmax"] = "min", values["wmax"], width_m
            texts = {key: self._text(family.owner, tree) for key, tree in values.items()}
            yield join_assignments(
                " ".join([".model", name, contents.kind, *contents.words]), texts
            )

    def _part(self, owner: Subcircuit, part: Part, position: int) -> Iterator[str]:
        condition = part.condition
        part = among_copies(part, _COPIES if owner in self._multiplied else 1.0)
        words = [part.name, *(self._node(owner, node) for node in part.nodes)]
        if self._flat and part.kind in BY_FREQUENCY:
            card = "\n".join(stand_ins(part.name, words[1:]))
        elif part.kind == "p":
            text_of, model = partial(self._text, owner), f"file__{self._name(owner)}_{position}"
            card = "\n".join(by_frequency.written(part, words[1:], text_of, model))
        elif called := part.subcircuit:
            values = {}
            for name in self._in_header(called):
                default = self.formula(called, name)
                tree = part.values.get(name, default if name in names(default) else None)
                if tree is None:
                    continue
                values[self._parameter(name)] = text = self._text(owner, tree)
                if tree != name and names(tree) & {_COPIES, *called.parameters}:
                    # ngspice would look for these names in the subcircuit that is called.
                    yield f".param {(held := f'{name}__{self._name(owner)}_{position}')}={text}"
                    values[self._parameter(name)] = f"{{{held}}}"
            if part.copies != 1:
                held = f"{_COPIES}{self._name(owner)}_{position}"
                yield f".param {held}={self._text(owner, part.copies)}"
                values[self._parameter(_COPIES)] = f"{{{held}}}"
            card = join_assignments(" ".join([*words, self._name(called)]), values)
        else:
            if part.kind == "r" and part.values.get(VALUE) == 0:
                part = replace(part, values=part.values | {VALUE: 1e-4})
            if (
                part.kind in "rcl"
                and VALUE in part.values
                and "temper" in names(part.values[VALUE])
            ):
                # Given by position, ngspice would take a capacitance for a charge.
                part = replace(
                    part, values={part.kind if k == VALUE else k: v for k, v in part.values.items()}
                )
            texts = {
                tree: self._text(owner, tree, behavioural=part.kind == "b")
                for value in part.values.values()
                for tree in (
                    value[1:] if isinstance(value, tuple) and value[0] == "list" else [value]
                )
            }
            for i, (tree, text) in enumerate(texts.items()):
                if part.model and {"(", " "} & set(text):  # ngspice would miscount the nodes.
                    yield f".param {(held := f'value{i}__{self._name(owner)}_{position}')}={text}"
                    texts[tree] = f"{{{held}}}"
            words += part.words(self._name(part.model) if part.model else "", texts.__getitem__)
            card = " ".join(words)
        if condition == 1:
            yield from card.split("\n")
        else:
            test = self._text(owner, condition).strip("{}")
            is_bracketed = isinstance(condition, tuple) and condition[0] in ("&&", "==", ">", "<")
            yield from (f".if {test if is_bracketed else f'({test})'}", *card.split("\n"), ".endif")
