"""The source and the load that a deck's author wrote around the rectifier."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from netlists.errors import InputError
from netlists.loader.definitions import Subcircuit, positional
from netlists.loader.elements import parts_of
from netlists.loader.expressions import parse
from netlists.loader.flatten import GROUND_NAMES, Flat, Instance
from netlists.loader.meters import meters
from netlists.loader.parts import VALUE, Part
from netlists.loader.statements import Statement
from netlists.syntax import plain_name, split_assignments, written_name

LOAD_NAME = re.compile(r"r_?(l|ld|o|out|\w*load\w*)_?\d*")
_SOURCE_NAME = re.compile(r"r_?(s|src|source|g|gen|a|ant\w*|rad|in)_?\d*")
OUTPUT_NAME = re.compile(r"v?_?out\w*|v?dc(?!_?gnd)\w*|v?rect\w*|vdd|v?op?")
NEGATIVE_NAME = re.compile(r"\w*(?:out|dc|rect|\bv?o)_?(?:n|m|neg|minus|_x2d_)|v?neg\w*|vee")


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
    parameters: frozenset[str] = frozenset()
    """The `.param`s that these values were worked out from."""


@dataclass(frozen=True)
class Found:
    """A deck's top level, divided into the bench and the rest."""

    bench: WrittenBench
    ports: tuple[str, ...]
    """The nodes of the source, then those of the load."""
    statements: dict[Statement, Statement | None]
    """The bench's own, each with what takes its place."""
    rest: list[Part]


def label(part: Part) -> str:
    return part.statement.text.split()[0].upper()


def _ends(part: Part) -> list[str]:
    return ["0" if node in GROUND_NAMES else node for node in part.nodes]


def find_bench(root: Subcircuit, ports: Sequence[str] | None) -> Found | None:
    """The bench at the top level; none if there is neither a source nor `ports`.

    `ports` are the four nodes that the user named, if any. An `InputError` says why a bench cannot
    be told from the rectifier.
    """
    words = {plain_name(word) for _, line in root.lines for word in positional(line)[1:3]}
    left_out = meters(root, [*(ports or ()), *filter(OUTPUT_NAME.fullmatch, words)])
    if left_out:  # Reading one puts an ammeter beside each part whose current it asks for.
        root.lines, root.parts = [line for line in root.lines if line[1] not in left_out], None
    top = Instance(Flat(), root)
    parts = [part for part in parts_of(root) if top.number(part.condition, part.statement)]
    for part in parts:
        if part.fault and re.match(r"[vi].*\b(sine?|ac)\b", part.statement.text):
            raise part.fault
    sources = [part for part in parts if "sin" in part.values]
    if not sources:
        sources = [p for p in parts if p.kind in "vi" and re.search(r" ac\b", p.statement.text)]
    if len(sources) > 1:
        raise sources[1].statement.error(
            f"{' and '.join(map(label, sources[:2]))} are both sine sources, and the bench has "
            "one; take them out, and name the rectifier's nodes with --ports"
        )
    if not sources and not ports:
        return None
    top = Instance(Flat(), root)  # A fresh one, which comes to know only the bench's parameters.
    values: dict[str, float] = {}
    feed, rf_nodes = _feed(top, sources[0], parts, ports, values) if sources else ([], [])
    rest = [part for part in parts if part not in feed]
    load = _load(rest, ports[2:] if ports else None, rf_nodes, sources)
    out_nodes = list(ports[2:]) if ports else _ends(load) if load else []
    if not ports and (out_nodes[0] == "0" or NEGATIVE_NAME.fullmatch(out_nodes[0])):
        out_nodes.reverse()
    said = [f"{' and '.join(dict.fromkeys(map(label, feed)))} as the source"] * bool(feed)
    if load:
        is_heated = any(load.values.get(key, 0) != 0 for key in ("tc1", "tc2", "tce"))
        if is_heated or any(part.statement is load.statement for part in rest if part is not load):
            raise load.statement.error(f"the load {label(load)} must be a plain resistor")
        with contextlib.suppress(InputError):  # Its value may come from a `.step`.
            values["load_ohm"] = _ohm(top, load)
        said.append(f"{label(load)} as the load")
    if heat := root.settings.temperature:
        text = split_assignments(heat.text)[1].get("temp") or heat.text.partition(" ")[2]
        if " " not in text.strip():
            values["temperature_c"] = top.number(parse(text.strip(), root.reading), heat)
    nodes = (*(ports[:2] if ports else rf_nodes), *out_nodes)
    sentence = (
        f"Taken from the deck's own bench: {', and '.join(said)}. The rectifier is what lies "
        "between the nodes {}, {} and {}, {}.".format(*map(written_name, nodes))
    )
    if feed and "source_ohm" not in values:
        sentence += f" {label(feed[0])} has no resistor beside it, so the bench adds its own."
    if left_out:
        names = ", ".join(statement.keyword.upper() for statement in left_out)
        sentence += f" Left out, since they only measure: {names}."
    statements: dict[Statement, Statement | None] = {}
    for part in filter(None, (*feed, load)):
        is_inside = part is not load and part.kind == "r" and _behind(part, rf_nodes, rest)
        short = " ".join([*part.statement.text.split()[:3], "0"])
        statements[part.statement] = replace(part.statement, written=short) if is_inside else None
    bench = WrittenBench(**values, parts=sentence if said else "", parameters=frozenset(top.known))
    return Found(bench, nodes, statements, [part for part in rest if part is not load])


def _behind(resistor: Part, ends: Sequence[str], parts: Sequence[Part]) -> bool:
    """Whether coils and capacitors in series, and nothing else, lead from one of `ends` to it."""
    for node in ends:
        passed: list[Part] = []
        while (
            len(on := [p for p in parts if node in _ends(p) and p not in (*passed, resistor)]) == 1
        ):
            if on[0].kind not in "lc" or node == "0":
                break
            passed += on
            node = next((other for other in _ends(on[0]) if other != node), node)
        if passed and not on and node in _ends(resistor) and "0" not in _ends(resistor):
            return True
    return False


def _ohm(top: Instance, resistor: Part) -> float:
    value, count = (
        top.number(resistor.values.get(k, 1.0), resistor.statement) for k in (VALUE, "m")
    )
    return value / count


def _is_resistor(part: Part) -> bool:
    return part.kind == "r" and VALUE in part.values


def _feed(
    top: Instance,
    source: Part,
    parts: list[Part],
    ports: Sequence[str] | None,
    values: dict[str, float],
) -> tuple[list[Part], list[str]]:
    """The source with its resistor, and the nodes that the two drive. It fills in `values`."""
    statement, ends = source.statement, _ends(source)
    feed = [part for part in parts if part.statement is statement]
    if any(part.kind != "r" for part in feed if part is not source):
        raise statement.error(f"{label(source)} has a reactance; give it with --source-ohm")
    resistors = []
    if source.kind == "i":
        resistors = [p for p in parts if _is_resistor(p) and set(_ends(p)) == set(ends)][:1]
    for side in (0, 1) if source.kind == "v" else ():
        # Through an ammeter, and one resistor, on either side of the source.
        passed, found = [source], False
        while not ports or ends[side] not in ports[:2]:
            others = [p for p in parts if ends[side] in _ends(p) and p not in passed]
            if len(others) != 1 or len((other := others[0]).nodes) != 2:
                break
            is_ammeter = other.kind == "v" and other.values == {VALUE: 0}
            if not is_ammeter and (
                found
                or not _is_resistor(other)
                or (
                    resistors
                    and side
                    and other not in feed
                    and _ohm(top, other) != _ohm(top, resistors[0])
                )
            ):
                break
            ends[side] = next(node for node in _ends(other) if node != ends[side])
            passed.append(other)
            if not is_ammeter:
                resistors.append(other)
                found = True
        feed += passed[1:]
    if ports and set(ends) != set(ports[:2]):
        raise statement.error(
            f"{label(source)} looks like your own source, and it drives "
            f"{' and '.join(map(written_name, ends))}, which --ports does not name as the input"
        )
    if source.kind == "v" and not resistors:  # Parts in series may come in any order.
        others = [part for part in parts if part not in feed]
        behind = [p for p in others if _is_resistor(p) and _behind(p, ends, others)]
        # Any other is taken for a coil's loss.
        resistors = [p for p in behind if _SOURCE_NAME.fullmatch(p.name) or _ohm(top, p) == 50][:1]
    for resistor in resistors:
        if resistor.statement is not statement and any(
            part.statement is resistor.statement for part in parts if part is not resistor
        ):
            raise resistor.statement.error(
                f"the source's {label(resistor)} must be a plain resistor"
            )
    if resistors:
        values["source_ohm"] = sum(_ohm(top, resistor) for resistor in resistors)
    if isinstance(wave := source.values.get("sin"), tuple):
        offset, peak, frequency_hz = [*wave[1:], 0.0, 0.0, 0.0][:3]
        if top.number(offset, statement):
            raise statement.error(f"{label(source)} has a DC offset, which the bench's lacks")
        if slip := re.search(r"[\d.]+mhz\b", statement.text):
            raise statement.error(f"{slip[0].upper()} is millihertz in SPICE; for mega write MEG")
        with contextlib.suppress(InputError):  # Either may come from a `.step`.
            if frequency_hz := top.number(frequency_hz, statement):
                values["frequency_hz"] = frequency_hz
        with contextlib.suppress(InputError):
            if (ohm := values.get("source_ohm")) and (peak := top.number(peak, statement)):
                values["input_w"] = (peak * (ohm if source.kind == "i" else 1)) ** 2 / (8 * ohm)
    return [*dict.fromkeys([source, *feed, *resistors])], ends[::-1] if ends[0] == "0" else ends


def _load(
    parts: list[Part], nodes: Sequence[str] | None, rf_nodes: list[str], sources: list[Part]
) -> Part | None:
    """The resistor across the output: told by `nodes`, by its name, or by where it lies."""
    resistors = [p for p in parts if _is_resistor(p) and p.name[1:] == label(p).lower()[1:]]
    if nodes:
        choices = [[part for part in resistors if set(_ends(part)) == set(nodes)]]
        if not choices[0]:
            return None
    else:
        resistors = [part for part in resistors if set(_ends(part)) != set(rf_nodes)]
        # As written: a capacitor may have a series resistance, or be a vendor's subcircuit.
        smoothed = [
            {"0" if word in GROUND_NAMES else plain_name(word) for word in words[1:3]}
            for words in (positional(part.statement) for part in parts)
            if words[0][0] == "c" or (words[0][:2] == "xc" and len(words) == 4)
        ]
        pins = [set(_ends(part)) for part in parts if part.subcircuit and part.nodes[2:]]
        across = [part for part in resistors if set(_ends(part)) in smoothed]
        grounded = [part for part in resistors if "0" in _ends(part)]
        named = [part for part in resistors if any(map(OUTPUT_NAME.fullmatch, part.nodes))]
        choices = [
            [part for part in named if part in across or part in grounded],
            across,
            [part for part in resistors if any(set(_ends(part)) <= nodes for nodes in pins)],
            [part for part in grounded if re.search("load|^rl$", part.name)],
        ]
    for candidates in filter(None, choices):
        loads = [part for part in candidates if LOAD_NAME.fullmatch(part.name)]
        # RL also names a coil's loss, so a name settles only between resistors side by side.
        is_one_place = len({frozenset(_ends(part)) for part in candidates}) == 1
        loads = [part for part in loads if is_one_place or "load" in part.name]
        if len(loads := loads or candidates) == 1:
            return loads[0]
        raise loads[1].statement.error(
            f"either of {label(loads[0])} and {label(loads[1])} could be your own load; call the "
            "load RLOAD, or name the rectifier's nodes with --ports"
        )
    raise InputError(
        f"{sources[0].statement.place}: {label(sources[0])} is your own source, and no resistor is "
        "plainly the load; name the rectifier's nodes with --ports"
    )
