"""Sources that only work something out for a plot, such as the power in the load."""

import re
from collections import defaultdict
from collections.abc import Collection

from netlists.loader.definitions import Subcircuit
from netlists.loader.flatten import GROUND_NAMES
from netlists.loader.statements import Statement
from netlists.syntax import plain_name

_WORD = re.compile(r"[^\s(),={}]+")
_IN_A_FORMULA = re.compile(r"\b[vi] ?\(([^()]*)\)")


def _drives_from_ground(statement: Statement, words: list[str]) -> bool:
    is_voltage = words[0][0] in "eh" or (words[0][0] == "b" and " v=" in statement.text)
    return is_voltage and len(words) > 3 and words[2] in GROUND_NAMES


def meters(root: Subcircuit, needed: Collection[str]) -> list[Statement]:
    """The voltage sources at the top level, with their RC filters, that nothing else uses.

    The nodes in `needed` count as used.
    """
    if not any(statement.keyword[0] in "beh" for _, statement in root.lines):
        return []
    words = {s: [*map(plain_name, _WORD.findall(s.text))] for _, s in root.lines}
    users: dict[str, set[Statement]] = defaultdict(set)
    for statement, own in words.items():
        sensed = _WORD.findall(" ".join(_IN_A_FORMULA.findall(statement.text)))
        for word in (*own[1 : 3 if own[0][0] in "rc" and len(own) > 3 else None], *sensed):
            users[plain_name(word) if word in sensed else word].add(statement)
    kept = {*needed, *GROUND_NAMES, *root.settings.global_nodes}
    found: dict[Statement, None] = {}

    def with_its_filter(source: Statement) -> list[Statement]:
        group, nodes = [source], [words[source][1]]
        for node in nodes:
            if node in kept:
                return []
            for user in sorted(users[node] - found.keys(), key=lambda user: user.line):
                if user not in group:
                    if words[user][0][0] not in "rc" or node not in words[user][1:3]:
                        return []
                    group.append(user)
                    nodes += [n for n in words[user][1:3] if n not in (*nodes, *GROUND_NAMES)]
        is_sensed = any(users[words[one][0]] - {*found, *group} for one in group)
        return [] if is_sensed else group

    sources = [s for s, own in words.items() if _drives_from_ground(s, own)]
    # One meter may feed another, so they come off one at a time.
    while group := next(filter(None, (with_its_filter(s) for s in sources if s not in found)), []):
        found |= dict.fromkeys(group)
    return list(found)
