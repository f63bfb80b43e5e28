"""Long linear predictors that take lost samples exactly.

Noise is white, so the best prediction of the next sample is also that of the next gain. Samples are
taken as autoregressive. The lost ones within the predictor's reach are then the only unknowns, and
a Kalman filter on just those costs nothing while none is lost.
"""

import numpy as np
from numpy.typing import NDArray

from link.kernels import kernel
from link.prediction.streams import Gains, Reals

Integers = NDArray[np.int64]


@kernel
def _levinson(correlation: Gains, order: int, weights: Reals, variances: Reals) -> None:
    """Fill weights (rows, 2, taps), oldest sample first, with real and imaginary parts apart."""
    taps = weights.shape[2]
    a, before = np.zeros(order, np.complex128), np.zeros(order, np.complex128)
    for row in range(len(correlation)):
        r = correlation[row]
        error = r[0].real
        if not error > 0:
            continue
        for n in range(order):
            rest = r[n + 1]
            for k in range(n):
                rest -= a[k] * r[np.uint64(n - k)]
                before[k] = a[k]
            reflection = rest * (1 / error)
            for k in range(n):
                a[k] -= reflection * before[np.uint64(n - 1 - k)].conjugate()
            a[n] = reflection
            error *= 1 - reflection.real**2 - reflection.imag**2
        variances[row] = error
        for k in range(taps):
            value = a[k] if k < order else 0j
            weights[row, 0, taps - 1 - k], weights[row, 1, taps - 1 - k] = value.real, value.imag


@kernel
def _run(
    observed: Gains,
    now: int,
    end: int,
    weights: Reals,
    variances: Reals,
    past: Reals,
    counts: Integers,
    times: Integers,
    spread: Reals,
    out: Gains,
) -> None:
    """`past[:, :, end]` takes the sample of time `now`. `spread` is the lost ones' covariance."""
    taps = weights.shape[2]
    wr, wi, cr, ci = np.empty(taps + 1), np.empty(taps + 1), np.empty(taps + 1), np.empty(taps + 1)
    for row in range(len(observed)):
        ar, ai, xr, xi = weights[row, 0], weights[row, 1], past[row, 0], past[row, 1]
        pr, pi, when, count = spread[row, 0], spread[row, 1], times[row], counts[row]
        for t in range(observed.shape[1] + 1):
            at, time = end + t, now + t
            first = np.uint64(at - taps)
            real, imag = 0.0, 0.0
            for k in range(np.uint64(taps)):
                real += ar[k] * xr[first + k] - ai[k] * xi[first + k]
                imag += ar[k] * xi[first + k] + ai[k] * xr[first + k]
            if t:
                out[row, t - 1] = complex(real, imag)
            if t == observed.shape[1]:
                break

            for i in range(count):
                wr[i], wi[i] = ar[when[i] - time + taps], ai[when[i] - time + taps]
            variance = variances[row]
            for i in range(count):
                u, v = 0.0, 0.0
                for j in range(count):
                    u += pr[i, j] * wr[j] + pi[i, j] * wi[j]
                    v += pi[i, j] * wr[j] - pr[i, j] * wi[j]
                cr[i], ci[i] = u, v
                variance += wr[i] * u - wi[i] * v
            variance = max(variance, variances[row])

            sample = observed[row, t]
            if np.isnan(sample):
                xr[at], xi[at] = real, imag
                for i in range(count):
                    pr[i, count], pi[i, count] = cr[i], ci[i]
                    pr[count, i], pi[count, i] = cr[i], -ci[i]
                pr[count, count], pi[count, count], when[count] = variance, 0.0, time
                count += 1
            else:
                xr[at], xi[at] = sample.real, sample.imag
                real, imag = sample.real - real, sample.imag - imag
                for i in range(count):
                    u, v = cr[i] / variance, ci[i] / variance
                    xr[when[i] - time + at] += u * real - v * imag
                    xi[when[i] - time + at] += u * imag + v * real
                    for j in range(count):
                        pr[i, j] -= u * cr[j] + v * ci[j]
                        pi[i, j] -= v * cr[j] - u * ci[j]

            for i in range(count):
                if when[i] == time - taps:  # Out of reach: the last in the list takes its place.
                    count -= 1
                    when[i] = when[count]
                    for j in range(count + 1):
                        pr[i, j], pi[i, j] = pr[count, j], pi[count, j]
                    for j in range(count):
                        pr[j, i], pi[j, i] = pr[j, count], pi[j, count]
                    break
        counts[row] = count


class Autoregression:
    """A predictor of `taps` for each row. It keeps `memory` samples, with the lost ones filled in.

    Until it is given a correlation, it is a short running average for samples of about unit power.
    """

    def __init__(self, rows: int, taps: int, memory: int = 0) -> None:
        self.taps = taps
        self._memory = self._end = max(memory, taps)
        self._now = 0
        self._weights, self._variances = np.zeros((rows, 2, taps)), np.full(rows, 0.1)
        self._weights[:, 0] = 0.5 ** np.arange(taps, 0, -1)
        self._past = np.zeros((rows, 2, 2 * self._memory))
        self._counts, self._times = np.zeros(rows, np.int64), np.zeros((rows, taps + 1), np.int64)
        self._spread = np.zeros((rows, 2, taps + 1, taps + 1))

    def design(self, correlation: Gains) -> None:
        """Adopt the samples' correlation (rows, lags + 1), noise included. Skip rows of 0."""
        order = min(self.taps, correlation.shape[1] - 1)
        _levinson(np.ascontiguousarray(correlation, complex), order, self._weights, self._variances)

    def recent(self, steps: int) -> Gains:
        """The last samples, with shape (rows, steps)."""
        parts = self._past[:, :, self._end - steps : self._end]
        return parts[:, 0] + 1j * parts[:, 1]

    def advance(self, observed: Gains) -> Gains:
        """The predictions after each of the next samples (rows, steps)."""
        memory, steps = self._memory, observed.shape[1]
        if steps > memory:
            parts = np.split(observed, range(memory, steps, memory), axis=1)
            return np.hstack([self.advance(part.copy()) for part in parts])
        if self._end + steps > 2 * memory:
            self._past[:, :, :memory] = self._past[:, :, self._end - memory : self._end]
            self._end = memory
        out = np.empty_like(observed)
        _run(
            observed, self._now, self._end, self._weights, self._variances, self._past,
            self._counts, self._times, self._spread, out,
        )  # fmt: skip
        self._now += steps
        self._end += steps
        return out
