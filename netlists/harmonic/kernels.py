"""The inner loops of harmonic balance: spline look-ups, the residual, the Jacobian and the steps.

They share a file because numba's cache does not notice an edit to a function in another.
A first run waits for them to compile. So they spell out loops where NumPy's functions would each be
compiled too, and pass no constant to one another, which would be compiled for that value alone.
"""

from typing import NamedTuple

import numpy as np

from netlists.compiling import compiled, inner

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}
_compiled, _inner = compiled(**_OPTIONS), inner(**_OPTIONS)

_MOST_UPDATES = 24
_ARRAYS = 6


class Problem(NamedTuple):
    """The equations V = `open_v` - Z·I(V), with V of shape (ports, harmonics + 1)."""

    store: np.ndarray
    """The arrays of every group of devices, end to end."""
    layout: np.ndarray
    """The start and shape in `store` of the six `newton.Group.arrays` of each group in turn."""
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
    """From the real and imaginary parts of the harmonics to samples; empty where FFTs serve."""
    analysis: np.ndarray
    turns: np.ndarray
    """With `order`, the `spectrum.butterflies` of one carrier; empty with several."""
    order: np.ndarray


class Inverse(NamedTuple):
    """An approximate inverse Jacobian: exact among the low harmonics, each alone above them."""

    factors: np.ndarray
    """LAPACK's LU factors, transposed."""
    pivots: np.ndarray
    alone: np.ndarray


@_inner
def _locate(
    knots: np.ndarray, coefficients: np.ndarray, volts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each voltage's interval; the way into it, over the way beyond the table; and if any is."""
    devices, terminals, samples = volts.shape
    first = np.zeros((devices, terminals, samples), np.uint32)
    ways = np.empty((2, devices, terminals, samples))
    outside = False
    for d in range(devices):
        for axis in range(terminals):
            span = coefficients.shape[axis] - 3
            lowest, highest = knots[axis, 0], knots[axis, span]
            for t in range(samples):
                x = volts[d, axis, t] - (min(volts[d, 0, t], 0.0) if axis else 0.0)
                inside = min(max(x, lowest), highest)
                ways[0, d, axis, t], ways[1, d, axis, t] = inside, x - inside
                outside |= x != inside
            while span > 1:  # All samples together, so that no step waits for the last.
                half = np.uint32(span >> 1)
                for t in range(samples):
                    edge = knots[axis, first[d, axis, t] + half]
                    first[d, axis, t] += half if edge <= ways[0, d, axis, t] else np.uint32(0)
                span -= span >> 1
            for t in range(samples):
                ways[0, d, axis, t] -= knots[axis, first[d, axis, t]]
    return first, ways, outside


@_inner
def _cubic(flat: np.ndarray, at: int, x: float, is_slope: bool) -> float:
    a, b = flat[np.uint64(at)], flat[np.uint64(at + 1)]
    c, d = flat[np.uint64(at + 2)], flat[np.uint64(at + 3)]
    return b + x * (2 * c + 3 * d * x) if is_slope else a + x * (b + x * (c + x * d))


@_inner
def _basis(
    flat: np.ndarray, at: int, x: float, is_slope: bool
) -> tuple[float, float, float, float]:
    """The four B-splines whose polynomials start `at`, or their slopes."""
    return (
        _cubic(flat, at, x, is_slope),
        _cubic(flat, at + 4, x, is_slope),
        _cubic(flat, at + 8, x, is_slope),
        _cubic(flat, at + 12, x, is_slope),
    )


@_inner
def _sum(
    knots: np.ndarray, coefficients: np.ndarray, first: np.ndarray, ways: np.ndarray, along: int
) -> np.ndarray:
    """A table's values (devices, outputs, samples), or their slopes `along` an axis if not -1."""
    devices, terminals, samples = first.shape
    _, gates, bodies, outputs = coefficients.shape
    flat, one = coefficients.reshape(-1), np.uint64(1)
    cubics, room = knots.reshape(-1), knots.shape[1] // 17
    k_step, j_step = np.uint64(outputs), np.uint64(bodies * outputs)
    i_step = np.uint64(gates * bodies * outputs)
    found = np.empty((devices, outputs, samples))
    for d in range(devices):
        for t in range(samples):
            u = _basis(cubics, room + 16 * first[d, 0, t], ways[0, d, 0, t], along == 0)
            at = first[d, 0, t] * i_step
            if terminals == 1:
                for o in range(outputs):
                    found[d, o, t] = _weighed(flat, at, i_step, u)
                    at += one
                continue
            v = _basis(cubics, 18 * room + 16 * first[d, 1, t], ways[0, d, 1, t], along == 1)
            w, at = (1.0, 0.0, 0.0, 0.0), at + first[d, 1, t] * j_step
            if terminals == 3:
                w = _basis(cubics, 35 * room + 16 * first[d, 2, t], ways[0, d, 2, t], along == 2)
                at += first[d, 2, t] * k_step
            for o in range(outputs):
                total = 0.0
                for k in range(4 if terminals == 3 else 1):
                    line, plane = at + np.uint64(k) * k_step, 0.0
                    for j in range(4):
                        plane += v[j] * _weighed(flat, line + np.uint64(j) * j_step, i_step, u)
                    total += w[k] * plane
                found[d, o, t] = total
                at += one
    return found


@_inner
def _weighed(flat: np.ndarray, at: int, step: int, u: tuple[float, float, float, float]) -> float:
    late = at + step + step
    return u[0] * flat[at] + u[1] * flat[at + step] + u[2] * flat[late] + u[3] * flat[late + step]


@_compiled
def look_up(
    knots: np.ndarray, coefficients: np.ndarray, volts: np.ndarray, extrapolate: bool
) -> tuple[np.ndarray, bool]:
    """A table of `splines.spline` at terminal voltages of shape (devices, terminals, samples).

    Returns the values (devices, outputs, samples), and whether a voltage lay outside. There the
    table goes on as a plane, or stays flat.
    """
    first, ways, outside = _locate(knots, coefficients, volts)
    values = _sum(knots, coefficients, first, ways, np.int64(-1))
    for axis in range(volts.shape[1] if outside and extrapolate else 0):
        slopes = _sum(knots, coefficients, first, ways, axis)
        for d in range(len(values)):
            for o in range(values.shape[1]):
                for t in range(values.shape[2]):
                    values[d, o, t] += slopes[d, o, t] * ways[1, d, axis, t]
    return values, outside


@_compiled
def slopes_at(knots: np.ndarray, coefficients: np.ndarray, volts: np.ndarray) -> np.ndarray:
    """The slopes of `look_up`'s values, shape (devices, outputs, terminals, samples)."""
    devices, terminals, samples = volts.shape
    first, ways, _ = _locate(knots, coefficients, volts)
    slopes = np.empty((devices, coefficients.shape[3], terminals, samples))
    for axis in range(terminals):
        own = _sum(knots, coefficients, first, ways, axis)
        for d in range(devices):
            for o in range(own.shape[1]):
                for t in range(samples):
                    slopes[d, o, axis, t] = own[d, o, t]
                    if axis and volts[d, 0, t] < 0:
                        slopes[d, o, 0, t] -= own[d, o, t]
    return slopes


@inner(error_model="numpy")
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


@inner(forceinline=True, **_OPTIONS)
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
    samples = len(problem.analysis)
    ports, width = z_ohm.shape[1], 2 * (harmonics + 1)
    matrix = np.zeros((ports * width, ports * width))
    for i in range(len(matrix)):
        matrix[i, i] = 1.0
    for b in range(ports):
        for c in range(ports):
            if spectra[0, b, c, 0] == spectra[1, b, c, 0] == spectra[2, b, c, 0] == 0:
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


@_inner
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


@_inner
def _fft(data: np.ndarray, turns: np.ndarray) -> None:
    """In place, from bit-reversed order. At these sizes a library's call costs more than this."""
    size, one = np.uint64(len(data)), np.uint64(1)
    for start in range(0, len(data), 4):
        i = np.uint64(start)
        j = i + one + one
        a, b = data[i] + data[i + one], data[i] - data[i + one]
        c, d = data[j] + data[j + one], data[j] - data[j + one]
        d = complex(d.imag, -d.real)
        data[i], data[i + one], data[j], data[j + one] = a + c, b + d, a - c, b - d
    half = np.uint64(4)
    while half < size:
        for start in range(0, len(data), 2 * np.int64(half)):
            for k in range(half):
                i = np.uint64(start) + k
                a, b = data[i], data[i + half] * turns[half + k]
                data[i], data[i + half] = a + b, a - b
        half += half


@_compiled
def synthesised(lines: np.ndarray, alike: int, turns: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The samples of each row's harmonics.

    Two real rows share a complex FFT, and so their rounding. Each `alike` rows have one unit.
    """
    (rows, width), samples = lines.shape, len(order)
    waves, data = np.empty((rows, samples)), np.empty(samples, np.complex128)
    for a in range(rows):
        if a % alike % 2:
            continue
        b = a + 1 if (a + 1) % alike else a
        for t in range(samples):
            data[t] = 0
        data[0] = complex(lines[a, 0].real, lines[b, 0].real)
        for k in range(1, width):
            x, y = lines[a, k], lines[b, k]
            data[order[k]] = complex(x.real + y.imag, y.real - x.imag)
            data[order[samples - k]] = complex(x.real - y.imag, y.real + x.imag)
        _fft(data, turns)
        for t in range(samples):
            waves[a, t], waves[b, t] = data[t].real, data[t].imag
    return waves


@_inner
def _analysed(
    waves: np.ndarray, alike: int, width: int, turns: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The inverse of `synthesised`."""
    rows, samples = waves.shape
    lines, data = np.empty((rows, width), np.complex128), np.empty(samples, np.complex128)
    half = 0.5 / samples
    for a in range(rows):
        if a % alike % 2:
            continue
        b = a + 1 if (a + 1) % alike else a
        for t in range(samples):
            at = np.uint64(order[t])
            data[t] = complex(waves[a, at], waves[b, at])
        _fft(data, turns)
        for k in range(width):
            x, y = data[k], data[(samples - k) & (samples - 1)]
            lines[a, k] = complex((x.real + y.real) * half, (x.imag - y.imag) * half)
            lines[b, k] = complex((x.imag + y.imag) * half, (y.real - x.real) * half)
    return lines


@_inner
def _array(store: np.ndarray, layout: np.ndarray, row: int) -> np.ndarray:
    a, b, c, d = layout[row, 1], layout[row, 2], layout[row, 3], layout[row, 4]
    return store[layout[row, 0] : layout[row, 0] + a * b * c * d].reshape(a, b, c, d)


@inner(inline="always", **_OPTIONS)
def _device_flows(
    store: np.ndarray, layout: np.ndarray, ports: int, waves: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The ports' currents over their charges, and if any device is off its table.

    `waves` has the ports' voltages over their rates of change, which only devices that lag need.
    """
    samples = waves.shape[1]
    flows = np.zeros((2 * ports, samples))
    outside = False
    for group in range(0, len(layout), _ARRAYS):
        voltages, currents = _array(store, layout, group)[0], _array(store, layout, group + 1)[0]
        devices, terminals, _ = voltages.shape
        to_terminals = voltages.reshape(devices * terminals, ports)
        volts = _product(to_terminals, waves[:ports]).reshape(devices, terminals, samples)
        knots, coefficients = (
            _array(store, layout, group + 2)[0, 0],
            _array(store, layout, group + 3),
        )
        if coefficients.size:
            values, beyond = look_up(knots, coefficients, volts, np.bool_(True))
            outside |= beyond
        else:  # A formula, whose program stands in the place of the knots.
            values = np.zeros((devices, 2 * terminals, samples))
            run_program(knots, volts, values)
        if layout[group + 5, 4]:
            knots = _array(store, layout, group + 4)[0, 0]
            lag = look_up(knots, _array(store, layout, group + 5), volts, np.bool_(False))[0]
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


# `residual` has it inline, since each level of calls optimises all that is below it again.
device_flows = _compiled(_device_flows.py_func)


@_compiled
def residual(problem: Problem, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """The error in volts, the ports' currents over their charges, and if any is off its table."""
    ports, width = v.shape
    rows = ports
    for group in range(0, len(problem.layout), _ARRAYS):
        rows = 2 * ports if problem.layout[group + 5, 4] else rows
    both = np.empty((2 * ports, width), np.complex128)
    for a in range(ports):
        for k in range(width):
            both[a, k], both[ports + a, k] = (
                v[a, k],
                complex(problem.rate, problem.omega[k]) * v[a, k],
            )
    if len(problem.order):
        waves = synthesised(both[:rows], ports, problem.turns, problem.order)
    else:
        parts = np.empty((rows, 2 * width))
        for a in range(rows):
            for k in range(width):
                parts[a, 2 * k], parts[a, 2 * k + 1] = both[a, k].real, both[a, k].imag
        waves = _product(parts, problem.synthesis)
    flows, outside = _device_flows(problem.store, problem.layout, ports, waves)
    if len(problem.order):
        spectra = _analysed(flows, ports, width, problem.turns, problem.order)
    else:
        parts, spectra = _product(flows, problem.analysis), both
        for a in range(2 * ports):
            for k in range(width):
                spectra[a, k] = complex(parts[a, 2 * k], parts[a, 2 * k + 1])
    error_v = np.empty((ports, width), np.complex128)
    for k in range(width):
        for a in range(ports):
            charging_a = complex(problem.rate, problem.omega[k]) * spectra[ports + a, k]
            spectra[a, k] += charging_a - problem.shunt_s * v[a, k]
        for a in range(ports):
            error_v[a, k] = v[a, k] - problem.open_v[a, k]
            for b in range(ports):
                error_v[a, k] += problem.z_ohm[k, a, b] * spectra[b, k]
    return error_v, spectra, outside


@_inner
def _square(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@_compiled
def uncoupled_inverses(problem: Problem, means: np.ndarray, low: int) -> np.ndarray:
    """The inverse of 1 + Z·Y for each line from `low` up, with G, C and K at their `means`."""
    ports, width = problem.open_v.shape
    inverses = np.empty((width - low, ports, ports), np.complex128)
    rows = np.empty((ports, 2 * ports), np.complex128)
    for k in range(low, width):
        rate = complex(problem.rate, problem.omega[k])
        for a in range(ports):
            for b in range(ports):
                total = complex(1.0 if a == b else 0.0, 0.0)
                for c in range(ports):
                    admittance = means[0, c, b] + rate * (means[1, c, b] - rate * means[2, c, b])
                    total += problem.z_ohm[k, a, c] * admittance
                rows[a, b], rows[a, ports + b] = total, 1.0 if a == b else 0.0
        for j in range(ports):  # Gauss and Jordan's method: LAPACK's call costs ten times as much.
            best, largest = j, 0.0
            for a in range(j, ports):
                if _square(rows[a, j]) > largest:
                    best, largest = a, _square(rows[a, j])
            scale = np.conj(rows[best, j]) * (1 / largest)
            for b in range(2 * ports):
                moved, rows[best, b] = rows[best, b], rows[j, b]
                rows[j, b] = moved * scale
            for a in range(ports):
                factor = rows[a, j]
                for b in range(2 * ports if a != j else 0):
                    rows[a, b] -= factor * rows[j, b]
        for a in range(ports):
            for b in range(ports):
                inverses[k - low, a, b] = rows[a, ports + b]
    return inverses


@_compiled
def correction(inverse: Inverse, error_v: np.ndarray) -> np.ndarray:
    """The step that cancels `error_v`, which may have more harmonics than are coupled."""
    ports, width = error_v.shape
    size = len(inverse.pivots)
    low = size // (2 * ports)
    x = np.empty(size)
    for a in range(ports):
        for k in range(low):
            at = 2 * (a * low + k)
            x[at], x[at + 1] = -error_v[a, k].real, -error_v[a, k].imag
    for i in range(size):
        x[i], x[inverse.pivots[i]] = x[inverse.pivots[i]], x[i]
    factors, end = inverse.factors, np.uint64(size)
    for j in range(0, size, 2):  # Two columns at a time, since each pass waits for the last.
        one = x[j]
        x[j + 1] = two = x[j + 1] - factors[j, j + 1] * one
        for i in range(np.uint64(j + 2), end):
            x[i] -= factors[j, i] * one + factors[j + 1, i] * two
    for j in range(size - 2, -1, -2):
        x[j + 1] = two = x[j + 1] / factors[j + 1, j + 1]
        x[j] = one = (x[j] - factors[j + 1, j] * two) / factors[j, j]
        for i in range(j):
            x[i] -= factors[j, i] * one + factors[j + 1, i] * two
    step = np.zeros((ports, width), np.complex128)
    for a in range(ports):
        for k in range(low):
            step[a, k] = complex(x[2 * (a * low + k)], x[2 * (a * low + k) + 1])
        for k in range(low, width):
            for b in range(ports):
                step[a, k] -= inverse.alone[k - low, a, b] * error_v[b, k]
    return step


@_compiled
def norms(v: np.ndarray) -> tuple[float, float]:
    """The length of `v`, and of its DC part."""
    total = direct = 0.0
    for a in range(len(v)):
        direct += v[a, 0].real * v[a, 0].real
        for k in range(v.shape[1]):
            total += _square(v[a, k])
    return np.sqrt(total), np.sqrt(direct)


@_inner
def _dot(steps: np.ndarray, row: int, flat: np.ndarray) -> float:
    total = 0.0
    for i in range(len(flat)):
        total += steps[row, i] * flat[i]
    return total


@_compiled
def mixed(
    width: int, x: np.ndarray, a: float, y: np.ndarray, b: float, z: np.ndarray, c: float
) -> np.ndarray:
    """a·x + b·y + c·z for spectra of any widths, cut or padded to `width`."""
    total = np.zeros((len(x), width), np.complex128)
    for part, weight in ((x, a), (y, b), (z, c)):
        for row in range(len(x) if weight else 0):
            for k in range(min(width, part.shape[1])):
                total[row, k] += weight * part[row, k]
    return total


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
            share = _dot(steps, j, flat) / lengths[j]
            for i in range(len(flat)):
                flat[i] += share * steps[j + 1, i]
        gain = 1 / (1 - _dot(steps, n - 1, flat) / lengths[n - 1]) if n else 1.0
        for i in range(len(flat)):
            flat[i] *= gain
            steps[n, i] = flat[i]
        lengths[n] = _dot(steps, n, flat)
        (whole, direct), (moved, moved_dc), (left, left_dc) = norms(v), norms(step), norms(error_v)
        if max(moved, left / 10) <= tolerance * whole and max(moved_dc, left_dc) <= tolerance * (
            direct + 1e-5 * whole
        ):
            return v, n, True, flows, outside
        for a in range(len(v)):
            for k in range(v.shape[1]):
                step[a, k] += v[a, k]
        v = step
    return best, best_count, False, flows, outside


@_compiled
def unloaded(
    response: np.ndarray, amplitudes_v: np.ndarray, load_v: float, share: float, width: int
) -> np.ndarray:
    """A `Network`'s effects (effects, lines) while the devices draw nothing, at `share` drive."""
    effects = np.zeros((response.shape[1], width), np.complex128)
    for a in range(len(effects)):
        # A held output rises with the source, as it would if the rectifier were charging it.
        effects[a, 0] = response[0, a, -2] + share * load_v * response[0, a, -1]
        for k in range(len(amplitudes_v)):
            effects[a, k + 1] = share * amplitudes_v[k] / 2 * response[k + 1, a, -3]
    return effects


@_compiled
def probed(
    response: np.ndarray, effects: np.ndarray, current_a: np.ndarray
) -> tuple[np.ndarray, tuple[float, float, float, complex, complex]]:
    """The spectra of `bench.probes` as the devices draw, and what `bench.point_of` takes first."""
    ports, width = current_a.shape
    rows, absorbed_w = np.empty((len(effects) - ports, width), np.complex128), 0.0
    for k in range(width):
        for a in range(len(rows)):
            total = effects[ports + a, k]
            for b in range(ports):
                total += response[k, ports + a, b] * current_a[b, k]
            rows[a, k] = total if k else total.real
        absorbed_w += (2 if k else 1) * (rows[0, k] * np.conj(rows[1, k])).real
    return rows, (rows[2, 0].real, rows[3, 0].real, absorbed_w, rows[0, 1], rows[1, 1])


@_compiled
def peaks(waves: np.ndarray) -> tuple[float, float]:
    """The ripple and the stress, from samples of `bench.probes`."""
    lowest = highest = waves[2, 0]
    stress = 0.0
    for t in range(waves.shape[1]):
        lowest, highest = min(lowest, waves[2, t]), max(highest, waves[2, t])
    for a in range(4, len(waves)):
        for t in range(waves.shape[1]):
            stress = max(stress, waves[a, t])
    return highest - lowest, stress
