"""A store charged through a converter of which only the mean power is known."""

import math
from collections.abc import Callable

import numpy as np
from scipy.integrate import cumulative_trapezoid, solve_ivp

from cosim.converters.base import Harvested
from cosim.converters.chain import Chain
from cosim.converters.chargers import CHARGERS
from netlists.startup.charging import Charging

_RISEN = 0.98
"""The converter takes over once its input has this share of its working voltage."""
_EMPTY_V = 1e-3
_FOREVER_S = 1e9


def charge_by_energy(
    chain: Chain,
    steady: Harvested,
    rectifier_a: Callable[[float], float],
    *,
    controller_w: float,
    input_f: float,
    store_f: float,
    load_ohm: float,
    precharge_v: float,
) -> Charging:
    """First the input capacitor rises, then a charger starts from cold, and then it runs.

    It passes on the same power at any store voltage, and its controller draws a constant current.
    """
    chip, top_v = CHARGERS.get(str(chain.converter)), chain.output_v
    start_v, stop_v = (chip.start_v, chip.stop_v) if chip else (0.0, _EMPTY_V)
    rows = [(0.0, 0.0, precharge_v)]

    def raise_input(to_v: float) -> None:
        now_s, _, store_v = rows[-1]
        volts = np.linspace(0, _RISEN * to_v, 50)
        amps = np.maximum([rectifier_a(v) for v in volts], 1e-15)
        time_s = now_s + input_f * cumulative_trapezoid(1 / amps, volts, initial=0)
        rows.extend((t, v, store_v) for t, v in zip(time_s[1:], volts[1:], strict=True))

    def advance(input_v: float, power_w: Callable[[float], float], *levels_v: float) -> None:
        """Until the store crosses a level. Its squared voltage is smooth even from empty."""

        def rate(_: float, square: np.ndarray) -> list[float]:
            volts = math.sqrt(max(square[0], 0.0))
            return [2 * (power_w(volts) - volts**2 / load_ohm) / store_f]

        events = [lambda _, square, level=level: square[0] - level**2 for level in levels_v]
        for event in events:
            event.terminal = True  # type: ignore[attr-defined]
        now_s, _, store_v = rows[-1]
        found = solve_ivp(
            rate, (0, _FOREVER_S), [max(store_v, 2 * _EMPTY_V) ** 2], "LSODA", events=events,
            rtol=1e-7, atol=1e-12, dense_output=True,
        )  # fmt: skip
        at_s = np.linspace(found.t[:-1], found.t[1:], 21)[1:].T.ravel()
        volts = np.sqrt(np.maximum(found.sol(at_s)[0], 0))
        rows.extend((now_s + t, input_v, v) for t, v in zip(at_s, volts, strict=True))

    working_v, switching_s = steady.point.output_v, math.nan
    if chip and precharge_v < start_v:
        if (cold_a := chip.cold_a(rectifier_a(chip.cold_v))) > 0:
            raise_input(chip.cold_v)
            advance(chip.cold_v, lambda volts: cold_a * volts, start_v)
        else:
            reached_v = np.linspace(0, chip.cold_v, 200)
            raise_input(reached_v[[rectifier_a(v) > 0 for v in reached_v]].max(initial=0.0))
    else:
        raise_input(working_v)
    if rows[-1][2] >= start_v * (1 - 1e-6):
        switching_s, gross_w = rows[-1][0], steady.net_w + controller_w
        advance(working_v, lambda volts: gross_w - controller_w * volts / top_v, stop_v, top_v)
    time_s, input_v, store_v = np.array(rows).T
    return Charging(
        time_s=time_s,
        input_v=input_v,
        store_v=store_v,
        switching_s=switching_s,
        reached=bool(store_v[-1] > top_v * (1 - 1e-6)),
        stalled=bool(switching_s >= 0 and store_v[-1] < stop_v * (1 + 1e-3)),
        highest_pulse_v=(math.nan, math.nan),
    )
