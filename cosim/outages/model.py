"""What sweeps, searches, corners, the optimiser and reports ask of any system."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester
from cosim.harvesters.described import ScenarioHarvester, as_harvester
from cosim.outages.search import BEYOND_CURVE, HIGHEST_SEARCHED_DBM, Curve, Floor, OutageSearch
from cosim.runner import Runner
from cosim.wording import capitalised, percent
from link.brief import brief
from link.units import dbm_to_w, to_db, w_to_dbm

NOTABLE_SHARE = 0.01
"""Over-stress or extrapolation in more than this share of blocks is pointed out."""
PRECISION = 0.1
EXPOSURES = ("overstress_probability", "below_curve_probability", "above_curve_probability")
_LOWEST_SEARCHED_DBM = -100.0


@dataclass(frozen=True)
class Sampling:
    """How an outage that has no exact form is estimated."""

    precision: float = PRECISION
    """The relative half-width of the 95 % interval."""
    seed: int = 0
    runner: Runner = field(default_factory=Runner)

    def __post_init__(self) -> None:
        if not 0.002 <= self.precision <= 1:
            raise InputError(
                f"precision must be from 0.002 to 1, such as 0.1 for ±10 %, got {self.precision}"
            )
        if not (isinstance(self.seed, numbers.Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number from 0 up, got {self.seed!r:.60}")


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A table of a system's own, and how a report draws it."""

    name: str = ""
    """The stem of its files, which its scenario lists in `writes`."""
    heading: str = ""
    caption: str = ""
    table: pd.DataFrame
    x: str = "input_dbm"
    panels: tuple[str, ...] = ()
    """The columns to draw, each in a panel of its own. With none, the table itself is shown."""
    by: str | None = None
    """The column that tells the lines apart."""
    y: str | None = None
    """With it, each panel is a map over `x` and `y`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What an axis says for a column."""
    logarithmic: tuple[str, ...] = ()
    """The columns whose axes are."""
    marks: tuple[tuple[float, float], ...] = ()
    """Places to mark on a map of a floor, which is then drawn to scale."""

    __repr__ = brief


class OutageModel(ABC):
    """A system with all its settings, whose outage follows from a harvester and an input power.

    A subclass gives `users`, `curve`, `rectifier_gain` and `received_share`. The rest has defaults.
    """

    users: tuple[str, ...]
    """Those who can be in outage, each by a name."""
    is_exact = True
    """False where outage is sampled. The same seed then gives the same numbers."""
    is_quick = True
    """False where `exposure` takes too long to draw at a thousand powers."""
    feed_gain = 1.0
    """A rectifier's RF power over the input power, without fading."""
    harvest_share = 1.0
    """The share of a block in which the harvester is fed."""
    rates_bps_hz: Mapping[str, float] | None = None
    """What each user receives when it is not in outage, where the system has rates."""
    input_meaning = "the mean RF power available at the harvester's antenna"
    metrics: Mapping[str, str] = {}
    """Those of `other_columns` that a report draws, each with its axis's label."""
    logarithmic_metrics: tuple[str, ...] = ()
    metrics_name = "metrics"
    """The stem of that figure's file, and its heading."""
    metrics_caption = "What else the system achieves."

    @abstractmethod
    def curve(self, user: str, harvester: Harvester) -> Curve:
        """One user's outage against the input power in dBm. Its calls may share their work."""

    @abstractmethod
    def rectifier_gain(self, share: float) -> float:
        """The hardest-driven rectifier's power over the input, not passed in `share` of blocks."""

    @abstractmethod
    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: Array
    ) -> Array:
        """The share of blocks with the hardest-driven rectifier on that side of `level_w`."""

    def fed(self, harvester: Harvester) -> Harvester:
        """The harvester less what it draws for the rest of a block, outside `harvest_share`."""
        if not isinstance(harvester, ScenarioHarvester):
            harvester = as_harvester(harvester)
        return harvester.over_share(self.harvest_share)

    def rests_on_harvest(self, user: str) -> bool:
        """False for a user whom no harvester affects, such as one that only decodes."""
        return True

    def label(self, user: str) -> str:
        """What a sentence calls `user`."""
        return f"“{user}”"

    def title(self, user: str) -> str:
        """What a panel calls `user`."""
        return capitalised(self.label(user).removeprefix("the ").strip("“”"))

    def column(self, user: str) -> str:
        return f"outage_{user}"

    @property
    def columns(self) -> list[str]:
        """The columns of `table` that hold an outage."""
        return [self.column(user) for user in self.users]

    def outage(
        self, harvester: Harvester, input_dbm: Array, users: Sequence[str] | None = None
    ) -> Array:
        """The outage of `users`, by default all, with shape (users, powers)."""
        return np.array([self.curve(user, harvester)(input_dbm) for user in users or self.users])

    def outage_columns(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        """`columns`, each followed by its interval if it is sampled."""
        return dict(zip(self.columns, self.outage(harvester, input_dbm), strict=True))

    def exposure(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        """The shares of blocks that over-stress the devices, or fall outside a sampled curve."""
        return exposure_of(harvester, self.received_share, dbm_to_w(input_dbm))

    def other_columns(
        self, harvester: Harvester, input_dbm: Array, outage: Mapping[str, Array]
    ) -> dict[str, Array]:
        """What else the system achieves at each power. `outage` is from `outage_columns`."""
        return {}

    def table(self, harvester: Harvester, input_dbm: Array) -> pd.DataFrame:
        """The rows of `outage.csv`."""
        outage = self.outage_columns(harvester, input_dbm)
        shares = self.exposure(harvester, input_dbm)
        others = self.other_columns(harvester, input_dbm, outage)
        columns = {"input_dbm": input_dbm, **outage, **shares, **others}
        # From one array, which takes pandas a third of the time.
        return pd.DataFrame(np.array(list(columns.values()), float).T, columns=list(columns))

    def is_hopeless(self, rf_power_w: Array) -> Array:
        """Whether all users nearly always fail in a block with this much, harvested losslessly."""
        return np.zeros(np.shape(rf_power_w), dtype=bool)

    def lowest_dbm(self, user: str, highest_dbm: float) -> float:
        """An input power at which `user` surely fails, where a search starts."""
        return min(_LOWEST_SEARCHED_DBM, highest_dbm - 25)

    def highest_dbm(self, harvester: Harvester, at_least_dbm: float = -math.inf) -> float:
        """The highest input power that the harvester's curve can speak for."""
        if harvester.kind != "circuit" or harvester.span_w is None:
            return max(HIGHEST_SEARCHED_DBM, at_least_dbm)
        reach_db = to_db(self.rectifier_gain(1 - BEYOND_CURVE))
        return max(float(w_to_dbm(harvester.span_w[1]) - reach_db), at_least_dbm)

    def search(
        self, harvester: Harvester, user: str, at_least_dbm: float = -math.inf
    ) -> OutageSearch:
        """The search for the powers that `user` needs, up to `at_least_dbm` or beyond."""
        highest_dbm = self.highest_dbm(harvester, at_least_dbm)
        span_dbm = self.lowest_dbm(user, highest_dbm), highest_dbm
        return OutageSearch(self.curve(user, harvester), *span_dbm, self.marks_dbm(harvester))

    def searches(
        self, harvester: Harvester, at_least_dbm: float = -math.inf
    ) -> dict[str, OutageSearch]:
        return {user: self.search(harvester, user, at_least_dbm) for user in self.users}

    def marks_dbm(self, harvester: Harvester) -> list[float]:
        """With little fading, a window around the harvester's best power can be a narrow one."""
        if not harvester.breaks_w.size:
            return []
        best_w = harvester.breaks_w[harvester(harvester.breaks_w).argmax()]
        return [float(w_to_dbm(best_w / self.rectifier_gain(0.5)))] if best_w > 0 else []

    def floor(self, harvester: Harvester, user: str, search: OutageSearch) -> Floor | None:
        """The least outage that any power gives; none if it is negligible, or still falling."""
        if (least := search.least()) is None or least.cause == "falls":
            return least
        if not search.has_levelled():
            return None
        top_w = float(dbm_to_w(search.highest_dbm)) * self.feed_gain
        if least.outage > 0.99:
            return least.because("starved")
        if output_levels_off(harvester, top_w):
            return least.because("saturates")
        # Past a curve's end, outage is level only because the output is held constant there.
        is_past_end = harvester.span_w is not None and top_w > harvester.span_w[1] / 10
        return None if is_past_end else least.because("interference")

    def explain_floor(self, harvester: Harvester, user: str, floor: Floor) -> str:
        """A floor and its cause, in a sentence or two."""
        if floor.cause == "starved":
            return f"{capitalised(self.label(user))} is almost always in outage, at every power."
        start = f"{capitalised(self.label(user))} has an outage floor of {percent(floor.outage)}"
        if floor.cause == "falls":
            return f"{start}, at {floor.input_dbm:.1f} dBm. More power than that makes it worse."
        if floor.cause == "saturates":
            return f"{start}: the harvester's output levels off."
        return f"{start}, although the harvest still grows: more power does not mend its cause."

    def deciding_range_dbm(
        self, harvester: Harvester, user: str, input_dbm: float
    ) -> tuple[float, float] | None:
        """The RF powers at a rectifier over which its exact output decides this outage."""
        gains = [self.rectifier_gain(share) for share in (0.001, 0.5)]
        low_dbm, high_dbm = input_dbm + to_db(gains)
        return float(low_dbm), float(high_dbm)

    def count_failures(
        self, harvester: Harvester, input_w: Array, blocks: int, rng: np.random.Generator
    ) -> Mapping[str, Array]:
        """Each user's failures in a plain Monte Carlo, which checks `outage`. Empty if none."""
        return {}

    def warnings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        """The system's own reasons to doubt the rows of `table`."""
        yield from ()

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterable[str]:
        """What else a report says of a sweep against power."""
        return ()

    def charts(self, harvester: Harvester, table: pd.DataFrame) -> Iterable[Chart]:
        """What else a report draws and saves of a sweep against power."""
        return ()


def exposure_of(
    harvester: Harvester, share: Callable[[Any, float, Array], Array], input_w: Array
) -> dict[str, Array]:
    """`EXPOSURES`, from a function like `OutageModel.received_share`."""
    overstress, below, above = np.zeros((3, *input_w.shape))
    for index, edge_w in enumerate(harvester.overstress_edges_w()):
        overstress += (-1) ** index * share("above", edge_w, input_w)
    if harvester.span_w is not None:
        below = share("below", harvester.span_w[0], input_w)
        above = share("above", harvester.span_w[1], input_w)
    return dict(zip(EXPOSURES, (np.clip(overstress, 0, 1), below, above), strict=True))


def output_levels_off(harvester: Harvester, rf_power_w: float) -> bool:
    """Whether the output has stopped rising at this power, and a sampled curve's at its end too.

    Past its end a curve is held constant. That is an assumption, and shows nothing.
    """
    return not (_rises(harvester, rf_power_w, 1.25) or ends_rising(harvester))


def ends_rising(harvester: Harvester) -> bool:
    """Whether a simulated or measured curve stops before its output does."""
    return harvester.span_w is not None and _rises(harvester, harvester.span_w[1], 1.1)


def _rises(harvester: Harvester, rf_power_w: float, factor: float) -> bool:
    half_w, full_w = harvester(np.array([rf_power_w / 2, rf_power_w]))
    return bool(full_w > factor * half_w)
