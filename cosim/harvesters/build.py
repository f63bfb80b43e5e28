"""From a scenario's `[harvester]` keys to a curve, with what is known about that curve."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cosim.curve import HarvestCurve
from cosim.harvesters.formulas import Array, Harvester, LinearHarvester, LogisticHarvester
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from link.units import dbm_to_w

# The best of even 64 Rayleigh antennas passes its mean by this much in under 1e-12 of blocks.
_FADING_REACH_DB = 15
_SIMULATED_LIMITS_DBM = (10, 30)


@dataclass(frozen=True, kw_only=True)
class ScenarioHarvester:
    """The harvester of a scenario."""

    name: str
    model: Harvester
    samples: dict[str, np.ndarray] = field(default_factory=dict)
    """Arrays on the samples of a table or a circuit: `input_w`, `output_w` and, for a circuit,
    `rectified_w`, `rectified_v`, `stress`, `settle_s` and `engine`. Empty for a formula."""
    settings: dict[str, float] = field(default_factory=dict)
    """What a simulation chose for itself, such as the converter's timing."""
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def breaks_w(self) -> Array:
        """The RF powers at which the curve's pieces join."""
        return self.samples.get("input_w", np.empty(0))

    def peak(self) -> tuple[float, float]:
        """The RF power at which efficiency is highest (NaN if at all), and that efficiency."""
        if isinstance(self.model, LinearHarvester):
            return math.nan, self.model.efficiency
        if isinstance(self.model, LogisticHarvester):
            return self.model.peak()
        pce = self.samples["output_w"] / self.breaks_w
        return float(self.breaks_w[pce.argmax()]), float(pce.max())

    def overstress_edges_w(self) -> Array:
        """The RF powers at which over-stress begins and ends, in turn, from the lowest up."""
        if "stress" not in self.samples:
            return np.empty(0)
        excess, log_w = self.samples["stress"] - 1, np.log(self.breaks_w)
        at = np.flatnonzero(np.diff(excess > 0))
        edges_w = np.exp(log_w[at] - excess[at] * np.diff(log_w)[at] / np.diff(excess)[at])
        return np.append(0.0, edges_w) if excess[0] > 0 else edges_w


def build_harvester(scenario: Scenario, runner: Runner) -> ScenarioHarvester:
    """Evaluate, read or simulate the scenario's harvester."""
    keys = scenario.harvester
    if keys.model == "circuit":
        return _simulate(scenario, runner)
    if keys.table is not None:
        from cosim.harvesters.measured import measured_curve

        path = Path(keys.table)
        curve = measured_curve(
            path,
            frequency_hz=scenario.frequency_hz,
            load_ohm=keys.load_ohm,
            columns=keys.table_columns,
            rows=keys.table_rows,
        )
        return ScenarioHarvester(
            name=path.name,
            model=curve,
            samples=_samples(curve),
            files=(path,),
            notes=curve.notes,
            warnings=curve.warnings,
        )
    formula = LinearHarvester if keys.model == "linear" else LogisticHarvester
    parameters = {name: getattr(keys, name) for name in formula.__dataclass_fields__}
    return ScenarioHarvester(name=f"{keys.model} harvester", model=formula(**parameters))


def _samples(curve: HarvestCurve) -> dict[str, np.ndarray]:
    return {name: value for name, value in vars(curve).items() if isinstance(value, np.ndarray)}


def _simulate(scenario: Scenario, runner: Runner) -> ScenarioHarvester:
    from cosim.chain import Chain, characterise
    from cosim.circuits.rectifier import Rectifier

    keys = scenario.harvester
    rectifier = Rectifier(keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=runner)
    circuit = rectifier.circuit(scenario.frequency_hz, keys.parameters)
    chain = Chain(
        circuit=circuit,
        frequency_hz=scenario.frequency_hz,
        converter=1.0 if keys.converter is None else keys.converter,
        load_ohm=keys.load_ohm,
        output_v=keys.output_v,
        inductor_h=keys.inductor_h,
        controller_w=keys.controller_w,
        design_input_w=float(dbm_to_w(keys.design_input_dbm)),
        tracking=keys.tracking,
        engine=keys.engine,
        temperature_c=keys.temperature_c,
        source_ohm=keys.source_ohm,
    )
    # In whole decades and blind to the link's keys, so that changing those finds the cached curve.
    reach_dbm = 10 * math.ceil((max(scenario.sweep.input_dbm) + _FADING_REACH_DB) / 10)
    curve = characterise(chain, float(dbm_to_w(np.clip(reach_dbm, *_SIMULATED_LIMITS_DBM))), runner)
    return ScenarioHarvester(
        name=rectifier.name,
        model=curve,
        samples=_samples(curve),
        settings=dict(curve.settings),
        files=tuple(circuit.files),
        warnings=tuple(circuit.warnings),
    )
