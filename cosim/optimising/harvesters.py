"""The harvesters of the scenarios that a search meets, each built once."""

from dataclasses import dataclass, field

from cosim.building.harvester import ScenarioHarvester, build_harvester, simulated_reach_dbm
from cosim.runner import Runner
from cosim.scenarios.model import Scenario

_MOST_KEPT = 2000


@dataclass
class Harvesters:
    runner: Runner
    given: ScenarioHarvester | None = None
    """The one that takes the place of every scenario's own."""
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
            harvester = self._built[key] = build_harvester(scenario, self.runner)
        return harvester
