"""A netlist's subcircuits, models and parameters, and which of them one circuit needs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from netlists.circuit import bin_family
from netlists.errors import InputError
from netlists.loader.dialects import CONDITIONALS
from netlists.loader.statements import Statement
from netlists.loader.syntax import assignment_pairs, split_assignments, split_model

MAX_ELEMENTS = 20_000

# The author's own bench and output requests, and settings that the solvers choose themselves.
_IGNORED = {
    ".tran", ".ac", ".dc", ".op", ".noise", ".tf", ".pz", ".sens", ".disto", ".four", ".fourier",
    ".pss", ".sp", ".hb", ".net", ".step", ".meas", ".measure", ".print", ".plot", ".probe",
    ".save", ".wave", ".width", ".title", ".backanno", ".end", ".ic", ".nodeset", ".csparam",
    ".savebias", ".loadbias", ".prot", ".protect", ".unprot", ".unprotect", ".endc",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Definition:
    """A top-level `.subckt` with its body, `.model`, `.param`, `.func` or conditional line."""

    kind: str
    name: str
    statements: list[Statement]

    @property
    def ports(self) -> list[str]:
        return _positional(self.statements[0])[2:]

    @cached_property
    def parameters(self) -> set[str]:
        """The names that a call to this subcircuit may give values for."""
        declaring = (s for s in self.statements if s.keyword in (".subckt", ".param"))
        return {"m", *(name for s in declaring for name in split_assignments(s.text)[1])}

    def instances(self) -> Iterator[tuple[Statement, str, int]]:
        """Each subcircuit call in the body, the name that it calls and its number of nodes."""
        for statement in self.statements:
            if statement.keyword[0] == "x" and len(words := _positional(statement)) > 1:
                yield statement, words[-1], len(words) - 2


def _positional(statement: Statement) -> list[str]:
    head = split_assignments(statement.text)[0]
    return head.removesuffix("params:").split()


def _parameters(statement: Statement) -> Iterator[Statement]:
    """A `.param` line as one statement for each name."""
    text = statement.text.partition(" ")[2]
    if function := re.fullmatch(r"(\w+ ?\([\w, ]*\))=(.*)", text):
        expression = function[2].strip("{}' ")
        yield statement.rewritten(f".func {function[1]} {{{expression}}}")
        return
    head, pairs = assignment_pairs(text if "=" in text else text.replace(" ", "=", 1))
    if head:
        raise statement.error("a .param is written name=value")
    for name, value in pairs:
        expression = value[1:-1] if re.fullmatch(r"\{[^{}]*\}|'[^']*'", value) else value
        yield statement.rewritten(f".param {name}={{{expression.strip()}}}")


@dataclass
class Library:
    """All that a file and its includes hold, sorted by role."""

    definitions: list[Definition] = field(default_factory=list)
    bench: list[Statement] = field(default_factory=list)
    """Elements outside any subcircuit, and the title."""
    settings: list[Statement] = field(default_factory=list)
    """`.options`, `.temp`, `.global`, and the marks of encrypted text."""

    @classmethod
    def sort(cls, statements: Iterable[Statement]) -> "Library":
        library = cls()
        opened: list[Statement] = []
        for statement in statements:
            keyword = statement.keyword.partition("(")[0]
            if keyword in _IGNORED:
                continue
            if keyword.startswith(".opt") or keyword in (".temp", ".global"):
                library.settings.append(statement)
                continue
            if library.definitions and re.match(r"\w+=", statement.text):
                library.definitions[-1].statements.append(statement.rewritten(".stray"))
                continue
            parts = [statement]
            if keyword in (".param", ".params"):
                parts = list(_parameters(statement))
            if opened:
                library.definitions[-1].statements.extend(parts)
            else:
                library._add(keyword, parts)
            if keyword == ".subckt":
                opened.append(statement)
            elif keyword == ".ends":
                opened.pop()
        if opened:
            raise opened[-1].error("this .subckt has no .ends")
        return library

    def _add(self, keyword: str, parts: list[Statement]) -> None:
        for part in parts:
            if keyword in (".subckt", ".model"):
                if len(words := part.written.split(None, 2)) < 3:
                    raise part.error(f"{keyword} is incomplete")
                name = bin_family(part.rewritten(words[1]).text)
                self.definitions.append(Definition(keyword, name, [part]))
            elif keyword in (".param", ".params", ".func"):
                name = re.split(r"[ (=]", f"{part.text} ")[1]
                self.definitions.append(Definition(part.keyword, name, [part]))
            elif keyword in CONDITIONALS:
                self.definitions.append(Definition(".if", "", [part]))
            elif keyword == ".encrypted":
                self.settings.append(part)
            elif keyword == ".ends":
                raise part.error("this .ends has no .subckt")
            elif re.match(r"\.[a-z]", keyword):
                raise part.error(f"{keyword[:20]} is not supported")
            else:
                self.bench.append(part)

    def of_kind(self, kind: str) -> dict[str, Definition]:
        return {item.name: item for item in self.definitions if item.kind == kind}

    def needed_by(self, top: Definition) -> list[Definition]:
        """`top` and all that it names, directly or not, in the order of the files.

        The rest of a library is neither checked nor run, so it may hold anything.
        """
        by_name = defaultdict(list)
        for definition in self.definitions:
            by_name[definition.name].append(definition)
        conditional = by_name[""]
        needed = {top, *conditional}
        waiting = list(needed)
        while waiting:
            text = " ".join(statement.text for statement in waiting.pop().statements)
            for name in {*re.findall(r"\w+", text), *re.split(r"[ :]", text)} & by_name.keys():
                found = [item for item in by_name[name] if item not in needed]
                needed.update(found)
                waiting += found
        words = {w for item in needed for s in item.statements for w in re.findall(r"\w+", s.text)}
        if "pi" in words and "pi" not in by_name:  # LTspice has it built in.
            pi = Definition(
                ".param", "pi", [top.statements[0].rewritten(f".param pi={{{math.pi}}}")]
            )
            self.definitions.insert(0, pi)
            needed.add(pi)
        ordered = [item for item in self.definitions if item in needed]
        self._count_elements(top, self.of_kind(".subckt"), {}, ())
        return [_inherit(item, ordered) for item in (ordered if conditional else _once(ordered))]

    def undefined(self, statement: Statement, what: str) -> InputError:
        """The error for a name that has no definition, with a likely reason where there is one."""
        marks = [mark for mark in self.settings if mark.keyword == ".encrypted"]
        reason = f"; {marks[0].file.name} is encrypted, so ngspice cannot read it" if marks else ""
        return statement.error(f"{what} is not defined{reason}")

    def _count_elements(
        self,
        subckt: Definition,
        subckts: dict[str, Definition],
        counts: dict[str, int],
        callers: tuple[str, ...],
    ) -> int:
        """The size once flattened, checking every call on the way."""
        if subckt.name not in counts:
            local = {s.text.split()[1] for s in subckt.statements[1:] if s.keyword == ".subckt"}
            count = sum(statement.keyword[0] != "." for statement in subckt.statements)
            for call, name, nodes in subckt.instances():
                if name in local:
                    continue
                if name not in subckts:
                    raise self.undefined(call, f"the subcircuit {name.upper()}")
                if name in (*callers, subckt.name):
                    raise call.error(f"the subcircuit {name.upper()} contains itself")
                if len(callers) >= 64:
                    raise call.error("subcircuits are nested past the limit of 64")
                if nodes != (ports := len(subckts[name].ports)):
                    raise call.error(
                        f"{name.upper()} has {ports} ports, but {nodes} nodes are given"
                    )
                if unknown := split_assignments(call.text)[1].keys() - subckts[name].parameters:
                    raise call.error(f"{name.upper()} has no parameter `{min(unknown)}`")
                count += self._count_elements(
                    subckts[name], subckts, counts, (*callers, subckt.name)
                )
            if count > MAX_ELEMENTS:
                raise subckt.statements[0].error(f"more than the limit of {MAX_ELEMENTS} elements")
            counts[subckt.name] = count
        return counts[subckt.name]


def _once(definitions: list[Definition]) -> list[Definition]:
    """Each name once. A later `.param` wins; simulators disagree on anything else, so refuse."""
    kept: dict[tuple[str, str], Definition] = {}
    for item in definitions:
        first = item.statements[0]
        name = item.name if item.kind in (".param", ".func") else first.text.split()[1]
        earlier = kept.get((item.kind, name), item)
        texts = [[statement.text for statement in one.statements] for one in (earlier, item)]
        if item.kind != ".param" and texts[0] != texts[1]:
            raise first.error(
                f"{name.upper()} is already defined differently ({earlier.statements[0].place})"
            )
        kept[item.kind, name] = item
    return list(kept.values())


def _inherit(item: Definition, others: list[Definition]) -> Definition:
    """PSpice's and LTspice's `.model b ako:a d(...)`, written out."""
    statement = item.statements[0]
    if item.kind != ".model" or " ako:" not in statement.text:
        return item
    if not (
        parts := re.fullmatch(
            r"\.model (\S+) ako: ?([^ (]+) ?(?:[a-z]+\b(?!=))? ?(.*)", statement.text
        )
    ):
        raise statement.error("this is written .model NAME ako:PARENT (parameters)")
    name, parent_name = parts[1], parts[2]
    rest = split_model(f".model {name} kind {parts[3]}")[2]
    others = [other for other in others if other is not item]
    parents = [other for other in others if (other.kind, other.name) == (".model", parent_name)]
    if not parents:
        raise statement.error(f"the model {parent_name.upper()} is not defined")
    _, kind, inherited = split_model(_inherit(parents[0], others).statements[0].text)
    merged = statement.rewritten(f".model {name} {kind} {inherited} {rest}")
    return Definition(".model", name, [merged, *item.statements[1:]])
