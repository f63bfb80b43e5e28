"""Which part of a file is the rectifier, and which of its ports is which."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from netlists.circuit import GROUND, OUT, RF, RF_RETURN
from netlists.errors import InputError
from netlists.loader.definitions import Subcircuit, positional
from netlists.loader.elements import parts_of
from netlists.loader.flatten import GROUND_NAMES, Flat, Instance
from netlists.loader.own_bench import (
    NEGATIVE_NAME,
    OUTPUT_NAME,
    Found,
    WrittenBench,
    find_bench,
    label,
)
from netlists.syntax import plain_name, written_name

_RF_NAME = re.compile(r"rf(?!_?(out|gnd))\w*|v?in(_?[pn]|_x2[bd]_)?|ant(?!_?gnd)\w*")
_GROUND_NAME = re.compile(r"0|\w*gnd\w*|ref|[avd]?vss\w*|ground|com|common|v?subs?")


@dataclass(frozen=True)
class Choice:
    """The rectifier, and how the bench is wired to it."""

    top: Subcircuit
    nodes: tuple[str, ...]
    """The bench's node for each of its ports."""
    ground: str
    """What the deck's own node 0 becomes."""
    bench: WrittenBench = field(default_factory=WrittenBench)
    warnings: tuple[str, ...] = ()

    @property
    def ground_pin(self) -> str | None:
        """The port that is the deck's node 0, if that is not the load's return. Empty for none."""
        if self.ground == GROUND:
            return None
        return dict(zip(self.nodes, self.top.ports, strict=True)).get(self.ground, "")


def choose(root: Subcircuit, path: Path, name: str | None, ports: Sequence[str] | None) -> Choice:
    """The subcircuit of that `name`, or what the deck's own bench drives, or the one that fits."""
    named = _four(ports) if ports else None
    _drop_title(root, path, named or ())
    subcircuits = _in_force(root)
    if name is not None and name.lower() not in subcircuits:
        names = ", ".join(list(subcircuits)[-8:]) or "none"
        raise InputError(f"{path} has no subcircuit `{name}` (it has: {names})")
    own = [item for item in subcircuits.values() if item.header and item.header.file == path]
    calls = [part for part in parts_of(root) if part.subcircuit]
    if name is not None:
        return _as_subcircuit(root, subcircuits[name.lower()], named)
    if named and root.lines and not any(_has(item, named) for item in own or subcircuits.values()):
        return _as_top_level(root, find_bench(root, named))
    has_own = any(len(item.ports) in (3, 4) for item in own)
    unclear = None
    if not named and (calls or not has_own):
        try:
            found = find_bench(root, None)
        except InputError as error:
            if not has_own and len(calls) != 1:
                raise
            found, unclear = None, error
        if found and (len(found.rest) != 1 or not _is_plain_call(found)):
            return _as_top_level(root, found)
        if found and (called := found.rest[0].subcircuit):
            wired = dict(zip(map(_one_ground, found.rest[0].nodes), called.ports, strict=True))
            choice = _wire(called, [wired[node] for node in found.ports], wired.get("0"))
            return _with_bench(choice, found.bench)
    if not subcircuits or (root.lines[1:] and not own and len(calls) != 1):
        is_empty = not (root.lines or root.models or root.declarations)
        raise InputError(
            f"{path} {'is empty: no' if is_empty else 'has no'} .subckt; put the rectifier in "
            "`.subckt NAME rf out ref`, or name its nodes with --ports"
        )
    pool = own or list(subcircuits.values())
    used = {
        positional(statement)[-1]
        for item in pool
        for statement in item.statements()
        if statement.keyword[0] == "x"
    }
    unused = [item for item in pool if item.name not in used] or pool
    fitting = [i for i in unused if (_has(i, named) if named else len(i.ports) in (3, 4))]
    fitting = [item for item in fitting if any(p.subcircuit is item for p in calls)] or fitting
    fitting = [item for item in fitting if len(item.ports) == 3 and not named] or fitting
    if len(fitting) > 1:
        names = ", ".join(f"{i.name} (line {i.header.line})" for i in fitting[:8] if i.header)
        raise InputError(f"{path} has several subcircuits that fit: {names}; choose with --subckt")
    top = (fitting or unused)[-1]
    if not named and _is_only_a_part(root, top):
        raise unclear or InputError(
            f"{path} has a circuit around {top.name.upper()}, and no sine source to tell where its "
            f"input is; name its nodes with --ports, or take that part alone with --subckt"
        )
    return _as_subcircuit(root, top, named)


def _is_only_a_part(root: Subcircuit, top: Subcircuit) -> bool:
    """Whether `top` looks like a vendor's part, such as a pair of diodes, in a larger circuit."""
    parts = [part for part in parts_of(root) if not part.fault]
    is_called = any(part.subcircuit is top for part in parts)
    is_named = any(_RF_NAME.fullmatch(port) or OUTPUT_NAME.fullmatch(port) for port in top.ports)
    return is_called and not is_named and sum(part.kind in "lcdmtx" for part in parts) > 1


def _one_ground(node: str) -> str:
    return "0" if node in GROUND_NAMES else node


def _four(ports: Sequence[str]) -> list[str]:
    """RF+, RF-, OUT+ and OUT-, from three names or four."""
    names = [plain_name(re.sub(r"\((.*)\)", r"<\1>", port.strip().lower())) for port in ports]
    four = [names[0], names[2], *names[1:]] if len(names) == 3 else names
    if len(four) != 4 or len({*four[::2], four[1]}) < 3 or len({*four[::2], four[3]}) < 3:
        raise InputError(
            "ports takes three different names (rf, out, ref), or four (rf+, rf-, out+, out-), "
            f"got {','.join(ports)}"
        )
    return four


def _has(subcircuit: Subcircuit, ports: Sequence[str]) -> bool:
    return set(ports) - set(GROUND_NAMES) <= set(subcircuit.ports) <= set(ports)


def _in_force(root: Subcircuit) -> dict[str, Subcircuit]:
    """The top level's subcircuits, without those in an `.if` that does not hold."""
    top = Instance(Flat(), root)
    return {
        name: found
        for name, variants in root.subcircuits.items()
        for guard, found in variants
        if not guard or top.number(root.condition(guard), guard[0][0])
    }


def _drop_title(root: Subcircuit, path: Path, ports: Sequence[str]) -> None:
    """The first line is a title, unless it reads as an element on nodes that others have too."""
    if root.lines and (root.lines[0][1].file, root.lines[0][1].line) == (path, 1):
        known = {plain_name(word) for _, line in root.lines[1:] for word in positional(line)[1:]}
        words = [plain_name(word) for word in positional(root.lines[0][1])]
        if len(words) < 3 or not {*known, *ports, *GROUND_NAMES}.issuperset(words[1:3]):
            del root.lines[0]


def _is_plain_call(found: Found) -> bool:
    """Whether the bench drives one subcircuit, as it is defined, and nothing else."""
    (part,) = found.rest
    nodes = [_one_ground(node) for node in part.nodes]
    is_as_defined = part.subcircuit is not None and not part.values and part.copies == 1
    return is_as_defined and sorted(nodes) == sorted(set(found.ports))


def _with_bench(choice: Choice, bench: WrittenBench) -> Choice:
    """A subcircuit is simulated behind 50 ohm and at 27 °C, whatever its file's bench has."""
    warnings: tuple[str, ...] = ()
    if bench.source_ohm not in (None, 50):
        warnings = (
            f"the deck's own source has {bench.source_ohm:g} ohm, and a subcircuit's bench has 50 "
            "unless the source's impedance is given",
        )
        bench = replace(bench, input_w=None, parts=f"{bench.parts} Its source is not used.")
    bench = replace(bench, source_ohm=None, temperature_c=None)
    return replace(choice, bench=bench, warnings=warnings)


def _as_top_level(root: Subcircuit, found: Found | None) -> Choice:
    """The deck's top level, less its bench, as a subcircuit."""
    assert found
    ports = [_one_ground(node) for node in found.ports]
    lines = [(guard, own) for guard, s in root.lines if (own := found.statements.get(s, s))]
    pins = ["gnd" if port == "0" else port for port in dict.fromkeys(ports)]
    if len(pins) == 3:
        pins = [pins[0], *pins[:0:-1]]
    header = replace((lines or root.lines)[0][1], written=f".subckt top_level {' '.join(pins)}")
    top = Subcircuit("top_level", header, root, root.settings, lines)
    top.ports = pins
    ports = ["gnd" if port == "0" else port for port in ports]
    return replace(_wire(top, ports, "gnd" if "gnd" in pins else None), bench=found.bench)


def _as_subcircuit(root: Subcircuit, top: Subcircuit, ports: list[str] | None) -> Choice:
    root.find_subcircuit(top.name)  # It refuses one that is defined in two ways.
    own, header = top.ports, top.header
    assert header
    if len(own) not in (3, 4):
        count = {1: "one port", 2: "two ports"}.get(len(own), f"{len(own)} ports")
        raise header.error(
            f"the subcircuit {top.name} has {count} where three are needed (rf, out, ref), or four "
            "(rf+, rf-, out+, out-)"
        )
    if len(set(own)) != len(own) or (ports and not _has(top, ports)):
        raise header.error(f"its ports must differ, and --ports must name each: {', '.join(own)}")
    if ports is None:
        _check_order(top)
    choice = _wire(top, ports or ([own[0], own[2], *own[1:]] if len(own) == 3 else own), None)
    return replace(choice, warnings=tuple(_left_out(root, top)))


def _check_order(top: Subcircuit) -> None:
    own = top.ports
    roles = [_RF_NAME, OUTPUT_NAME, _GROUND_NAME]
    allowed = [[role] for role in roles]
    if len(own) == 4:
        allowed = [[_RF_NAME], [_RF_NAME, _GROUND_NAME], [OUTPUT_NAME], [OUTPUT_NAME, _GROUND_NAME]]
    for port, own_roles in zip(own, allowed, strict=True):
        if any(role.fullmatch(port) for role in roles if role not in own_roles):
            assert top.header
            order = "rf, out, ref" if len(own) == 3 else "rf+, rf-, out+, out-"
            raise top.header.error(
                f"the ports `{' '.join(map(written_name, own))}` do not seem to be in the order "
                f"{order}; give them in that order with --ports"
            )


def _wire(top: Subcircuit, ports: Sequence[str], grounded: str | None) -> Choice:
    """`ports` are RF+, RF-, OUT+ and OUT-. `grounded` is the one that is known to be node 0."""
    assert top.header
    if outside := [port for port in ports if port not in top.ports]:
        # The user named node 0 itself, so the subcircuit gains it as a port.
        ports = ["gnd" if port in outside else port for port in ports]
        top.ports, grounded = [*top.ports, "gnd"], "gnd"
    roles = dict(zip(ports, (RF, RF_RETURN, OUT, GROUND), strict=True))
    parts = parts_of(top)
    wired = {node for part in parts for node in part.nodes}
    for port, node in roles.items():
        is_used = port in wired or port in top.settings.global_nodes or port in GROUND_NAMES
        if not is_used and (node != GROUND or len(roles) == 4) and not any(p.fault for p in parts):
            close = difflib.get_close_matches(port, sorted(wired - set(top.ports)), 1)
            hint = f" (the elements say `{written_name(close[0])}`)" if close else ""
            raise top.header.error(f"nothing is connected to the port `{written_name(port)}`{hint}")
    returns = [port for port in (ports[3], ports[1]) if _GROUND_NAME.fullmatch(port)]
    grounded = grounded or next(iter(returns), None)
    ground = roles[grounded] if grounded else _unnamed_ground(top, ports)
    return Choice(top, tuple(roles[port] for port in top.ports), ground)


def _unnamed_ground(top: Subcircuit, ports: Sequence[str]) -> str:
    """What node 0 is, where no port is named as the ground. By default it is the load's return."""
    assert top.header
    for part in parts_of(top):
        ends = {
            _one_ground(node) for node in (part.nodes[::2] if part.kind == "m" else part.nodes[:2])
        }
        is_floating = NEGATIVE_NAME.fullmatch(ports[3]) and "0" in ends
        if is_floating or (part.kind in "dmx" and ends == {"0", ports[3]}):
            if ports[1] != ports[3]:
                return "x1.ground__global"
            raise part.statement.error(
                f"{label(part)} returns to node 0, so `{written_name(ports[3])}` is not the "
                "source's return too; for a floating output give four ports, as in --ports "
                + ",".join(map(written_name, (ports[0], "0", *ports[2:])))
            )
    return GROUND


def _left_out(root: Subcircuit, top: Subcircuit) -> list[str]:
    """Warnings about what the file has outside `top` and that may have been meant to count."""
    parts = [part for part in parts_of(root) if not part.fault]
    inside = {node for part in parts_of(top) for node in part.nodes}
    calls = [part for part in parts if part.subcircuit is top]
    shared = root.settings.global_nodes - {*GROUND_NAMES, *top.ports}
    warnings = []
    for part in parts:
        statement = part.statement
        if nodes := shared.intersection(part.nodes) & _all_nodes(top):
            raise statement.error(
                f"this element reaches the circuit through the global node `{min(nodes)}`; "
                "move it inside the subcircuit"
            )
        if part in calls and (part.values or part.copies != 1):
            warnings.append(f"{statement.place}: the values on this call are not used")
        is_beside = not calls and part.kind in "rlcdm" and inside.issuperset(part.nodes[:2])
        if is_beside or (calls and part.kind in "lcdmtx" and part not in calls):
            warnings.append(
                f"{statement.place}: this element is outside the subcircuit, and is ignored"
            )
    return warnings


def _all_nodes(top: Subcircuit) -> set[str]:
    """The names of the nodes in `top` and in all that it calls."""
    seen, waiting, nodes = {top}, [top], set[str]()
    while waiting:
        for part in parts_of(waiting.pop()):
            nodes.update(part.nodes)
            if part.subcircuit and part.subcircuit not in seen:
                seen.add(part.subcircuit)
                waiting.append(part.subcircuit)
    return nodes
