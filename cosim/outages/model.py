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
from link.brief import brief, brief_html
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
    """A further table that a system adds to a sweep, with how to draw it.

    Attributes
    ----------
    name : str
        The stem of its files, which its scenario lists in `writes`.
    heading, caption : str
        What the report writes above and below it.
    table : DataFrame
        The data.
    x : str
        The column on the horizontal axis.
    panels : tuple of str
        The columns to draw, each in a panel of its own. With none, the table itself is shown.
    by : str or None
        The column that tells the lines apart.
    y : str or None
        The column on the vertical axis, which makes each panel a map.
    labels : mapping of str to str
        The axis label for each column.
    logarithmic : tuple of str
        The columns whose axes are logarithmic.
    marks : tuple of (float, float)
        Places to mark on a map of a floor, which is then drawn to scale.
    """

    name: str = ""
    heading: str = ""
    caption: str = ""
    table: pd.DataFrame
    x: str = "input_dbm"
    panels: tuple[str, ...] = ()
    by: str | None = None
    y: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    logarithmic: tuple[str, ...] = ()
    marks: tuple[tuple[float, float], ...] = ()

    __repr__ = brief
    _repr_html_ = brief_html


class OutageModel(ABC):
    """A system with all its settings, whose outage follows from a harvester and an input power.

    `Scenario.outage_model` returns one. Sweeps, corners, the optimiser and reports use nothing else
    of a system. A subclass gives `users`, `curve`, `rectifier_gain` and `received_share`, and the
    rest has defaults.

    Examples
    --------
    >>> import numpy as np
    >>> import cosim
    >>> model = cosim.Scenario().outage_model()
    >>> len(model.users)
    2
    >>> model.outage(cosim.harvester(efficiency=0.5), np.array([-24.0, -20.0, -16.0])).shape
    (2, 3)
    """

    users: tuple[str, ...]
    """The names of the users, or events, that can be in outage."""
    is_exact = True
    """Whether outage comes from a formula or an integral, and not from sampling."""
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
        """Return one user's outage as a function of the input power, whose calls share work.

        Parameters
        ----------
        user : str
            One of `users`.
        harvester : Harvester
            What turns RF power into DC power.

        Returns
        -------
        callable
            A function from an array of mean input powers in dBm to outage probabilities.
        """

    @abstractmethod
    def rectifier_gain(self, share: float) -> float:
        """Return a quantile of the hardest-driven rectifier's RF power over the mean input power.

        Parameters
        ----------
        share : float
            The share of blocks in which that ratio is not passed.

        Returns
        -------
        float
            The linear ratio.
        """

    @abstractmethod
    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: Array
    ) -> Array:
        """Return the share of blocks with the hardest-driven rectifier on one side of a power.

        Parameters
        ----------
        side : {"below", "above"}
            The side.
        level_w : float
            The RF power at the rectifier, in watts.
        input_w : ndarray, shape (powers,)
            Mean input powers, in watts.

        Returns
        -------
        ndarray, shape (powers,)
        """

    def fed(self, harvester: Harvester) -> Harvester:
        """The harvester less what it draws for the rest of a block, outside `harvest_share`.

        :meta private:
        """
        if not isinstance(harvester, ScenarioHarvester):
            harvester = as_harvester(harvester)
        return harvester.over_share(self.harvest_share)

    def rests_on_harvest(self, user: str) -> bool:
        """False for a user whom no harvester affects, such as one that only decodes.

        :meta private:
        """
        return True

    def label(self, user: str) -> str:
        """What a sentence calls `user`.

        :meta private:
        """
        return f"“{user}”"

    def title(self, user: str) -> str:
        """What a panel calls `user`.

        :meta private:
        """
        return capitalised(self.label(user).removeprefix("the ").strip("“”"))

    def column(self, user: str) -> str:
        """The column that holds the outage of `user`.

        :meta private:
        """
        return f"outage_{user}"

    @property
    def columns(self) -> list[str]:
        """The columns of `table` that hold an outage."""
        return [self.column(user) for user in self.users]

    def outage(
        self, harvester: Harvester, input_dbm: Array, users: Sequence[str] | None = None
    ) -> Array:
        """Return the users' outage probabilities.

        Parameters
        ----------
        harvester : Harvester
            What turns RF power into DC power.
        input_dbm : ndarray, shape (powers,)
            Mean input powers, in dBm.
        users : sequence of str, optional
            By default all.

        Returns
        -------
        ndarray, shape (users, powers)
        """
        return np.array([self.curve(user, harvester)(input_dbm) for user in users or self.users])

    def outage_columns(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        """`columns`, each followed by its interval if it is sampled.

        :meta private:
        """
        return dict(zip(self.columns, self.outage(harvester, input_dbm), strict=True))

    def exposure(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        """Return the shares of blocks that over-stress a device, or fall outside a sampled curve.

        Parameters
        ----------
        harvester, input_dbm
            As for `outage`.

        Returns
        -------
        dict of str to ndarray, shape (powers,)
            `overstress_probability`, `below_curve_probability` and `above_curve_probability`, for
            the hardest-driven rectifier.
        """
        return exposure_of(harvester, self.received_share, dbm_to_w(input_dbm))

    def other_columns(
        self, harvester: Harvester, input_dbm: Array, outage: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Return what else the system achieves at each power, such as a throughput.

        Parameters
        ----------
        harvester, input_dbm
            As for `outage`.
        outage : mapping of str to ndarray, shape (powers,)
            The outage in each of `columns`.

        Returns
        -------
        dict of str to ndarray, shape (powers,)
            Further columns of `table`.
        """
        return {}

    def table(self, harvester: Harvester, input_dbm: Array) -> pd.DataFrame:
        """Return the rows of `outage.csv`.

        Parameters
        ----------
        harvester, input_dbm
            As for `outage`.

        Returns
        -------
        DataFrame
            The columns of `cosim.sweep`.
        """
        outage = self.outage_columns(harvester, input_dbm)
        shares = self.exposure(harvester, input_dbm)
        others = self.other_columns(harvester, input_dbm, outage)
        columns = {"input_dbm": input_dbm, **outage, **shares, **others}
        # From one array, which takes pandas a third of the time.
        return pd.DataFrame(np.array(list(columns.values()), float).T, columns=list(columns))

    def is_hopeless(self, rf_power_w: Array) -> Array:
        """Whether all users nearly always fail in a block with this much, harvested losslessly.

        :meta private:
        """
        return np.zeros(np.shape(rf_power_w), dtype=bool)

    def lowest_dbm(self, user: str, highest_dbm: float) -> float:
        """An input power at which `user` surely fails, where a search starts.

        :meta private:
        """
        return min(_LOWEST_SEARCHED_DBM, highest_dbm - 25)

    def highest_dbm(self, harvester: Harvester, at_least_dbm: float = -math.inf) -> float:
        """The highest input power that the harvester's curve can speak for.

        :meta private:
        """
        if harvester.kind != "circuit" or harvester.span_w is None:
            return max(HIGHEST_SEARCHED_DBM, at_least_dbm)
        reach_db = to_db(self.rectifier_gain(1 - BEYOND_CURVE))
        return max(float(w_to_dbm(harvester.span_w[1]) - reach_db), at_least_dbm)

    def search(
        self, harvester: Harvester, user: str, at_least_dbm: float = -math.inf
    ) -> OutageSearch:
        """Return the search for the input powers that a user needs.

        Parameters
        ----------
        harvester : Harvester
            What turns RF power into DC power.
        user : str
            One of `users`.
        at_least_dbm : float
            An input power in dBm that the search must reach, even beyond the harvester's curve.

        Returns
        -------
        OutageSearch
        """
        highest_dbm = self.highest_dbm(harvester, at_least_dbm)
        span_dbm = self.lowest_dbm(user, highest_dbm), highest_dbm
        return OutageSearch(self.curve(user, harvester), *span_dbm, self.marks_dbm(harvester))

    def searches(
        self, harvester: Harvester, at_least_dbm: float = -math.inf
    ) -> dict[str, OutageSearch]:
        """Each user's `search`.

        :meta private:
        """
        return {user: self.search(harvester, user, at_least_dbm) for user in self.users}

    def marks_dbm(self, harvester: Harvester) -> list[float]:
        """With little fading, a window around the harvester's best power can be a narrow one.

        :meta private:
        """
        if not harvester.breaks_w.size:
            return []
        best_w = harvester.breaks_w[harvester(harvester.breaks_w).argmax()]
        return [float(w_to_dbm(best_w / self.rectifier_gain(0.5)))] if best_w > 0 else []

    def floor(self, harvester: Harvester, user: str, search: OutageSearch) -> Floor | None:
        """Return a user's outage floor, with its cause.

        Parameters
        ----------
        harvester : Harvester
            What turns RF power into DC power.
        user : str
            One of `users`.
        search : OutageSearch
            That user's, from `search`.

        Returns
        -------
        Floor or None
            None if outage becomes negligible, or is still falling where the search ends.
        """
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
        """A floor and its cause, in a sentence or two.

        :meta private:
        """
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
        """The RF powers at a rectifier over which its exact output decides this outage.

        :meta private:
        """
        gains = [self.rectifier_gain(share) for share in (0.001, 0.5)]
        low_dbm, high_dbm = input_dbm + to_db(gains)
        return float(low_dbm), float(high_dbm)

    def telling_w(self, input_dbm: float) -> tuple[float, ...]:
        """A rectifier's RF power in a deep fade, in a usual block and in a strong one.

        :meta private:
        """
        return tuple(float(dbm_to_w(input_dbm)) * self.rectifier_gain(p) for p in (0.01, 0.5, 0.99))

    def count_failures(
        self, harvester: Harvester, input_w: Array, blocks: int, rng: np.random.Generator
    ) -> Mapping[str, Array]:
        """Each user's failures in a plain Monte Carlo, which checks `outage`. Empty if none.

        :meta private:
        """
        return {}

    def warnings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        """Yield the system's own reasons to doubt a sweep.

        Parameters
        ----------
        harvester : Harvester
            The sweep's harvester.
        table : DataFrame
            Its rows, from `table`.

        Yields
        ------
        str
        """
        yield from ()

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterable[str]:
        """Return the system's own sentences for the report of a sweep against power.

        Parameters
        ----------
        harvester, table
            As for `warnings`.

        Returns
        -------
        iterable of str
        """
        return ()

    def charts(self, harvester: Harvester, table: pd.DataFrame) -> Iterable[Chart]:
        """Return the system's own tables and figures for a sweep against power.

        Parameters
        ----------
        harvester, table
            As for `warnings`.

        Returns
        -------
        iterable of Chart
        """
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
