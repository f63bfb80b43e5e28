"""A harvester's table and formulas as a Python module and a MATLAB function."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from cosim.exporting.formulas import Formula

FORMAT_VERSION = 1


def identifier(name: str) -> str:
    """A formula's name as that of a function or a column."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").lower()


def _comment(mark: str, text: str, indent: str = "") -> list[str]:
    # A name may come from a user's file, so it keeps no line break and no other control.
    plain = re.sub(r"[^ -~]", "?", text)
    return [f"{indent}{mark} {line}" for line in textwrap.wrap(plain, 90)]


def _heading(mark: str, title: str) -> list[str]:
    return _comment(mark, f"Made by cosim curve (format {FORMAT_VERSION}): {title}.") + _comment(
        mark, "Each model takes the available RF power in watts, and gives the DC power in watts."
    )


def _value(value: float | Sequence[float], line_break: str) -> str:
    if not isinstance(value, Sequence):
        return repr(float(value))
    return "[" + line_break.join(textwrap.wrap(", ".join(repr(float(v)) for v in value), 80)) + "]"


def python_source(title: str, formulas: Sequence[Formula], notes: Mapping[str, str]) -> str:
    """A function for each formula, which needs only NumPy."""
    lines = [*_heading("#", title), "import numpy as np"]
    for formula in formulas:
        lines += ["", "", f"def {identifier(formula.name)}(rf_power_w):"]
        lines += _comment("#", notes[formula.name], "    ")
        lines += [
            f"    {name} = " + _value(value, "\n        ")
            for name, value in formula.coefficients.items()
        ]
        if formula.valid_w is None:
            lines += ["    x = np.asarray(rf_power_w, dtype=float)", f"    return {formula.python}"]
            continue
        low_w, high_w = map(float, formula.valid_w)
        below = "(share >= 1)" if formula.is_off_below else "share**2"
        lines += [
            f"    x = np.clip(np.asarray(rf_power_w, dtype=float), {low_w!r}, {high_w!r})",
            "    share = np.minimum(rf_power_w / x, 1)",
            f"    return np.maximum({formula.python}, 0) * {below}",
        ]
    return "\n".join(lines) + "\n"


def matlab_source(title: str, formulas: Sequence[Formula], notes: Mapping[str, str]) -> str:
    """`harvester_curve(rf_power_w, model)`, for MATLAB and Octave. The first is the default."""
    lines = ["function dc_power_w = harvester_curve(rf_power_w, model)", *_heading("%", title)]
    lines += [f"if nargin < 2, model = '{identifier(formulas[0].name)}'; end", "switch model"]
    for formula in formulas:
        lines += [
            f"  case '{identifier(formula.name)}'",
            *_comment("%", notes[formula.name], "    "),
        ]
        lines += [
            f"    {name} = " + _value(value, " ...\n        ") + ";"
            for name, value in formula.coefficients.items()
        ]
        if formula.valid_w is None:
            lines += ["    x = rf_power_w;", f"    dc_power_w = {formula.matlab};"]
            continue
        low_w, high_w = map(float, formula.valid_w)
        below = "(share >= 1)" if formula.is_off_below else "share .^ 2"
        lines += [
            f"    x = min(max(rf_power_w, {low_w!r}), {high_w!r});",
            "    share = min(rf_power_w ./ x, 1);",
            f"    dc_power_w = max({formula.matlab}, 0) .* {below};",
        ]
    lines += ["  otherwise", "    error('There is no model %s.', model);", "end", "end"]
    return "\n".join(lines) + "\n"
