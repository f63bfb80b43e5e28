"""Schematics of the built-in rectifiers, with the values in force."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import matplotlib
import schemdraw
from matplotlib.axes import Axes
from schemdraw import elements as elm

from cosim.circuits.rectifier import Rectifier
from cosim.errors import InputError
from cosim.plot.axes import given_or_new
from cosim.plot.checks import has_schematic, require
from cosim.plot.panels import ink, width
from cosim.wording import quantity
from netlists.builtin import BUILT_IN, PARTS
from netlists.sizing import literal_values

Point = tuple[float, float]
_TOP, _BOTTOM = 4.0, -0.5
_UNITS = {"l": "H", "c": "F", "w": "m", "r": "Ω"}

_PARASITICS = ("c_pad", "c_well")


class _Sheet:
    def __init__(self, drawing: schemdraw.Drawing, values: Mapping[str, float]) -> None:
        self.add, self.values = drawing.add, values

    def value(self, name: str) -> str:
        return quantity(self.values[name], _UNITS[name[0]])

    def part(self, kind: Any, start: Point, end: Point, name: str = "", side: str = "top") -> None:
        """A two-terminal part. `name` is a parameter, whose value is shown, or plain text."""
        element = kind().endpoints(start, end)
        self.add(element.label(self.value(name) if name in self.values else name, loc=side))

    def wire(self, *points: Point) -> None:
        for start, end in pairwise(points):
            self.add(elm.Line().endpoints(start, end))

    def terminal(self, at: Point, name: str, side: str) -> None:
        self.add(elm.Dot(open=True).at(at).label(name, loc=side))

    def shunt(self, kind: Any, top: Point, name: str, bottom: float | None = None) -> None:
        """A part from a node to ground, unless its value is zero."""
        if self.values[name]:
            foot = top[0], top[1] - 2 if bottom is None else bottom
            self.part(kind, top, foot, name, "bottom")
            self.add(elm.Dot().at(top))
            self.add(elm.Ground().at(foot))

    def fet(
        self, kind: Any, drain: Point, gate: str, label: str, *, drain_up: bool = True
    ) -> Point:
        """An upright transistor with its gate named on the left. Returns where its source is."""
        element = kind(offset_gate=False).right().anchor("drain").at(drain).reverse()
        if drain_up == (kind is elm.AnalogPFet):
            element = element.flip()
        placed = self.add(element.label(gate, loc="gate").label(label, loc="right", ofst=0.15))
        return placed.absanchors["source"].x, placed.absanchors["source"].y

    def output(self, at: Point) -> None:
        self.wire(at, (at[0] + 3.2, at[1]))
        self.shunt(elm.Capacitor, (at[0] + 2.2, at[1]), "c_out", _BOTTOM)
        self.terminal((at[0] + 3.2, at[1]), "out", "right")

    def low_pass_match(self) -> float:
        self.terminal((0, _TOP), "rf", "left")
        self.wire((0, _TOP), (0.8, _TOP))
        self.shunt(elm.Capacitor, (0.8, _TOP), "c_in")
        self.part(elm.Inductor2, (0.8, _TOP), (3.4, _TOP), "l_match")
        self.shunt(elm.Capacitor, (3.4, _TOP), "c_match")
        return 3.4


def _diode_name(sheet: _Sheet) -> str:
    return next(name.upper() for name, code in PARTS.items() if code == sheet.values["part"])


def _half_wave(sheet: _Sheet) -> str:
    sheet.terminal((0, 2), "rf", "left")
    sheet.part(elm.Capacitor, (0, 2), (3, 2), "c_match")
    sheet.shunt(elm.Inductor2, (3, 2), "l_match", _BOTTOM)
    sheet.part(elm.Schottky, (3, 2), (6, 2))
    sheet.output((6, 2))
    return f"The diode is an {_diode_name(sheet)}."


def _dickson(sheet: _Sheet) -> str:
    x, y = sheet.low_pass_match() + 2, 1.5
    sheet.wire((x - 2, _TOP), (x + 4 * sheet.values["stages"] - 2, _TOP))
    sheet.add(elm.Ground().at((x, y)))
    diode = elm.Schottky if "part" in sheet.values else elm.Diode
    for _ in range(round(sheet.values["stages"])):
        sheet.part(diode, (x, y), (x + 2, y))
        sheet.part(elm.Capacitor, (x + 2, _TOP), (x + 2, y), "c_pump", "bottom")
        sheet.add(elm.Dot().at((x + 2, y)))
        sheet.part(diode, (x + 2, y), (x + 4, y))
        sheet.shunt(elm.Capacitor, (x + 4, y), "c_pump")
        x += 4
    sheet.output((x, y))
    if "part" in sheet.values:
        return f"The diodes are {_diode_name(sheet)}."
    # What each diode symbol stands for.
    left, top = 6.5, -1.9
    sheet.add(elm.Label().at((left - 3.6, top - 0.9)).label("Each diode:"))
    foot = sheet.fet(elm.AnalogNFet, (left, top), "anode", sheet.value("w_n"))
    sheet.terminal((left, top), "anode", "top")
    sheet.terminal(foot, "cathode", "bottom")
    if "w_p" not in sheet.values:
        return "Each diode is an NMOS with its gate on the anode and its body grounded."
    other = sheet.fet(
        elm.AnalogPFet, (left + 4.4, foot[1]), "cathode", sheet.value("w_p"), drain_up=False
    )
    sheet.wire((left, top), other)
    sheet.wire(foot, (left + 4.4, foot[1]))
    return "Each diode is a transmission gate, with each body tied to its own gate."


def _greinacher(sheet: _Sheet) -> str:
    x, low = sheet.low_pass_match(), 1.0
    sheet.wire((x, _TOP), (x + 1, _TOP))
    x += 1
    sheet.add(elm.Ground().at((x + 2.4, low)))
    for stage in range(round(sheet.values["stages"])):
        pump = x + 2.4 + 3 * stage
        sheet.part(elm.Capacitor, (pump - (3 if stage else 2.4), _TOP), (pump, _TOP), "c_pump")
        sheet.part(elm.Schottky, (pump, low), (pump, _TOP))
        sheet.part(elm.Schottky, (pump, _TOP), (pump + 3, low))
        sheet.part(elm.Capacitor, (pump, low), (pump + 3, low), "c_pump", "bottom")
    sheet.output((pump + 3, low))
    return f"The diodes are {_diode_name(sheet)}."


def _bridge(sheet: _Sheet) -> str:
    low = 1.0
    sheet.terminal((0, _TOP), "rf", "left")
    sheet.part(elm.Capacitor, (0, _TOP), (2.6, _TOP), "c_match")
    sheet.part(elm.Inductor2, (2.6, _TOP), (2.6, low), "l_match", "top")
    sheet.add(elm.Ground().at((2.6, low)))
    sheet.add(elm.Label().at((3.2, _TOP + 0.4)).label(f"k = {sheet.values['coupling']:g}"))
    sheet.part(elm.Inductor2, (3.8, low), (3.8, _TOP), "l_tank", "bottom")
    sheet.part(elm.Capacitor, (6, _TOP), (6, low), "c_tank", "bottom")
    tuned = "l_series" in sheet.values
    for y, name in [(_TOP, "p"), (low, "n")]:
        sheet.wire((3.8, y), (6.6, y))
        sheet.part(elm.Inductor2 if tuned else elm.Line, (6.6, y), (8.8, y), "l_series" * tuned)
        sheet.terminal((8.8, y), name, "right")
    for x, own, other in [(12.4, "p", "n"), (16.4, "n", "p")]:
        gate, middle = other + "′" * tuned, (x, 2.2)
        sheet.add(elm.Dot().at(middle).label(own, loc="right"))
        sheet.add(elm.Ground().at(sheet.fet(elm.AnalogNFet, middle, gate, sheet.value("w_n"))))
        rail = sheet.fet(elm.AnalogPFet, middle, gate, sheet.value("w_p"), drain_up=False)
        sheet.wire(rail, (17, rail[1]))
    sheet.output((17, rail[1]))
    note = (
        "Points of the same name are joined, bodies are on the rails, and parasitics are not drawn."
    )
    if not tuned:
        return note
    return (
        f"{note} A primed gate is coupled through {sheet.value('c_pump')}, and biased "
        f"{sheet.values['bias_n']:.0%} (NMOS) or {sheet.values['bias_p']:.0%} (PMOS) of the output "
        "from its source."
    )


_LAYOUTS: dict[str, Callable[[_Sheet], str]] = {
    "half-wave": _half_wave,
    "greinacher": _greinacher,
    **dict.fromkeys(("doubler", "dickson", "tg-dickson"), _dickson),
    **dict.fromkeys(("cross-coupled", "tuned-bridge"), _bridge),
}


def schematic(
    circuit: str | Rectifier,
    ax: Axes | None = None,
    *,
    parameters: Mapping[str, float] | None = None,
    frequency_hz: float | None = None,
) -> Axes:
    """Draw the schematic of a built-in rectifier, with the values of its parts.

    Parameters
    ----------
    circuit : str or Rectifier
        A built-in, such as `"doubler"`. Your own decks and the `"board"` have no schematic.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    parameters : dict, optional
        Values in SI units in place of the built-in's own, such as `Design.parameters`.
    frequency_hz : float, optional
        Show the parts that match the circuit at this carrier, which may take a simulation. By
        default the values are those of the built-in's file.

    Returns
    -------
    matplotlib.axes.Axes
        Its `get_label()` is a caption, which names the devices and what is not drawn.
    """
    if not isinstance(circuit, str):
        require(circuit, "cosim.Rectifier", "Rectifier")
    rectifier = Rectifier(circuit) if isinstance(circuit, str) else circuit
    if (entry := rectifier.built_in) is None or not has_schematic(rectifier):
        names = [name for name, one in BUILT_IN.items() if one.file in _LAYOUTS]
        raise InputError(f"{rectifier.name} has no schematic; these do: {', '.join(names)}")
    given = {name.lower(): value for name, value in (parameters or {}).items()}
    if frequency_hz is not None:
        given = rectifier.parameters(frequency_hz, given)
    values = literal_values(rectifier.deck) | dict(entry.preset) | given
    own, points = given_or_new(ax), matplotlib.rcParams["font.size"] - 1
    drawing = schemdraw.Drawing(
        canvas=own,
        show=False,
        fontsize=points,
        font=matplotlib.rcParams["font.family"][0],
        color=matplotlib.colors.to_hex(ink()),
        lw=width(0.7),
    )
    note = _LAYOUTS[entry.file](_Sheet(drawing, values))
    drawing.draw(show=False)
    left, bottom, right, top = drawing.get_bbox()
    own.set(xlim=(left - 0.6, right + 0.6), ylim=(bottom - 0.4, top + 0.4), aspect="equal")
    own.set_axis_off()
    if ax is None:
        unit_in, figure = 0.33 * points / 8, own.get_figure()
        figure.set_size_inches(unit_in * (right - left + 1.2), unit_in * (top - bottom + 0.8))  # type: ignore[union-attr]
    pads = [f"{name} = {values[name] * 1e15:g} fF" for name in _PARASITICS if values.get(name)]
    note += f" Simulated but not drawn: {', '.join(pads)}." * bool(pads)
    own.set_label(f"The circuit. Inductors have a Q of {values['q']:g}. {note}")
    return own
