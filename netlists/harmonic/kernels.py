"""The inner loops of harmonic balance: spline look-ups, the residual, the Jacobian and the steps.

They share a file because numba's cache does not notice an edit to a function in another.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from netlists.compiling import compiled

_compiled = compiled(error_model="numpy", fastmath={"contract", "reassoc"})

_MOST_UPDATES = 24


class Problem(NamedTuple):
    """The equations V = `open_v` - Z·I(V), with V of shape (ports, harmonics + 1)."""

    store: np.ndarray
    """The arrays of every group of devices, end to end."""
    layout: np.ndarray
    """For each group, the start and shape in `store` of the six arrays of `newton.Group.arrays`."""
    z_ohm: np.ndarray
    shunt_s: float
    omega: np.ndarray
    """Each line's angular frequency: with one carrier, its harmonics."""
    rate: float
    """What a time step adds to each harmonic's jkω, in an envelope; 0 in the steady state."""
    open_v: np.ndarray
    bins: np.ndarray
    """Each line's place in a DFT of the samples, which may be negative."""
    synthesis: np.ndarray
    """From the real and imaginary parts of the harmonics to samples; empty in a wide spectrum."""
    analysis: np.ndarray


class Inverse(NamedTuple):
    """An approximate inverse Jacobian: exact among the low harmonics, each alone above them."""

    factors: np.ndarray
    """LAPACK's LU factors, transposed."""
    pivots: np.ndarray
    alone: np.ndarray


@njit(inline="always")
def _basis(knots: np.ndarray, size: int, x: float, out: np.ndarray) -> tuple[int, float]:
    """Fill `out` with the four cubic B-splines at `x`, and their slopes (de Boor's recurrence).

    Returns the index of the first, and how far `x` lies outside the table.
    """
    inside = min(max(x, knots[3]), knots[size])
    low, span = 3, size - 3
    while span > 1:  # Without a branch, which would be mispredicted half of the time.
        half = span >> 1
        low += half * (knots[np.uint64(low + half)] <= inside)
        span -= half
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


@njit(inline="always")
def _rare_step(kind: int, a: float, b: float) -> float:
    if kind < 19:
        tests = a < b, a > b, a <= b, a >= b, a == b, a != b, a != 0 and b != 0, a != 0 or b != 0
        return 1.0 if tests[kind - 11] else 0.0
    if kind < 24:
        if kind < 21:
            return abs(a) if kind == 19 else np.sign(a)
        return np.sqrt(a) if kind == 21 else np.log(a) if kind == 22 else np.log10(a)
    if kind < 27:
        return np.floor(a) if kind == 24 else np.ceil(a) if kind == 25 else np.rint(a)
    if kind < 30:
        return np.sin(a) if kind == 27 else np.cos(a) if kind == 28 else np.tan(a)
    if kind < 33:
        return np.arcsin(a) if kind == 30 else np.arccos(a) if kind == 31 else np.arctan(a)
    if kind < 36:
        return np.sinh(a) if kind == 33 else np.cosh(a) if kind == 34 else np.tanh(a)
    return np.arcsinh(a) if kind == 36 else np.arccosh(a) if kind == 37 else np.arctanh(a)


@compiled(error_model="numpy")
def run_program(program: np.ndarray, volts: np.ndarray, out: np.ndarray) -> None:
    """Put a formula's value in `out[:, 0]`, for voltages of shape (devices, inputs, samples).

    The steps are numbered as in `behavioural.STEPS`.
    """
    samples = volts.shape[2]
    found = np.zeros((len(program), samples))
    for d in range(len(volts)):
        for n in range(len(program)):
            kind, given = int(program[n, 0]), program[n, 1]
            i, j, k = int(given) if kind else 0, int(program[n, 2]), int(program[n, 3])
            for t in range(samples):
                if kind < 2:
                    found[n, t] = volts[d, i, t] if kind else given
                    continue
                a, b = found[i, t], found[j, t]
                if kind < 5:
                    value = a + b if kind == 2 else a - b if kind == 3 else a * b
                elif kind == 5:
                    value = a / (b if b else 1e-32)  # As in ngspice.
                elif kind == 6:
                    value = np.exp(min(a, 200.0))
                elif kind == 7:
                    value = abs(a) ** b * (-1 if a < 0 and b % 2 == 1 else 1)
                elif kind < 11:
                    value = (
                        min(a, b)
                        if kind == 8
                        else max(a, b)
                        if kind == 9
                        else b
                        if a
                        else found[k, t]
                    )
                else:
                    value = _rare_step(kind, a, b)
                found[n, t] = value
        for t in range(samples):
            out[d, 0, t] = found[-1, t]


@njit(inline="always")
def _coupling(
    slopes: np.ndarray, place: int, samples: int, rate: complex, square: complex
) -> complex:
    """G + rate·C + square·K at one bin, from their spectra, which hold the bins from 0 up."""
    if 2 * abs(place) > samples:
        place -= samples if place > 0 else -samples
    g, cap, lag = slopes[0, abs(place)], slopes[1, abs(place)], slopes[2, abs(place)]
    if place < 0:
        return np.conj(g) + rate * np.conj(cap) + square * np.conj(lag)
    return g + rate * cap + square * lag


@_compiled
def jacobian(problem: Problem, spectra: np.ndarray, harmonics: int) -> np.ndarray:
    """The transpose of 1 + Z·Y, over (port, harmonic, real or imaginary part).

    `spectra` holds the Fourier coefficients of G, C and K, shape (3, ports, ports, bins from 0 up).
    A slope that varies in time couples harmonic l to k through its coefficients k - l and k + l, or
    with several carriers those of the difference and the sum of their bins.
    """
    z_ohm, omega, bins = problem.z_ohm, problem.omega, problem.bins
    samples = problem.synthesis.shape[1]
    ports, width = z_ohm.shape[1], 2 * (harmonics + 1)
    matrix = np.eye(ports * width)
    for b in range(ports):
        for c in range(ports):
            if not spectra[:, b, c, 0].any():
                continue
            slopes = spectra[:, b, c]
            for l in range(harmonics + 1):  # noqa: E741
                column = c * width + 2 * l
                for k in range(harmonics + 1):
                    rate = complex(problem.rate, omega[k])
                    square = -rate * complex(problem.rate, omega[l])
                    near = _coupling(slopes, bins[k] - bins[l], samples, rate, square)
                    mirrored = -rate * complex(problem.rate, -omega[l])
                    far = _coupling(slopes, bins[k] + bins[l], samples, rate, mirrored)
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


@_compiled
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The matrix product. With so few rows, BLAS spends longer on packing than on sums."""
    out = np.zeros((len(left), right.shape[1]))
    for i in range(len(left)):
        row = out[i]
        for k in range(len(right)):
            factor, other = left[i, k], right[k]
            if factor:
                for j in range(len(row)):
                    row[j] += factor * other[j]
    return out


@_compiled
def _array(problem: Problem, group: int, item: int) -> np.ndarray:
    start, a, b, c, d = problem.layout[group, item]
    return problem.store[start : start + a * b * c * d].reshape(a, b, c, d)


@_compiled
def device_flows(problem: Problem, waves: np.ndarray) -> tuple[np.ndarray, bool]:
    """The ports' currents over their charges, and if any device is off its table.

    `waves` has the ports' voltages over their rates of change, which only devices that lag need.
    """
    ports, samples = len(problem.open_v), waves.shape[1]
    flows = np.zeros((2 * ports, samples))
    outside = False
    for group in range(len(problem.layout)):
        voltages, currents = _array(problem, group, 0)[0], _array(problem, group, 1)[0]
        devices, terminals, _ = voltages.shape
        to_terminals = voltages.reshape(devices * terminals, ports)
        volts = _product(to_terminals, waves[:ports]).reshape(devices, terminals, samples)
        knots, coefficients = _array(problem, group, 2)[0, 0], _array(problem, group, 3)
        if coefficients.size:
            values, _, beyond = look_up(knots, coefficients, volts, True)
            outside |= beyond
        else:  # A formula, whose program stands in the place of the knots.
            values = np.zeros((devices, 2 * terminals, samples))
            run_program(knots, volts, values)
        if _array(problem, group, 5).size:
            lag = look_up(_array(problem, group, 4)[0, 0], _array(problem, group, 5), volts, False)[
                0
            ]
            rates = _product(to_terminals, waves[ports:])
            for d in range(devices):
                for i in range(terminals):
                    for j in range(terminals):
                        for t in range(samples):
                            values[d, terminals + i, t] -= (
                                lag[d, i * terminals + j, t] * rates[d * terminals + j, t]
                            )
        for d in range(devices):
            for i in range(terminals):
                for a in range(ports):
                    share = currents[d, i, a]
                    if share:
                        for t in range(samples):
                            flows[a, t] += share * values[d, i, t]
                            flows[ports + a, t] += share * values[d, terminals + i, t]
    return flows, outside


@_compiled
def residual(problem: Problem, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The error in volts, the ports' currents over their charges, and if any is off its table."""
    ports, width = v.shape
    lagging = problem.layout[:, 5, 4].any()
    both = np.empty((2 * ports, width), np.complex128)
    for a in range(ports):
        for k in range(width):
            both[a, k], both[ports + a, k] = (
                v[a, k],
                complex(problem.rate, problem.omega[k]) * v[a, k],
            )
    waves = _product(both.view(np.float64)[: ports * (2 if lagging else 1)], problem.synthesis)
    flows, outside = device_flows(problem, waves)
    spectra = _product(flows, problem.analysis).view(np.complex128)
    error_v = np.empty_like(v)
    for k in range(width):
        for a in range(ports):
            charging_a = complex(problem.rate, problem.omega[k]) * spectra[ports + a, k]
            spectra[a, k] += charging_a - problem.shunt_s * v[a, k]
        for a in range(ports):
            error_v[a, k] = v[a, k] - problem.open_v[a, k]
            for b in range(ports):
                error_v[a, k] += problem.z_ohm[k, a, b] * spectra[b, k]
    return error_v, spectra, outside


@_compiled
def correction(inverse: Inverse, error_v: np.ndarray) -> np.ndarray:
    """The step that cancels `error_v`, which may have more harmonics than are coupled."""
    ports, width = error_v.shape
    size = len(inverse.pivots)
    low = size // (2 * ports)
    coupled = np.empty(ports * low, np.complex128)
    for i in range(ports * low):
        coupled[i] = -error_v[i // low, i % low]
    x = coupled.view(np.float64)
    for i in range(size):
        x[i], x[inverse.pivots[i]] = x[inverse.pivots[i]], x[i]
    for j in range(size):
        known, column, rest = x[j], inverse.factors[j, j + 1 :], x[j + 1 :]
        for i in range(len(rest)):
            rest[i] -= column[i] * known
    for j in range(size - 1, -1, -1):
        column = inverse.factors[j]
        known = x[j] / column[j]
        x[j] = known
        for i in range(j):
            x[i] -= column[i] * known
    step = np.zeros_like(error_v)
    for a in range(ports):
        for k in range(low):
            step[a, k] = coupled[a * low + k]
        for k in range(low, width):
            for b in range(ports):
                step[a, k] -= inverse.alone[k - low, a, b] * error_v[b, k]
    return step


@_compiled
def norms(v: np.ndarray) -> tuple[float, float]:
    """The length of `v`, and of its DC part."""
    total = direct = 0.0
    for a in range(len(v)):
        direct += v[a, 0].real ** 2
        for value in v[a]:
            total += value.real**2 + value.imag**2
    return total**0.5, direct**0.5


@_compiled
def broyden(
    problem: Problem, inverse: Inverse, v: np.ndarray, tolerance: float
) -> tuple[np.ndarray, int, bool, np.ndarray, bool]:
    """Broyden's method from `inverse`.

    Returns the best point, the steps to it, whether it is a root and, if so, the rest of its
    `residual`. DC is judged apart, since at low power it is a small part of the voltage.
    """
    steps = np.empty((_MOST_UPDATES, 2 * v.size))
    lengths = np.empty(_MOST_UPDATES)
    best, best_count, best_size = v, 0, np.inf
    for n in range(_MOST_UPDATES):
        error_v, flows, outside = residual(problem, v)
        step = correction(inverse, error_v)
        size = norms(step)[0]
        if size < best_size:
            best, best_count, best_size = v, n, size
        elif not size < 3 * best_size or n > best_count + 4:
            break
        flat = step.reshape(-1).view(np.float64)
        for j in range(n - 1):
            share = steps[j] @ flat / lengths[j]
            for i in range(len(flat)):
                flat[i] += share * steps[j + 1, i]
        gain = 1 / (1 - steps[n - 1] @ flat / lengths[n - 1]) if n else 1.0
        for i in range(len(flat)):
            flat[i] *= gain
            steps[n, i] = flat[i]
        lengths[n] = flat @ flat
        (whole, direct), (moved, moved_dc), (left, left_dc) = norms(v), norms(step), norms(error_v)
        if max(moved, left / 10) <= tolerance * whole and max(moved_dc, left_dc) <= tolerance * (
            direct + 1e-5 * whole
        ):
            return v, n, True, flows, outside
        v = v + step
    return best, best_count, False, flows, outside
