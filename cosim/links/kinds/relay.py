"""The whole relay of a scenario, sending on what its harvester delivers."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from cosim.errors import InputError
from cosim.links.keys import MAX_POINTS, LinkFile, Modulation, Points, Setup
from cosim.links.kinds.noma import overlap_warning
from cosim.links.sections import BlockSymbols
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import KeyProblem, Section, Settings
from cosim.systems.relay import RelayScenario
from link.simulation.relayed import RelayedLink, require_simulated
from link.units import dbm_to_w, to_db
from link.waveforms.modems import Modem
from link.waveforms.noma import Superposition

_SECTIONS = ("harvester", "relay", "far", "near", "source")
_SHARED = ("frequency_hz", "noise_dbm", "bandwidth_hz", "noise_figure_db", "sweep", *_SECTIONS)
_IDLE = ("rate_bps_hz", "threshold_db", "pilot_share", "eirp_dbm")


class PowerSweep(Section):
    """The points at which errors are counted."""

    input_dbm: Points | None = None
    """The mean RF powers available at each relay antenna. By default they are the scenario's."""

    @model_validator(mode="before")
    @classmethod
    def _not_ebn0(cls, data: Any) -> Any:
        if isinstance(data, dict) and "ebn0_db" in data:
            raise KeyProblem("ebn0_db", "follows from the relay's input power: set sweep.input_dbm")
        return data


class RelayFile(LinkFile):
    """Uncoded symbols through the harvesting relay, which `link.RelayedLink` simulates.

    The key `scenario`, or one of a scenario's tables, implies this kind. The scenario's rates play
    no part. Orthogonal access, imperfect CSI and `sic_residual` are refused.
    """

    title = "Harvesting relay"
    ebn0_definition = (
        "The axis is the mean RF power available at each relay antenna. ebn0_db is that of the "
        "first hop: this power over the noise power and over both users' bits in a symbol, at one "
        "symbol a second per hertz. The second hop's changes from block to block with the harvest."
    )
    selected_by = ("scenario", "sweep.input_dbm", *_SECTIONS)
    shorthands: ClassVar = {"input_dbm": "sweep.input_dbm"}
    path_keys = ("scenario",)
    axis = "input_dbm"

    modulation: Modulation = "qpsk"
    """The far user's constellation, one of `link.MODULATIONS`."""
    near_modulation: Modulation | None = None
    """The near user's constellation. By default it is the far user's."""
    block_symbols: BlockSymbols = 16
    """The coherence time of block fading, in symbols."""
    scenario: str | None = None
    """The scenario file that gives the harvester and the hops. Without one, the default scenario.
    """
    frequency_hz: float | None = None
    """The carrier frequency, in place of the scenario's."""
    noise_dbm: float | None = None
    """The noise power, in place of the scenario's."""
    bandwidth_hz: float | None = None
    """The noise bandwidth, in place of the scenario's."""
    noise_figure_db: float | None = None
    """The noise figure, in place of the scenario's."""
    source: dict[str, Any] = Field(default_factory=dict)
    """Changes to the scenario's ``[source]``."""
    harvester: dict[str, Any] = Field(default_factory=dict)
    """Changes to the scenario's ``[harvester]``."""
    relay: dict[str, Any] = Field(default_factory=dict)
    """Changes to the scenario's ``[relay]``."""
    far: dict[str, Any] = Field(default_factory=dict)
    """Changes to the scenario's ``[far]``."""
    near: dict[str, Any] = Field(default_factory=dict)
    """Changes to the scenario's ``[near]``."""
    sweep: PowerSweep = PowerSweep()  # type: ignore[assignment]

    @classmethod
    def anchor_paths(cls, settings: Settings, folder: Path) -> None:
        super().anchor_paths(settings, folder)
        Scenario.anchor_paths(settings, folder)

    @classmethod
    def displace(cls, settings: Settings, changes: Settings) -> None:
        super().displace(settings, changes)
        RelayScenario.displace(settings, changes)

    @classmethod
    def from_settings(cls, settings: Settings, overrides: Any, places: dict[Any, str]) -> Self:
        keys = super().from_settings(settings, overrides, places)
        keys.read_scenario(places)  # Here, its faults can be told by line.
        return keys

    def read_scenario(self, places: dict[Any, str] | None = None) -> RelayScenario:
        """The scenario, with this file's keys in place of its own."""
        changes = {key: value for key, value in self.settings().items() if key[0] in _SHARED}
        base = Scenario.from_file(self.scenario) if self.scenario else Scenario()
        settings = RelayScenario.of(base, "cosim ber").settings(exclude_defaults=True)
        return RelayScenario.merged_as_own(settings, changes, places or {})

    def points(self) -> tuple[float, ...]:
        points = self.read_scenario().sweep.input_dbm
        if len(points) > MAX_POINTS:
            raise InputError(f"the scenario sweeps over {MAX_POINTS:,} powers: set sweep.input_dbm")
        return points

    def keys_in_force(self) -> dict[str, Any]:
        used = self.read_scenario().keys_in_force()
        return super().keys_in_force() | {k: v for k, v in used.items() if not k.endswith(_IDLE)}

    def build(self, runner: Runner) -> Setup:
        from cosim.building.harvester import build_harvester
        from cosim.sweeping.curves import harvester_warnings

        scenario = self.read_scenario()
        if axes := [name for name, values in scenario.sweep.other_axes.items() if len(values) > 1]:
            raise InputError(f"{self.scenario} also sweeps {axes[0]}: give that key one value")
        relay = scenario.relay_link()
        require_simulated(relay)
        harvester = build_harvester(scenario, runner)
        far, near = Modem(self.modulation), Modem(self.near_modulation or self.modulation)

        def link_at(input_dbm: float) -> RelayedLink:
            return RelayedLink(
                relay=relay,
                harvest=harvester.over_share(relay.harvest_share),
                input_w=float(dbm_to_w(input_dbm)),
                far_modem=far,
                near_modem=near,
                block_symbols=self.block_symbols,
            )

        def columns_at(input_dbm: float) -> dict[str, float]:
            bits = far.bits_per_symbol + near.bits_per_symbol
            return {"ebn0_db": float(to_db(dbm_to_w(input_dbm) / relay.noise_w / bits))}

        files = (Path(self.scenario),) if self.scenario else ()
        overlap = overlap_warning(Superposition(far, near, relay.far_power_share))
        warnings = (*harvester_warnings(scenario, harvester), *overlap)
        return Setup(link_at, files + harvester.files, warnings, columns_at)


KIND = RelayFile
