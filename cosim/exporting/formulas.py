"""The field's formulas for a harvester, fitted in decibels, with their Python and MATLAB."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import expit

from cosim.harvesters.base import Array, Harvester, checked_power_w
from cosim.harvesters.formulas import fit_logistic
from link.units import w_to_dbm

_TINY = 1e-300
_RATIONAL_STARTS = (0.1, 0.35, 0.65, 0.9)


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Harvester):
    """A formula that `fit_curve` fitted. Like any `Harvester`, it is called with RF watts.

    Attributes
    ----------
    name, equation : str
        The formula's name, and its equation as text.
    coefficients : mapping
        Numbers or lists in SI units. Polynomials have their highest power first.
    function : callable
        ``function(rf_w, **coefficients)`` evaluates the bare formula.
    python, matlab : str
        The formula as an expression in the coefficients and ``x``, the RF power in watts.
    valid_w : tuple of float or None
        The RF powers in watts between which the formula is evaluated. Above them the output is
        constant, and below them it follows the square law.
    is_off_below : bool
        Whether the output is zero below `valid_w` instead.
    """

    name: str = field()
    equation: str
    coefficients: Mapping[str, float | list[float]]
    function: Callable[..., Array]
    python: str
    matlab: str
    valid_w: tuple[float, float] | None = None
    is_off_below: bool = False

    def __post_init__(self) -> None:
        corners = [*(self.valid_w or ()), *np.atleast_1d(self.coefficients.get("knots_w", ()))]
        vars(self)["breaks_w"] = np.unique(corners)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.equation}>"

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        power_w = checked_power_w(rf_power_w)
        if self.valid_w is None:
            return self.function(power_w, **self.coefficients)
        inside_w = np.clip(power_w, *self.valid_w)
        share = np.minimum(power_w / inside_w, 1)
        output_w = np.maximum(self.function(inside_w, **self.coefficients), 0)
        return output_w * (np.floor(share) if self.is_off_below else share**2)


def _linear(x: Array, efficiency: float) -> Array:
    return efficiency * x


def _logistic(x: Array, M: float, a: float, b: float) -> Array:
    return M * -np.expm1(-a * x) * expit(a * (x - b))


def _piecewise(x: Array, knots_w: ArrayLike, outputs_w: ArrayLike) -> Array:
    return np.interp(x, np.asarray(knots_w), np.asarray(outputs_w))


def _polynomial(x: Array, c: ArrayLike) -> Array:
    return np.polyval(np.asarray(c), x)


def _in_dbm(x: Array, c: ArrayLike) -> Array:
    return x * _polynomial(w_to_dbm(x), c)


def _rational(x: Array, c: ArrayLike, d: ArrayLike) -> Array:
    return _polynomial(x, c) / _polynomial(x, d)


def logistic(name: str, M: float, a: float, b: float) -> Formula:
    """With the letters of Boshkovska et al., IEEE Commun. Lett. 19(12), 2015, and no check."""
    return Formula(
        name,
        "M (1 - exp(-a P)) / (1 + exp(-a (P - b)))",
        {"M": M, "a": a, "b": b},
        _logistic,
        "M * -np.expm1(-a * x) * np.exp(-np.logaddexp(0, -a * (x - b)))",
        "M .* -expm1(-a .* x) ./ (1 + exp(-a .* (x - b)))",
    )


def _in_decibels(
    model: Callable[[Array], Array], output_w: Array, starts: list[Array], **bounds: tuple
) -> Array:
    """The best of the least-squares fits of log output from each start."""

    def misses(values: Array) -> Array:
        return np.log(np.maximum(model(values), _TINY) / output_w)

    fits = [least_squares(misses, start, max_nfev=200, **bounds) for start in starts]
    return min(fits, key=lambda fit: fit.cost).x


def _series(basis: Array, output_w: Array, level: Array) -> Array:
    """The weights of the columns of `basis`. `level` are weights whose sum is positive."""
    # Orthogonal columns, since powers of a range of several decades are nearly dependent.
    left, sizes, right = np.linalg.svd(basis / output_w[:, None], full_matrices=False)
    starts = [sizes * (right @ level), left.sum(axis=0)]
    return right.T @ (
        _in_decibels(lambda values: left @ values, np.ones(len(left)), starts) / sizes
    )


def fit_linear(input_w: Array, output_w: Array, order: int) -> Formula:
    efficiency = float(np.exp(np.mean(np.log(output_w / input_w))))
    code = "efficiency * x"
    return Formula("linear", "efficiency P", {"efficiency": efficiency}, _linear, code, code)


def fit_s_curve(input_w: Array, output_w: Array, order: int) -> Formula:
    found = fit_logistic(input_w, output_w, most_output_w=1e3 * output_w.max())[0]
    return logistic("logistic", found.saturation_w, found.steepness_per_w, found.knee_w)


def fit_piecewise(input_w: Array, output_w: Array, order: int) -> Formula:
    log_in, log_out = np.log(input_w), np.log(output_w)

    def corners(values: Array) -> tuple[Array, Array]:
        # The steps between knots as shares of the range, so that they keep their order.
        shares = np.append(0, np.cumsum(np.exp(values[:order])))
        knots_w = np.exp(log_in[0] + np.ptp(log_in) * shares / shares[-1])
        return np.r_[input_w[0], knots_w[1:-1], input_w[-1]], np.exp(values[order:])

    def start(crowding: float) -> Array:
        steps = crowding * np.linspace(-1, 1, order)
        knots_w = corners(np.append(steps, 0))[0]
        return np.append(steps, np.interp(np.log(knots_w), log_in, log_out))

    reach = np.r_[np.full(order, 6), np.full(order + 1, np.inf)]
    starts = [start(crowding) for crowding in (0, -1, 1)]
    best = _in_decibels(
        lambda v: _piecewise(input_w, *corners(v)), output_w, starts, bounds=(-reach, reach)
    )
    knots_w, outputs_w = corners(best)
    return Formula(
        "piecewise-linear",
        "straight lines through (knots_w, outputs_w)",
        {"knots_w": knots_w.tolist(), "outputs_w": outputs_w.tolist()},
        _piecewise,
        "np.interp(x, knots_w, outputs_w)",
        "interp1(knots_w, outputs_w, x)",
    )


def fit_polynomial(input_w: Array, output_w: Array, order: int) -> Formula:
    top_w, exponents = input_w[-1], np.arange(order, -1, -1)
    level = (exponents == 1) * top_w * np.median(output_w / input_w)
    c = _series((input_w[:, None] / top_w) ** exponents, output_w, level) / top_w**exponents
    return Formula(
        "polynomial", "c(P)", {"c": c.tolist()}, _polynomial, "np.polyval(c, x)", "polyval(c, x)"
    )


def fit_polynomial_dbm(input_w: Array, output_w: Array, order: int) -> Formula:
    exponents = np.arange(order, -1, -1)
    basis = input_w[:, None] * (w_to_dbm(input_w)[:, None] / 30) ** exponents
    c = _series(basis, output_w, (exponents == 0) * np.median(output_w / input_w)) / 30.0**exponents
    return Formula(
        "polynomial-dbm",
        "P c(P in dBm)",
        {"c": c.tolist()},
        _in_dbm,
        "x * np.polyval(c, 10 * np.log10(x) + 30)",
        "x .* polyval(c, 10 * log10(x) + 30)",
    )


def fit_rational(input_w: Array, output_w: Array, order: int) -> Formula:
    exponents = np.arange(order, 0, -1)

    def sides(logs: Array) -> tuple[Array, Array]:
        # No coefficient is negative, so there is no pole at any power.
        return np.append(np.exp(logs[:order]), 0), np.append(np.exp(logs[order:]), 1)

    def start(place: float) -> Array:
        at = int(place * (len(input_w) - 1))
        scales = -exponents * np.log(input_w[at])
        return np.append(np.log(output_w[at]) + scales, scales)

    starts = [start(place) for place in _RATIONAL_STARTS]
    bounds = np.min(starts, axis=0) - 40, np.max(starts, axis=0) + 40
    best = _in_decibels(lambda v: _rational(input_w, *sides(v)), output_w, starts, bounds=bounds)
    c, d = (side.tolist() for side in sides(best))
    code = "np.polyval(c, x) / np.polyval(d, x)", "polyval(c, x) ./ polyval(d, x)"
    return Formula("rational", "c(P) / d(P)", {"c": c, "d": d}, _rational, *code)


FITS: dict[str, Callable[[Array, Array, int], Formula]] = {
    "linear": fit_linear,
    "logistic": fit_s_curve,
    "piecewise-linear": fit_piecewise,
    "polynomial": fit_polynomial,
    "polynomial-dbm": fit_polynomial_dbm,
    "rational": fit_rational,
}
"""Each takes rising powers, positive outputs, and the degree or the number of pieces."""
HOLD_EVERYWHERE = ("linear", "logistic")
