"""What is valid SPICE, and is run as written, but is probably not what its author meant."""

import re
from collections.abc import Iterator, Sequence

from netlists.loader.definitions import Definition
from netlists.loader.statements import Statement

_MILLI = r"(?<![\w.])([\d.]+M(?:\d*|(?i:ohms?|hz)|[ΩΩ]))(?![\w.])"
_MILLI_PARAMETER = rf"(?i:\b(?:r|f(?:req|0))\w*)\s*=\s*[{{']?\s*{_MILLI}"


def likely_slips(
    written: Sequence[Statement],
    used: Sequence[Statement],
    top: Definition,
    bench: Sequence[Statement],
) -> Iterator[str]:
    """Warnings about the statements that the circuit `top` uses, of all that were `written`."""
    places = {(statement.file, statement.line) for statement in used}
    main, ended = top.statements[0].file, False
    for statement in written:
        ended |= statement.keyword == ".end" and statement.file == main
        if (statement.file, statement.line) not in places:
            continue
        kind = statement.keyword[0]
        if kind in "r.x" and statement.keyword != ".model":
            pattern = _MILLI if kind == "r" else _MILLI_PARAMETER
            if slip := re.search(pattern, statement.written):
                yield f"{statement.place}: {slip[1]} is milli in SPICE; for mega write MEG"
        if kind != "." and " temp=" in statement.text:
            yield f"{statement.place}: this part keeps its own TEMP, whatever the bench's is"
        if ended and statement.file == main and kind == ".":
            ended = False
            yield f"{statement.place}: this comes after .end, and is used all the same"
    if not any(statement.keyword[0] == "x" for statement in bench):
        nodes = {word for statement in top.statements[1:] for word in statement.text.split()[1:3]}
        for statement in bench:
            is_part = statement.keyword[0] in "rlcdm" and statement.line > 1
            if is_part and nodes.issuperset(statement.text.split()[1:3] or [""]):
                yield f"{statement.place}: this element is outside the subcircuit, and is ignored"
