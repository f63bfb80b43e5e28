"""What every kind of link file has, and what it builds."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cosim.errors import InputError
from cosim.lists import parse_list
from cosim.runner import Runner
from cosim.scenarios.fading import anchor_gains
from cosim.scenarios.reading import Document, KeyProblem, Section, Settings
from link.simulation.monte_carlo import Link
from link.waveforms.modems import Modem

MAX_POINTS = 1000
_ON_CONFIDENCE = {("stop", "precision"), ("stop", "max_bits")}


def _as_list(value: Any) -> Any:
    value = parse_list(value) if isinstance(value, str) else value
    if isinstance(value, int | float | np.ndarray):
        return np.atleast_1d(value).tolist()
    return value


def _few_points(values: tuple[float, ...]) -> tuple[float, ...]:
    if not 0 < len(values) <= MAX_POINTS:
        raise InputError(f"must hold 1 to {MAX_POINTS:,} values, got {len(values)}")
    return values


def plain_word(value: Any) -> Any:
    """A name in lower case, with `-` for `_`. Anything else is left for its own check."""
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


AnyCase = BeforeValidator(plain_word)
"""Annotates a name that may be typed in any letter case, with `_` for `-`."""
AsList = BeforeValidator(_as_list)
"""Annotates numbers that may be one number, an array, `"a,b,c"` or `"first:last:step"`."""
Decibels = Annotated[float, Field(ge=-100, le=100)]
Points = Annotated[tuple[Decibels, ...], AsList, AfterValidator(_few_points)]
Modulation = Annotated[str, AfterValidator(lambda name: Modem(name).name)]
Bits = Annotated[int, Field(ge=1, le=10**18)]


class SweepSection(Section):
    """The points at which errors are counted. The key needs no table name in ``--set``."""

    ebn0_db: Points = tuple(map(float, range(0, 21, 2)))
    """Up to 1,000 values of Eb/N0: a number, a list, or text such as ``"0:20:2"``."""


class StopSection(Section):
    """When the count at each point ends. ``bits`` needs no table name in ``--set``."""

    bits: Bits | None = None
    """Count exactly this many bits for each user, in place of `precision` and `max_bits`."""
    precision: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Stop once each user's confidence interval lies within this share of its rate."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """The confidence level of the intervals."""
    max_bits: Bits = 10**8
    """Stop here even if the precision has not been reached."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        for key in ("precision", "max_bits"):
            if self.bits and getattr(self, key) != type(self).model_fields[key].default:
                raise KeyProblem(key, "has no effect beside a fixed number of bits: give one")
        return self


@dataclass(frozen=True)
class Setup:
    """A link that is ready to run at any point of its sweep."""

    link_at: Callable[[float], Link]
    files: tuple[Path, ...] = ()
    """What was read, besides the link file."""
    warnings: tuple[str, ...] = ()
    columns_at: Callable[[float], Mapping[str, Any]] = lambda point: {}
    """More columns for a point's rows. A kind that sweeps something else gives `ebn0_db` here."""


class LinkFile(Document):
    """The checked keys of a link file, as `cosim.read_link` gives them and `cosim.ber` takes them.

    Each kind of link is a subclass, whose tables are its attributes. The docstring of the package
    `cosim.links.kinds` says how to add one.
    """

    title: ClassVar[str] = "Link"
    ebn0_definition: ClassVar[str] = "Eb is the mean energy of a data bit at each receive antenna."
    selected_by: ClassVar[tuple[str, ...]] = ()
    """Dotted keys, or whole tables, whose presence implies this kind."""
    selected_by_channels: ClassVar[tuple[str, ...]] = ()
    """Values of `channel.model` that imply this kind where no key implies any."""
    shorthands: ClassVar[Mapping[str, str]] = {}
    """Other names for dotted keys, in the file and in `--set`."""
    path_keys: ClassVar[tuple[str, ...]] = ()
    """Dotted keys that name files, which are relative to the link file."""
    axis: ClassVar[str] = "ebn0_db"
    """The column that `points` fill."""

    kind: str
    """The kind of link. The other keys imply it, so it need not be given."""
    sweep: SweepSection = SweepSection()
    """The points at which errors are counted."""
    stop: StopSection = StopSection()
    """When the count at each point ends."""

    @abstractmethod
    def build(self, runner: Runner) -> Setup:
        """Read the files and do the other work that all points of the sweep share.

        Parameters
        ----------
        runner : Runner
            What runs any circuit simulation.

        Returns
        -------
        Setup
            Its ``link_at(point)`` gives the `link.Link` at a point.
        """

    @property
    def sample_rate_hz(self) -> float | None:
        """The sample rate of the link's recordings, or None if its keys give none."""
        return None

    def points(self) -> tuple[float, ...]:
        """Give the values of the sweep: Eb/N0 in dB or, for the relay, input power in dBm."""
        return getattr(self.sweep, self.axis)

    def keys_in_force(self) -> dict[str, Any]:
        """Every key that has an effect, defaults included, by its dotted name."""
        unused = set(_ON_CONFIDENCE if self.stop.bits else ())
        for name, table in self:
            if isinstance(table, Choice):
                unused |= {(name, key) for key in table.unused_keys(table.model)}
        return {".".join(key): value for key, value in self.settings().items() if key not in unused}

    @classmethod
    def anchor_paths(cls, settings: Settings, folder: Path) -> None:
        """Make the paths in `settings` absolute, from `folder`.

        :meta private:
        """
        anchor_gains(settings, folder)
        for key in (tuple(name.split(".")) for name in cls.path_keys):
            if isinstance(name := settings.get(key), str | Path):
                path = folder / Path(str(name).replace("\\", "/")).expanduser()
                settings[key] = str(path.absolute())

    @classmethod
    def displace(cls, settings: Settings, changes: Settings) -> None:
        """Remove from `settings` the keys that `changes` leave without effect.

        :meta private:
        """
        if changes.keys() & _ON_CONFIDENCE:
            settings.pop(("stop", "bits"), None)
        for idle in _ON_CONFIDENCE if ("stop", "bits") in changes else ():
            settings.pop(idle, None)
        for name, field in cls.model_fields.items():
            if isinstance(table := field.default, Choice):
                new = {key[-1]: value for key, value in changes.items() if key[:-1] == (name,)}
                for key in table.displaced_by(new):
                    settings.pop((name, key), None)


class Choice(Section):
    """A table whose `model` decides which of its other keys have an effect."""

    only_with: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For each key that not all models use, those that do."""
    implied_by: ClassVar[Mapping[str, str]] = {}
    """The model that a key stands for where none is named; the first that is given decides."""

    model: str

    @classmethod
    def unused_keys(cls, model: str) -> list[str]:
        return [key for key, models in cls.only_with.items() if model not in models]

    @classmethod
    def displaced_by(cls, changes: Mapping[str, Any]) -> list[str]:
        """The keys of a file that overrides of this table make way for."""
        return cls.unused_keys(str(plain_word(changes["model"]))) if "model" in changes else []

    @model_validator(mode="before")
    @classmethod
    def _imply_model(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for key, model in cls.implied_by.items():
                if key in data:
                    return {"model": model, **data}
        return data

    @model_validator(mode="after")
    def _keys_have_effect(self) -> Self:
        for key in self.unused_keys(self.model):
            if getattr(self, key) != type(self).model_fields[key].default:
                models = ", ".join(self.only_with[key])
                raise KeyProblem(key, f'has no effect with model = "{self.model}", only {models}')
        return self
