"""Which subcircuit of a file is the rectifier, and which of its ports is which."""

import difflib
import re
from pathlib import Path

from netlists.circuit import GROUND, OUT, RF
from netlists.errors import InputError
from netlists.loader.definitions import Definition, Library

_PORT_NAMES = (
    r"rf(?!_?(out|gnd))\w*|v?in|ant(?!_?gnd)\w*",
    r"v?out\w*|v?dc(?!_?gnd)\w*|v?rect\w*|vdd",
    r"0|\w*gnd\w*|ref|vss\w*|ground",
)


def choose(library: Library, path: Path, name: str | None, ports: list[str] | None) -> Definition:
    """The subcircuit of that `name`, or else the one that has `ports` and that no other uses."""
    subckts = library.of_kind(".subckt")
    if name is not None:
        if name.lower() not in subckts:
            names = ", ".join(list(subckts)[-8:]) or "none"
            raise InputError(f"{path} has no subcircuit `{name}` (it has: {names})")
        return subckts[name.lower()]
    own = [item for item in subckts.values() if item.statements[0].file == path]
    if (
        ports
        and library.bench
        and not any(set(ports) <= set(item.ports) for item in subckts.values())
    ):
        return _wrap_top_level(library, path, ports)
    if not subckts or (
        library.bench[1:] and not own and not any(s.keyword[0] == "x" for s in library.bench)
    ):
        cause = "has no .subckt" if library.bench or library.definitions else "is empty: no .subckt"
        raise InputError(
            f"{path} {cause}; put the rectifier in `.subckt NAME rf out ref`, or name its nodes "
            "with --ports"
        )
    pool = own or list(subckts.values())
    used = {called for item in subckts.values() for _, called, _ in item.instances()}
    unused = [item for item in pool if item.name not in used] or pool
    fitting = [i for i in unused if (set(ports) <= set(i.ports) if ports else len(i.ports) == 3)]
    benched = {called for _, called, _ in Definition(".subckt", "", library.bench).instances()}
    if len(fitting) > 1:
        fitting = [item for item in fitting if item.name in benched] or fitting
    if len(fitting) > 1:
        names = ", ".join(f"{i.name} (line {i.statements[0].line})" for i in fitting[:8])
        raise InputError(f"{path} has several subcircuits that fit: {names}; choose with --subckt")
    return (fitting or unused)[-1]


def _wrap_top_level(library: Library, path: Path, ports: list[str]) -> Definition:
    """A schematic's flat netlist as a subcircuit, provided that it has no bench of its own."""
    first, *body = library.bench
    known = {word for statement in body for word in statement.text.split()[1:]} | set(ports)
    is_title = (first.file, first.line) == (path, 1) and not (
        len(words := first.text.split()) > 3 and known.issuperset(words[1:3])
    )
    body = body if is_title and body else library.bench
    for statement in body:
        words = statement.text.split()
        nodes = {ports[2] if word in ("0", "gnd") else word for word in words[1:3]}
        is_source = words[0][0] in "vi" and (ports[0] in nodes or "ac" in words[3:])
        if is_source or (words[0][0] == "r" and nodes == set(ports[1:])):
            raise statement.error(
                f"{words[0].upper()} looks like your own {'source' if is_source else 'load'}, and "
                "the bench has one; remove it, or put the rectifier alone in a .subckt"
            )
    header = body[0].rewritten(f".subckt top_level {' '.join(ports)}")
    top = Definition(".subckt", "top_level", [header, *body, body[-1].rewritten(".ends")])
    library.definitions.append(top)
    library.bench = []
    return top


def connections(top: Definition, ports: list[str] | None) -> tuple[str, ...]:
    """The bench's node for each port of `top`."""
    header, own = top.statements[0], top.ports
    if len(own) != 3:
        count = {1: "one port", 2: "two ports"}.get(len(own), f"{len(own)} ports")
        raise header.error(
            f"the subcircuit {top.name} has {count} where three are needed (rf, out, ref)"
        )
    if len(set(own)) != 3 or (ports and set(ports) != set(own)):
        raise header.error(f"three different ports are needed, and these are {', '.join(own)}")
    for position, port in enumerate(own if ports is None else ()):
        if any(
            re.fullmatch(names, port)
            for names in _PORT_NAMES[:position] + _PORT_NAMES[position + 1 :]
        ):
            raise header.error(
                f"the ports `{' '.join(own)}` do not seem to be in the order rf, out, ref; "
                "give them in that order with --ports"
            )
    words = {
        word for statement in top.statements[1:] for word in re.split(r"[ (),]", statement.text)
    }
    roles = dict(zip(ports or own, (RF, OUT, GROUND), strict=True))
    for port, node in roles.items():
        if node != GROUND and port not in words and not re.search(r"[(),]", port):
            close = difflib.get_close_matches(port, sorted(words - set(own)), 1)
            hint = f" (the elements say `{close[0]}`)" if close else ""
            raise header.error(f"nothing is connected to the port `{port}`{hint}")
    return tuple(roles[port] for port in own)
