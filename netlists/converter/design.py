"""Choosing a boost converter's switches and fixed timing for one operating point."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, minimize

from netlists.converter.boost import CONTROLLER_W, EDGE_S, Boost, check_output, check_positive
from netlists.converter.estimate import estimate, path_ohm, switches, untimed
from netlists.converter.pulse import Pulse, ideally_timed, mean_currents
from netlists.errors import InputError

# The logarithms of the NMOS width, the PMOS width and the on-time lie between these.
_LOWEST = np.log([10e-6, 10e-6, 4 * EDGE_S])
_HIGHEST = np.log([0.05, 0.05, 0.1])
_BUSIEST = 0.8  # The largest share of a period that the pulse may fill.
_INDUCTOR_H = (10e-9, 0.1)


def design_boost(
    input_v: float,
    input_w: float,
    *,
    output_v: float = 5.0,
    inductor_h: float = 100e-6,
    controller_w: float = CONTROLLER_W,
) -> Boost:
    r"""Design the boost converter that delivers the most power from one operating point.

    Parameters
    ----------
    input_v : float
        The input voltage, below `output_v`.
    input_w : float
        The power to draw at that voltage.
    output_v : float, default 5
        The store's voltage, from 1.2 to 6 V.
    inductor_h : float, default 100e-6
        The inductance, from 10 nH to 100 mH. A poor choice gives a poor converter, even one with a
        net loss, and not an error.
    controller_w : float, default 0.5e-6
        The quiescent power.

    Returns
    -------
    Boost
        A converter in discontinuous conduction mode.

    Raises
    ------
    ValueError
        If a value is out of range, or no timing draws this power in discontinuous mode.

    Notes
    -----
    A closed-form loss model chooses the switch widths, from 10 µm to 50 mm, and the on-time.
    Simulated pulses then refine them. The PMOS switch opens at zero current, and the period sets
    the power.

    The inductor is taken to be like a 4 mm shielded ferrite part. With :math:`x = L /
    100\,\mu\mathrm{H}`, it has :math:`1.4 x^{0.95}` Ω plus 0.1 Ω for bond wires and tracks,
    :math:`4 x^{0.15}` pF, and a Q of 15 at self-resonance.

    Examples
    --------
    >>> boost = design_boost(0.8, 50e-6)  # doctest: +SKIP
    >>> characterise_boost(boost).output_w(0.8)  # doctest: +SKIP
    """
    check_positive("input_v", input_v)
    check_positive("input_w", input_w)
    check_positive("controller_w", controller_w, or_zero=True)
    check_output(output_v)
    if not _INDUCTOR_H[0] <= inductor_h <= _INDUCTOR_H[1]:
        raise InputError(f"inductor_h must be from 10 nH to 100 mH, got {inductor_h:g}")
    if input_v >= output_v:
        raise InputError(
            f"a boost converter's output ({output_v:g} V) must be above its input ({input_v:g} V)"
        )

    def hardware(x: np.ndarray) -> Boost:
        boost = untimed(output_v, inductor_h, math.exp(x[0]), math.exp(x[1]))
        return replace(boost, controller_w=controller_w)

    def cost(boost: Boost, efficiency: float, busy: float) -> float:
        leakage_w = switches(output_v).leakage_a_per_m * boost.pmos_width_m * output_v
        loss = max(1 - efficiency, 1e-6) + leakage_w / input_w
        return math.log(loss) + 100 * max(math.log(busy / _BUSIEST), 0)

    def estimated(x: np.ndarray) -> float:
        boost, on_s = hardware(x), math.exp(x[2])
        pulse = estimate(boost, input_v, on_s)
        busy = (on_s + pulse.dead_s + pulse.off_s + 2 * EDGE_S) * input_w / pulse.input_j
        # Past a few time constants the current has stopped rising, and the on-time only burns.
        stalled = max(math.log(on_s * path_ohm(boost)[0] / inductor_h / 2), 0)
        return cost(boost, pulse.output_j / pulse.input_j, busy) + 10 * stalled

    def simulated(x: np.ndarray) -> tuple[float, Boost, Pulse]:
        boost, pulse = ideally_timed(hardware(x), input_v, math.exp(x[2]))
        if pulse.charge_c[0] <= 0:
            return math.inf, boost, pulse
        busy = boost.pulse_s * input_w / (input_v * pulse.charge_c[0])
        return cost(boost, pulse.efficiency(input_v, output_v), busy), boost, pulse

    starts = [
        np.clip(np.log([width, width, inductor_h * peak_a / input_v]), _LOWEST, _HIGHEST)
        for width in (1e-4, 1e-3, 1e-2, 1e-1)
        for peak_a in (1e-4, 1e-3, 1e-2, 1e-1, 1)
    ]
    x = min(starts, key=estimated)
    for _ in range(3):  # A simplex that has flattened against a bound needs a fresh start.
        inward = np.diag(np.where(x > (_LOWEST + _HIGHEST) / 2, -1.0, 1.0))
        x = minimize(
            estimated,
            x,
            method="Nelder-Mead",
            bounds=list(zip(_LOWEST, _HIGHEST, strict=True)),
            options={"xatol": 1e-2, "fatol": 1e-5, "initial_simplex": [x, *(x + inward)]},
        ).x
    best = simulated(x)
    for axis in np.eye(3)[::-1]:
        for step in (0.2 * axis, -0.2 * axis):
            moves = 0
            while moves < 4:
                trial_x = np.clip(x + step, _LOWEST, _HIGHEST)
                if (trial := simulated(trial_x))[0] >= best[0] - 1e-3:
                    break
                x, best, moves = trial_x, trial, moves + 1
            if moves:
                break
    return _with_period(best[1], best[2], input_v, input_w)


def _with_period(boost: Boost, pulse: Pulse, input_v: float, input_w: float) -> Boost:
    input_a = input_w / input_v
    if input_a <= pulse.resting_a[0]:
        raise InputError(f"input_w ({input_w:g} W) is less than the converter's switches leak")
    period_s = pulse.charge_c[0] / (input_a - pulse.resting_a[0])
    shortest_s = 1.05 * boost.pulse_s

    def excess(period_s: float) -> float:
        return mean_currents(replace(boost, period_s=period_s), input_v, pulse)[0] / input_a - 1

    if period_s >= pulse.quiet_s:
        return replace(boost, period_s=period_s)
    # Each pulse starts on the ringing of the last, which changes its charge.
    for spread in (1.02, 1.1, 1.5, 4) if period_s > shortest_s else ():
        low_s, high_s = max(period_s / spread, shortest_s), period_s * spread
        if excess(low_s) > 0 > excess(high_s):
            return replace(boost, period_s=brentq(excess, low_s, high_s, xtol=1e-4 * period_s))
    raise InputError(
        f"no timing draws {input_w:g} W at {input_v:g} V in discontinuous mode through "
        f"{boost.inductor_h:g} H ({boost.winding_ohm:.3g} ohm) and switches driven at "
        f"{boost.output_v:g} V: use a smaller inductor, a higher voltage or less power"
    )
