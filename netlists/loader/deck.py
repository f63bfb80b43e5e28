"""A user's file, reduced to one three-port subcircuit and what it needs."""

import difflib
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from netlists.circuit import Circuit, bin_family
from netlists.errors import InputError
from netlists.loader.definitions import Library
from netlists.loader.dialects import translate
from netlists.loader.flatten import flatten
from netlists.loader.selection import choose, connections
from netlists.loader.slips import likely_slips
from netlists.loader.statements import Reader, Statement
from netlists.loader.syntax import join_assignments, number, split_assignments

# The options that describe the devices. The others tune a solver, or set ngspice's variables.
_DEVICE_OPTIONS = ("scale", "tnom", "defl", "defw", "defad", "defas", "wnflag")
# The position of the first word that can name the model.
_MODEL_FROM = {"d": 3, "m": 4, "q": 4, "j": 4, "z": 4, "s": 5, "o": 5, "w": 4, "u": 4, "y": 5}


@dataclass(frozen=True, kw_only=True)
class WrittenBench:
    """The bench that a deck's author wrote around the rectifier. What it lacks is None."""

    frequency_hz: float | None = None
    input_w: float | None = None
    """The power available from its source."""
    source_ohm: float | None = None
    load_ohm: float | None = None
    temperature_c: float | None = None
    parts: str = ""
    """A sentence that says which elements were taken as the bench."""


@dataclass(frozen=True, kw_only=True)
class Deck:
    """Checked statements in plain ngspice, with their parameters not yet evaluated."""

    name: str
    nodes: tuple[str, ...]
    """What the bench connects to each port of the subcircuit."""
    definitions: tuple[Statement, ...]
    subckt: tuple[Statement, ...]
    options: tuple[str, ...]
    warnings: tuple[str, ...]
    files: tuple[Path, ...]
    bench: WrittenBench = WrittenBench()

    @property
    def parameters(self) -> dict[str, str]:
        """The expression for each `.param` that the circuit can be given a value for."""
        found: dict[str, str] = {}
        for statement in (*self.definitions, *self.subckt):
            if id(statement) in self._settable:
                found |= split_assignments(statement.text)[1]
        return found

    @property
    def _settable(self) -> set[int]:
        """Top-level `.param`s, and those of the subcircuit itself but not of its parts."""
        found = {id(self.subckt[0])}
        for statements in (self.definitions, self.subckt[1:]):
            depth = 0
            for statement in statements:
                depth += (statement.keyword == ".subckt") - (statement.keyword == ".ends")
                if depth == 0 and statement.keyword == ".param":
                    found.add(id(statement))
        return found

    def statements(self, parameters: Mapping[str, float]) -> list[Statement]:
        """The deck with `parameters` in place of its own values."""
        given = {name.lower(): float(value) for name, value in parameters.items()}
        known, settable = self.parameters, self._settable
        for name, value in given.items():
            if name not in known:
                close = difflib.get_close_matches(name, known, 1)
                hint = (
                    f"did you mean {close[0]}?"
                    if close
                    else f"it has: {', '.join(list(known)[-12:]) or 'none'}"
                )
                raise InputError(f"{self.name} uses no .param `{name}`; {hint}")
            if not math.isfinite(value):
                raise InputError(f"the parameter {name} must be finite, got {value}")
        result = []
        for statement in (*self.definitions, *self.subckt):
            if id(statement) in settable:
                head, values = split_assignments(statement.text)
                changed = {name: given.get(name, value) for name, value in values.items()}
                statement = statement.rewritten(join_assignments(head, changed))
            result.append(statement)
        return result

    def text(self, parameters: Mapping[str, float], title: str = "") -> str:
        """One SPICE file with all that the subcircuit needs, for `.include` in plain ngspice."""
        lines = [f"* {' '.join((title or self.name).split())}", *self.options]
        for statement in self.statements(parameters):
            lines += textwrap.wrap(
                statement.text,
                100,
                subsequent_indent="+ ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        return "\n".join([*lines, ""])

    def circuit(self, parameters: Mapping[str, float] | None = None) -> Circuit:
        """The flat circuit, with `parameters` in place of the deck's own values."""
        parameters = dict(parameters or {})
        instance = self.subckt[0].rewritten(f"x1 {' '.join(self.nodes)} {self.name}")
        elements, models, warnings = flatten([*self.statements(parameters), instance], self.options)
        return Circuit(
            name=self.name,
            elements=elements,
            models=models,
            options=self.options,
            warnings=(*self.warnings, *warnings),
            files=self.files,
            parameters=parameters,
        )


def read_deck(
    path: Path,
    *,
    subckt: str | None = None,
    ports: Sequence[str] | None = None,
    clocked: bool = False,
) -> Deck:
    """Read a SPICE file.

    Parameters
    ----------
    subckt
        The subcircuit to use. By default, the one with three ports that no other uses.
    ports
        The names of its RF input, DC output and return, where they are not in that order. In a
        file with no subcircuit of its own they name three nodes of the top level.
    clocked
        Whether it may hold PULSE sources, as a converter does and a rectifier may not.
    """
    if path.suffix.lower() in (".asc", ".asy", ".sch", ".kicad_sch"):
        raise InputError(f"{path} is a drawing and not a netlist; export its SPICE netlist")
    reader = Reader()
    written = reader.read(path)
    library = Library.sort(written)
    ports = [port.strip().lower() for port in ports] if ports else None
    if ports and len(set(ports)) != 3:
        raise InputError(f"ports takes three different names (rf, out, ref), got {','.join(ports)}")
    top = choose(library, path, subckt, ports)
    needed = library.needed_by(top)
    statements = [statement for item in needed for statement in item.statements]
    models = {bin_family(s.text.split()[1]) for s in statements if s.keyword == ".model"}
    _check_models(library, statements, models)
    warnings = list(likely_slips(written, statements, top, library.bench))
    others = [s for item in needed if item is not top for s in item.statements]
    definitions, body = (
        tuple(new for old in part for new in translate(old, models, warnings, clocked=clocked))
        for part in ([*_globals(library, statements), *others], top.statements)
    )
    return Deck(
        name=body[0].text.split()[1],
        nodes=connections(top, ports),
        definitions=definitions,
        subckt=body,
        options=_options(library, warnings),
        warnings=tuple(warnings),
        files=tuple(reader.files),
    )


def _check_models(library: Library, statements: list[Statement], models: set[str]) -> None:
    for statement in statements:
        if start := _MODEL_FROM.get(statement.keyword[0]):
            words = split_assignments(statement.text)[0].split()
            if len(words) <= start:
                raise statement.error(f"{words[0].upper()} needs {start - 1} nodes and a model")
            if not models & {bin_family(word) for word in words[start:]}:
                name = words[-1] if statement.keyword[0] in "mq" else words[start]
                raise library.undefined(statement, f"the model {name.upper()}")
        elif statement.keyword == ".encrypted":
            return  # What follows is cipher text, and the translation says so.


def _globals(library: Library, statements: list[Statement]) -> list[Statement]:
    """The `.global` lines. The bench is dropped, so it may not supply one that the circuit uses."""
    declared = [statement for statement in library.settings if statement.keyword == ".global"]
    used = {word for statement in statements for word in statement.text.split()[1:]}
    shared = {node for line in declared for node in line.text.split()[1:]} & used - {"0", "gnd"}
    for statement in library.bench:
        if nodes := shared.intersection(statement.text.split()[1:3]):
            raise statement.error(
                f"this element reaches the circuit through the global node `{min(nodes)}`; "
                "move it inside the subcircuit"
            )
    return declared if shared else []


def _options(library: Library, warnings: list[str]) -> tuple[str, ...]:
    kept = {}
    for statement in library.settings:
        values = split_assignments(statement.text)[1]
        if statement.keyword == ".temp" or "temp" in values:
            warnings.append(f"{statement.place}: the bench sets the temperature, not the file")
        for name in values.keys() & set(_DEVICE_OPTIONS):
            try:
                kept[name] = number(values[name].partition(" ")[0])
            except ValueError as error:
                raise statement.error(error) from None
    return tuple(f".options {name}={value:.15g}" for name, value in sorted(kept.items()))
