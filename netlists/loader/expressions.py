"""SPICE formulas: read into the trees of `netlists.formulas`, simplified, and written again.

Each dialect's functions are reduced to `OPERATIONS` as they are read. Those mean the same in every
version and compatibility mode of ngspice, in a `.param` and in a B source alike.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from netlists.errors import InputError
from netlists.formulas import LAPLACE as LAPLACE
from netlists.formulas import OPERATIONS as OPERATIONS
from netlists.formulas import SIGNALS as SIGNALS
from netlists.formulas import Expression as Expression
from netlists.formulas import evaluate as evaluate
from netlists.formulas import names as names
from netlists.formulas import signals as signals
from netlists.formulas import substitute as substitute
from netlists.formulas import walk as walk
from netlists.loader.statements import Simulator
from netlists.syntax import number, plain_name

MOST_TERMS = 200_000


# Functions of one dialect or another, in terms of the operations. A name may have several arities.
_DEFINED = {
    "log(x)": "ln(x)", "arctan(x)": "atan(x)", "arcsin(x)": "asin(x)", "arccos(x)": "acos(x)",
    "fabs(x)": "abs(x)", "sqr(x)": "x*x", "square(x)": "x*x", "sign(x)": "sgn(x)",
    "sign(x,y)": "y<0?-abs(x):abs(x)", "int(x)": "sgn(x)*floor(abs(x))",
    "round(x)": "sgn(x)*floor(abs(x)+0.5)", "mod(x,y)": "x-y*int(x/y)",
    "u(x)": "0.5+0.5*sgn(x)", "stp(x)": "x>0", "uramp(x)": "max(x,0)", "u2(x)": "max(min(x,1),0)",
    "buf(x)": "x>0.5", "inv(x)": "x<=0.5", "eq0(x)": "x==0", "ne0(x)": "x!=0", "gt0(x)": "x>0",
    "lt0(x)": "x<0", "ge0(x)": "x>=0", "le0(x)": "x<=0", "db(x)": "20*sgn(x)*log10(abs(x))",
    "limit(x,a,b)": "max(min(x,max(a,b)),min(a,b))", "ternary_fcn(c,a,b)": "c?a:b",
    "if(c,a,b)": "c?a:b", "pwrs(x,y)": "sgn(x)*abs(x)**y", "hypot(x,y)": "sqrt(x*x+y*y)",
    "atan2(y,x)": "(y==0&&x<0)?4*atan(1):2*atan(y/(hypot(x,y)+x))",
    "uplim(x,p,z)": "min(x,p-z)+(1-(min(max(0,x-p+z),2*z)/2/z-1)**2)*z",
    "dnlim(x,n,z)": "max(x,n+z)-(1-(min(max(0,n+z-x),2*z)/2/z-1)**2)*z",
}  # fmt: skip
_BY_ARITY = {
    (head.partition("(")[0], head.count(",") + 1): (re.findall(r"\w+", head)[1:], body)
    for head, body in _DEFINED.items()
}
_RANDOM = {"agauss", "gauss", "aunif", "unif", "mc", "flat", "limit"}
_LEVELS = {
    "||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, ">": 4, "<=": 4, ">=": 4,
    "+": 5, "-": 5, "*": 6, "/": 6, "%": 6,
}  # fmt: skip
_SPELLINGS = {"|": "||", "&": "&&", "=": "==", "<>": "!=", "~": "!"}
_CLOSING = {"(": ")", "{": "}", "'": "'", '"': '"'}
_TOKEN = re.compile(
    r"[vi] ?\([^()]*\)|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?\w*|[a-z_]\w*|\*\*|[<>=!]=|<>|&&|\|\||\S"
)
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?")


@dataclass(frozen=True)
class Reading:
    """What a formula's meaning depends on, besides its text."""

    simulator: Simulator = ""
    functions: Mapping[str, tuple[Sequence[str], str]] = field(default_factory=dict)
    """The arguments and the body of each `.func`."""
    bare_a: Literal["atto", "ampere", ""] = ""
    """What the `a` of `500a` means, where the quantity tells."""
    pwr: Literal["magnitude", "signed", ""] = ""
    """What `pwr` makes of a negative number, where the form of the line tells."""


def parse(text: str, reading: Reading | None = None) -> Expression:
    """The tree of a formula in lower case, with or without its braces or quotes."""
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    tree = _Parser(text, reading or Reading()).whole()
    if sum(1 for _ in itertools.islice(walk(tree), MOST_TERMS)) == MOST_TERMS:
        raise InputError(f"this formula passes the limit of {MOST_TERMS:,} terms")
    return tree


class _Parser:
    def __init__(
        self, text: str, reading: Reading, bound: Mapping[str, Expression] | None = None
    ) -> None:
        self.text, self.reading, self.bound = text, reading, bound or {}
        self.tokens = ["", *reversed(_TOKEN.findall(text))]

    def fault(self, cause: str) -> InputError:
        return InputError(f"`{self.text[:60]}` is not one number or formula: {cause}")

    def takes(self, *tokens: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in tokens else ""

    def expects(self, token: str) -> None:
        if not self.takes(token):
            raise self.fault(f"a `{token}` is missing")

    def whole(self) -> Expression:
        tree = self.choice()
        if stray := self.tokens[-1]:
            raise self.fault(f"it has a stray `{stray}` (use a decimal point, and no space)")
        return tree

    def choice(self) -> Expression:
        test = self.binary(1)
        if not self.takes("?"):
            return test
        chosen = self.choice()
        self.expects(":")
        return "?", test, chosen, self.choice()

    def binary(self, lowest: int) -> Expression:
        left = self.signed()
        while _LEVELS.get(sign := _SPELLINGS.get(self.tokens[-1], self.tokens[-1]), 0) >= lowest:
            self.tokens.pop()
            right = self.binary(_LEVELS[sign] + 1)
            left = self.call("mod", [left, right]) if sign == "%" else (sign, left, right)
        return left

    def signed(self, in_exponent: bool = False) -> Expression:
        if sign := self.takes("+", "-", "!", "~"):
            operand = self.signed(in_exponent)
            if sign == "-":
                return -operand if isinstance(operand, float) else ("*", -1.0, operand)
            return operand if sign == "+" else ("==", operand, 0.0)
        base = self.atom()
        if not (sign := self.takes("**", "^")):
            return base
        if in_exponent:
            raise self.fault("simulators group a power of a power differently, so add brackets")
        if sign == "^" and self.reading.simulator == "ltspice":
            raise self.fault("in LTspice `^` is exclusive or; write a power as `**`")
        return self.call("pow", [base, self.signed(in_exponent=True)])

    def atom(self) -> Expression:
        if not (token := self.tokens[-1]):
            raise self.fault("it ends too soon")
        self.tokens.pop()
        if token in _CLOSING:
            inner = self.choice()
            self.expects(_CLOSING[token])
            return inner
        if token[0] in "0123456789" or (token[0] == "." and token[1:]):
            return self.number(token)
        if token[1:] and token[-1] == ")":
            return self.signal(token)
        if not re.fullmatch(r"[a-z_]\w*", token):
            raise self.fault(f"the character {token!r} has no meaning there")
        if not self.takes("("):
            return self.bound.get(token, plain_name(token) if not token.isascii() else token)
        operands: list[Expression] = []
        while not self.takes(")"):
            if operands:
                self.expects(",")
            operands.append(self.choice())
        return self.call(token, operands)

    def number(self, token: str) -> float:
        if re.fullmatch(r"[\d.e+-]+a", token):
            if not self.reading.bare_a:
                raise InputError(
                    f"`{token}` could be read in two ways, as atto or as amperes: "
                    f"write {token[:-1]}e-18 or {token[:-1]}"
                )
            token += "f" if self.reading.bare_a == "atto" else ""
        return number(token)

    def signal(self, token: str) -> Expression:
        names = re.split(r" ?, ?| ", token.partition("(")[2][:-1].strip())
        if not all(names) or len(names) > (2 if token[0] == "v" else 1):
            raise self.fault(f"`{token}` is written v(node), v(node,node) or i(element)")
        # A function may take a node's name as an argument.
        plain = [n if isinstance(n := self.bound.get(name), str) else name for name in names]
        return token[0], *map(plain_name, [*plain, "0"][: 2 if token[0] == "v" else 1])

    def call(self, name: str, operands: list[Expression]) -> Expression:
        count, reading = len(operands), self.reading
        if name in reading.functions:
            arguments, body = reading.functions[name]
            if len(arguments) != count:
                raise InputError(f"the function `{name}` takes {len(arguments)} arguments")
            others = {key: value for key, value in reading.functions.items() if key != name}
            inside = Reading(reading.simulator, others, reading.bare_a, reading.pwr)
            return _Parser(body, inside, dict(zip(arguments, operands, strict=True))).whole()
        if name == "if" and count == 3 and reading.simulator == "ltspice":
            return "?", (">", operands[0], 0.5), *operands[1:]
        if name == "u" and count == 1 and reading.simulator == "ltspice":
            name = "stp"
        if name in ("pow", "pwr") and count == 2:
            return self.power(name, *operands)
        if (name, count) in _BY_ARITY:
            return formula(*_BY_ARITY[name, count][::-1], *operands)
        if name in _RANDOM and count:
            return "nominal", operands[0] if count > 1 else 0.0
        if name in ("min", "max") and count > 1:
            return functools.reduce(lambda left, right: (name, left, right), operands)
        if name in ("table", "tbl", "pwl") and count > 2 and count % 2:
            return interpolation(operands[0], operands[1:], extrapolate=name == "pwl")
        if (name in OPERATIONS or name == "ddt") and name not in ("min", "max") and count == 1:
            return name, *operands
        if name in ("idt", "sdt", "idtmod", "delay", "absdelay", "rand", "random", "white"):
            raise InputError(f"`{name}` has a memory or is noise, so there is no steady state")
        raise InputError(f"the function `{name}` is not defined, or not with {count} arguments")

    def power(self, name: str, base: Expression, exponent: Expression) -> Expression:
        """Simulators part ways at a negative base, so `unsure` marks where one would matter."""
        simulator = self.reading.simulator
        if name == "pow":
            tree = "**", base, exponent
            return tree if simulator == "ltspice" else ("unsure", tree, float(bool(simulator)))
        meaning = "magnitude" if simulator == "ltspice" else self.reading.pwr
        if meaning == "signed" or (not meaning and simulator == "ngspice"):
            return "*", ("sgn", base), ("**", ("abs", base), exponent)
        tree = "**", ("abs", base), exponent
        return tree if meaning else ("unsure", tree, 2.0, base)


def formula(text: str, names: Sequence[str] | str, *operands: Expression) -> Expression:
    """One of the product's own formulas, with trees in place of `names`."""
    bound = dict(zip(names.split() if isinstance(names, str) else names, operands, strict=True))
    return _Parser(text, Reading("ltspice"), bound).whole()


def total(terms: Sequence[Expression]) -> Expression:
    """A sum, as a tree that stays shallow however many terms it has."""
    half = len(terms) // 2
    return ("+", total(terms[:half]), total(terms[half:])) if half else terms[0]


def interpolation(x: Expression, pairs: Sequence[Expression], *, extrapolate: bool) -> Expression:
    """Straight lines through x0, y0, x1, y1, …, which beyond the ends go on or stay level."""
    points = list(zip(pairs[::2], pairs[1::2], strict=True))
    numbers = [at for at, _ in points if isinstance(at, float)]
    if numbers[1:] and numbers[0] > numbers[-1]:
        points, numbers = points[::-1], numbers[::-1]
    if any(a >= b for a, b in itertools.pairwise(numbers)):
        raise InputError("the points of a table must be in order, with none given twice")
    terms = [points[0][1]]
    for i, ((x0, y0), (x1, y1)) in enumerate(itertools.pairwise(points)):
        within = x if extrapolate and i == 0 else ("max", x, x0)
        within = within if extrapolate and i == len(points) - 2 else ("min", within, x1)
        terms.append(("*", ("/", ("-", y1, y0), ("-", x1, x0)), ("-", within, x0)))
    return total(terms)


def simplify(
    tree: Expression, leaf: Callable[[Any], Expression], warn: Callable[[str], None]
) -> Expression:
    """`tree` with `leaf` of each name and signal, and all that is then constant worked out."""
    if isinstance(tree, float):
        return tree
    if isinstance(tree, str) or tree[0] in SIGNALS:
        return leaf(tree)
    operation = tree[0]
    if operation == "unsure":
        return _checked_power(tree, leaf, warn)
    if operation == "sibling":
        return _checked_sibling(tree, leaf, warn)
    first = simplify(tree[1], leaf, warn)
    if operation == "nominal":
        warn("random variation is off; values are nominal")
        return first
    if isinstance(first, float) and operation == "?":
        return simplify(tree[2 if first else 3], leaf, warn)
    if isinstance(first, float) and operation == ("||" if first else "&&"):
        return float(bool(first))
    return _applied(operation, first, *(simplify(branch, leaf, warn) for branch in tree[2:]))


def _applied(operation: str, *operands: Expression) -> Expression:
    if operation in OPERATIONS and all(isinstance(operand, float) for operand in operands):
        with np.errstate(all="ignore"):
            return float(OPERATIONS[operation](*operands))
    return operation, *operands


def _may_be_negative(tree: Expression) -> bool:
    if not isinstance(tree, tuple):
        return tree < 0 if isinstance(tree, float) else tree != "hertz"
    operation, *operands = tree
    if operation in ("+", "*", "/", "min", "?"):
        is_square = operation == "*" and operands[0] == operands[1]
        return not is_square and any(map(_may_be_negative, operands[-2:]))
    if operation == "max":
        return all(map(_may_be_negative, operands))
    if operation == "**":
        is_odd = not isinstance(operands[1], float) or operands[1] % 2 == 1
        return is_odd and _may_be_negative(operands[0])
    return operation not in ("abs", "sqrt", "exp", "cosh", "<", ">", "<=", ">=", "==", "!=")


def _checked_power(
    tree: tuple[Any, ...], leaf: Callable[[Any], Expression], warn: Callable[[str], None]
) -> Expression:
    """`("unsure", power, doubt)`: 0 for a power, 1 for one in ngspice, 2 for `pwr` and its base."""
    _, (_, base, exponent), doubt, *signed = tree
    base, exponent = simplify(base, leaf, warn), simplify(exponent, leaf, warn)
    if signed and _may_be_negative(simplify(signed[0], leaf, warn)):
        raise InputError(
            "pwr() of a negative number is negative in HSPICE and ngspice, and positive in "
            "LTspice and PSpice; write pwrs(x,y) or pwr(abs(x),y)"
        )
    if isinstance(base, float) and isinstance(exponent, float) and base < 0 and exponent % 1:
        raise InputError(f"{base:g} to the power {exponent:g} is not a real number")
    if (
        isinstance(exponent, float)
        and exponent % 2 == 1
        and _may_be_negative(base)
        and base != LAPLACE
    ):
        cause = "an odd power of a negative number is negative here, and positive in plain ngspice"
        if doubt:
            raise InputError(f"{cause}; write it as a product, or with abs()")
        warn(cause)
    return _applied("**", base, exponent)


def _checked_sibling(
    tree: tuple[Any, ...], leaf: Callable[[Any], Expression], warn: Callable[[str], None]
) -> Expression:
    """`("sibling", tree, name)`: a name in a call's argument that the same call also sets."""
    value = simplify(tree[1], leaf, warn)
    try:
        outer = leaf(tree[2])
    except InputError:
        return value
    if outer != value:
        raise InputError(
            f"`{tree[2]}` is both a parameter here and a value on this line: ngspice takes the "
            "line's, and other simulators the parameter; rename the parameter"
        )
    return value


def write(tree: Expression, *, behavioural: bool = False, level: int = 0) -> str:
    """`tree` as ngspice reads it: in a B source if `behavioural`, and else in a parameter."""
    if isinstance(tree, float):
        return f"({tree:.15g})" if tree < 0 and level else f"{tree + 0.0:.15g}"
    if isinstance(tree, str):
        return tree
    operation, *operands = tree
    if operation in SIGNALS:
        return f"{operation}({','.join(operands).removesuffix(',0')})"
    if operation in ("nominal", "unsure", "sibling"):
        return write(operands[0], behavioural=behavioural, level=level)
    if operation == "**" and behavioural:
        return write(_behavioural_power(*operands), behavioural=True, level=level)
    written = functools.partial(write, behavioural=behavioural)
    if operation == "?":
        test, chosen, other = (written(operand, level=9) for operand in operands)
        return f"({test} ? {chosen} : {other})"
    if own := _LEVELS.get(operation):
        is_arithmetic = own >= _LEVELS["+"]
        left = written(operands[0], level=own if is_arithmetic else 9)
        text = f"{left}{operation}{written(operands[1], level=own + 1 if is_arithmetic else 9)}"
        return text if is_arithmetic and own >= level else f"({text})"
    return f"{'pow' if operation == '**' else operation}({','.join(map(written, operands))})"


def _behavioural_power(base: Expression, exponent: Expression) -> Expression:
    """In a B source `pwr` keeps the sign in every mode of ngspice, and `pow` does not."""
    if exponent == 2:
        return "*", base, base
    if isinstance(exponent, float):
        return "pwr", base if exponent % 2 == 1 else ("abs", base), exponent
    is_odd = formula("y-2*floor(y/2)==1", "y", exponent)
    return "pwr", ("?", is_odd, base, ("abs", base)), exponent


def is_finite(tree: Expression) -> bool:
    return all(math.isfinite(branch) for branch in walk(tree) if isinstance(branch, float))
