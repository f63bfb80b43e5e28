"""A boost converter's components and timing, and its SPICE cards."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from netlists.errors import InputError

_PACKAGE = Path(__file__).parents[1]

CONTROLLER_W = 0.5e-6
"""The default quiescent power of the boost converter's oscillator and logic: 100 nA at 5 V.

It is an assumption. For comparison, TI's bq25505 draws 325 nA, about 0.7 µW at 2.1 V, and the
bq25504 under 330 nA; both also do MPPT and manage a battery.
"""
LOWEST_OUTPUT_V = 1.2
HIGHEST_OUTPUT_V = 6.0
EDGE_S = 1e-9
"""The rise time of the timing signals: `t_edge` in the deck."""
SHORTEST_S = 1.5 * EDGE_S


@dataclass(frozen=True, kw_only=True)
class Boost:
    """A synchronous boost converter with fixed timing, which charges a store at `output_v`.

    `design_boost` chooses these values, and `characterise_boost` simulates them.

    Parameters
    ----------
    output_v : float
        The store's voltage, from 1.2 to 6 V.
    inductor_h : float
        The inductance.
    winding_ohm, winding_f : float
        The inductor's series resistance and its self-capacitance.
    core_ohm : float
        The core loss, as a resistance across the inductor. It damps the ringing after a pulse.
    nmos_width_m, pmos_width_m : float
        The widths of the low-side and the high-side switch.
    on_s : float
        How long the NMOS switch charges the inductor.
    dead_s : float
        The dead time between the two switches.
    off_s : float
        How long the PMOS switch then conducts.
    period_s : float
        The switching period.
    controller_w : float, default 0.5e-6
        The quiescent power, drawn from the store at all times.

    Notes
    -----
    The switches use the thick-oxide cards at 27 °C, with junction areas and no substrate bipolar
    current. The store powers their drivers, with 30 % more oxide capacitance for the pre-drivers.
    The control is made of ideal elements, with no offset or delay. The inductor does not saturate.
    """

    output_v: float
    inductor_h: float
    winding_ohm: float
    winding_f: float
    core_ohm: float
    nmos_width_m: float
    pmos_width_m: float
    on_s: float
    dead_s: float
    off_s: float
    period_s: float
    controller_w: float = CONTROLLER_W

    def __post_init__(self) -> None:
        for field in fields(self):
            value = float(getattr(self, field.name))
            object.__setattr__(self, field.name, value)  # So that equal converters print alike.
            check_positive(field.name, value, or_zero=field.name == "controller_w")
        check_output(self.output_v)
        if min(self.on_s, self.off_s) < SHORTEST_S:
            raise InputError(f"on_s and off_s must be at least {SHORTEST_S:g} s")
        if self.period_s <= self.pulse_s:
            raise InputError(
                f"period_s ({self.period_s:g}) must exceed the pulse's length ({self.pulse_s:g} s)"
            )

    @classmethod
    def from_settings(cls, values: Mapping[str, float]) -> Self:
        """Make the converter from a mapping that holds its fields.

        Parameters
        ----------
        values : mapping
            Such as the ``settings`` of a `cosim.Harvester`. Other keys are ignored.

        Returns
        -------
        Boost
        """
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    @property
    def pulse_s(self) -> float:
        """The time from the start of a period until both switches are off again."""
        return self.on_s + self.dead_s + self.off_s + 2 * EDGE_S

    def cards(self) -> list[str]:
        """The converter as SPICE lines, for a test bench to build on.

        Returns
        -------
        list of str
            The models, the subcircuit, and its instance ``x1`` on the nodes ``in``, ``out``,
            ``drive`` and 0.
        """
        lines = deck_lines("circuits/boost.cir")
        first, last = (
            next(i for i, line in enumerate(lines) if line.startswith(word))
            for word in (".subckt", ".ends")
        )
        return [
            *switch_models(),
            *lines[first : last + 1],
            f"x1 in out drive 0 boost l_coil={self.inductor_h} r_coil={self.winding_ohm} "
            f"c_coil={self.winding_f} r_core={self.core_ohm} w_n={self.nmos_width_m} "
            f"w_p={self.pmos_width_m} t_on={self.on_s} t_dead={self.dead_s} t_off={self.off_s} "
            f"t_period={self.period_s}",
        ]

    def text(self) -> str:
        """The converter as a self-contained SPICE file.

        Returns
        -------
        str
            A deck that defines ``.subckt converter in out ref``.
        """
        *definitions, instance = self.cards()
        return "\n".join(
            [
                f"* Synchronous boost converter to {self.output_v:g} V",
                *definitions,
                ".subckt converter in out ref",
                instance.replace("in out drive 0", "in out out ref"),
                f"Icontroller out ref {self.controller_w / self.output_v:.6g}",
                ".ends converter\n",
            ]
        )


def check_positive(name: str, value: float, *, or_zero: bool = False) -> None:
    if not (math.isfinite(value) and (value > 0 or (or_zero and value == 0))):
        raise InputError(f"{name} must be {'zero or ' * or_zero}positive and finite, got {value}")


def check_output(output_v: float) -> None:
    if not LOWEST_OUTPUT_V <= output_v <= HIGHEST_OUTPUT_V:
        raise InputError(
            f"output_v must be from {LOWEST_OUTPUT_V:g} V, which just turns the switches on, to "
            f"their rating of {HIGHEST_OUTPUT_V:g} V; got {output_v:g}"
        )


def inductor_parasitics(inductor_h: float) -> dict[str, float]:
    """What is assumed of a shielded ferrite inductor about 4 mm square, as fields of `Boost`."""
    size = inductor_h / 100e-6
    winding_f = 4e-12 * size**0.15
    return {
        "winding_ohm": 0.1 + 1.4 * size**0.95,  # 0.1 ohm is for bond wires and tracks.
        "winding_f": winding_f,
        "core_ohm": 15 * math.sqrt(inductor_h / winding_f),  # A Q of 15 at self-resonance.
    }


@functools.cache
def deck_lines(name: str) -> tuple[str, ...]:
    """The cards of one of the package's files."""
    text = (_PACKAGE / name).read_text(encoding="utf-8")
    return tuple(line for line in text.splitlines() if line and not line.startswith("*"))


def switch_models() -> tuple[str, ...]:
    return deck_lines("models/cmos_hv.lib")


def deck_text() -> str:
    """The boost converter's netlist, with its control and its model cards.

    Together with the fields of a `Boost`, it determines every result.

    Returns
    -------
    str
        SPICE lines without comments. `Boost.text` gives a deck that is ready to include.
    """
    return "\n".join(
        [
            *switch_models(),
            *deck_lines("circuits/boost.cir"),
            *deck_lines("circuits/boost-control.cir"),
        ]
    )
