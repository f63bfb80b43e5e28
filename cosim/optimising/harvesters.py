"""The harvesters of the scenarios that a search meets, each built once."""

from dataclasses import dataclass, field

from cosim.building.harvester import (
    ScenarioHarvester,
    build_harvester,
    simulate_harvester,
    simulated_reach_dbm,
)
from cosim.runner import Runner
from cosim.scenarios.model import Scenario

_MOST_KEPT = 2000


@dataclass
class Harvesters:
    runner: Runner
    given: ScenarioHarvester | None = None
    """The one that takes the place of every scenario's own."""
    is_joint: bool = False
    """Each circuit then serves one input power, and is checked where its fading reaches."""
    _built: dict[str, ScenarioHarvester] = field(default_factory=dict, init=False)

    def __call__(self, scenario: Scenario) -> ScenarioHarvester:
        """As `build_harvester`."""
        if self.given is not None:
            return self.given
        key = f"{scenario.frequency_hz!r} {scenario.harvester!r} {scenario.waveform!r}"
        if scenario.harvester.model == "circuit":
            key += f" {simulated_reach_dbm(scenario)} {scenario.signal_bandwidth_hz!r}"
        if (harvester := self._built.get(key)) is None:
            if len(self._built) > _MOST_KEPT:
                self._built.clear()
            harvester = self._built[key] = self._build(scenario)
        return harvester

    def _build(self, scenario: Scenario) -> ScenarioHarvester:
        if not self.is_joint:
            return build_harvester(scenario, self.runner)
        model = scenario.outage_model()
        checked_w = model.telling_w(scenario.sweep.input_dbm[0])
        return simulate_harvester(scenario, simulated_reach_dbm(scenario), self.runner, checked_w)
