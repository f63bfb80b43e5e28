"""A netlist's statements, sorted into subcircuits, models and parameters.

Nothing is checked until a circuit uses it, so the rest of a library may hold anything.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from netlists.errors import InputError
from netlists.loader.expressions import Expression, Reading, parse, substitute
from netlists.loader.models import UNJOINED, Card
from netlists.loader.statements import Simulator, Statement
from netlists.syntax import assignment_pairs, number, plain_name, split_assignments

# The author's own analyses and output requests, and settings that the solvers choose themselves.
_IGNORED = {
    ".tran", ".ac", ".dc", ".op", ".noise", ".tf", ".pz", ".sens", ".disto", ".four", ".fourier",
    ".pss", ".sp", ".hb", ".net", ".step", ".meas", ".measure", ".print", ".plot", ".probe",
    ".probe64", ".save", ".wave", ".width", ".title", ".backanno", ".nodeset",
    ".csparam", ".savebias", ".loadbias", ".prot", ".protect", ".unprot", ".unprotect", ".endc",
    ".hdl", ".osdi", ".watch", ".autoconverge", ".preprocess", ".command", ".fft", ".graph",
    ".lin", ".lstb", ".biaschk",
}  # fmt: skip
# The options that describe the devices. Most others tune a solver, or set ngspice's variables.
_DEVICE_OPTIONS = ("scale", "tnom", "defl", "defw", "defad", "defas", "wnflag")
_CHANGES_THE_CIRCUIT = ("scalm", "geoshrink", "cshunt", "gshunt", "rseries", "defm")
_WITHOUT_EQUALS = re.compile(r"(?<= )(scale|tnom|temp) (?=[-.\d])")

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

UNSET = "__unset"
"""Ends the name that stands for a parameter where no branch of an `.if` has set it."""
Guard = tuple[tuple[Statement, bool], ...]
"""The `.if` and `.elseif` lines above a statement, and whether each must hold."""


@dataclass
class Settings:
    """What holds for the whole deck."""

    simulator: Simulator = ""
    options: dict[str, float] = field(default_factory=dict)
    global_nodes: set[str] = field(default_factory=set)
    temperature: Statement | None = None
    encrypted: Statement | None = None
    globals_win: Statement | None = None
    """HSPICE's `parhier=global`, by which a top-level `.param` overrides a subcircuit's own."""
    initial: list[Statement] = field(default_factory=list)
    """The `.ic` lines."""
    after_end: list[Statement] = field(default_factory=list)
    """Elements and a `.temp` that were put after `.end`, and so out of the circuit."""
    model_names: list[str] = field(default_factory=list)
    subcircuit_names: list[str] = field(default_factory=list)

    def take(self, statement: Statement) -> None:
        if statement.keyword == ".global":
            self.global_nodes |= set(map(plain_name, statement.text.split()[1:]))
            return
        statement = replace(statement, written=_WITHOUT_EQUALS.sub(r"\1=", statement.text))
        values = split_assignments(statement.text)[1]
        if statement.keyword == ".temp" or "temp" in values:
            self.temperature = statement
        if values.get("parhier", "").startswith("global"):
            self.globals_win = statement
        with statement.blamed():
            for name in values.keys() & {*_DEVICE_OPTIONS, *_CHANGES_THE_CIRCUIT}:
                value = number(values[name].partition(" ")[0])
                if name in _DEVICE_OPTIONS:
                    if self.options.setdefault(name, value) != value and name == "scale":
                        raise InputError(
                            f"SCALE is {value:g} here and {self.options[name]:g} above, and one "
                            "must hold for the whole deck"
                        )
                    self.options[name] = value
                elif value != (0 if name.endswith(("shunt", "series")) else 1):
                    raise InputError(f"the option {name.upper()} is not supported")


@dataclass(eq=False)
class ModelFamily:
    """A model, or the bins among which a transistor's size chooses."""

    name: str
    owner: "Subcircuit"
    cards: list[Card]

    @property
    def is_binned(self) -> bool:
        return self.cards[0].name not in (self.name, self.name.partition("__branch")[0])

    @property
    def plain_name(self) -> str:
        """ngspice takes a name such as 4148 for a number."""
        return "model_" * self.name[0].isdigit() + plain_name(self.name)


@dataclass(eq=False)
class Subcircuit:
    """A `.subckt` with its body, or the top level of the deck."""

    name: str
    header: Statement | None
    parent: "Subcircuit | None"
    settings: Settings
    lines: list[tuple[Guard, Statement]] = field(default_factory=list)
    """The elements, and whatever else cannot be run."""
    declarations: list[tuple[Guard, Statement]] = field(default_factory=list)
    """`.param` and `.func`."""
    models: dict[str, list[tuple[Guard, Statement]]] = field(default_factory=dict)
    subcircuits: dict[str, list[tuple[Guard, "Subcircuit"]]] = field(default_factory=dict)
    parts: list[Any] | None = None
    """The `lines`, once `elements.parts_of` has read them."""
    _formulas: dict[str, Expression] = field(default_factory=dict)
    _families: dict[str, list[tuple[Guard, ModelFamily]]] = field(default_factory=dict)

    @cached_property
    def ports(self) -> list[str]:
        return [plain_name(word) for word in positional(self.header)[2:]] if self.header else []

    @cached_property
    def _declared(self) -> dict[str, list[tuple[Guard, Statement, str]]]:
        """The texts for each parameter, and for each function under its name and arguments."""
        found: dict[str, list[tuple[Guard, Statement, str]]] = defaultdict(list)
        for name, text in assignment_pairs(self.header.text)[1] if self.header else ():
            assert self.header
            found[name].append(((), self.header, text))
        for guard, statement in self.declarations:
            for name, text in _declarations(statement):
                found[name].append((guard, statement, text))
        return dict(found)

    @cached_property
    def parameters(self) -> dict[str, Statement]:
        """Where each of its own parameters is last given."""
        return {name: given[-1][1] for name, given in self._declared.items() if "(" not in name}

    @cached_property
    def reading(self) -> Reading:
        functions = dict(self.parent.reading.functions) if self.parent else {}
        for head, given in self._declared.items():
            if "(" in head:
                name, *arguments = re.findall(r"\w+", head)
                # A body that cannot be read, so that a doubt counts only if the function is used.
                is_doubtful = given[-1][0] and len({text for *_, text in given}) > 1
                functions[name] = arguments, f"{name}_inside_if()" if is_doubtful else given[-1][2]
        return Reading(self.settings.simulator, functions)

    def formula(self, name: str) -> Expression:
        """A parameter's formula. The last one given counts, if the `.if` around it holds."""
        if name not in self._formulas:
            given = self._declared[name]
            first = max((i for i, (guard, *_) in enumerate(given) if not guard), default=0)
            tree: Expression = name + UNSET
            for position, (guard, statement, text) in enumerate(given[first:], first):
                with statement.blamed():
                    value = parse(text, self.reading_of(text))
                    if position:
                        substitute(value, lambda leaf: _not_itself(leaf, name))
                tree = ("?", self.condition(guard), value, tree) if guard else value
            self._formulas[name] = tree
        return self._formulas[name]

    def reading_of(self, text: str) -> Reading:
        """Only HSPICE and ngspice put formulas in quotes."""
        return replace(self.reading, pwr="signed") if "'" in text else self.reading

    def condition(self, guard: Guard) -> Expression:
        tests: list[Expression] = []
        for statement, holds in guard:
            with statement.blamed():
                test = parse(re.sub(r"^\.\w+ ?", "", statement.text), self.reading)
            if not holds:
                is_comparison = isinstance(test, tuple) and test[0] in _OPPOSITES
                test = (_OPPOSITES[test[0]], *test[1:]) if is_comparison else ("==", test, 0.0)  # type: ignore[index]
            tests.append(test)
        return reduce(lambda left, right: ("&&", left, right), tests) if tests else 1.0

    def outwards(self) -> Iterator["Subcircuit"]:
        """This subcircuit, and those that its definition lies in."""
        yield self
        yield from self.parent.outwards() if self.parent else ()

    def find_subcircuit(self, name: str) -> list[tuple[Guard, "Subcircuit"]]:
        """The definitions of `name` that are seen from here: one, or one for each `.if` branch."""
        owner = next((level for level in self.outwards() if name in level.subcircuits), None)
        distinct: dict[Guard, Subcircuit] = {}
        for guard, found in owner.subcircuits[name] if owner else ():
            earlier = distinct.setdefault(guard, found)
            if earlier is not found and earlier.texts() != found.texts():
                assert found.header and earlier.header
                raise _defined_twice(found.header, earlier.header)
        return list(distinct.items())

    def find_model(self, name: str) -> list[tuple[Guard, ModelFamily]]:
        """As `find_subcircuit`, for a model. A transistor may name one bin of a family."""
        family = bin_family(name)
        owner = next((level for level in self.outwards() if family in level.models), None)
        if owner is not None and name not in owner._families:
            branches: dict[Guard, dict[str, Statement]] = defaultdict(dict)
            for guard, statement in owner.models[family]:
                own_name = statement.written.split(None, 2)[1].lower()
                earlier = branches[guard].setdefault(own_name, statement)
                if earlier is not statement and earlier.text != statement.text:
                    raise _defined_twice(statement, earlier)
            owner._families[name] = [
                (
                    guard,
                    ModelFamily(
                        f"{name}__branch{i}" if i else name, owner, owner._cards(name, cards)
                    ),
                )
                for i, (guard, cards) in enumerate(branches.items())
                if name == family or name in cards
            ]
        return owner._families[name] if owner else []

    def _cards(self, name: str, statements: dict[str, Statement]) -> list[Card]:
        chosen = [statements[name]] if name in statements else statements.values()
        return [Card(statement, self.reading, self._parent_card) for statement in chosen]

    def _parent_card(self, name: str) -> Card:
        if len(found := self.find_model(name)) != 1:
            raise InputError(f"the model {name.upper()} is not defined, or only inside .if")
        return found[0][1].cards[0]

    def statements(self) -> Iterator[Statement]:
        """All that it holds, at any depth."""
        yield from [self.header] if self.header else []
        for guarded in (self.lines, self.declarations, *self.models.values()):
            for guard, statement in guarded:
                yield from (test for test, _ in guard)
                yield statement
        for variants in self.subcircuits.values():
            for guard, inner in variants:
                yield from (test for test, _ in guard)
                yield from inner.statements()

    def texts(self) -> list[str]:
        return [statement.text for statement in self.statements()]

    def keep_only_what_is_named_by(self, used: Iterable[Statement]) -> None:
        """Forget the definitions that `used` do not name, directly or not: most of a PDK."""
        declared = defaultdict(list)
        for head in self._declared:
            declared[head.partition("(")[0].strip()].append(head)
        waiting, words = [statement.text for statement in used], set[str]()
        while waiting:
            text, waiting = " ".join(waiting), []
            new = {*re.findall(r"[^\W\d]\w*", text), *re.split(r"[ :(]", text)} - words
            words |= (new := new | {bin_family(word) for word in new if "." in word})
            for word in new:
                for head in declared.get(word, ()):
                    for guard, _, formula in self._declared[head]:
                        waiting += [formula, *(test.text for test, _ in guard)]
                for guard, statement in self.models.get(word, ()):
                    waiting += [statement.text, *(test.text for test, _ in guard)]
                for guard, inner in self.subcircuits.get(word, ()):
                    waiting += [*inner.texts(), *(test.text for test, _ in guard)]
        kept = {head for word in words for head in declared.get(word, ())}
        self._declared = {head: given for head, given in self._declared.items() if head in kept}
        self.parameters = {name: at for name, at in self.parameters.items() if name in kept}
        self.models = {name: found for name, found in self.models.items() if name in words}
        self.subcircuits = {
            name: found for name, found in self.subcircuits.items() if name in words
        }
        needed = {statement for given in self._declared.values() for _, statement, _ in given}
        self.lines, self.parts = [], []
        self.declarations = [line for line in self.declarations if line[1] in needed]


def bin_family(model_name: str) -> str:
    """`nch` for the bin `nch.3`; any other name as it is."""
    family, _, index = model_name.rpartition(".")
    return family if family and index.isdigit() else model_name


def positional(statement: Statement) -> list[str]:
    """The words of a `.subckt` or of a call, before its parameters."""
    head = split_assignments(statement.text)[0]
    return re.sub(r"\bparams?:$|[(),]", " ", head).split()


def _not_itself(leaf: Expression, name: str) -> Expression:
    if leaf == name:
        raise InputError(f"`{name}` is given again in terms of itself, which simulators differ on")
    return leaf


def _defined_twice(statement: Statement, earlier: Statement) -> InputError:
    name = statement.text.split()[1].upper()
    return statement.error(f"{name} is already defined differently ({earlier.place})")


def _declarations(statement: Statement) -> list[tuple[str, str]]:
    """The names and the formulas of a `.param` or a `.func`. A function's name has its brackets."""
    text = re.sub(r"^\.\w+ ?", "", statement.text)
    if function := re.fullmatch(r"(\w+ ?\([\w, ]*\))[ =]?(.*)", text):
        return [(function[1], function[2])]
    head, pairs = assignment_pairs(text if "=" in text else text.replace(" ", "=", 1))
    if head:
        raise statement.error("a .param is written name=value")
    return pairs


def _check_is_new(statement: Statement, root: Subcircuit) -> None:
    """Refuse a `.param` after `.end` that gives another value to one above."""
    above = dict(pair for _, line in root.declarations for pair in _declarations(line))
    for name, text in _declarations(statement):
        if above.get(name, text) != text:
            raise statement.error(
                f"`{name}` is given again after .end, where ngspice reads on and other simulators "
                "stop; remove one"
            )


def sort(statements: Iterable[Statement], simulator: Simulator = "") -> Subcircuit:
    """The top level of a deck."""
    settings = Settings(simulator)
    here = Subcircuit("", None, None, settings)
    # For each open subcircuit, its open `.if`s; for each of those, its tests so far.
    branches: list[list[list[tuple[Statement, bool]]]] = [[]]
    last: list[tuple[Guard, Statement]] = []
    ended: set[Path] = set()
    for statement in statements:
        keyword, opened = statement.keyword, branches[-1]
        guard = tuple(test for tests in opened for test in tests)
        if keyword in _IGNORED:
            continue
        is_past_end = here.parent is None and statement.file in ended
        if is_past_end and keyword == ".param":
            _check_is_new(statement, here)
        if keyword == ".end":
            ended.add(statement.file)
        elif keyword == ".ic":
            settings.initial.append(statement)
        elif is_past_end and (keyword == ".temp" or (keyword[0] != "." and "=" not in keyword)):
            settings.after_end.append(statement)
        elif keyword in (".options", ".temp", ".global"):
            if guard and (keyword != ".options" or re.search("scal|tnom|def", statement.text)):
                raise statement.error(f"{keyword} inside .if is not supported")
            settings.take(statement)
        elif keyword == ".if":
            opened.append([(statement, True)])
        elif keyword in (".elseif", ".else", ".endif"):
            if not opened:
                raise statement.error(f"this {keyword} has no .if")
            tests = [(test, False) for test, _ in opened.pop()]
            if keyword != ".endif":
                opened.append(tests + [(statement, True)] * (keyword == ".elseif"))
        elif keyword in (".subckt", ".model"):
            if len(words := statement.written.split(None, 2)) < 3:
                raise statement.error(f"{keyword} is incomplete")
            name = replace(statement, written=words[1]).text
            if keyword == ".model":
                last = here.models.setdefault(bin_family(name), [])
                last.append((guard, statement))
            else:
                inner = Subcircuit(name := name.partition("(")[0], statement, here, settings)
                here.subcircuits.setdefault(name, []).append((guard, inner))
                here, last = inner, []
                branches.append([])
        elif keyword == ".ends":
            if here.parent is None:
                raise statement.error("this .ends has no .subckt")
            if unclosed := branches.pop():
                raise unclosed[0][0][0].error("this .if has no .endif")
            here, last = here.parent, []
        elif keyword in (".param", ".func"):
            here.declarations.append((guard, statement))
            last = []
        elif last and re.match(r"\w+=", statement.text):
            # It spoils the card above, but only if that card is used.
            last[-1] = guard, replace(statement, written=f"{last[-1][1].written} {UNJOINED}")
        elif here.parent is None and re.match(r"\.[a-z]", keyword) and keyword != ".encrypted":
            raise statement.error(f"{keyword[:20]} is not supported")
        else:
            if keyword == ".encrypted":
                settings.encrypted = settings.encrypted or statement
            here.lines.append((guard, statement))
            last = []
    if here.header:
        raise here.header.error("this .subckt has no .ends")
    if branches[0]:
        raise branches[0][0][0][0].error("this .if has no .endif")
    settings.model_names, settings.subcircuit_names = list(here.models), list(here.subcircuits)
    return here
