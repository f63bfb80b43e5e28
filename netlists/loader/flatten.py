"""Parameters evaluated and subcircuits expanded, by ngspice itself, then checked."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from netlists.circuit import GROUND, OUT, RF, Element, Model, bin_family
from netlists.errors import InputError
from netlists.loader.statements import Statement
from netlists.loader.syntax import (
    assignment_pairs,
    join_assignments,
    number,
    split_assignments,
    split_model,
)
from netlists.spice import session

_TIME_LIMIT_S = 60.0
_NODE_COUNTS = dict.fromkeys("rcldvibfhw", 2) | dict.fromkeys("egtosy", 4) | {"k": 0, "a": 0}


def flatten(
    statements: Sequence[Statement], options: Sequence[str]
) -> tuple[tuple[Element, ...], tuple[Model, ...], list[str]]:
    """The elements, the models that they use, and warnings. The last statement is the instance."""
    cards = [*(statement.text for statement in statements), *options]
    try:
        # `deck` is the one form of the listing that does not cut long lines short.
        loading, listing = session.run(cards, ["listing expand deck"], time_limit_s=_TIME_LIMIT_S)
    except session.SpiceError as error:
        raise _explain(error, statements) from None
    lines = [_tidy(line) for line in listing.log]
    models = [Model(*split_model(line)) for line in lines if line.startswith(".model ")]
    names = {name for model in models for name in (model.name, bin_family(model.name))}
    elements = tuple(_element(line, names) for line in lines if line[:1].isalpha())
    words = {word for element in elements for word in element.rest.split()}
    used = tuple(model for model in models if words & {model.name, bin_family(model.name)})
    _check_values(
        elements,
        statements,
        float(split_assignments(" ".join(options).replace(".options", ""))[1].get("scale", 1)),
    )
    warnings = _check_wiring(elements, statements)
    try:  # Devices check their values only when an analysis starts.
        session.run(
            [*options, *(item.card for item in used), *(e.card for e in elements)],
            ["tran 1f 2f uic"],
            [],
        )
    except session.SpiceError as error:
        if "timestep" not in " ".join(error.log).lower():
            raise _explain(error, statements) from None
    return elements, used, warnings + _ignored_parameters(loading.log, statements)


def _tidy(line: str) -> str:
    return " ".join(line.lower().split()).replace("= ", "=")


def _element(line: str, models: set[str]) -> Element:
    name, *words = line.split()
    count = _NODE_COUNTS.get(name[0])
    if count is None:
        count = next(i for i, word in enumerate(words) if i > 2 and word in models)
    rest = " ".join(words[count:])
    if name[0] == "b":
        rest = re.sub(r"(?<=\w) \(", "(", rest)  # ngspice cannot read its own `exp (x)` back.
    if name[0] in "rcldmqjz" and "{" not in rest:
        head, pairs = assignment_pairs(rest)
        # The solvers set the initial state. ngspice appends a subcircuit's multiplier to the
        # element's own and then keeps only the last.
        values = {key: value for key, value in pairs if key != "ic"}
        if len(factors := [value for key, value in pairs if key == "m"]) > 1:
            values["m"] = repr(math.prod(number(factor) for factor in factors))
        rest = join_assignments(head, values)
    return Element(name, tuple(words[:count]), rest)


def _source(name: str, statements: Sequence[Statement]) -> Statement:
    """The statement that a flat element or model came from; the subcircuit's if there is none."""
    own_name = re.split(r"[.:]", bin_family(name))[-1]
    for statement in reversed(statements):
        words = statement.text.split()
        if own_name == (bin_family(words[1]) if words[0] == ".model" else words[0]):
            return statement
    return statements[-1]


def _explain(error: session.SpiceError, statements: Sequence[Statement]) -> InputError:
    """ngspice's complaint, at the user's file and line."""
    log = [
        line
        for line in error.log
        if line
        and not line.startswith(
            ("Note:", "Circuit:", "Doing", "Using", "Error: ngspice.dll", "Error: the circuit")
        )
    ]
    said = " ".join(log).lower()
    if undefined := re.search(r"undefined parameter \[(\w+)\]|no such function '(\w+)'", said):
        name = undefined[1] or undefined[2]
        users = (s for s in statements if re.search(rf"\b{name}\b", s.text.partition(" ")[2]))
        what = "parameter" if undefined[1] else "function"
        return next(users, statements[-1]).error(f"the {what} `{name}` is not defined")
    named = re.search(r"\b[a-z]\.x1\.[^\s:,]+|(?<=\.model )\S+", said)
    numbered = re.search(r"line no\.:? (\d+)", said)
    if named:
        statement = _source(named[0], statements)
    elif numbered and 2 <= int(numbered[1]) <= len(statements) + 1:
        statement = statements[int(numbered[1]) - 2]
    else:
        statement = statements[-1]
    cause = " ".join(" ".join(log).split())[:200] or error
    return statement.error(f"ngspice cannot read this: {cause}")


def _check_values(
    elements: Sequence[Element], statements: Sequence[Statement], scale: float
) -> None:
    for element in elements:
        if re.search(r"(^|[ =])-?(nan|inf)( |$)", element.rest):
            cause = f"{element.label.upper()} has a value that is not finite"
            raise _source(element.name, statements).error(cause)
        if element.kind == "b" and re.search(r"(?<![\w.])time\b", element.rest):
            cause = f"{element.label.upper()} varies with time, so there is no steady state"
            raise _source(element.name, statements).error(cause)
        if (
            element.kind == "k"
            and not abs(number(element.rest.split()[-1].removeprefix("k="))) <= 1
        ):
            raise _source(element.name, statements).error("a coupling cannot be more than 1")
        sizes = split_assignments(element.rest)[1] if element.kind == "m" else {}
        if any(
            re.fullmatch(r"[\d.e+-]+", size := sizes.get(side, ""))
            and float(size) * scale > 0.02 * (1 if side == "l" else 100)
            for side in "lw"
        ):
            cause = f"{element.label.upper()} is centimetres long or metres wide; is a `u` missing?"
            raise _source(element.name, statements).error(cause)
        # PDKs and fitted models do hold negative parts, but only inside their own subcircuits.
        if element.kind in "rcl" and element.rest.startswith("-") and "." not in element.label:
            raise _source(element.name, statements).error(f"{element.label.upper()} is negative")


def _check_wiring(elements: Sequence[Element], statements: Sequence[Statement]) -> list[str]:
    """Refuse a loose end in the rectifier itself. Inside a part it may be an unused pin."""
    uses = Counter(
        word
        for element in elements
        for word in (*element.nodes, *re.split(r"[ (),]", element.rest))
    )
    warnings = []
    for element in elements:
        for node in element.nodes if element.kind in "rcldmq" else ():
            if uses[node] == 1 and node not in (RF, OUT, GROUND):
                cause = (
                    f"the node `{node.removeprefix('x1.')}` is floating: only "
                    f"{element.label.upper()} is connected to it"
                )
                error = _source(element.name, statements).error(cause)
                if "." not in element.label:
                    raise error
                warnings.append(str(error))
    return warnings


def _ignored_parameters(log: Sequence[str], statements: Sequence[Statement]) -> list[str]:
    """A diode has few parameters, so one that ngspice skips changes it. PDK cards carry spares."""
    warnings = []
    for issue in " ".join(log).lower().split("model issue on line")[1:]:
        named = re.search(r"\.model (\S+)", issue)
        statement = _source(named[1] if named else "", statements)
        if statement.keyword != ".model":
            continue
        model, kind, rest = split_model(statement.text)
        values = split_assignments(rest)[1]
        skipped = re.findall(r"unrecognized parameter \(([a-z]\w*)\)", issue)
        # NBVL shapes the current IBVL, and does nothing without it.
        if skipped := [name for name in skipped if values.get(name) != "0" and name != "nbvl"]:
            cause = (
                f"ngspice does not know {', '.join(skipped).upper()} in the model {model.upper()}"
            )
            if kind == "d" and values.get("level", "1") == "1":
                raise statement.error(f"{cause}; correct it, or remove it if it does not matter")
            warnings.append(f"{statement.place}: {cause}, and ignores it")
    return list(dict.fromkeys(warnings))
