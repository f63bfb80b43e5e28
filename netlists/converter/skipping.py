"""The boost converter under pulse-skipping control, between a floor and a limit on its input."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from netlists.converter.boost import CONTROLLER_W, Boost, check_positive, deck_lines
from netlists.converter.design import design_boost
from netlists.converter.pulse import single_pulse
from netlists.errors import InputError

SKIPPING_W = CONTROLLER_W + 0.25e-6
"""The default draw: the timer's, and 50 nA at 5 V for the comparator, its reference and clock."""
INPUT_RIPPLE = 0.05
"""The share by which a pulse may lower the input capacitor."""
HIGHEST_SHARE = 0.6
"""Of the output, the highest limit. Above it the inductor takes ever longer to empty."""
_MOST_TICKS = 128


@dataclass(frozen=True, kw_only=True)
class SkippingBoost:
    """`boost`, with a comparator that decides at each tick of a clock whether a pulse is made.

    Once in the `period_s` of `boost` the input need only be above `floor_v`. At the other ticks it
    must be above `limit_v`. The `controller_w` of `boost` pays for all of that, all the time.
    """

    boost: Boost
    floor_v: float
    limit_v: float
    tick_s: float
    input_capacitor_f: float

    def __post_init__(self) -> None:
        for name in ("floor_v", "limit_v", "tick_s", "input_capacitor_f"):
            object.__setattr__(self, name, float(getattr(self, name)))
            check_positive(name, getattr(self, name))
        if not self.floor_v <= self.limit_v < self.boost.output_v:
            raise InputError(
                f"limit_v ({self.limit_v:.3g} V) must be from floor_v ({self.floor_v:.3g} V) to "
                f"below the output ({self.boost.output_v:g} V)"
            )

    @classmethod
    def among(cls, values: Mapping[str, float]) -> Self:
        """The converter whose fields, and those of its `boost`, are among `values`."""
        own = {name: values[name] for name in ("floor_v", "limit_v", "tick_s", "input_capacitor_f")}
        return cls(boost=Boost.among(values), **own)

    @property
    def flat_out(self) -> Boost:
        """What it is once it skips nothing."""
        return replace(self.boost, period_s=self.tick_s)

    def pulses_a_period(self, before_v: ArrayLike, drop_v: ArrayLike) -> np.ndarray:
        """The mean count, where the input is `before_v` at a pulse and each lowers it by `drop_v`.

        The input overshoots a threshold by half of what it gains between two looks, on average.
        """
        ticks = self.boost.period_s / self.tick_s
        slow, fast = (
            np.clip(2 * np.subtract(before_v, level_v) / drop_v, 0, 1)
            for level_v in (self.floor_v, self.limit_v)
        )
        return np.maximum(slow, ticks * fast)

    def text(self) -> str:
        """A self-contained SPICE file with `.subckt converter in out ref`, control included."""
        boost = self.boost
        control = (
            f"Xcontrol in cn cp ref control v_floor={self.floor_v} v_limit={self.limit_v} "
            f"t_tick={self.tick_s} t_period={boost.period_s} t_on={boost.on_s} "
            f"t_dead={boost.dead_s} t_off={boost.off_s}"
        )
        title, *cards, ends = boost.text().splitlines()
        cards = [control if card.startswith("Vn ") else card for card in cards]
        return "\n".join(
            [
                f"{title}, which skips pulses",
                *deck_lines("circuits/boost-control.cir"),
                *(card for card in cards if not card.startswith("Vp ")),
                f"Cinput in ref {self.input_capacitor_f}",
                f"{ends}\n",
            ]
        )


def design_skipping_boost(
    load_ohm: float,
    *,
    floor_v: float,
    limit_v: float,
    output_v: float = 5.0,
    inductor_h: float = 100e-6,
    controller_w: float = SKIPPING_W,
) -> SkippingBoost:
    """The converter that holds its input from `floor_v` to `limit_v`, and is `load_ohm` between.

    Its pulse is that of `design_boost` at the floor, so the inductor's current never reverses. At a
    higher input the PMOS switch's body diode finishes the pulse.

    Parameters
    ----------
    load_ohm : float
        The input resistance at the floor, with a pulse in every period.
    floor_v, limit_v : float
        The comparator's thresholds. The limit may be at most 0.6 of `output_v`.
    output_v, inductor_h, controller_w : float
        As for `design_boost`.

    Returns
    -------
    SkippingBoost
        With an input capacitor for 5 % ripple, and up to 128 ticks in a period.
    """
    check_positive("load_ohm", load_ohm)
    if not floor_v <= limit_v <= HIGHEST_SHARE * output_v * (1 + 1e-9):
        raise InputError(
            f"the boost converter holds its input at no more than {HIGHEST_SHARE:g} of its output, "
            f"which is {HIGHEST_SHARE * output_v:.3g} V, and from its floor of {floor_v:.3g} V; "
            f"got {limit_v:.3g} V"
        )
    hardware = {"output_v": output_v, "inductor_h": inductor_h, "controller_w": controller_w}
    boost = design_boost(floor_v, floor_v**2 / load_ohm, **hardware)
    # Each pulse must start from rest, whichever tick it is at.
    quiet_s = max(single_pulse(boost, volts).quiet_s for volts in (floor_v, limit_v))
    boost = replace(boost, period_s=max(boost.period_s, 1.05 * quiet_s))
    ticks = max(min(math.floor(boost.period_s / (1.05 * quiet_s)), _MOST_TICKS), 1)
    drawn_c = single_pulse(boost, floor_v).charge_c[0]
    return SkippingBoost(
        boost=boost,
        floor_v=floor_v,
        limit_v=limit_v,
        tick_s=boost.period_s / ticks,
        input_capacitor_f=drawn_c / floor_v / INPUT_RIPPLE,
    )
