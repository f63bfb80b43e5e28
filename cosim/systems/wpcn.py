"""A wireless-powered network: users harvest from a beacon's beams, then send to it in turns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from cosim.harvesters.base import Array, Harvester
from cosim.outages.model import Chart, Sampling
from cosim.outages.rated import RatedOutage
from cosim.scenarios.fading import ArrayKeys
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.receivers import ReceiverScenario
from cosim.scenarios.users import PerUser, Users, for_each, listed_users
from cosim.scenarios.values import Efficiency, LossDb, Rate, Share, any_case
from cosim.wording import percent, series
from link.fading.arrays import Steered
from link.fading.steady import STEADY
from link.systems.system import System
from link.systems.wpcn import Beam, margins
from link.systems.wpcn_allocation import Allocation, Objective, best_allocation
from link.units import dbm_to_w, from_db

_WIDEST_DEG = 45.0
_MOST_ALLOCATIONS = 21


class WpcnSection(NodeSection, ArrayKeys):
    """The beacon, its users and their channels, which are the same both ways."""

    users: Users = 2
    """The number of users. A list in `extra_loss_db` or `angle_deg` sets it too."""
    antennas: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of antennas at the beacon, in a line half a wavelength apart."""
    extra_loss_db: PerUser[LossDb] = 0.0
    """A user's loss in dB beyond that of the input power: one for all, or a list with one for each.
    It counts both ways, so a distant user harvests less and must spend more."""
    angle_deg: PerUser[Annotated[float, Field(ge=-90, le=90)]] | None = None
    """A user's direction from the beacon's broadside, in degrees: one for all, or a list with one
    for each. By default the users are spread over ±45°."""
    uplink_loss_db: LossDb = 60.0
    """The loss in dB from a user with no extra loss to one antenna of the beacon. With `distance_m`
    it is the downlink's."""
    pa_efficiency: Efficiency = 1.0
    """The efficiency of a user's power amplifier."""
    rate_bps_hz: Rate = 0.5
    """The rate that each user needs over the whole block, in bit/s/Hz."""
    harvest_fraction: Share = 0.5
    """The share of a block in which the beacon sends. The users share the rest equally."""
    beam: Annotated[Beam, BeforeValidator(any_case)] = "turns"
    """"turns" points an energy beam at each user in turn, and "spread" forms no beam."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        users = listed_users(given, "extra_loss_db", "angle_deg")
        return super().implied(given) | ({"users": users} if users else {})

    def idle_keys(self) -> dict[str, str]:
        keys = ("angle_deg", "beam", "correlation") * (self.antennas == 1)
        return super().idle_keys() | dict.fromkeys(keys, "with one antenna")

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        self.path_gains(), self.angles_deg()
        return self

    def path_gains(self) -> Array:
        return 1 / from_db(for_each(self, "extra_loss_db", self.users))

    def angles_deg(self) -> tuple[float, ...]:
        if self.angle_deg is not None:
            return for_each(self, "angle_deg", self.users)
        return tuple(_WIDEST_DEG * (2 * np.arange(self.users) + 1 - self.users) / self.users)


@dataclass(frozen=True, eq=False, kw_only=True)
class WpcnOutage(RatedOutage):
    scenario: "WpcnScenario"

    input_meaning = "the mean RF power at a user with no extra loss, from one antenna of the beacon"

    def allocation(
        self, harvester: Harvester, input_dbm: float, objective: Objective
    ) -> Allocation:
        """The best beams and shares on the line-of-sight channel."""
        keys = self.scenario.wpcn
        rays = np.array([Steered(STEADY, a).steering((keys.antennas,)) for a in keys.angles_deg()])
        return best_allocation(
            np.sqrt(keys.path_gains())[:, None] * rays,
            harvester.net_power_w,
            float(dbm_to_w(input_dbm)),
            self.scenario.snr_per_w * keys.antennas * keys.path_gains(),
            objective=objective,
        )

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        input_dbm = table.input_dbm.iloc[len(table) // 2]
        most, fair = (self.allocation(harvester, input_dbm, aim) for aim in ("sum", "least"))
        rates = series([f"{rate:.4g}" for rate in most.rates_bps_hz])
        yield (
            f"At {input_dbm:g} dBm without fading, the best sum rate is "
            f"{most.rates_bps_hz.sum():.4g} bit/s/Hz ({rates}), with the beacon on for "
            f"{percent(most.harvest_share)} of a block. All users can have "
            f"{fair.rates_bps_hz.min():.4g} bit/s/Hz each, with it on for "
            f"{percent(fair.harvest_share)}."
        )

    def charts(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[Chart]:
        rows, beams = [], []
        for input_dbm in table.input_dbm[:: -(-len(table) // _MOST_ALLOCATIONS)]:
            for objective in ("sum", "least"):
                found = self.allocation(harvester, input_dbm, objective)
                row = {"objective": objective, "input_dbm": input_dbm}
                beams += [
                    row | {"beam": b + 1, "share": found.beam_shares[b], "antenna": n + 1}
                    | {"amplitude": abs(weight), "phase_deg": np.angle(weight, deg=True)}
                    for (b, n), weight in np.ndenumerate(found.beams)
                ]  # fmt: skip
                row["sum_rate_bps_hz"] = found.rates_bps_hz.sum()
                row["least_rate_bps_hz"] = found.rates_bps_hz.min()
                row["harvest_share"] = found.harvest_share
                for k, user in enumerate(self.users):
                    row[f"share_{user}"] = found.uplink_shares[k]
                    row[f"rate_{user}_bps_hz"] = found.rates_bps_hz[k]
                rows.append(row)
        yield Chart(
            name="allocation",
            heading="The best beams and time shares",
            caption="On the line-of-sight channel, for the best sum and for the best least rate.",
            table=pd.DataFrame(rows),
            x="input_dbm",
            by="objective",
            panels=("sum_rate_bps_hz", "least_rate_bps_hz", "harvest_share"),
            labels={
                "sum_rate_bps_hz": "Sum rate (bit/s/Hz)",
                "least_rate_bps_hz": "Least rate (bit/s/Hz)",
                "harvest_share": "Share of time with the beacon on",
            },
        )
        caption = "Each antenna's weight in each beam, and the share of a block that the beam has."
        yield Chart(name="beams", heading="Beams", caption=caption, table=pd.DataFrame(beams))


class WpcnScenario(OneHopScenario, ReceiverScenario):
    """A wireless-powered communication network: users harvest, then send to the beacon in turns.

    The input power is what a user with no extra loss receives when the beacon sends from one
    antenna. Outage is for the fixed plan of the keys. A sweep also writes `allocation.csv` and
    `beams.csv`: the time shares and beams of `link.best_allocation` on the line-of-sight channel,
    for the best sum rate and the best least rate, at up to 21 powers. They count what the harvester
    draws while the beacon is silent.
    """

    receiver_section = "wpcn"
    writes = "throughput allocation.csv allocation beams.csv"

    system: Literal["wpcn"] = "wpcn"
    wpcn: WpcnSection = WpcnSection()

    def idle_keys(self) -> dict[str, str]:
        placed = self.wpcn.distance_m is not None
        cause = "beside wpcn.distance_m, from which it follows"
        return super().idle_keys() | ({"wpcn.uplink_loss_db": cause} if placed else {})

    def keys_without_effect_on_outage(self) -> dict[str, str]:
        idle = super().keys_without_effect_on_outage()
        if self.wpcn.distance_m is not None:
            # They set the uplink's loss too.
            for key in {*self.first_hop_keys()} - {"source.eirp_dbm", *self.all_idle_keys()}:
                idle.pop(key, None)
        return idle

    def range_m(self, input_dbm: Array) -> Array:
        """At a fixed distance the beacon's power varies instead, which says nothing of range."""
        return super().range_m(input_dbm) * (1 if self.source_loss_db is None else np.nan)

    def range_assumption(self) -> str:
        return f"{super().range_assumption()} The uplink's loss does not change with them."

    @property
    def snr_per_w(self) -> float:
        """At one antenna of the beacon, for a watt of DC power at a user with no extra loss."""
        loss_db = self.wpcn.uplink_loss_db if self.source_loss_db is None else self.source_loss_db
        return self.wpcn.pa_efficiency / float(from_db(loss_db)) / self.noise_w

    def build_model(self, sampling: Sampling) -> WpcnOutage:
        keys, law = self.wpcn, self.hop().law
        channels = {
            f"user{k + 1}": keys.gains(law, (keys.antennas,), angle_deg)
            for k, angle_deg in enumerate(keys.angles_deg())
        }
        system = System(
            margins,
            path_gains=tuple(keys.path_gains()),
            snr_per_w=self.snr_per_w,
            harvest_fraction=keys.harvest_fraction,
            rate_bps_hz=keys.rate_bps_hz,
            beam=keys.beam,
            **channels,  # type: ignore[arg-type]
        )
        rates = dict.fromkeys(channels, keys.rate_bps_hz)
        return WpcnOutage(
            system, sampling, rates_bps_hz=rates, harvest_share=keys.harvest_fraction, scenario=self
        )

    def describe(self) -> str:
        return f"A {self.wpcn.users}-user harvest-then-transmit network"

    def system_assumptions(self) -> Iterator[str]:
        keys = self.wpcn
        beams = "beams at each user in turn" if keys.beam == "turns" else "sends no beam"
        yield (
            f"For outage the beacon {beams if keys.antennas > 1 else 'sends'} for "
            f"{percent(keys.harvest_fraction)} of a block, and the users share the rest equally."
        )
        yield "The beacon knows each channel, the same both ways, and combines its antennas."
        yield "A user spends its harvest in the same block, and its radio draws nothing else."
        yield "Fading is constant over a block, and independent between users and blocks."


SCENARIO = WpcnScenario
