"""Adaptive transversal filters: LMS, normalised LMS, RLS and the constant-modulus algorithm."""

from collections.abc import Sized
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_choice, require_count, require_positive, require_within
from link.equalisers.filters import MOST_TAPS, excerpt, nearest
from link.errors import InputError
from link.kernels import kernel

RULES = ("lms", "nlms", "cma", "rls")
_NLMS, _CMA = RULES.index("nlms"), RULES.index("cma")
_MOST_UNROLLED = 16
_SYMMETRY_PERIOD = 32
INITIAL_INVERSE = 100.0


@dataclass(frozen=True)
class Adapted:
    outputs: NDArray
    """The estimate of each symbol, made before the update that uses it."""
    weights: NDArray
    inverse: NDArray | None = None
    """The inverse correlation matrix of RLS, for a later call to go on from."""


@kernel
def _descend(
    padded: NDArray,
    sent: NDArray,
    points: NDArray,
    rule: int,
    step: float,
    size: Sized,
    weights: NDArray,
    outputs: NDArray,
) -> None:
    """Stochastic gradient descent, with `weights` oldest first and len(`size`) of them."""
    taps, w = len(size), weights.copy()
    second, fourth, is_real = 1e-300, 0.0, True
    for point in points:
        second, fourth = second + abs(point) ** 2, fourth + abs(point) ** 4
        is_real = is_real and point.imag == 0
    y = 0 * w[0]
    for k in range(taps):
        y += w[k] * padded[k]
    for n in range(outputs.size):
        x = padded[n:]
        outputs[n] = y
        # The next output is w·x' + step · error · (x*·x'). Neither sum has to wait for this error.
        ahead = overlap = 0 * w[0]
        for k in range(taps):
            ahead += w[k] * x[k + 1]
            overlap += np.conj(x[k]) * x[k + 1]
        if rule == _CMA:
            # A real constellation has a constant modulus in any mix of two of its symbols by j.
            y = (y + np.conj(y)) / 2 if is_real else y
            error = y * (fourth / second - (y * np.conj(y)).real)
            error *= 1 / max(1.0, (error * np.conj(error)).real ** 0.5)
        else:
            error = (sent[n] if sent.size else points[nearest(y, points)]) - y
        if rule == _NLMS:
            energy = 1e-6
            for k in range(taps):
                energy += (x[k] * np.conj(x[k])).real
            error *= 1 / energy
        error *= step
        y = ahead + error * overlap
        for k in range(taps):
            w[k] += error * np.conj(x[k])
    for k in range(taps):
        weights[k] = w[k]


@kernel
def _recurse(
    padded: NDArray,
    sent: NDArray,
    points: NDArray,
    forgetting: float,
    size: Sized,
    inverse: NDArray,
    weights: NDArray,
    outputs: NDArray,
) -> None:
    """Recursive least squares, laid out as `_descend` is."""
    taps = len(size)
    w, p, gain = weights.copy(), inverse.copy().reshape(-1), np.empty_like(weights)
    for n in range(outputs.size):
        x = padded[n:]
        y, power = 0 * w[0], forgetting
        for i in range(taps):
            total = 0 * w[0]
            for j in range(taps):
                total += p[i * taps + j] * np.conj(x[j])
            gain[i] = total
            y += w[i] * x[i]
            power += (total * x[i]).real
        outputs[n] = y
        error = (sent[n] if sent.size else points[nearest(y, points)]) - y
        # Forgetting stops while nothing excites the filter, or the matrix would overflow.
        share, growth = 1 / power, 1 / forgetting if p[0].real < 1e8 else 1.0
        for i in range(taps):
            w[i] += gain[i] * (error * share)
            scaled = gain[i] * (share * growth)
            for j in range(taps):
                p[i * taps + j] = p[i * taps + j] * growth - scaled * np.conj(gain[j])
        # Rounding breaks the symmetry, and forgetting amplifies the break without limit.
        if n % _SYMMETRY_PERIOD == 0:
            for i in range(taps):
                for j in range(i + 1):
                    mean = (p[i * taps + j] + np.conj(p[j * taps + i])) * 0.5
                    p[i * taps + j], p[j * taps + i] = mean, np.conj(mean)
    for i in range(taps):
        weights[i] = w[i]
        for j in range(taps):
            inverse[i, j] = p[i * taps + j]


def adapt(
    rule: str,
    received: ArrayLike,
    sent: ArrayLike | None = None,
    *,
    weights: ArrayLike,
    delay: int,
    step: float = 0.01,
    forgetting: float = 0.999,
    inverse: NDArray | None = None,
    points: ArrayLike = (),
) -> Adapted:
    """One pass of an adaptive filter over real or complex samples, one update for each symbol.

    Parameters
    ----------
    rule
        "lms" adds step · error · x* to the weights, and "nlms" divides that by |x|². "rls" uses
        `forgetting`, from `inverse` (100·I by default). "cma" is blind: it needs only `points`.
    sent
        The symbols to train on. Without them the filter follows its own decisions among `points`.
    weights, delay
        Where to start. The estimate of sent[n] is Σ weights[k] · received[n + delay − k].
    """
    require_choice(RULES, rule=rule)
    require_positive(step=step)
    require_within(0.5, 1, forgetting=forgetting)
    given = [np.asarray(x) for x in (received, () if sent is None else sent, points, weights)]
    if any(x.ndim != 1 for x in given):
        raise InputError("received, sent, points and weights must be one-dimensional")
    kind = complex if any(map(np.iscomplexobj, given)) else float
    samples, known, alphabet, start = (np.require(x, kind, ["C", "W"]) for x in given)
    require_count(MOST_TAPS, taps=len(start))
    if not alphabet.size and (rule == "cma" or not known.size):
        raise InputError(f"{rule} needs the constellation's points, having no symbols to train on")

    taps, outputs = len(start), np.empty(len(known) or len(samples), kind)
    padded, w = excerpt(samples, delay - taps + 1, len(outputs) + taps), start[::-1].copy()
    # A tuple's length is part of its type, so the loops of a short real filter compile unrolled.
    size = (0,) * taps if kind is float and taps <= _MOST_UNROLLED else np.empty(taps)
    if rule == "rls":
        inverse = INITIAL_INVERSE * np.eye(taps) if inverse is None else inverse
        if inverse.shape != (taps, taps):
            raise InputError(f"inverse must be {taps} × {taps}, got {inverse.shape}")
        inverse = np.array(inverse, kind, order="C")
        _recurse(padded, known, alphabet, float(forgetting), size, inverse, w, outputs)
    else:
        _descend(padded, known, alphabet, RULES.index(rule), float(step), size, w, outputs)
    if not np.all(np.abs(w) < 1e30):
        raise InputError(f"{rule} diverged: the step is too large, or a sample is not finite")
    return Adapted(outputs, w[::-1].copy(), inverse)
