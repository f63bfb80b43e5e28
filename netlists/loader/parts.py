"""One element of a subcircuit in plain form, whatever dialect it was written in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from netlists.errors import InputError
from netlists.linear.sampled import Sampled
from netlists.loader.definitions import ModelFamily, Subcircuit
from netlists.loader.expressions import Expression, substitute
from netlists.loader.statements import Statement

VALUE = "value"
"""The key of the value that a card gives by position."""
WAVEFORMS = ("sin", "pulse")
"""The keys of a source's waveform, whose value is `("list", *arguments)`."""


@dataclass(frozen=True, eq=False)
class Part:
    """Its kind is the first letter of its name, as in SPICE."""

    statement: Statement
    name: str
    nodes: tuple[str, ...] = ()
    values: dict[str, Expression] = field(default_factory=dict)
    model: ModelFamily | None = None
    subcircuit: Subcircuit | None = None
    """What an X line calls, with `values` for its parameters."""
    senses: tuple[str, ...] = ()
    """The coils that a K couples, or the source whose current controls an F, an H or a W."""
    flags: tuple[str, ...] = ()
    data: Sampled | None = None
    """The content of a Touchstone part's file."""
    copies: Expression = 1.0
    """How many of a subcircuit lie in parallel."""
    condition: Expression = 1.0
    """The part is there only if this holds."""
    fault: InputError | None = None
    """Why it cannot be simulated, which matters only if it is there."""

    @property
    def kind(self) -> str:
        return self.name[0]

    def only_if(self, condition: Expression) -> "Part":
        return self if condition == 1 else replace(self, condition=both(condition, self.condition))

    def words(self, model: str, written: Callable[[Expression], str]) -> list[str]:
        """What follows the nodes on its card."""
        values = dict(self.values)
        words = [*self.senses, *(["dc"] if self.kind in "vi" and VALUE in values else [])]
        words += [written(values.pop(VALUE))] if VALUE in values else []
        words += [model] * bool(model) + list(self.flags)
        for key, value in values.items():
            if key in WAVEFORMS and isinstance(value, tuple):
                words.append(f"{key}({' '.join(map(written, value[1:]))})")
            else:
                words.append(f"{key}={written(value)}")
        return words


def both(one: Expression, other: Expression) -> Expression:
    return one if other == 1 else other if one == 1 else ("&&", one, other)


def times(value: Expression, factor: Expression, operation: str = "*") -> Expression:
    """`value` multiplied by `factor`, or divided by it."""
    if factor == 1:
        return value
    if isinstance(value, tuple) and value[0] == "list":
        return value[0], *(times(level, factor, operation) for level in value[1:3]), *value[3:]
    if isinstance(value, float) and isinstance(factor, float) and factor:
        return value * factor if operation == "*" else value / factor
    return factor if value == 1 and operation == "*" else (operation, value, factor)


def in_parallel(part: Part, count: Expression) -> Part:
    """One part that does what `count` of `part` do side by side."""
    kind, values = part.kind, dict(part.values)
    if count == 1 or kind in "vehk" or (kind == "b" and "v" in values):
        return part
    if kind == "x":
        return replace(part, copies=times(part.copies, count))
    if kind == "l" and VALUE in values:  # Its coupling then needs no change.
        values[VALUE] = times(values[VALUE], count, "/")
    elif kind == "t":
        values["z0"] = times(values["z0"], count, "/")
    elif kind in "gfib":
        values = {key: times(value, count) for key, value in values.items()}
    elif kind in "rcldmqjzp":
        values["m"] = times(values.get("m", 1.0), count)
    elif isinstance(count, float):
        raise InputError(f"{part.name.upper()} cannot be multiplied by m=; repeat the call instead")
    return replace(part, values=values)


def among_copies(part: Part, count: Expression) -> Part:
    """`part` in a subcircuit that stands for `count`, where each sensed current is that of all."""
    if count == 1:
        return part

    def of_one(leaf: Expression) -> Expression:
        return times(leaf, count, "/") if isinstance(leaf, tuple) and leaf[0] == "i" else leaf

    if part.kind in "fh":
        part = replace(part, values={VALUE: times(part.values[VALUE], count, "/")})
    elif part.kind == "b":
        part = replace(part, values={k: substitute(v, of_one) for k, v in part.values.items()})
    return in_parallel(part, count)
