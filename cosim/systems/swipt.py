"""A receiver that takes data and power from one signal, by time switching or power splitting."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from cosim.harvesters.base import Harvester
from cosim.outages.model import Chart, Sampling
from cosim.outages.sampled import SampledOutage
from cosim.scenarios.fading import ArrayKeys, FadingSection
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.receivers import ReceiverScenario
from cosim.scenarios.sections import KeyProblem
from cosim.scenarios.values import LevelDbm, Positive, Rate, Share, any_case
from cosim.wording import percent, quantity
from link.fading.law import Gains
from link.fading.steady import STEADY
from link.systems.swipt import Combining, Protocol, SwiptReceiver, margins, rate_energy_region
from link.systems.system import System
from link.units import dbm_to_w

_LABELS = {"data": "the decoder", "energy": "the supply", "both": "the whole receiver"}
_REGION_GAINS = 4000


class SwiptSection(NodeSection, ArrayKeys):
    """The receiver and its channel. `correlation` is that of the sender's antennas."""

    tx_antennas: Annotated[int, Field(ge=1, le=64)] = 1
    """The number of antennas at the sender, which knows the channel."""
    channel_matrix: tuple[tuple[float, ...], ...] | None = None
    """Real amplitude gains that do not fade, such as ``[[1, 0.5], [0.5, 1]]``, with a row for each
    receiving antenna. They take the place of the fading, and set the numbers of antennas."""
    protocol: Annotated[Literal["time-switching", "power-splitting"], BeforeValidator(any_case)] = (
        "power-splitting"
    )
    """How the receiver parts the signal between its decoder and its harvester."""
    share: Share = 0.9
    """The share of the power, or of the time, that goes to the harvester."""
    combining: Annotated[Combining, BeforeValidator(any_case)] = "dc"
    """"dc" gives each antenna a rectifier, and "rf" gives all their power to one."""
    rate_bps_hz: Rate = 2.0
    """The rate that each block must carry, in bit/s/Hz."""
    needed_w: Positive = 1e-6
    """The DC power that each block must give, in watts."""
    region_dbm: LevelDbm | None = None
    """The input power of the rate-energy region, in dBm. By default it is the middle of the
    sweep."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        rows = given.get("channel_matrix")
        if not (isinstance(rows, list | tuple) and rows and isinstance(rows[0], list | tuple)):
            return super().implied(given)
        return super().implied(given) | {"antennas": len(rows), "tx_antennas": len(rows[0])}

    def idle_keys(self) -> dict[str, str]:
        idle = super().idle_keys()
        idle |= {"combining": "with one antenna"} if self.antennas == 1 else {}
        idle |= {"correlation": "with one sending antenna"} if self.tx_antennas == 1 else {}
        fixed = (*FadingSection.model_fields, "correlation") * (self.channel_matrix is not None)
        return idle | dict.fromkeys(fixed, "beside channel_matrix, which does not fade")

    @model_validator(mode="after")
    def _matrix_fits(self) -> Self:
        rows, shape = self.channel_matrix, (self.antennas, self.tx_antennas)
        if rows is not None and [len(row) for row in rows] != [shape[1]] * shape[0]:
            raise KeyProblem("channel_matrix", "must have {} rows of {} gains".format(*shape))
        return self


@dataclass(frozen=True, eq=False)
class SwiptOutage(SampledOutage):
    scenario: "SwiptScenario"

    input_meaning = "the mean RF power at each receiving antenna, without a beam"

    @property
    def harvest_share(self) -> float:  # type: ignore[override]
        keys = self.scenario.swipt
        return keys.share if keys.protocol == "time-switching" else 1.0

    def label(self, user: str) -> str:
        return _LABELS[user]

    def _region_dbm(self, table: pd.DataFrame) -> float:
        given_dbm = self.scenario.swipt.region_dbm
        return float(table.input_dbm.iloc[len(table) // 2]) if given_dbm is None else given_dbm

    def regions(self, harvester: Harvester, input_dbm: float) -> pd.DataFrame:
        """The rows of `region.csv`: each protocol's mean rate and net power."""
        gains, rng = self.system.gains["channel"], np.random.default_rng(self.sampling.seed)
        blocks = 1 if gains.law == STEADY else max(_REGION_GAINS // min(gains.shape) ** 3, 100)
        channel = gains.draw(blocks, rng) * np.asarray(self.system.parameters["pattern"])
        tables = []
        for protocol in get_args(Protocol):
            receiver, input_w = self.scenario.receiver(protocol), float(dbm_to_w(input_dbm))
            region = rate_energy_region(channel, harvester.net_power_w, input_w, receiver)
            tables.append(pd.DataFrame({"protocol": protocol, "blocks": blocks, **vars(region)}))
        return pd.concat(tables, ignore_index=True)

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        regions = self.regions(harvester, input_dbm := self._region_dbm(table))
        needed_w, clauses = self.scenario.swipt.needed_w, []
        for protocol in ("power-splitting", "time-switching"):
            enough = regions[(regions.protocol == protocol) & (regions.dc_power_w >= needed_w)]
            clauses.append(
                f"{protocol.replace('-', ' ')} leaves {enough.rate_bps_hz.iloc[0]:.3g} bit/s/Hz "
                f"(with {percent(enough.share.iloc[0])} to the harvester)"
                if len(enough)
                else f"{protocol.replace('-', ' ')} falls short"
            )
        yield (
            f"At {input_dbm:g} dBm the mean harvest is at most "
            f"{quantity(max(regions.dc_power_w.max(), 0), 'W')}. For {quantity(needed_w, 'W')}, "
            f"{' and '.join(clauses)}."
        )

    def charts(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[Chart]:
        yield Chart(
            name="region",
            heading="Rate and energy",
            caption=f"The mean rates and powers that can be had together at "
            f"{self._region_dbm(table):g} dBm. An ideal receiver uses all the signal for both.",
            table=self.regions(harvester, self._region_dbm(table)),
            x="rate_bps_hz",
            by="protocol",
            panels=("dc_power_w",),
            labels={"rate_bps_hz": "Rate (bit/s/Hz)", "dc_power_w": "Net DC power (W)"},
        )


class SwiptScenario(OneHopScenario, ReceiverScenario):
    """A receiver that decodes and harvests the same signal, by power splitting or time switching.

    The input power is what each of its antennas receives without beamforming. Its outages are
    `data`, `energy` and `both`. A sweep also writes `region.csv`, the edge of the rate-energy
    region of `link.rate_energy_region` under both protocols and for an ideal receiver. Under fading
    that is the mean over the number of draws in its column `blocks`, with one share for all of
    them.
    """

    receiver_section = "swipt"
    writes = "region.csv region"

    system: Literal["swipt"] = "swipt"
    swipt: SwiptSection = SwiptSection()

    def keys_without_effect_on_outage(self) -> dict[str, str]:
        cause = "on outage: only the region reads it"
        return super().keys_without_effect_on_outage() | {"swipt.region_dbm": cause}

    def receiver(self, protocol: Protocol) -> SwiptReceiver:
        return SwiptReceiver(
            protocol=protocol,
            noise_w=self.noise_w - self.antenna_noise_w,
            antenna_noise_w=self.antenna_noise_w,
            combining=self.swipt.combining,
        )

    def build_model(self, sampling: Sampling) -> SwiptOutage:
        keys = self.swipt
        shape, matrix = (keys.antennas, keys.tx_antennas), keys.channel_matrix
        system = System(
            margins,
            channel=Gains(STEADY, shape) if matrix else keys.gains(self.hop().law, shape),
            pattern=matrix or 1.0,
            receiver=self.receiver(keys.protocol),
            share=keys.share,
            rate_bps_hz=keys.rate_bps_hz,
            needed_w=keys.needed_w,
        )
        return SwiptOutage(system, sampling, self)

    def describe(self) -> str:
        return f"A {self.swipt.protocol} receiver of data and power"

    def system_assumptions(self) -> Iterator[str]:
        keys = self.swipt
        yield (
            f"In every block the decoder needs {keys.rate_bps_hz:g} bit/s/Hz, at the channel's "
            f"capacity, and the supply {quantity(keys.needed_w, 'W')}. There is no store."
        )
        yield "The harvester sees the signal's mean power, and none of the noise."
        if keys.tx_antennas > 1:
            yield "The sender knows the channel. It water-fills, or beams when it sends only power."


SCENARIO = SwiptScenario
