"""A user's file, reduced to one rectifier and the definitions that it needs."""

import difflib
import functools
import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from netlists.circuit import GROUND, RF_RETURN, Circuit, Origin
from netlists.errors import InputError
from netlists.loader import checks
from netlists.loader.definitions import Subcircuit, sort
from netlists.loader.expressions import write
from netlists.loader.flatten import GROUND_NAMES, Flat, Instance
from netlists.loader.hierarchy import Hierarchy
from netlists.loader.own_bench import WrittenBench
from netlists.loader.selection import Choice, choose
from netlists.loader.statements import Reader


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Deck:
    """A rectifier as it was written, with its parameters not yet evaluated.

    `load_deck` returns one.

    Attributes
    ----------
    choice : object
        Which part of the file is the rectifier, and which port is which.
    warnings : tuple of str
        What the loader found doubtful.
    files : tuple of Path
        The file and all that it includes.
    clocked : bool
        Whether it may hold PULSE sources, as a converter does and a rectifier may not.
    """

    choice: Choice
    warnings: tuple[str, ...]
    files: tuple[Path, ...]
    clocked: bool = False
    _tried: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    """ngspice's warnings, for each set of elements and models that it has loaded."""
    _mosfets: dict[tuple[str, float], dict[str, str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Deck({self.name})"

    @property
    def name(self) -> str:
        """The name of the rectifier's subcircuit in `text`."""
        return self._outline.name

    @property
    def nodes(self) -> tuple[str, ...]:
        """The node of a `Bench` that connects to each port of the subcircuit."""
        return self.choice.nodes

    @property
    def bench(self) -> WrittenBench:
        """The conditions of the deck's own test bench.

        It has ``frequency_hz``, ``input_w``, ``source_ohm``, ``load_ohm`` and ``temperature_c``,
        each of which is None if the deck does not set it.
        """
        return self.choice.bench

    @cached_property
    def _root(self) -> Subcircuit:
        return list(self.choice.top.outwards())[-1]

    @cached_property
    def _outline(self) -> Hierarchy:
        return Hierarchy(self.choice.top, {}, self.choice.ground_pin)

    @cached_property
    def parameters(self) -> dict[str, str]:
        """The formula of each ``.param`` that can be given a value, as text by name."""
        return {
            name: write(self._outline.formula(level, name))
            for level in (self._root, self.choice.top)
            for name in level.parameters
            if level.header or name in self._outline.parameters_in_use
        }

    @cached_property
    def process_parameters(self) -> set[str]:
        """Those of `parameters` that belong to a PDK's devices, and are no designer's to choose."""
        return self._outline.process_parameters() & self.parameters.keys()

    def check_parameters(self, parameters: Mapping[str, float]) -> dict[str, float]:
        """`parameters` under lower-case names, or an error for one that the deck does not use.

        :meta private:
        """
        given = {name.lower(): float(value) for name, value in parameters.items()}
        for name, value in given.items():
            if name not in self.parameters:
                close = difflib.get_close_matches(name, self.parameters, 1)
                known = ", ".join(list(self.parameters)[-12:]) or "none"
                hint = f"did you mean {close[0]}?" if close else f"it has: {known}"
                raise InputError(f"{self.name} uses no .param `{name}`; {hint}")
            if not math.isfinite(value):
                raise InputError(f"the parameter {name} must be finite, got {value}")
        return given

    def text(self, parameters: Mapping[str, float], title: str = "") -> str:
        """Write the rectifier as one SPICE file, for ``.include`` in plain ngspice.

        Parameters
        ----------
        parameters : mapping
            Values that replace the deck's own ``.param`` values.
        title : str, optional
            The file's first line. By default the subcircuit's name.

        Returns
        -------
        str
            The subcircuit with every model and definition that it needs.
        """
        given = self.check_parameters(parameters)
        return Hierarchy(self.choice.top, given, self.choice.ground_pin).text(title or self.name)

    def values(self, names: Iterable[str], parameters: Mapping[str, float]) -> dict[str, float]:
        """Evaluate some of the deck's parameters.

        Parameters
        ----------
        names : iterable of str
            The parameters to evaluate.
        parameters : mapping
            Values that replace the deck's own ``.param`` values first.

        Returns
        -------
        dict
            Each number, by name.
        """
        top = self._top(Flat(given=self.check_parameters(parameters)))
        assert self.choice.top.header
        return {name: top.number(name, self.choice.top.header) for name in names}

    def _top(self, flat: Flat) -> Instance:
        definition = self.choice.top
        top = Instance(flat, definition, Instance(flat, self._root), "x1")
        top.pins = dict(zip(definition.ports, self.nodes, strict=True))
        shared = definition.settings.global_nodes - set(GROUND_NAMES)
        flat.shared_nodes = {pin: node for pin, node in top.pins.items() if pin in shared}
        flat.shared_nodes["0"] = self.choice.ground
        return top

    def _flatten(self, parameters: Mapping[str, float], temperature_c: float) -> Flat:
        flat = Flat(float(temperature_c), self.check_parameters(parameters), self.clocked)
        self._top(flat).expand()
        return flat

    def circuit(
        self, parameters: Mapping[str, float] | None = None, temperature_c: float = 27.0
    ) -> Circuit:
        """Evaluate the parameters and expand the subcircuits.

        Parameters
        ----------
        parameters : mapping, optional
            Values that replace the deck's own ``.param`` values.
        temperature_c : float, default 27
            The temperature at which formulas are evaluated. A `Bench` evaluates them again at its
            own.

        Returns
        -------
        Circuit
            The flat circuit, which ngspice has been shown to load.
        """
        parameters = dict(parameters or {})
        flat = self._flatten(parameters, temperature_c)
        warnings = checks.check(flat)
        checks.check_initial_charge(flat, self._root.settings.initial)
        warnings += [
            f"`{name}` is changed in the rectifier alone, and not in the deck's own source, load "
            "or temperature: give those as options"
            for name in sorted(flat.given.keys() & self.bench.parameters)
        ]
        options = self._root.settings.options
        circuit = Circuit(
            name=self.choice.top.name,
            elements=tuple(flat.elements.values()),
            models=tuple(flat.models.values()),
            rf_return=RF_RETURN if RF_RETURN in self.nodes else GROUND,
            options=tuple(
                f".options {name}={options[name]:.15g}"
                for name in sorted(options.keys() - {"scale", "wnflag"})
            ),
            files=self.files,
            parameters=parameters,
        )
        if (structure := tuple(flat.sources)) not in self._tried:
            self._tried[structure] = checks.try_in_ngspice(circuit, flat)
        origin = Origin(
            netlist=circuit.netlist_digest,
            temperature_c=temperature_c,
            hierarchy=functools.partial(self.hierarchy_cards, parameters, temperature_c),
            mosfets_at=self._mosfets_at,
        )
        if flat.follows_temperature:
            law = hashlib.sha256(f"{self._text_digest} {sorted(flat.given.items())}".encode())
            remake = functools.partial(self.circuit, parameters)
            origin = replace(origin, remake=remake, temperature_law=law.hexdigest())
        warnings = [*self.warnings, *warnings, *self._tried[structure]]
        return replace(circuit, warnings=tuple(dict.fromkeys(warnings)), origin=origin)

    def _mosfets_at(self, name: str, value: float) -> dict[str, str]:
        """As `Origin.mosfets_at`; empty for a value that the deck does not take."""
        if (name, value) not in self._mosfets:
            try:
                elements = self._flatten({name: value}, 27.0).elements
            except InputError:
                elements = {}
            self._mosfets[name, value] = {n: e.rest for n, e in elements.items() if e.kind == "m"}
        return self._mosfets[name, value]

    @cached_property
    def _text_digest(self) -> str:
        return hashlib.sha256("\n".join(self._outline.cards()).encode()).hexdigest()

    def hierarchy_cards(self, parameters: Mapping[str, float], temperature_c: float) -> list[str]:
        """The same circuit as `circuit` gives, with its subcircuits left for ngspice to expand.

        :meta private:
        """
        flat = self._flatten(parameters, temperature_c)
        hierarchy = Hierarchy(self.choice.top, flat.given, self.choice.ground_pin, flat)
        return [*hierarchy.cards(), f"x1 {' '.join(self.nodes)} {hierarchy.name}"]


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
        The subcircuit to use. By default, what the file's own bench drives, or else the
        subcircuit with three or four ports that no other uses.
    ports
        The names of its RF input, DC output and return; or of RF+, RF-, OUT+ and OUT-. In a file
        with no subcircuit of its own they name nodes of the top level.
    clocked
        Whether it may hold PULSE sources, as a converter does and a rectifier may not.
    """
    if path.suffix.lower() in (".asc", ".asy", ".sch", ".kicad_sch"):
        raise InputError(f"{path} is a drawing and not a netlist; export its SPICE netlist")
    if path.suffix.lower() in (".scs", ".va"):
        raise InputError(f"{path} is in Spectre's or Verilog-A's language; export it as SPICE")
    reader = Reader()
    written = reader.read(path)
    root = sort(written, reader.simulator)
    choice = choose(root, path, subckt, ports)
    own = list(choice.top.statements())
    root.keep_only_what_is_named_by(own)
    warnings = [*choice.warnings, *checks.likely_slips(written, [*own, *root.statements()])]
    if (heat := root.settings.temperature) and choice.bench.temperature_c is None:
        warnings.append(f"{heat.place}: the bench sets the temperature, not the file")
    warnings += [
        f"{statement.place}: this comes after .end, and is left out"
        for statement in root.settings.after_end[:1]
    ]
    files = dict.fromkeys([*reader.files, *Hierarchy(choice.top, {}, choice.ground_pin).data_files])
    return Deck(choice=choice, warnings=tuple(warnings), files=tuple(files), clocked=clocked)
