"""A rectifier and the converter behind it, as they are asked for."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cosim.converters import kinds
from cosim.errors import InputError
from link.checks import require_positive, require_within
from netlists.builtin import DESIGN_INPUT_W
from netlists.circuit import Circuit
from netlists.converter import deck_text
from netlists.linear.antenna import Antenna
from netlists.steady.bench import Bench

if TYPE_CHECKING:
    from cosim.converters.own import EfficiencyTable
    from cosim.tables import Choices
    from link.waveforms.envelopes import Envelope

_MAY_BE_IDLE = ("voc_share", "hold_v", "limit_v", "controller_w", "inductor_h")


@dataclass(frozen=True, kw_only=True)
class Chain:
    """A rectifier and what loads it."""

    circuit: Circuit
    frequency_hz: float
    converter: str | float | Path = "boost"
    """One of `kinds.NAMES`, a constant efficiency, or the file of the user's own."""
    converter_choices: "Choices | None" = None
    """The columns and rows to take from a converter's table."""
    load_ohm: float | None = None
    """The input resistance of a converter given as an efficiency; by default the best one."""
    output_v: float = kinds.OUTPUT_V
    inductor_h: float = 100e-6
    controller_w: float | None = None
    voc_share: float | None = None
    """The share of the open-circuit voltage at which the converter holds its input."""
    hold_v: float | None = None
    """A fixed voltage at which it does."""
    limit_v: float | None = None
    """The boost converter's highest input, in place of one that suits the rectifier."""
    design_input_w: float = DESIGN_INPUT_W
    tracking: bool = False
    """Whether the converter finds the best voltage at every power, at no cost: an upper bound."""
    engine: str = "auto"
    temperature_c: float = 27.0
    source_ohm: complex | Antenna = 50.0
    waveform: "Envelope | None" = None
    """What modulates the carrier, if anything."""
    tolerance: float = 0.004
    """An interval is halved while its middle is further than this share from the straight line."""
    checked_w: tuple[float, ...] = ()
    """If a result rests on only part of the curve, the powers at which ngspice is to check it.
    Should one fail, the curve gets its usual checks, of which there are two in each 10 dB."""

    def __post_init__(self) -> None:
        try:
            converter = kinds.parse_converter(self.converter)
        except InputError as error:
            raise InputError(f"converter {error}") from None
        vars(self)["converter"] = (
            Path(str(converter)) if kinds.names_a_file(converter) else converter
        )
        vars(self)["output_v"] = kinds.store_v(converter, self.output_v)
        levels_v = {k: v for k in ("hold_v", "limit_v") if (v := getattr(self, k)) is not None}
        require_positive(output_v=self.output_v, **levels_v)
        require_within(0, math.inf, controller_w=self.controller_w or 0)
        if self.voc_share is not None and not 0 < self.voc_share < 1:
            raise InputError(f"voc_share must be above 0 and below 1, got {self.voc_share:g}")
        for key in set(_MAY_BE_IDLE) & set(kinds.unused_with(converter)):
            if getattr(self, key) != getattr(Chain, key):
                raise InputError(f"{key} has no effect with the converter {converter}")
        if problem := kinds.conflict(self):
            raise InputError(" ".join(problem))

    @property
    def key(self) -> str:
        """All that a result of this chain depends on, for the cache."""
        return f"{self!r} {deck_text() if self.converter in kinds.BOOSTS else self.own_converter!r}"

    @property
    def converter_files(self) -> tuple[Path, ...]:
        if not isinstance(self.converter, Path):
            return ()
        return self.converter, *getattr(self.own_converter, "files", ())

    @cached_property
    def own_converter(self) -> "Circuit | EfficiencyTable | None":
        """The content of the converter's file."""
        if not isinstance(self.converter, Path):
            return None
        from cosim.converters.own import read_converter

        return read_converter(self.converter, self.converter_choices)

    def bench(self, input_w: float) -> Bench:
        """The rectifier at `input_w`, with its output shorted."""
        return Bench(
            circuit=self.circuit,
            frequency_hz=self.frequency_hz,
            input_w=input_w,
            load_ohm=0,
            source_ohm=self.source_ohm,
            temperature_c=self.temperature_c,
        )
