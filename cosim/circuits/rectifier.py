"""A rectifier as users name it: a file, which is never altered, or a built-in, which is matched."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosim.circuits.engine import Engine
from cosim.circuits.parameters import Ranges, built_in_ranges, load_range, starting_values
from cosim.circuits.sizing import Goal, size_circuit
from cosim.errors import InputError
from cosim.runner import Runner
from link.units import w_to_dbm
from netlists import builtin, sizing
from netlists.circuit import Circuit
from netlists.linear.antenna import Antenna
from netlists.loader.deck import Deck
from netlists.steady.bench import Bench

Source = complex | str | Path | Antenna | None
"""An impedance in ohms, an antenna or its Touchstone file; None for the deck's own, or 50 ohm."""

_MATCHED_HZ = (1e6, 30e9)
_USUAL = {"source_ohm": 50.0, "temperature_c": 27.0}


def _checked_hz(frequency_hz: float) -> float:
    if not _MATCHED_HZ[0] <= frequency_hz <= _MATCHED_HZ[1]:
        raise InputError(
            f"frequency_hz is {frequency_hz:g}, and a built-in is matched from 1 MHz to 30 GHz; "
            "900 MHz is written 900e6"
        )
    return frequency_hz


def _following_carrier(deck: Deck) -> Deck:
    """A built-in's `frequency` is set to the carrier, so that change to its bench is no slip."""
    bench = replace(deck.bench, parameters=deck.bench.parameters - {"frequency"})
    return replace(deck, choice=replace(deck.choice, bench=bench))


class Rectifier:
    """A loaded rectifier, which any function that takes a circuit accepts.

    Make one where the subcircuit or its ports must be chosen, or to read a large deck only once. A
    built-in is matched for the frequency at which it is used, and a deck of your own is never
    altered.

    Parameters
    ----------
    source : str or Path
        A built-in's name or a SPICE file.
    subckt : str, optional
        The subcircuit to use, as for `netlists.load_deck`.
    ports : sequence of str, optional
        Its three or four ports, as for `netlists.load_deck`.
    runner : Runner, optional
        How the matching of a built-in is run.

    Attributes
    ----------
    name : str
        The built-in's name, or the subcircuit's.
    deck : netlists.Deck
        The netlist as it was written.

    Examples
    --------
    >>> mine = Rectifier("chip.spice", subckt="rect", ports=["in", "vdd", "vss"])  # doctest: +SKIP
    """

    def __init__(
        self,
        source: str | Path,
        *,
        subckt: str | None = None,
        ports: Sequence[str] | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.built_in = builtin.built_in(source)
        self._as_written = builtin.load_deck(source, subckt=subckt, ports=ports)
        self.deck = _following_carrier(self._as_written) if self.built_in else self._as_written
        self.name = str(source).lower() if self.built_in else self.deck.name
        self._engine = Engine("auto", runner or Runner())
        self._matched = functools.cache(self._match)

    @classmethod
    def of(cls, circuit: str | Path | Rectifier, runner: Runner) -> Rectifier:
        """`circuit` itself, or the rectifier that it names.

        :meta private:
        """
        return circuit if isinstance(circuit, Rectifier) else cls(circuit, runner=runner)

    def written(self, name: str) -> float | None:
        """The `frequency_hz`, `input_dbm`, `load_ohm` or the like of the deck's own bench.

        :meta private:
        """
        bench = self.deck.bench
        if name == "input_dbm":
            return bench.input_w and round(float(w_to_dbm(bench.input_w)), 9)
        return getattr(bench, name)

    def condition(self, name: str, given: Any) -> Any:
        """`given`, or else the value in the deck's own bench, or else 50 Ω or 27 °C.

        :meta private:
        """
        for value in (given, self.written(name), _USUAL.get(name)):
            if value is not None:
                return value
        raise InputError(
            f"give {name} (--{name.replace('_', '-')}): {self.name} has no bench of its own that "
            "sets it"
        )

    def source(self, given: Source) -> complex | Antenna:
        """The source that `given` stands for, as a `Bench` takes it.

        :meta private:
        """
        source = self.condition("source_ohm", given)
        if isinstance(source, str | Path):
            return Antenna(source)
        return source if isinstance(source, Antenna) or source.imag else float(source.real)

    def parameters(self, frequency_hz: float, given: Mapping[str, float]) -> dict[str, float]:
        """The ``.param`` values with which the circuit is simulated at a frequency.

        Parameters
        ----------
        frequency_hz : float
            The carrier. A built-in can be matched from 1 MHz to 30 GHz.
        given : mapping
            Values by name, which override all others.

        Returns
        -------
        dict
            `given` and, for a built-in, the values that match it to 50 Ω at -12 dBm into its best
            load, for this frequency, diode and number of stages.
        """
        given = {name.lower(): float(value) for name, value in given.items()}
        if self.built_in is None:
            return given
        builtin.check_choices(given)
        sizes = {*self.built_in.match, *self.built_in.devices}
        if sizes and sizes <= given.keys():  # Nothing is left to match.
            return self.built_in.at_frequency(self.deck, _checked_hz(frequency_hz)) | given
        choices = tuple((name, given[name]) for name in ("part", "stages") if name in given)
        matched = self._matched(float(frequency_hz), choices)
        return {name: value for name, value in matched.items() if name != sizing.LOAD} | given

    def circuit(
        self, frequency_hz: float, parameters: Mapping[str, float] | None = None
    ) -> Circuit:
        """The flat circuit to simulate at a frequency.

        Parameters
        ----------
        frequency_hz : float
            The carrier, for which a built-in is matched.
        parameters : mapping, optional
            Values that replace the deck's own ``.param`` values.

        Returns
        -------
        netlists.Circuit
        """
        sets_frequency = "frequency" in map(str.lower, parameters or {})
        deck = self._as_written if sets_frequency else self.deck
        return deck.circuit(self.parameters(frequency_hz, parameters or {}))

    def _match(
        self, frequency_hz: float, choices: tuple[tuple[str, float], ...]
    ) -> dict[str, float]:
        """The match for the best load at -12 dBm. Another stage count gets new widths too."""
        assert self.built_in is not None
        own = sizing.literal_values(self.deck)
        fixed = self.built_in.at_frequency(self.deck, _checked_hz(frequency_hz)) | dict(choices)
        if all(own.get(name) == value for name, value in fixed.items()):
            return {}
        if not self.built_in.match:
            return fixed
        ranges = built_in_ranges(self.built_in, frequency_hz)
        if fixed.get("stages", own.get("stages")) == own.get("stages"):
            ranges = {name: ranges[name] for name in self.built_in.match}
        return self.sized(frequency_hz, ranges, fixed)

    def sized(
        self, frequency_hz: float, ranges: Ranges, held: Mapping[str, float]
    ) -> dict[str, float]:
        """`held`, and the best load and values of `ranges` for a 50 Ω source at -12 dBm.

        :meta private:
        """
        bench = Bench(
            circuit=self.deck.circuit(held),
            frequency_hz=frequency_hz,
            input_w=builtin.DESIGN_INPUT_W,
            load_ohm=1,
        )
        start = starting_values(self.deck, self.built_in, frequency_hz)
        ranges = {sizing.LOAD: load_range(self.built_in)} | ranges
        goal = Goal(benches=(bench,))
        return size_circuit(
            self.deck, goal, ranges, start, held, self._engine, reach="along each"
        ).values
