"""`cosim.fit_curve`: a harvester as a table and as the field's formulas, with their errors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.exporting.formulas import FITS, HOLD_EVERYWHERE, Formula, logistic
from cosim.exporting.source import identifier, matlab_source, python_source
from cosim.harvesters.base import Array, Harvester
from cosim.harvesters.described import as_harvester
from cosim.lists import Values, as_values
from link.brief import brief, brief_html
from link.checks import require_choice, require_count, require_positive
from link.units import dbm_to_w, to_db, w_to_dbm

MOST_POWERS, HIGHEST_ORDER = 2000, 12
_EVERYWHERE_W = dbm_to_w(np.linspace(-80, 50, 2601))
_FINER = 4


@dataclass(frozen=True, kw_only=True, repr=False)
class CurveFits:
    """A harvester's curve as a table and as fitted formulas, as `fit_curve` returns it.

    Attributes
    ----------
    name : str
        The harvester's name.
    table : DataFrame
        As ``curve.csv``: ``input_dbm``, ``input_w``, ``output_w``, ``pce``, and each formula's
        output in watts.
    errors : DataFrame
        As ``formulas.csv``: for each ``formula``, its errors ``rms_db`` and ``worst_db``,
        ``worst_at_dbm``, its ``equation`` and ``coefficients``, and its ``peak_pce`` between -80
        and 50 dBm. ``is_physical`` is false if that peak is above 1.
    formulas : dict of Formula
        Each formula by name. ``"table"`` interpolates the samples.
    python : str
        The source of ``harvester_curve.py``, which has ``table(rf_power_w)`` and a function for
        each formula, and needs only NumPy.
    matlab : str
        The source of ``harvester_curve.m``. Call it as ``harvester_curve(rf_power_w, 'rational')``;
        the default is ``'table'``. It is tested in Octave 10.
    warnings : tuple of str
        Reasons to doubt the fits, such as powers outside the measured range.
    """

    name: str
    table: pd.DataFrame
    errors: pd.DataFrame
    formulas: dict[str, Formula]
    python: str
    matlab: str
    warnings: tuple[str, ...]
    __repr__ = brief
    _repr_html_ = brief_html


def _joined(x: Array, input_dbm: list[float], pce: list[float]) -> Array:
    return x * np.interp(w_to_dbm(x), input_dbm, pce)


def _table(harvest: Harvester, input_w: Array) -> Formula:
    """With the harvester's own corners among the samples, so that it is followed exactly."""
    corners_w = harvest.breaks_w[(harvest.breaks_w > input_w[0]) & (harvest.breaks_w < input_w[-1])]
    dbm = np.unique(w_to_dbm(np.append(input_w, corners_w)).round(9))
    return Formula(
        "table",
        "P pce(P in dBm), with straight lines between samples",
        {"input_dbm": dbm.tolist(), "pce": (harvest(dbm_to_w(dbm)) / dbm_to_w(dbm)).tolist()},
        _joined,
        "x * np.interp(10 * np.log10(x) + 30, input_dbm, pce)",
        "x .* interp1(input_dbm, pce, 10 * log10(x) + 30, 'linear', 'extrap')",
        (input_w[0], input_w[-1]),
    )


def _judge(formula: Formula, input_w: Array, output_w: Array) -> dict[str, Any]:
    with np.errstate(divide="ignore"):
        errors_db = to_db(formula(input_w) / output_w)
    worst, peak = np.abs(errors_db).argmax(), float(np.max(formula(_EVERYWHERE_W) / _EVERYWHERE_W))
    listed = (
        f"{name} = " + ", ".join(f"{number:.10g}" for number in np.ravel(value))
        for name, value in formula.coefficients.items()
    )
    return {
        "formula": formula.name,
        "rms_db": float(np.sqrt(np.mean(errors_db**2))),
        "worst_db": float(errors_db[worst]),
        "worst_at_dbm": float(w_to_dbm(input_w[worst]).round(6)),
        "peak_pce": peak,
        "is_physical": peak <= 1 + 1e-6,
        "equation": formula.equation,
        "coefficients": "" if formula.name == "table" else "; ".join(listed),
    }


def _doubts(harvest: Harvester, input_w: Array, is_on: np.ndarray) -> list[str]:
    found = list(harvest.warnings)
    if harvest.span_w and not (
        harvest.span_w[0] <= 1.001 * input_w[0] and input_w[-1] <= 1.001 * harvest.span_w[1]
    ):
        low_dbm, high_dbm = w_to_dbm(harvest.span_w)
        found.append(
            f"The harvester is known only from {low_dbm:.4g} to {high_dbm:.4g} dBm. Below that the "
            "curve is the square law, and above it a constant."
        )
    if not is_on.all():
        low_dbm, high_dbm = w_to_dbm(input_w[is_on][[0, -1]])
        found.append(
            f"The harvester gives nothing at {np.sum(~is_on)} of the powers, where no error in dB "
            f"exists. The fits and their errors cover the others, "
            f"from {low_dbm:g} to {high_dbm:g} dBm."
        )
    if len(edges_w := harvest.overstress_edges_w()) and edges_w[0] < input_w[-1]:
        first_dbm = w_to_dbm(max(edges_w[0], input_w[0]))
        found.append(f"From {first_dbm:.1f} dBm a device is past its voltage rating.")
    return found


def fit_curve(
    harvester: Harvester | Callable[[Any], Any],
    input_dbm: Values = "-30:0:0.5",
    *,
    formulas: Sequence[str] | str = tuple(FITS),
    order: int = 3,
    baselines: Mapping[str, Sequence[float]] | None = None,
) -> CurveFits:
    r"""Fit the usual harvester models to a harvester, by least squares in decibels.

    With :math:`P` the available RF power in watts, and :math:`c` and :math:`d` polynomials of
    degree `order`, the DC power is:

    - ``linear``: :math:`\eta P`.
    - ``logistic``: :math:`M (1 - e^{-aP}) / (1 + e^{-a(P - b)})`, held under an efficiency of 1;
      see `LogisticHarvester`.
    - ``piecewise-linear``: `order` straight pieces in watts, whose knots are fitted too.
    - ``polynomial``: :math:`c(P)`.
    - ``polynomial-dbm``: :math:`P \, c(P_\mathrm{dBm})`.
    - ``rational``: :math:`c(P) / d(P)`, with :math:`c(0) = 0`, :math:`d(0) = 1` and no negative
      coefficient, so that it has no pole.

    Parameters
    ----------
    harvester : Harvester or callable
        From RF watts to DC watts, such as `cosim.harvester` returns.
    input_dbm : array_like or str, default "-30:0:0.5"
        The powers to tabulate and to fit, each with the same weight: up to 2,000, from -80 to
        50 dBm.
    formulas : str or sequence of str, optional
        Those of the names above to fit. By default all.
    order : int, default 3
        The polynomials' degree and the number of straight pieces, up to 12.
    baselines : mapping, optional
        Published logistic sets by name, each as (M, a, b) in W, 1/W and W. They are compared as
        they are, and are marked if they give more power out than in.

    Returns
    -------
    CurveFits
        The table, the formulas with their errors, and their source for Python and MATLAB.

    Notes
    -----
    The errors are taken on a grid four times as fine as `input_dbm`, and hold over that range only.
    Powers at which the harvester gives nothing have no error in dB, so they are left out with a
    warning.

    The linear and logistic formulas can be evaluated at any power. The others are constant above
    the range. Below it they follow the square law, or are zero if the range starts where the
    harvester is off.

    Examples
    --------
    >>> fits = fit_curve(lambda rf_w: 0.5 * rf_w, formulas="linear")
    >>> round(fits.formulas["linear"].coefficients["efficiency"], 6)
    0.5
    """
    harvest, dbm = as_harvester(harvester), np.unique(as_values("input_dbm", input_dbm))
    names = [
        name.strip().lower()
        for name in (formulas.split(",") if isinstance(formulas, str) else formulas)
    ]
    require_count(HIGHEST_ORDER, order=order)
    for name in names:
        require_choice(tuple(FITS), formula=name)
    if len(dbm) > MOST_POWERS or not -80 <= dbm[0] <= dbm[-1] <= 50:
        raise InputError(f"input_dbm takes up to {MOST_POWERS:,} powers from -80 to 50 dBm")
    input_w = dbm_to_w(dbm)
    output_w = harvest(input_w)
    if (is_on := output_w > 0).sum() <= 2 * order + 1:
        raise InputError(
            f"{harvest.name} delivers power at {is_on.sum()} of the powers, and fits of order "
            f"{order} need {2 * order + 2}: give a range in finer steps, such as -30:0:0.5"
        )
    on_w, valid_w = input_w[is_on], tuple(input_w[is_on][[0, -1]])
    found = {"table": _table(harvest, input_w)}
    for name in names:
        found[name] = FITS[name](on_w, output_w[is_on], order)
        if name not in HOLD_EVERYWHERE:
            found[name] = replace(found[name], valid_w=valid_w, is_off_below=not is_on[0])
    for label, values in (baselines or {}).items():
        if len(values) != 3 or identifier(name := f"published {label}") in map(identifier, found):
            raise InputError(
                f"the baseline {label} needs a name of its own, and three numbers M, a, b"
            )
        require_positive(**dict(zip("Mab", values, strict=True)))
        found[name] = logistic(name, *map(float, values))

    # Also between the powers that were fitted, where a formula of high order may swing.
    fine_w = dbm_to_w(
        np.interp(np.arange(0, len(dbm) - 0.999, 1 / _FINER), np.arange(len(dbm)), dbm)
    )
    fine_w = fine_w[(np.interp(fine_w, input_w, is_on) >= 1) & (harvest(fine_w) > 0)]
    errors = pd.DataFrame([_judge(formula, fine_w, harvest(fine_w)) for formula in found.values()])
    warnings, notes = _doubts(harvest, input_w, is_on), {}
    for row in errors.to_dict("records"):
        notes[row["formula"]] = (
            f"{row['equation']}. Off by {row['rms_db']:.2f} dB RMS, "
            f"and {row['worst_db']:+.2f} dB at worst."
        )
        if not row["is_physical"]:
            text = f"gives more power out than in, up to {row['peak_pce']:.3g} times as much"
            warnings.append(f"The curve {row['formula']} {text}. It is only a baseline.")
            notes[row["formula"]] += f" NOT PHYSICAL: it {text}."
    columns = {
        "input_dbm": dbm,
        "input_w": input_w,
        "output_w": output_w,
        "pce": output_w / input_w,
    }
    columns |= {
        f"{identifier(name)}_w": one(input_w) for name, one in found.items() if name != "table"
    }
    title = f"{harvest.name}, from {dbm[0]:g} to {dbm[-1]:g} dBm"
    return CurveFits(
        name=harvest.name,
        table=pd.DataFrame(columns),
        errors=errors,
        formulas=found,
        python=python_source(title, list(found.values()), notes),
        matlab=matlab_source(title, list(found.values()), notes),
        warnings=tuple(warnings),
    )
