"""A sampled system whose users each have a rate, and so a throughput."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cosim.harvesters.base import Array, Harvester
from cosim.outages.sampled import SampledOutage


@dataclass(frozen=True, eq=False, kw_only=True)
class RatedOutage(SampledOutage):
    """Its margins are named `user1`, `user2` and so on."""

    rates_bps_hz: Mapping[str, float]
    harvest_share: float

    metrics = {"throughput_bps_hz": "Throughput (bit/s/Hz)"}  # noqa: RUF012
    metrics_name = "throughput"
    metrics_caption = "The users' rates, each times the share of blocks in which it is served."

    def label(self, user: str) -> str:
        return user.replace("user", "user ")

    def other_columns(
        self, harvester: Harvester, input_dbm: Array, outage: Mapping[str, Array]
    ) -> dict[str, Array]:
        served = [
            rate * (1 - outage[self.column(user)]) for user, rate in self.rates_bps_hz.items()
        ]
        return {"throughput_bps_hz": np.sum(served, axis=0)}
