"""The inner loops of harmonic balance: spline look-ups and the Jacobian."""

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_compiled
def _basis(knots: np.ndarray, size: int, x: float, out: np.ndarray) -> tuple[int, float]:
    """Fill `out` with the four cubic B-splines at `x`, and their slopes (de Boor's recurrence).

    Returns the index of the first, and how far `x` lies outside the table.
    """
    inside = min(max(x, knots[3]), knots[size])
    low, high = 3, size
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= inside:
            low = middle
        else:
            high = middle
    out[0, 0] = 1.0
    for degree in range(1, 4):
        carried = carried_slope = 0.0
        for j in range(degree):
            left, right = knots[low + 1 + j - degree], knots[low + 1 + j]
            share = out[0, j] / (right - left)
            out[0, j] = carried + (right - inside) * share
            out[1, j] = carried_slope - degree * share
            carried, carried_slope = (inside - left) * share, degree * share
        out[0, degree], out[1, degree] = carried, carried_slope
    return low - 3, x - inside


@_compiled
def look_up(
    knots: np.ndarray, coefficients: np.ndarray, volts: np.ndarray, extrapolate: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """A table at terminal voltages of shape (devices, terminals, samples).

    Returns the values (devices, outputs, samples), their slopes (devices, outputs, terminals,
    samples), and whether a voltage lay outside. There the table goes on as a plane, or stays flat.
    """
    devices, terminals, samples = volts.shape
    outputs = coefficients.shape[3]
    values = np.empty((devices, outputs, samples))
    slopes = np.empty((devices, outputs, terminals, samples))
    basis = np.zeros((3, 2, 4))
    basis[:, 0, 0] = 1.0
    first = np.zeros(3, np.int64)
    beyond = np.zeros(3)
    sums = np.empty(4)
    outside = False
    for d in range(devices):
        for t in range(samples):
            shear = min(volts[d, 0, t], 0.0)
            for axis in range(terminals):
                x = volts[d, axis, t] - (shear if axis else 0.0)
                first[axis], beyond[axis] = _basis(
                    knots[axis], coefficients.shape[axis], x, basis[axis]
                )
                outside |= beyond[axis] != 0.0
            for o in range(outputs):
                value = slope0 = slope1 = slope2 = 0.0
                for k in range(4 if terminals > 2 else 1):
                    for j in range(4 if terminals > 1 else 1):
                        line = line_slope = 0.0
                        for i in range(4):
                            c = coefficients[first[0] + i, first[1] + j, first[2] + k, o]
                            line += c * basis[0, 0, i]
                            line_slope += c * basis[0, 1, i]
                        value += line * basis[1, 0, j] * basis[2, 0, k]
                        slope0 += line_slope * basis[1, 0, j] * basis[2, 0, k]
                        slope1 += line * basis[1, 1, j] * basis[2, 0, k]
                        slope2 += line * basis[1, 0, j] * basis[2, 1, k]
                if extrapolate:
                    value += slope0 * beyond[0] + slope1 * beyond[1] + slope2 * beyond[2]
                values[d, o, t] = value
                sums[0] = slope0 - (slope1 + slope2 if shear < 0.0 else 0.0)
                sums[1], sums[2] = slope1, slope2
                for axis in range(terminals):
                    slopes[d, o, axis, t] = sums[axis]
    return values, slopes, outside


@_compiled
def jacobian(z_ohm: np.ndarray, spectra: np.ndarray, omega: float, harmonics: int) -> np.ndarray:
    """The transpose of 1 + Z·Y, over (port, harmonic, real or imaginary part).

    `spectra` holds the Fourier coefficients of G, C and K, shape (3, ports, ports, 2·harmonics + 1
    or more). A slope that varies in time couples harmonic l to k through its coefficients k - l and
    k + l.
    """
    ports, width = z_ohm.shape[1], 2 * (harmonics + 1)
    matrix = np.eye(ports * width)
    for b in range(ports):
        for c in range(ports):
            if not spectra[:, b, c, 0].any():
                continue
            g, cap, lag = spectra[0, b, c], spectra[1, b, c], spectra[2, b, c]
            for l in range(harmonics + 1):  # noqa: E741
                column = c * width + 2 * l
                for k in range(harmonics + 1):
                    n, rate, square = abs(k - l), 1j * k * omega, k * l * omega**2
                    if k >= l:
                        near = g[n] + rate * cap[n] + square * lag[n]
                    else:
                        near = np.conj(g[n] - rate * cap[n] + square * lag[n])
                    far = g[k + l] + rate * cap[k + l] - square * lag[k + l]
                    of_real, of_imaginary = (near + far, 1j * (near - far)) if l else (near, 0j)
                    for a in range(ports):
                        row = a * width + 2 * k
                        by_real, by_imaginary = (
                            z_ohm[k, a, b] * of_real,
                            z_ohm[k, a, b] * of_imaginary,
                        )
                        matrix[column, row] += by_real.real
                        matrix[column, row + 1] += by_real.imag
                        matrix[column + 1, row] += by_imaginary.real
                        matrix[column + 1, row + 1] += by_imaginary.imag
    return matrix
