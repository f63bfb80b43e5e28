"""A scenario: the keys that every system has, and how the `system` key selects the others."""

import functools
import importlib
import inspect
import os
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from cosim.errors import InputError
from cosim.outages.model import PRECISION, Array, OutageModel, Sampling
from cosim.runner import Runner
from cosim.scenarios.assumptions import harvester_assumptions
from cosim.scenarios.axes import DEFAULT_INPUT_DBM, INPUT_KEY, POWER_AXIS, SweepSection, axes_in
from cosim.scenarios.fading import anchor_gains
from cosim.scenarios.harvester import (
    SYSTEM_CHOSEN_KEYS,
    HarvesterSection,
    anchor_harvester,
    displaced_load,
)
from cosim.scenarios.hints import SearchHints
from cosim.scenarios.hops import FREE_SPACE, HopSection
from cosim.scenarios.reading import Document, Overrides, Settings, flatten, nest
from cosim.scenarios.sections import Key, KeyProblem
from cosim.scenarios.source import SourceSection
from cosim.scenarios.values import Positive, any_case
from cosim.scenarios.waveform import WaveformSection, anchor_waveform
from cosim.wording import quantity
from link.channels.indoor import INDOOR_MODELS
from link.systems.system import System

DEFAULT_SYSTEM = "relay"
SYSTEM_KEY = ("system",)
_PLUG_INS = "cosim.systems"
_SETTERS_OF_INPUT = (INPUT_KEY, ("source", "power_dbm"), ("source", "eirp_sets_input"))


class Rival(NamedTuple):
    """A variant of a scenario that its sweep also runs, such as orthogonal access beside NOMA.

    Attributes
    ----------
    name : str
        The stem of its CSV file.
    scenario : Scenario
        The variant.
    own_label, label : str
        What a figure calls the original scenario, and the variant.
    """

    name: str
    scenario: "Scenario"
    own_label: str
    label: str


class Scenario(Document):
    """A harvester, the system that it powers, and the values to try.

    A scenario is immutable, and every key has a default. `Scenario(...)`, `from_file` and
    `with_overrides` return the subclass that the key `system` selects, which is the relay's by
    default. The relay's also has `relay_link()`, which returns its `link.RelayLink`. Keys that are
    unknown, conflict or have no effect are refused.

    Parameters
    ----------
    system : str or System
        A built-in system's name, or a system of your own, whose parameters are then the keys
        `model.NAME`.
    **keys
        The keys of a scenario file, as the reference of scenario keys lists them. A section is a
        dictionary, as in ``harvester={"efficiency": 0.5}``.

    Examples
    --------
    >>> import cosim
    >>> scenario = cosim.Scenario(harvester={"efficiency": 0.5})
    >>> scenario.with_overrides({"relay.antennas": 4}).relay.antennas
    4
    >>> cosim.Scenario(sensor={"interval_s": 10}).system
    'sensor'
    """

    receiver_section: ClassVar[str | None] = None
    """The section with the harvester's `distance_m` from the source, and its `antenna_gain_dbi`."""
    slot_sections: ClassVar[tuple[str, ...]] = ()
    """The sections that only `cosim slots` reads."""
    writes: ClassVar[str] = "metrics"
    """The system's own files of a sweep: its charts and rival. A name alone is a figure."""

    system: Any = DEFAULT_SYSTEM
    """The system that the harvester powers: "relay", "sensor", "backscatter", "wpcn", "swipt",
    "noma" or "surface". Each has a section of its own name, which alone implies it."""
    frequency_hz: Annotated[float, Field(ge=1e4, le=1e12)] = 900e6
    """The carrier frequency, in hertz."""
    block_s: Positive | None = None
    """The length of a fading block, in seconds. With it, a sweep warns if the harvest lasts under
    ten settling times. It is also the slot of `cosim slots`, which is otherwise 10 ms."""
    source: SourceSection = SourceSection()
    waveform: WaveformSection = WaveformSection()
    harvester: HarvesterSection = HarvesterSection()
    sweep: SweepSection = SweepSection()

    # What a system defines.

    def build_model(self, sampling: Sampling) -> OutageModel:
        """Return the system in plain values. A new system defines this.

        It must be cheap, because a search calls it for every trial.

        Parameters
        ----------
        sampling : Sampling
            The precision, the seed and the runner, for a system whose outage is sampled.

        Returns
        -------
        OutageModel
        """
        raise NotImplementedError

    def describe(self) -> str:
        """Return what a report calls the system, such as "A two-user relay"."""
        raise NotImplementedError

    def system_assumptions(self) -> Iterable[str]:
        """Return a sentence for each thing that the system's model takes to be ideal."""
        return ()

    def block_assumptions(self, settle_s: float | None) -> Iterator[str]:
        """Yield what is assumed of the harvester's settling.

        Parameters
        ----------
        settle_s : float or None
            Its settling time in seconds, if that is known.

        Yields
        ------
        str
            A sentence for the report.
        """
        steady = "The harvester is in its steady state throughout the harvest time"
        if settle_s is not None:
            steady += f"; it takes up to {quantity(settle_s, 's')} to settle"
        yield steady + (". Set block_s to have this checked." if self.block_s is None else ".")

    def hardware_assumptions(self) -> Iterator[str]:
        """Yield a sentence for each thing that is taken to be ideal in and around the harvester."""
        return harvester_assumptions(self.harvester, self.waveform)

    def search_hints(self) -> SearchHints:
        """Return the `SearchHints` that tell the optimiser how far each key may go."""
        return SearchHints()

    def rival(self) -> Rival | None:
        """Return the `Rival` that a sweep also runs, or None if the system has none."""
        return None

    @property
    def source_loss_db(self) -> float | None:
        """The transmit power less the input power, in dB; None if the harvester has no distance."""
        return None

    @property
    def signal_bandwidth_hz(self) -> float | None:
        """The bandwidth in hertz of a waveform that gives none of its own."""
        return None

    @property
    def eirp_dbm(self) -> float:
        """The source's EIRP in dBm, from which ranges follow."""
        return self.source.eirp_dbm

    def range_m(self, input_dbm: Array) -> Array:
        """Return the distance from the source at which the mean input has fallen to a given power.

        Parameters
        ----------
        input_dbm : ndarray, shape (...)
            Mean RF powers available at the harvester, in dBm.

        Returns
        -------
        ndarray, shape (...)
            Metres, for `source.eirp_dbm` and the first hop's path-loss exponent or indoor model. It
            is NaN under a wavelength, and outside an indoor model's distances.
        """
        gain_dbi = self._of_receiver("antenna_gain_dbi") or 0.0
        loss_db = self.eirp_dbm + gain_dbi - input_dbm
        return self._first_hop().range_m(loss_db, self.frequency_hz)

    @property
    def range_basis(self) -> str:
        """The path loss that ranges are for, such as `free space`."""
        return self._first_hop().range_basis

    def _first_hop(self) -> HopSection:
        section = getattr(self, self.receiver_section or "", None)
        return section if isinstance(section, HopSection) else HopSection()

    def range_assumption(self) -> str:
        """Return a sentence that says what the ranges assume."""
        gain_dbi = self._of_receiver("antenna_gain_dbi") or 0.0
        return (
            f"Ranges are for {self.range_basis}, aligned polarisation and a {gain_dbi:g} dBi "
            f"antenna at the {self.receiver_section or 'harvester'}."
        )

    def first_hop_keys(self) -> list[str]:
        """Return the keys that change nothing but the loss from the source to the harvester."""
        keys = ("distance_m", "antenna_gain_dbi", "height_m", "path_loss_exponent")
        own = [f"{self.receiver_section}.{key}" for key in keys]
        source = [f"source.{key}" for key in ("eirp_dbm", "antenna_gain_dbi", "height_m")]
        return source + own * bool(self.receiver_section)

    # What callers use.

    def outage_model(
        self, *, precision: float = PRECISION, seed: int = 0, runner: Runner | None = None
    ) -> OutageModel:
        """Return the scenario's system, ready for any harvester.

        Parameters
        ----------
        precision : float
            The relative half-width of each 95 % interval, where outage is sampled.
        seed : int
            The seed of that sampling.
        runner : Runner, optional
            How the sampling is run.

        Returns
        -------
        OutageModel
        """
        return self.build_model(Sampling(precision, seed, runner or Runner()))

    @classmethod
    def of(cls, scenario: "Scenario", purpose: str = "this") -> Self:
        """Return `scenario` if it is of this class's system, and otherwise refuse it for `purpose`.

        :meta private:
        """
        if not isinstance(scenario, cls):
            name = cls.model_fields["system"].default
            raise InputError(f'{purpose} is for system = "{name}", not "{scenario.system_name}"')
        return scenario

    @property
    def system_name(self) -> str:
        """The built-in system's name, or that of your own system's function."""
        return str(getattr(self.system, "name", self.system))

    def idle_keys(self) -> dict[str, str]:
        if self._of_receiver("distance_m") is not None:
            return {}
        cause = f"needs {self.receiver_section}.distance_m"
        cause = cause if self.receiver_section else "on a system that has no distance"
        keys = ("power_dbm", "eirp_sets_input", "antenna_gain_dbi", "height_m")
        return {f"source.{key}": cause for key in keys}

    def keys_in_force(self, *, slots: bool = False) -> dict[str, Any]:
        """Return the value of every key that has an effect, by its dotted name.

        Parameters
        ----------
        slots : bool
            Include the sections that only `cosim.slots` reads.

        Returns
        -------
        dict
        """
        idle = self.all_idle_keys().keys() | self.sweep.axes.keys()
        idle |= set(() if slots else self.slot_sections)
        settings = self.settings() | {SYSTEM_KEY: self.system_name}
        return {
            ".".join(key): value
            for key, value in settings.items()
            if idle.isdisjoint((key[0], ".".join(key[:2])))
        }

    def keys_without_effect_on_outage(self) -> dict[str, str]:
        """Return the keys that cannot change the outage, each with the reason."""
        idle = dict.fromkeys(("block_s", "harvester.settle_s"), "on outage: it is only checked")
        idle["format_version"] = "on outage"
        if self.source.sent_dbm is None:
            cause = "on outage while sweep.input_dbm sets the input power"
            is_plain = self._first_hop().environment in (FREE_SPACE, *INDOOR_MODELS)
            flat = [k for k in self.first_hop_keys() if is_plain or k.endswith(("dbm", "dbi"))]
            if self._of_receiver("distance_m") is not None:
                cause += " (leave that out, and the input follows from source.eirp_dbm)"
            elif self.receiver_section:
                cause += f" (give {self.receiver_section}.distance_m in its place)"
            idle |= dict.fromkeys(flat, cause)
        elif self.source.eirp_sets_input:
            idle["source.antenna_gain_dbi"] = "on outage at a fixed EIRP (give source.power_dbm)"
        else:
            idle["source.eirp_dbm"] = "on outage while source.power_dbm sets the input power"
        return idle | self.all_idle_keys()

    def _of_receiver(self, key: str) -> Any:
        return getattr(getattr(self, self.receiver_section or "", None), key, None)

    # Reading and checking.

    def __new__(cls, **keys: Any) -> Self:
        return super().__new__(_selected(dict(flatten(keys)), {}) if cls is Scenario else cls)  # type: ignore[return-value]

    @classmethod
    def model_validate(cls, keys: Any, **options: Any) -> Self:  # type: ignore[override]
        if cls is Scenario and isinstance(keys, Mapping):
            return _selected(dict(flatten(keys)), {}).model_validate(keys, **options)  # type: ignore[return-value]
        return super().model_validate(keys, **options)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str] | None,
        overrides: Overrides = (),
        *,
        system: System | str | None = None,
    ) -> Self:
        """Read a scenario from a TOML file.

        Parameters
        ----------
        path : str, Path or None
            The file. Paths inside it are relative to it. With None, every key has its default.
        overrides : mapping or iterable of str
            Changes to apply, as for `with_overrides`.
        system : System or str, optional
            A system in place of the file's.

        Returns
        -------
        Scenario
        """
        settings, places = cls.read(path)
        changes, origins = cls.changes(overrides)
        if system is not None and changes.setdefault(SYSTEM_KEY, system) != system:
            raise InputError("the system is given twice, once as an override")
        return cls.merged(settings, changes, places | origins)

    @classmethod
    def merged(cls, settings: Settings, changes: Settings, places: dict[Key, str]) -> Self:
        # A heading with no keys below it, such as [sensor], still says what is meant.
        selected = _selected(dict.fromkeys(places) | settings | changes, places)
        if SYSTEM_KEY in changes and changes[SYSTEM_KEY] != settings.get(SYSTEM_KEY):
            settings, former = dict(settings), _selected(settings, places)
            if former is not selected:
                foreign = former.model_fields.keys() - selected.model_fields.keys()
                cls.drop(settings, [(name,) for name in foreign])
        return selected.merged_as_own(settings, changes, places)  # type: ignore[return-value]

    @classmethod
    def merged_as_own(cls, settings: Settings, changes: Settings, places: dict[Key, str]) -> Self:
        """`Document.merged`, once the system is chosen.

        :meta private:
        """
        return super().merged(settings, changes, places)

    @model_validator(mode="before")
    @classmethod
    def _stand_swept_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        try:
            axes = axes_in(data["sweep"]) if isinstance(data.get("sweep"), Mapping) else {}
        except KeyProblem as fault:
            raise KeyProblem(f"sweep.{fault.key}", fault.problem) from None
        if axes:
            # A swept key stands at its first value, so that it is checked with the others.
            first = {tuple(name.split(".")): values[0] for name, values in axes.items()}
            data = nest(dict(flatten(data)) | first)
        return {**data, "system": any_case(data["system"])} if "system" in data else data

    @model_validator(mode="after")
    def _check_common_keys(self) -> Self:
        if self.waveform.kind != "tone" and self.harvester.model == "logistic":
            cause = "needs a circuit or a table: a logistic harvester describes one tone only"
            raise KeyProblem("waveform.kind", cause)
        self._derive_input()
        varied = [name for name, values in self.sweep.other_axes.items() if len(values) > 1]
        if len(self.sweep.input_dbm) > 1:
            varied.append("input_dbm" if self.source.power_dbm is None else POWER_AXIS)
        if len(varied) > 2:
            advice = f"has more than two axes ({', '.join(varied)}): give one a single value"
            raise KeyProblem("sweep", advice)
        return self

    def _sweeps_the_path(self) -> bool:
        """Whether a swept key is meant to move the input power, which nothing else sets."""
        if self.sweep.input_dbm != DEFAULT_INPUT_DBM or self._of_receiver("distance_m") is None:
            return False
        keys = self.first_hop_keys()
        if "eirp_dbm" in self.source.model_fields_set:
            keys += [*Scenario.first_hop_keys(self), "frequency_hz"]
        return any(len(self.sweep.axes.get(key, ())) > 1 for key in keys)

    def _derive_input(self) -> None:
        if self.source.sent_dbm is None and self._sweeps_the_path():
            vars(self)["source"] = self.source.model_copy(update={"eirp_sets_input": True})
        if (sent_dbm := self.source.sent_dbm) is None or (loss_db := self.source_loss_db) is None:
            return
        key = "source.eirp_sets_input" if self.source.eirp_sets_input else POWER_AXIS
        powers_dbm = self.sweep.axes.get(POWER_AXIS, (sent_dbm,))
        derived = tuple(round(power_dbm - loss_db, 9) for power_dbm in powers_dbm)
        if self.sweep.input_dbm not in (DEFAULT_INPUT_DBM, derived):
            raise KeyProblem(key, "and sweep.input_dbm both set the input power: give one")
        if not -200 <= min(derived) <= max(derived) <= 100:
            raise KeyProblem(key, "must bring the harvester between -200 and 100 dBm")
        vars(self)["sweep"] = self.sweep.model_copy(update={"input_dbm": derived})

    @classmethod
    def anchor_paths(cls, settings: Settings, folder: Path) -> None:
        anchor_gains(settings, folder)
        anchor_waveform(settings, folder)
        anchor_harvester(settings, folder)

    @classmethod
    def name_of(cls, key: Key) -> Key:
        """The key to which a setting gives a value, or a list of values.

        :meta private:
        """
        if key[0] != "sweep" or key == INPUT_KEY:
            return key
        return tuple(".".join(key[1:]).removeprefix("axes.").split("."))

    @classmethod
    def displace(cls, settings: Settings, changes: Settings) -> None:
        named = {cls.name_of(key): value for key, value in changes.items()}
        if any(named.get(key, False) is not False for key in _SETTERS_OF_INPUT):
            cls.drop(settings, _SETTERS_OF_INPUT)
        cls.drop(settings, displaced_load(settings, named))
        super().displace(settings, changes)

    def settings(self, *, exclude_defaults: bool = False) -> Settings:
        """Return the keys as they would be written, without those that follow from others.

        Parameters
        ----------
        exclude_defaults : bool
            Leave out the keys that are at their defaults.

        Returns
        -------
        dict
            Each value by its full key, such as ``("relay", "antennas")``.
        """
        settings = {
            ("sweep", *key[2:]) if key[:2] == ("sweep", "axes") else key: value
            for key, value in super().settings(exclude_defaults=exclude_defaults).items()
        }
        if self.source.sent_dbm is not None:
            settings.pop(INPUT_KEY, None)
        # What was chosen stays so under another system, whose default may differ.
        for key in SYSTEM_CHOSEN_KEYS if self.harvester.model == "circuit" else ():
            if key in self.harvester.model_fields_set and (value := getattr(self.harvester, key)):
                settings["harvester", key] = value
        return settings if self.system == DEFAULT_SYSTEM else {SYSTEM_KEY: self.system} | settings


# pydantic's own would open `help()` with the default of every key in every section.
Scenario.__signature__ = inspect.signature(lambda *, system=DEFAULT_SYSTEM, **keys: None)


@functools.cache
def system_names() -> tuple[str, ...]:
    """The names that the key `system` takes."""
    modules = pkgutil.iter_modules(importlib.import_module(_PLUG_INS).__path__)
    return tuple(module.name for module in modules if module.name[0] != "_")


def _selected(settings: Settings, places: dict[Key, str]) -> type[Scenario]:
    """The class of the system that is named, or else of the one whose section is given."""
    given = {Scenario.name_of(key)[0] for key in settings}
    implied = (name for name in system_names() if name in given and name != DEFAULT_SYSTEM)
    name = any_case(settings.get(SYSTEM_KEY) or next(implied, DEFAULT_SYSTEM))
    if isinstance(name, System):
        name = "_own"
    elif name not in system_names():
        place = f"{places[SYSTEM_KEY]}: " if SYSTEM_KEY in places else ""
        hint = ". A scenario never runs code: give a file of your own as --system FILE.py"
        raise InputError(
            f"{place}system must be one of {', '.join(system_names())}, got {str(name)[:60]!r}"
            + hint * (".py" in str(name))
        )
    return importlib.import_module(f"{_PLUG_INS}.{name}").SCENARIO


def as_scenario(source: Scenario | System) -> Scenario:
    """A system stands for the scenario that has it, and every other key at its default."""
    if not isinstance(source, Scenario | System):
        hint = ": read a file with Scenario.from_file" * isinstance(source, str | os.PathLike)
        raise InputError(f"a cosim.Scenario or a cosim.System is needed, got {source!r:.60}{hint}")
    return Scenario(system=source) if isinstance(source, System) else source
