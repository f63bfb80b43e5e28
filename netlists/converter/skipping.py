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
    """A boost converter with pulse-skipping control, which is the default converter.

    The control is a clock, one strobed comparator and a latch, and senses no current. At each tick
    it makes a pulse if the input is above `limit_v`. Once in each period of `boost`, the lower
    `floor_v` is enough. So the converter holds a weak rectifier at the floor, acts as a resistor in
    between, and holds a strong one at the limit until it pulses at every tick.

    Parameters
    ----------
    boost : Boost
        The switches and the pulse. Its ``controller_w`` pays for the whole control, at all times.
    floor_v : float
        The input voltage below which no pulse is made.
    limit_v : float
        The input voltage above which every tick makes a pulse.
    tick_s : float
        The period of the comparator's clock.
    input_capacitor_f : float
        The capacitor across the input.

    Notes
    -----
    Behind ``tg-dickson`` with the default settings, it makes no pulse under -26 dBm, holds the
    floor of 0.34 V up to -19 dBm, and acts as 22 kΩ up to -13 dBm. It then holds the limit of
    0.72 V, which keeps the rectifier within its ratings up to 20 dBm.

    A harvester's curve averages over simulated pulses, and allows for the input's ripple at each
    threshold. ``python -m scripts.check_chain`` compares that with the deck of `text`, switched in
    ngspice. The rectifier there is its DC current against voltage, from transients of its own,
    since milliseconds of a 900 MHz carrier are out of reach. For ``tg-dickson`` the net powers are:

    ========= =========== ============== ==============
    Converter Input (dBm) Averaged (µW)  Switched (µW)
    ========= =========== ============== ==============
    boost     -30         -0.751         -0.751
    boost     -23         -0.137         -0.137
    boost     -20         2.062          2.065
    boost     -16         9.40           9.34
    boost     -13.2       21.22          21.16
    boost     -12         27.98          27.92
    boost     -6          83.0           83.1
    boost     8           582            584
    timer     -30         -9.23          -9.19
    timer     -20         -4.32          -4.31
    timer     -18         0.592          0.592
    timer     -12         32.14          31.99
    ========= =========== ============== ==============

    The same script finds the ``doubler``, held at 50 % and 80 % of its open-circuit voltage, within
    0.2 % of plain transients at -30, -20 and -10 dBm.

    Examples
    --------
    >>> import cosim
    >>> harvest = cosim.harvester("doubler", highest_dbm=0)  # doctest: +SKIP
    >>> deck = SkippingBoost.from_settings(harvest.settings).text()  # doctest: +SKIP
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
    def from_settings(cls, values: Mapping[str, float]) -> Self:
        """Make the converter from a mapping that holds its fields and those of its `boost`.

        Parameters
        ----------
        values : mapping
            Such as the ``settings`` of a `cosim.Harvester`. Other keys are ignored.

        Returns
        -------
        SkippingBoost
        """
        own = {name: values[name] for name in ("floor_v", "limit_v", "tick_s", "input_capacitor_f")}
        return cls(boost=Boost.from_settings(values), **own)

    @property
    def flat_out(self) -> Boost:
        """The fixed-timing `Boost` that it becomes when it pulses at every tick."""
        return replace(self.boost, period_s=self.tick_s)

    def pulses_a_period(self, before_v: ArrayLike, drop_v: ArrayLike) -> np.ndarray:
        """The mean count, where the input is `before_v` at a pulse and each lowers it by `drop_v`.

        The input overshoots a threshold by half of what it gains between two looks, on average.

        :meta private:
        """
        ticks = self.boost.period_s / self.tick_s
        slow, fast = (
            np.clip(2 * np.subtract(before_v, level_v) / drop_v, 0, 1)
            for level_v in (self.floor_v, self.limit_v)
        )
        return np.maximum(slow, ticks * fast)

    def text(self) -> str:
        """The converter and its control as a self-contained SPICE file.

        Returns
        -------
        str
            A deck that defines ``.subckt converter in out ref``.
        """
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
    """Design a pulse-skipping boost converter for a range of input voltages.

    Its pulse is that of `design_boost` at the floor, so the inductor's current never reverses. At a
    higher input the PMOS switch's body diode finishes the pulse.

    Parameters
    ----------
    load_ohm : float
        The input resistance at the floor, with one pulse in every period.
    floor_v, limit_v : float
        The comparator's lower and upper threshold. The limit may be at most 0.6 of `output_v`.
    output_v : float, default 5
        The store's voltage, from 1.2 to 6 V.
    inductor_h : float, default 100e-6
        The inductance.
    controller_w : float, default 0.75e-6
        The quiescent power: `CONTROLLER_W`, and 0.25 µW for the comparator, its reference and the
        faster clock.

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
