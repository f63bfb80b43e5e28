"""Parts that are given by frequency: Touchstone files, microstrip and Laplace sources.

Each becomes a part of the kind P, whose nodes are the two of each port, and whose first flag says
what it is.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, fields, replace

from netlists.errors import InputError
from netlists.linear.touchstone import read_touchstone
from netlists.loader.definitions import Subcircuit
from netlists.loader.elements.line import WORD, Line, for_each_branch, undefined
from netlists.loader.expressions import LAPLACE, Expression, signals, substitute
from netlists.loader.parts import Part, in_parallel, times
from netlists.loader.statements import locate
from netlists.syntax import GROUP, plain_name

MICROSTRIP = ("mlin", "mloc", "mlsc", "mrstub", "mstep", "mtee", "mvia")
_FILE = re.compile(r"""tstonefile\s*=\s*(?:"([^"]+)"|'([^']+)'|([^\s)]+))""", re.I)
_COEFFICIENTS = rf"(?:{GROUP}|[^/{{}}'])+"
_RATIO = re.compile(rf" laplace (\S+) (\S+) ({_COEFFICIENTS})/({_COEFFICIENTS})$")
_LARGEST_GAIN = 1.05
# What tells another simulator how to fit or convolve the data.
_METHODS = {
    "n", "intlinear", "interpolation", "intdattyp", "lowpass", "highpass", "rational_func",
    "passive", "enforce_passive", "delayhandle", "delayfreq", "fmax", "fbase", "type", "tstonefile",
}  # fmt: skip


def _part(line: Line, nodes: Sequence[str], *flags: str, **values: Expression) -> Part:
    name, count = "p" + plain_name(line.label.lower()), line.take("m").get("m", 1.0)
    part = Part(line.statement, name, tuple(map(plain_name, nodes)), values, flags=flags)
    return in_parallel(part, count)


def _paired(nodes: Sequence[str], reference: str) -> list[str]:
    return [node for plus in nodes for node in (plus, reference)]


def is_touchstone(line: Line) -> bool:
    """Whether it is HSPICE's S element, and no switch, or Xyce's YLIN."""
    return line.label == "YLIN" or (line.kind == "s" and "mname" in line.given)


def touchstone(line: Line) -> Iterator[Part]:
    if line.kind == "y":
        own, *nodes, name = [*line.words, ""][: max(len(line.words), 2)]
        line.label = f"Y{own.upper()}"
    else:
        nodes, name = line.words, line.given.pop("mname").strip("\"'")
    if not (found := line.owner.find_model(name)):
        raise undefined(line, "model", name, line.owner.settings.model_names)

    def read(branch: int) -> list[Part]:
        card = found[branch][1].cards[0]
        with card.statement.blamed():
            if not (file := _FILE.search(card.statement.written)):
                raise InputError(f"the model {name.upper()} needs TSTONEFILE=, a Touchstone file")
            others = re.findall(r"(\w+)=", _FILE.sub("", card.statement.text))
            if unknown := set(others) - _METHODS:
                raise InputError(f"{min(unknown).upper()} of {name.upper()} is not supported")
            data = read_touchstone(locate(file[file.lastindex or 1], card.statement.file.parent))
            if (gain := data.gain) > _LARGEST_GAIN:
                raise InputError(f"{data.path} has a gain of {gain:.3g}, so it is no passive part")
        ports = data.s.shape[1]
        if len(nodes) not in (ports, ports + 1, 2 * ports):
            raise InputError(
                f"{data.path.name} has {ports} ports, so {line.label} needs a node for each and a "
                f"reference, or two for each, and has {len(nodes)}"
            )
        pairs = nodes if len(nodes) == 2 * ports else _paired(nodes[:ports], [*nodes, "0"][ports])
        line.given = {key: text for key, text in line.given.items() if key not in _METHODS}
        return [replace(_part(line, pairs, "touchstone", data.digest), data=data)]

    yield from for_each_branch(line, name, found, found[0][1].owner, read)


def microstrip(line: Line, name: str, nodes: Sequence[str]) -> Part:
    from netlists.linear.microstrip import SHAPES, Substrate

    shape = SHAPES[name]
    if len(nodes) != shape.ports + 1:
        raise InputError(f"{name} has {shape.ports + 1} nodes, the last of them its ground plane")
    keys = [*shape.sizes, *(key.name for key in fields(Substrate))]
    values = line.take(*keys)
    optional = {key.name for key in fields(Substrate) if key.default is not MISSING}
    if missing := [key for key in keys if key not in {*values, *optional}]:
        raise InputError(f"{name} needs {missing[0]}=; it takes {', '.join(keys)}")
    return _part(line, _paired(nodes[:-1], nodes[-1]), name, **values)


def check_microstrip(label: str, sizes: dict[str, float]) -> None:
    """Refuse sizes that lack their unit, or that the line's formulas do not cover."""
    h = sizes["h"]
    limits = dict.fromkeys(("w", "w1", "w2", "w3", "d"), (h / 100, 100 * h))
    limits |= {"l": (0, 10), "t": (0, h), "er": (1.01, 20), "tand": (0, 0.5), "angle": (5, 180)}
    limits |= {"rho": (0, 1e-4), "rough": (0, 1e-4)}
    for key, (low, high) in ({"h": (1e-6, 0.02)} | limits).items():
        if not low <= sizes.get(key, low) <= high:
            raise InputError(
                f"{key} of {label} must be from {low:g} to {high:g}, got {sizes[key]:g}; lengths "
                "are in metres, so 1.6 mm is written 1.6m"
            )
    if sizes.get("w", sizes.get("d", 1)) == 0:
        raise InputError(f"{label} has no width")


def laplace(line: Line) -> Part:
    """A source whose control is its own voltage or current, which makes it an impedance."""
    nodes, words = [plain_name(word) for word in line.words[:2]], line.words[2:]
    text = line.text.replace(" laplace=", " laplace ")
    form = re.search(rf" laplace ?({GROUP}|[vi]\([^()]*\))[ =]*(.+?)( m=\S+)?$", text)
    control: Expression
    if "laplace" in line.given and not (form and signals(line.formula(form[1]))):  # LTspice's.
        law, quantity = line.given.pop("laplace"), "v" if line.kind in "eh" else "i"
        if laws := line.take("v", "i", "r", "value"):
            key, control = next(iter(laws.items()))
            quantity = {"r": "v", "value": quantity}.get(key, key)
            if key == "r":
                control = times(("i", plain_name(line.label.lower())), control)
        else:
            control = "v" if line.kind in "eg" else "i", *map(plain_name, words)
    elif form:
        line.given = {key: text for key, text in line.given.items() if key == "m"}
        control, law = line.formula(form[1]), form[2]
        quantity = "v" if line.kind in "eh" else "i"
    elif line.kind == "g" and (ratio := _RATIO.search(line.head)):  # HSPICE's form.
        control, quantity = ("v", plain_name(ratio[1]), plain_name(ratio[2])), "i"
        law = f"{{({_polynomial(ratio[3])})/({_polynomial(ratio[4])})}}"
    else:
        control, law, quantity = 0.0, "0", ""
    match control:
        case ("-", ("v", plus, "0"), ("v", minus, "0")):
            control = "v", plus, minus
    tree = substitute(line.formula(law), lambda leaf: LAPLACE if leaf == "s" else leaf)
    sensed = signals(control)
    if len(sensed) == 1 and not signals(tree) and _is_proportional(control):
        tree = times(tree, substitute(control, lambda leaf: 1.0 if leaf == sensed[0] else leaf))
        kind, *names = sensed[0]
        if (quantity, kind) == ("i", "v") and sorted(names) == sorted(nodes):
            return _part(
                line, nodes, "admittance", law=times(tree, 1.0 if names == nodes else -1.0)
            )
        if (quantity, kind) == ("v", "i"):
            return replace(_part(line, nodes, "impedance", law=tree), senses=tuple(names))
    raise _not_an_impedance(line.label)


def _polynomial(coefficients: str) -> str:
    """In rising powers of s."""
    terms = (word[0].strip("{}'") for word in WORD.finditer(coefficients))
    return "+".join(f"({term})" + "*s" * power for power, term in enumerate(terms))


def _is_proportional(tree: Expression) -> bool:
    """Whether a formula of one signal is a multiple of it."""
    if not isinstance(tree, tuple) or tree[0] not in ("*", "/"):
        return tree in signals(tree)
    first, second = tree[1:]
    if signals(second):
        return tree[0] == "*" and not signals(first) and _is_proportional(second)
    return _is_proportional(first)


def _not_an_impedance(label: str) -> InputError:
    return InputError(
        f"{label} is a LAPLACE source that is no impedance; only a current that follows its "
        "own voltage, or a voltage that follows its own current, can be simulated"
    )


def with_own_currents(parts: list[Part], owner: Subcircuit) -> list[Part]:
    """`parts`, where each Laplace impedance has been shown to sense the current through itself."""
    uses = Counter(node for part in parts for node in part.nodes)
    by_name = {part.name: part for part in parts}

    def resolved(part: Part) -> Part:
        sign = 1.0
        if part.senses != (part.name[1:],):
            meter = by_name.get(part.senses[0], part)
            ends = [
                (i, j)
                for i, node in enumerate(part.nodes)
                for j, other in enumerate(meter.nodes[:2])
                if node == other != "0" and uses[node] == 2 and node not in owner.ports
            ]
            if meter is part or not ends:
                error = _not_an_impedance(part.name[1:].upper())
                return replace(part, fault=part.statement.error(error))
            sign = 1.0 if ends[0][0] != ends[0][1] else -1.0
        return replace(
            part, senses=(), values=part.values | {"law": times(part.values["law"], sign)}
        )

    return [resolved(part) if part.kind == "p" and part.senses else part for part in parts]


def written(
    part: Part, nodes: Sequence[str], text: Callable[[Expression], str], model: str
) -> list[str]:
    """The cards that read as `part` again. `model` is a name that is free."""
    form, name, values = part.flags[0], part.name[1:], dict(part.values)
    head = [name, *nodes]
    if part.data:
        head = [f"s{name.removeprefix('s')}", *nodes, f"mname={model}"]
    elif form in MICROSTRIP:
        head = [name, *nodes[::2], nodes[1], form]
    else:
        law = values.pop("law")
        head = [f"g{name.removeprefix('g')}", *nodes, *nodes]
        values = {"laplace": law if form == "admittance" else ("/", 1.0, law), **values}
    card = " ".join([*head, *(f"{key}={text(tree)}" for key, tree in values.items())])
    return [
        card,
        *([f'.model {model} s tstonefile="{part.data.path.resolve()}"'] if part.data else []),
    ]
