"""The relay's outage, by quadrature, with its throughput and its floors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cosim.harvesters.base import Array, Harvester
from cosim.outages.model import OutageModel
from cosim.outages.search import Curve, Floor, OutageSearch
from cosim.systems.relay import floors
from link.relay.monte_carlo import simulate_outage
from link.relay.outage import USERS, RelayLink
from link.units import dbm_to_w, from_db, to_db, w_to_dbm

_LEFT_OUT = 0.05
_HOPELESS = 0.99
_SURELY_HOPELESS = 0.9999


@dataclass(frozen=True)
class RelayOutage(OutageModel):
    link: RelayLink
    bandwidth_hz: float | None = None
    source_loss_db: float | None = None

    input_meaning = "the mean RF power available at each relay antenna"
    metrics_name = "throughput"
    metrics_caption = "What the users receive together, and that over the RF power that it takes."

    def __post_init__(self) -> None:
        link, metrics = self.link, {"throughput_bps_hz": "Throughput (bit/s/Hz)"}
        if self.bandwidth_hz is None or self.source_loss_db is None:
            metrics["bps_hz_per_input_w"] = "Efficiency (bit/s/Hz per input watt)"
        else:
            metrics["bits_per_source_j"] = "Efficiency (bits per source joule)"
        vars(self).update(
            users=link.users,
            is_quick=link.relay.has_perfect_csi,
            feed_gain=link.feed_gain,
            harvest_share=link.harvest_share,
            rates_bps_hz={user: link.rate_bps_hz(user) for user in link.users},
            metrics=metrics,
        )

    def label(self, user: str) -> str:
        return f"the {user} user"

    @property
    def columns(self) -> list[str]:
        """Those of both users, which are the same where there is one."""
        return [self.column(user) for user in USERS]

    def curve(self, user: Any, harvester: Harvester) -> Curve:
        fed = self.fed(harvester)
        outage = self.link.outage_curve(user, fed.dc_power_w, breaks_w=fed.breaks_w)
        return lambda input_dbm: outage(dbm_to_w(input_dbm))

    def outage_columns(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        return dict(zip(self.columns, self.outage(harvester, input_dbm)[[0, -1]], strict=True))

    def rectifier_gain(self, share: float) -> float:
        return float(self.link.rectifier_gain.quantile(share))

    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: Array
    ) -> Array:
        return self.link.received_share(side, level_w, input_w)

    def other_columns(
        self, harvester: Harvester, input_dbm: Array, outage: Mapping[str, Array]
    ) -> dict[str, Array]:
        link = self.link
        throughput = link.throughput_bps_hz({user: outage[self.column(user)] for user in USERS})
        # The source sends while the relay harvests, and then for as long as the relay does.
        duty = link.harvest_fraction + link.send_share
        per_input_w = throughput / (duty * dbm_to_w(input_dbm))
        columns = {"throughput_bps_hz": throughput, "bps_hz_per_input_w": per_input_w}
        if self.bandwidth_hz is not None:
            columns["throughput_bps"] = throughput * self.bandwidth_hz
        if (loss_db := self.source_loss_db) is not None:
            columns["source_dbm"] = (input_dbm + loss_db).round(6)
            if self.bandwidth_hz is not None:
                columns["bits_per_source_j"] = per_input_w * self.bandwidth_hz / from_db(loss_db)
        return columns

    def is_hopeless(self, rf_power_w: Array) -> Array:
        total_w = self.link.rectifiers * rf_power_w
        fails = [self.link.second_hop_outage(user, total_w) for user in USERS]
        return np.min(fails, axis=0) > _SURELY_HOPELESS

    def lowest_dbm(self, user: Any, highest_dbm: float) -> float:
        """Where even the relay cannot decode."""
        sensitivity_dbm = min(float(w_to_dbm(self.link.sensitivity_w(user))), highest_dbm)
        return sensitivity_dbm - max(25, float(to_db(self.link.relay_gain.quantile(0.999))))

    def floor(self, harvester: Harvester, user: Any, search: OutageSearch) -> Floor | None:
        if math.isinf(self.link.sensitivity_w(user)):
            return Floor(cause="interference", outage=1.0, input_dbm=math.nan)
        return floors.find(self.link, self.fed(harvester), user, search)

    def explain_floor(self, harvester: Harvester, user: Any, floor: Floor) -> str:
        return floors.explain(self.link, self.fed(harvester), user, floor)

    def deciding_range_dbm(
        self, harvester: Harvester, user: Any, input_dbm: float
    ) -> tuple[float, float] | None:
        """The span of the middle 90 % of the failed blocks. Several rectifiers are taken as alike.

        Blocks so weak that they fail whatever the harvester's exact output is are left out.
        """
        link, law = self.link, self.link.rectifier_gain
        log_gain = np.linspace(np.log(law.quantile(1e-9)), np.log(law.quantile(1 - 1e-9)), 4000)
        received_dbm = input_dbm + 10 / np.log(10) * log_gain
        harvested_w = link.rectifiers * self.fed(harvester)(dbm_to_w(received_dbm))
        fails = link.second_hop_outage(user, harvested_w)
        failed = np.cumsum(np.exp(law.log_density(log_gain)) * fails * (fails < _HOPELESS))
        if not failed[-1] > 0:
            return None
        low_dbm, high_dbm = np.interp([_LEFT_OUT, 1 - _LEFT_OUT], failed / failed[-1], received_dbm)
        return float(low_dbm), float(high_dbm)

    def count_failures(
        self, harvester: Harvester, input_w: Array, blocks: int, rng: np.random.Generator
    ) -> Mapping[str, Array]:
        harvest = self.fed(harvester).dc_power_w
        counts = simulate_outage(self.link, harvest, input_w, blocks=blocks, rng=rng)
        return {user: np.asarray(count.failures) for user, count in counts.items()}
