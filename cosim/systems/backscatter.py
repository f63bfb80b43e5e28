"""An RFID or Ambient IoT tag, which a reader powers and hears by its reflection."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from cosim.building.harvester import build_harvester
from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester, OfPower
from cosim.harvesters.described import as_harvester
from cosim.outages.model import Chart, Sampling
from cosim.outages.sampled import SampledOutage
from cosim.outages.search import OutageSearch
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.hall import HallSection, coverage_table
from cosim.scenarios.harvester import HarvesterSection
from cosim.scenarios.model import Scenario
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.sections import Alternatives, KeyProblem
from cosim.scenarios.values import LossDb, NotNegative, PathText, any_case
from cosim.wording import percent, quantity
from link.fading.law import Gains
from link.fading.slow import SlowFading
from link.systems.backscatter import Reader, Tag, exact_outage, margins, tag_margins
from link.systems.system import System
from link.units import dbm_to_w, from_db, to_db

SensitivityDbm = Annotated[float, Field(ge=-200, le=50)]
_EVENTS = {
    "power": ("the tag's supply", "powers up", "never powers up"),
    "downlink": ("the downlink", "receives commands", "never receives commands"),
    "reply": ("the reply", "is heard", "is never heard"),
    "read": ("a whole read", "can be read", "can never be read"),
}
_MAPPED_DBM = np.arange(-100, 40.1, 0.25)
_COVERED = 0.1
"""A place is covered if a read fails there at most this often."""


class TagHarvester(HarvesterSection):
    """A tag has no store to run a converter from, so its rectifier feeds it directly."""

    circuit: PathText = "doubler"
    """A built-in rectifier's name or a SPICE file."""
    converter: float | str | None = 1.0
    """The converter, as for any harvester. A tag has no store to run one from, so by default its
    rectifier feeds it directly."""


class BackscatterSection(NodeSection):
    """The tag, its reader, and the path between them. `margin_db` counts each way."""

    alternatives = (
        *NodeSection.alternatives,
        Alternatives("loss_db", "modulation", "the reflection"),
    )

    antennas: Annotated[int, Field(ge=1, le=2)] = 1
    """The number of the reader's antennas. With one, a fade counts twice. With two side by side,
    the two ways fade independently and share their shadowing."""
    tag_power_w: NotNegative = 1e-6
    """The mean DC power that the tag needs, in watts."""
    tag_sensitivity_dbm: SensitivityDbm | None = None
    """The least RF power in dBm at which the tag receives commands. Without it, the downlink is not
    checked."""
    reader_sensitivity_dbm: SensitivityDbm = -90.0
    """The least power in dBm of the reply's modulated part that the reader hears."""
    modulation: Annotated[Literal["ook", "bpsk"], BeforeValidator(any_case)] = "ook"
    """"ook" switches between the rectifier and a short. "bpsk" switches between an open and a
    short, which loses nothing in backscatter and harvests nothing during the reply."""
    switch_ohm: NotNegative = 0.0
    """The resistance of the closed switch, in ohms."""
    reply_share: Annotated[float, Field(ge=0, le=1)] = 1.0
    """The share of the time in which the tag replies. It listens for the rest."""
    loss_db: LossDb | None = None
    """A fixed loss in backscatter, in dB, in place of the one that the impedances give."""


@dataclass(frozen=True, eq=False)
class BackscatterOutage(SampledOutage):
    scenario: BackscatterScenario

    input_meaning = "the mean RF power available at the tag's antenna"

    def label(self, user: str) -> str:
        return _EVENTS[user][0]

    def ranges(self, harvester: Harvester) -> pd.DataFrame:
        """For each event: the least input on a steady channel, and the distance that gives it."""
        parameters, rows = self.scenario.parameters(moving=True), []

        def fails(user: str, input_dbm: Array) -> Array:
            found = tag_margins(dbm_to_w(input_dbm), 1.0, 1.0, harvester, **parameters)
            return 0.5 / (1 + np.minimum(found[user], 1e30))

        for user in self.users:
            search = OutageSearch(
                functools.partial(fails, user), -100, 40, self.marks_dbm(harvester)
            )
            rows.append((user, search.window_dbm(0.25)[0]))
        table = pd.DataFrame(rows, columns=["event", "input_dbm"])
        return table.assign(range_m=self.scenario.steady_range_m(table.input_dbm.to_numpy()))

    def coverage(self, harvester: Harvester) -> pd.DataFrame:
        model = self.scenario.build_model(self.sampling, moving=True)
        input_dbm = _MAPPED_DBM[:: 1 if model.is_exact else 4]
        distance_m = self.scenario.steady_range_m(input_dbm)
        input_dbm, distance_m = (
            values[np.isfinite(distance_m)] for values in (input_dbm, distance_m)
        )
        outage = model.outage(harvester, input_dbm, ["read"])[0]
        rise_m = self.scenario.source.height_m - self.scenario.backscatter.height_m
        return coverage_table(self.scenario.hall, rise_m, distance_m, input_dbm, outage)

    def warnings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        yield from super().warnings(harvester, table)
        if harvester.cold_start:
            yield (
                "The converter is taken to be running already. A tag has no store, and may need "
                'far more power to start it: system = "sensor" follows a cold start.'
            )

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        clauses = [
            _EVENTS[event][2]
            if math.isnan(input_dbm)
            else f"{_EVENTS[event][1]} from {input_dbm:.1f} dBm"
            + (f" ({quantity(range_m, 'm')})" if range_m > 0 else "")
            for event, input_dbm, range_m in self.ranges(harvester).itertuples(index=False)
        ]
        yield f"Without fading the tag {', '.join(clauses[:-1])} and {clauses[-1]}."
        if self.scenario.backscatter.loss_db is None and harvester.input_ohm is None:
            yield "This harvester's impedance is not known, so it is taken to match the antenna."

    def charts(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[Chart]:
        input_dbm = np.arange(table.input_dbm.min() - 10, table.input_dbm.max() + 10, 0.25)
        input_w, tag = dbm_to_w(input_dbm), self.scenario.parameters()["tag"].on(harvester)
        columns = {"input_dbm": input_dbm, "harvested_w": tag.harvested_w(harvester, input_w)}
        for state, gamma in zip(("open", "closed"), tag.reflections(input_w), strict=True):
            columns |= {f"{state}_real": gamma.real, f"{state}_imag": gamma.imag}
        columns["loss_db"] = -to_db(np.maximum(tag.modulation_factor(input_w), 1e-30))
        yield Chart(
            name="reflection",
            heading="Reflection",
            caption="What the tag loses in backscatter, and what it harvests.",
            table=pd.DataFrame(columns),
            x="input_dbm",
            panels=("loss_db", "harvested_w"),
            labels={
                "input_dbm": "Available RF power (dBm)",
                "loss_db": "Backscatter loss (dB)",
                "harvested_w": "Mean DC power (W)",
            },
            logarithmic=("harvested_w",),
        )
        yield Chart(
            name="ranges",
            heading="Ranges",
            caption="The least input and the greatest distance for each event, without fading.",
            table=self.ranges(harvester),
        )
        if (hall := self.scenario.hall).length_m is not None:
            covered = (places := self.coverage(harvester)).outage_read <= _COVERED
            yield Chart(
                name="coverage",
                heading="Coverage",
                caption=f"In {percent(covered.mean())} of the hall, some reader reads a tag at "
                f"least {percent(1 - _COVERED)} of the time. Triangles mark the readers.",
                table=places,
                x="x_m",
                y="y_m",
                panels=("outage_read",),
                labels={"x_m": "x (m)", "y_m": "y (m)", "outage_read": "Probability of no read"},
                marks=hall.readers(),
            )


class BackscatterScenario(OneHopScenario):
    """An RFID or Ambient IoT tag, which a reader powers and hears by its reflection.

    The reader sends with `source.eirp_dbm`, and receives with `source.antenna_gain_dbi`. The input
    power is swept by moving the tag, so the way back weakens with it. With `backscatter.distance_m`
    the tag stays, and the reader's power changes. Outage is an integral, except for two antennas
    under shadowing, where it is sampled. There are four outages:

    - `power`: the mean DC power is under `tag_power_w`.
    - `downlink`: the RF power is under `tag_sensitivity_dbm`, if that is given.
    - `reply`: the reply arrives under `reader_sensitivity_dbm`, whether or not the tag has power.
    - `read`: any of those.

    A sweep also writes `ranges.csv`, with each event's least input and straight-line range without
    fading; `reflection.csv`, with both reflection coefficients, the loss and the mean DC power
    against RF power; and, for a hall, the table of `coverage` as `coverage.csv`.
    """

    receiver_section = "backscatter"
    writes = "reflection.csv reflection ranges.csv coverage.csv coverage"

    system: Literal["backscatter"] = "backscatter"
    harvester: TagHarvester = TagHarvester()
    backscatter: BackscatterSection = BackscatterSection()
    hall: HallSection = HallSection()

    def idle_keys(self) -> dict[str, str]:
        # The reply returns through the reader's antenna, and a hall places both ends.
        used = ["source.antenna_gain_dbi"] + ["source.height_m"] * (self.hall.length_m is not None)
        return {key: cause for key, cause in super().idle_keys().items() if key not in used}

    def keys_without_effect_on_outage(self) -> dict[str, str]:
        idle = super().keys_without_effect_on_outage()
        is_placed = self.backscatter.distance_m is not None
        # They set the way back too.
        both_ways = self.first_hop_keys() if is_placed else ["source.eirp_dbm"]
        for key in {*both_ways, "source.antenna_gain_dbi"} - {"source.eirp_dbm" * is_placed}:
            idle.pop(key, None)
        return idle | {f"hall.{key}": "on outage: only the map reads it" for key in dict(self.hall)}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        keys = self.backscatter
        if keys.modulation == "bpsk" and keys.reply_share == 1 and keys.tag_power_w:
            cause = '= "bpsk" harvests nothing while it replies: give a reply_share under 1'
            raise KeyProblem("backscatter.modulation", cause)
        self.parameters()
        return self

    def parameters(self, moving: bool = False) -> dict[str, Any]:
        """The system's. Unless it has a distance, the tag moves to change its input power."""
        keys, loss_db = self.backscatter, None if moving else self.source_loss_db
        tag = Tag(
            power_w=keys.tag_power_w,
            sensitivity_w=None
            if keys.tag_sensitivity_dbm is None
            else float(dbm_to_w(keys.tag_sensitivity_dbm)),
            switch_ohm=keys.switch_ohm,
            modulation=keys.modulation,
            reply_share=keys.reply_share,
            fixed_factor=None if keys.loss_db is None else float(from_db(-keys.loss_db)),
        )
        reader = Reader(
            sensitivity_w=float(dbm_to_w(keys.reader_sensitivity_dbm)),
            sent_w=float(dbm_to_w(self.eirp_dbm - self.source.antenna_gain_dbi)),
            path_gain=None if loss_db is None else float(from_db(-loss_db)),
        )
        return {"tag": tag, "reader": reader}

    def steady_range_m(self, input_dbm: Array) -> Array:
        return super().range_m(input_dbm)

    def range_m(self, input_dbm: Array) -> Array:
        """At a fixed distance the reader's power varies instead, which says nothing of range."""
        return self.steady_range_m(input_dbm) * (1 if self.source_loss_db is None else math.nan)

    def build_model(self, sampling: Sampling, moving: bool = False) -> BackscatterOutage:
        law, antennas = self.hop().law, self.backscatter.antennas
        # Two ways that share their shadowing but not their fading have no single integral.
        is_exact = antennas == 1 or not isinstance(law, SlowFading)
        exact = functools.partial(exact_outage, law=law, antennas=antennas) if is_exact else None
        system = System(
            margins, exact_outage=exact, paths=Gains(law, antennas), **self.parameters(moving)
        )
        return BackscatterOutage(system, sampling, self)

    def describe(self) -> str:
        antennas = "one antenna" if self.backscatter.antennas == 1 else "two antennas"
        return f"A backscatter tag (read by {antennas})"

    def system_assumptions(self) -> Iterator[str]:
        keys = self.backscatter
        yield (
            f"The tag has no store: it needs {quantity(keys.tag_power_w, 'W')} on average while it "
            f"replies for {percent(keys.reply_share)} of the time."
        )
        yield "The rectifier is in its steady state in each of the switch's two states."
        yield "A reply is heard exactly when its modulated part reaches the reader's sensitivity."
        if keys.antennas == 1:
            yield "The reply returns over the same channel, so a fade counts twice."
        else:
            yield "The two ways fade independently, and share their path loss and shadowing."
        if self.hall.length_m is not None:
            yield "Readers take turns, fade independently, and have no pattern in their antennas."


@accepts_runner
def coverage(
    scenario: Scenario,
    *,
    harvester: OfPower | None = None,
    precision: float = 0.1,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Map where in a hall a backscatter tag can be read, as in `coverage.csv`.

    The readers take turns and fade independently, so a place's outage is the product of theirs.
    Their antennas have no pattern.

    Parameters
    ----------
    scenario : Scenario
        A scenario of the system "backscatter", with `hall.length_m`.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    precision : float
        The relative half-width of the 95 % interval, where outage is sampled.
    seed : int
        The seed of that sampling.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        A row for each place: `x_m`, `y_m`, the mean `input_dbm` from the nearest reader, and
        `outage_read`, the probability that no reader reads the tag.

    Examples
    --------
    >>> import cosim
    >>> hall = {"length_m": 40, "points": 100}
    >>> scenario = cosim.Scenario(system="backscatter", hall=hall, harvester={"efficiency": 0.15})
    >>> list(cosim.coverage(scenario, jobs=1))
    ['x_m', 'y_m', 'input_dbm', 'outage_read']
    """
    own, runner = BackscatterScenario.of(scenario, "a coverage map"), Runner(jobs, cache, progress)
    if own.hall.length_m is None:
        raise InputError("a coverage map needs hall.length_m")
    if axes := own.sweep.other_axes:
        raise InputError(f"a coverage map is of one setting: remove sweep.{min(axes)}")
    built = build_harvester(own, runner) if harvester is None else as_harvester(harvester)
    return own.build_model(Sampling(precision, seed, runner)).coverage(built)


SCENARIO = BackscatterScenario
