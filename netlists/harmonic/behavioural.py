"""B sources as devices. A formula needs no table: the kernels run it as a small program."""

from dataclasses import dataclass

import numpy as np

from netlists.circuit import GROUND, Element
from netlists.formulas import Expression, signals, substitute
from netlists.linear.nodal import Pair

STEPS = (
    "number", "input", "+", "-", "*", "/", "exp", "**", "min", "max", "?", "<", ">", "<=", ">=",
    "==", "!=", "&&", "||", "abs", "sgn", "sqrt", "ln", "log10", "floor", "ceil", "nint", "sin",
    "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
)  # fmt: skip
"""What a step of a program may do, in the order of `kernels.run_program`."""
# A current is read as the voltage on this, which puts an RF part's near the other unknowns.
_SENSE_OHM = 100.0


@dataclass(frozen=True)
class Formula:
    """A current as a function of voltages, which are named by their number."""

    tree: Expression
    polarity = 1
    dimensions = 0
    """Of its table."""

    def program(self) -> np.ndarray:
        """A row for each step: what it does, and a number or the earlier steps that it takes."""
        rows: dict[tuple[float, ...], int] = {}

        def step(tree: Expression) -> int:
            row: list[float]
            if isinstance(tree, tuple):
                row = [STEPS.index(tree[0]), *map(step, tree[1:])]
            else:
                row = [STEPS.index("number" if isinstance(tree, float) else "input"), float(tree)]
            return rows.setdefault((*map(float, row), 0.0, 0.0)[:4], len(rows))

        step(self.tree)
        return np.array(list(rows))


def as_current(element: Element, stem: str) -> tuple[Formula, list[Pair], Pair, list[Element]]:
    """A B source as a formula, the voltages that it reads, and the pair that its current crosses.

    The last result is the linear elements, named after `stem`, that turn currents into voltages.
    """
    ends, linear = (element.nodes[0], element.nodes[1]), []
    reads: list[Pair] = []
    inputs: dict[Expression, Expression] = {}
    for signal in signals(element.data):
        inputs[signal] = name = str(len(reads))
        if signal[0] == "v":
            reads.append((signal[1], signal[2]))
        else:
            reads.append((f"{stem}_{name}", GROUND))
            linear.append(Element(f"h{stem}_{name}", reads[-1], f"{signal[1]} {_SENSE_OHM}"))
            inputs[signal] = "/", name, _SENSE_OHM
    if element.rest.startswith("v="):
        linear += [
            Element(f"r{stem}", (stem, GROUND), "1"),
            Element(f"e{stem}", (*ends, stem, GROUND), "1"),
        ]
        ends = GROUND, stem
    return Formula(substitute(element.data, inputs.__getitem__)), reads or [ends], ends, linear
