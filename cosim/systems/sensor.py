"""A batteryless sensor that a beacon powers, and that reports from its store."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy.constants import hour

from cosim.errors import INPUT_ERRORS
from cosim.harvesters.base import Array, Harvester
from cosim.outages.model import OutageModel, Sampling
from cosim.outages.sampled_search import SampledSearch
from cosim.outages.search import Curve, OutageSearch
from cosim.scenarios.harvester import HarvesterSection
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.sections import KeyProblem
from cosim.scenarios.storage import StorageSection
from cosim.scenarios.supply import SLOT_S, motion_of, store_of, supply_of
from cosim.scenarios.values import NotNegative, PathText, Positive
from cosim.wording import percent, quantity
from link.outage.estimate import Estimate
from link.storage.sensor import Sensor, SensorRun, SensorSimulation
from link.units import dbm_to_w, w_to_dbm

_OF_THE_RELAY = ("policy", "transmit_dbm", "target_outage")


class SensorHarvester(HarvesterSection):
    circuit: PathText = "doubler"
    """A built-in rectifier's name or a SPICE file. The default can start the boost converter from
    an empty store, which `tg-dickson` cannot."""


class SensorSection(NodeSection):
    """The demand for energy, and the hop from the beacon. The best antenna feeds the rectifier."""

    packet_j: Positive = 5e-6
    """The energy of one report, in joules."""
    interval_s: Positive | None = None
    """The time between reports, in seconds. Without it the node sends whenever it can."""
    sleep_power_w: NotNegative = 0.0
    """What the node draws while it is on, in watts."""


@dataclass(frozen=True, eq=False)
class SensorOutage(OutageModel):
    sensor: Sensor
    keys: StorageSection
    sampling: Sampling

    users = ("sensor",)
    is_exact = False
    input_meaning = "the mean RF power available at the sensor's antenna"
    metrics = {  # noqa: RUF012
        "packets_per_hour": "Packets an hour",
        "first_packet_s": "Time to the first packet from empty (s)",
    }
    logarithmic_metrics = ("first_packet_s",)
    metrics_name = "packets"
    metrics_caption = "What the sensor sends in the long run, and how long it takes to begin."

    @functools.cached_property
    def _simulations(self) -> dict[Harvester, SensorSimulation]:
        return {}

    def label(self, user: str) -> str:
        return "the sensor"

    def column(self, user: str) -> str:
        return "outage"

    def _runs(self, harvester: Harvester, input_dbm: Array, precision: float) -> pd.DataFrame:
        if harvester not in self._simulations:
            supply = supply_of(harvester, self.keys)
            self._simulations[harvester] = SensorSimulation(self.sensor, supply, self.sampling.seed)
        simulation = self._simulations[harvester]
        runs = [simulation.run(float(power_w), precision) for power_w in dbm_to_w(input_dbm)]
        return pd.DataFrame(runs, columns=SensorRun._fields)

    def curve(self, user: str, harvester: Harvester) -> Curve:
        return lambda dbm: self._runs(harvester, dbm, self.sampling.precision).outage.to_numpy()

    def outage_columns(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        runs = self._runs(harvester, input_dbm, self.sampling.precision)
        runs.insert(3, "packets_per_hour", runs.pop("packets_per_s") * hour)
        return {str(name): values.to_numpy() for name, values in runs.items()}

    def search(
        self, harvester: Harvester, user: str, at_least_dbm: float = -np.inf
    ) -> OutageSearch:
        def sample(input_dbm: Array, precision: float, lowest: float) -> Estimate:
            value, low, high = self._runs(harvester, input_dbm, precision).to_numpy().T[:3]
            return Estimate(value, low, high, high - low <= 2 * precision * value)

        exact = vars(super().search(harvester, user, at_least_dbm))
        return SampledSearch(**exact, sample=sample, precision=self.sampling.precision)

    def lowest_dbm(self, user: str, highest_dbm: float) -> float:
        """Where a lossless harvester would bring a hundredth of the demand."""
        needed_dbm = w_to_dbm(max(self.sensor.demand_w, 1e-11) / self.rectifier_gain(0.999))
        return min(float(needed_dbm), highest_dbm) - 20

    def rectifier_gain(self, share: float) -> float:
        return float(self.sensor.hop.gain().quantile(share))

    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: Array
    ) -> Array:
        law = self.sensor.hop.gain()
        return (law.cdf if side == "below" else law.survival)(level_w / input_w)

    def deciding_range_dbm(
        self, harvester: Harvester, user: str, input_dbm: float
    ) -> tuple[float, float]:
        """A store adds up good times and bad, so all the usual powers count."""
        low_dbm, high_dbm = w_to_dbm([1e-3 * self.rectifier_gain(share) for share in (0.05, 0.99)])
        return input_dbm + low_dbm, input_dbm + high_dbm

    def warnings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        store = self.sensor.store
        resting_w = self.sensor.sleep_power_w + store.leakage_per_s * (
            store.reserve_j + self.sensor.usable_j
        )
        could_run = harvester(dbm_to_w(table.input_dbm.to_numpy())) > 2 * resting_w
        is_cold = harvester.cold_start or self.keys.start_v
        if is_cold and (stuck := int((could_run & table.first_packet_s.isna()).sum())):
            yield (
                f"At {stuck} of {len(table)} points the harvest could run the sensor, but it never "
                "starts from an empty store. Give storage.initial_v, or choose a harvester that "
                'starts on less: of the chargers, harvester.converter = "aem30940" needs least.'
            )

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        rows = table[table.packets_per_hour > 0].sort_values("input_dbm")
        for _, row in rows.iloc[[0, -1]].drop_duplicates().iterrows() if len(rows) else ():
            first = "it never starts from an empty store"
            if np.isfinite(row.first_packet_s):
                first = f"the first comes {row.first_packet_s:.3g} s after an empty store"
            missed = f" and misses {percent(row.outage)} of its reports"
            yield (
                f"At {row.input_dbm:g} dBm the sensor sends {row.packets_per_hour:.4g} packets an "
                f"hour{missed * bool(self.sensor.interval_s)}; {first}."
            )
        if len(silent := table[table.packets_per_hour == 0]):
            yield f"It sends nothing at {len(silent)} of the {len(table)} powers."
        if harvester.cold_start and self.keys.start_v is None:
            yield "These results count the converter's cold start, which a simple model leaves out."
        if not self.sensor.interval_s:
            yield (
                "Without sensor.interval_s no report is due, so outage is 0 wherever the sensor "
                "sends at all, and the power needed is the least at which it does."
            )
        elif len(clean := table[table.outage == 0]):
            yield (
                "Where no report was missed, the run shows only that outage is under "
                f"{percent(clean.outage_high.max())}. A harder target has no interval: it "
                "needs a finer --precision."
            )


class SensorScenario(OneHopScenario):
    """A batteryless sensor that a beacon powers, and that pays for its reports from a store.

    Its `outage.csv` has these columns:

    - `outage`, `outage_low` and `outage_high`: the long-run share of reports missed, with its 95 %
      interval. Without `sensor.interval_s` no report is due, so it is 0 if the node sends at all,
      and otherwise 1.
    - `packets_per_hour`, and `off_share`, the share of the time in which the node is off.
    - `first_packet_s`: the median time to the first packet from an empty store, cold start
      included. It is empty if the node never sends.

    `cosim corners` simulates each part's cold start. `cosim optimise` sizes a circuit for its
    steady output, and counts the cold start only in the results that it reports.
    """

    receiver_section = "sensor"
    writes = "packets"

    system: Literal["sensor"] = "sensor"
    harvester: SensorHarvester = SensorHarvester()
    sensor: SensorSection = SensorSection()
    storage: StorageSection = StorageSection()

    def idle_keys(self) -> dict[str, str]:
        idle = {f"storage.{key}": 'with system = "sensor"' for key in _OF_THE_RELAY}
        idle["storage.sleep_power_w"] = 'with system = "sensor" (give sensor.sleep_power_w)'
        return super().idle_keys() | idle

    def keys_without_effect_on_outage(self) -> dict[str, str]:
        idle = super().keys_without_effect_on_outage()
        idle.pop("harvester.settle_s" * self.storage.settling, None)
        idle.pop("block_s" * (self.storage.fading == "independent"), None)
        return idle

    @model_validator(mode="after")
    def _can_send(self) -> Self:
        try:
            self._sensor()
        except INPUT_ERRORS as error:
            size = "capacity_j" if self.storage.kind == "battery" else "capacitance_f"
            advice = "" if "storage." in str(error) else f": raise storage.{size}"
            raise KeyProblem("sensor", f"cannot work: {error}{advice}") from None
        return self

    def _sensor(self) -> Sensor:
        keys, on_v = self.storage, self.storage.on_v
        is_timed = keys.fading == "jakes"
        slot_s = 0.01 / keys.doppler_hz if is_timed else self.block_s or SLOT_S
        return Sensor(
            hop=self.hop(),
            store=store_of(keys, self.harvester.store_v),
            packet_j=self.sensor.packet_j,
            interval_s=self.sensor.interval_s,
            sleep_power_w=self.sensor.sleep_power_w,
            on_j=on_v and keys.capacitance_f * on_v**2 / 2,
            motion=motion_of(keys, slot_s),
            slot_s=slot_s,
        )

    def build_model(self, sampling: Sampling) -> SensorOutage:
        return SensorOutage(self._sensor(), self.storage, sampling)

    def describe(self) -> str:
        keys = self.sensor
        when = f"every {quantity(keys.interval_s, 's')}" if keys.interval_s else "whenever it can"
        return f"A sensor ({quantity(keys.packet_j, 'J')} a packet, {when})"

    def block_assumptions(self, settle_s: float | None) -> Iterator[str]:
        is_followed = settle_s is not None and self.storage.settling
        yield (
            "The harvester settles with a lag." if is_followed else "The harvester settles at once."
        )

    def system_assumptions(self) -> Iterator[str]:
        yield "The beacon never stops, and every packet that is sent arrives."
        yield (
            "A packet takes its energy at once. A report that the store cannot pay for is missed, "
            "and the sensor stays on. While it is off it draws nothing."
        )
        if self.storage.fading == "jakes":
            yield f"The fading has a Doppler shift of up to {self.storage.doppler_hz:g} Hz."
        else:
            yield f"The fading is drawn anew every {quantity(self.block_s or SLOT_S, 's')}."


SCENARIO = SensorScenario
