"""Any `System` as an outage model: its outage is sampled, unless it offers an exact one."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester
from cosim.harvesters.formulas import LinearHarvester
from cosim.outages.drive import DriveLaw, batch_sizes, extrapolated_shares, sample_drive
from cosim.outages.fingerprint import fingerprint
from cosim.outages.model import EXPOSURES, OutageModel, Sampling, exposure_of
from cosim.outages.sampled_search import SampledSearch
from cosim.outages.search import HIGHEST_SEARCHED_DBM, Curve, OutageSearch
from cosim.wording import in_dbm, percent
from link.outage.curve import estimate_outage
from link.outage.estimate import Estimate
from link.outage.means import estimate_mean
from link.systems.system import System as System
from link.units import dbm_to_w, to_db, w_to_dbm

LOWEST_OUTAGE = 1e-12
"""Under this, only an upper bound is given."""
_NEGLIGIBLE = 1e-10
"""An outage that is surely under this needs no precision."""
_TRIAL = LinearHarvester(efficiency=0.5)
_TRIAL_W = 1e-4
INPUT_LIMITS_DBM = (-200, 100)
_SURELY_FAILS = 0.97
_OFTEN = 0.05
_MOST_PROBED_POWERS = 21


@dataclass(frozen=True, eq=False)
class SampledOutage(OutageModel):
    """A user for each margin of `system`."""

    system: System
    sampling: Sampling

    @functools.cached_property
    def users(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.system.margin_names([_TRIAL_W], _TRIAL))

    @property
    def is_exact(self) -> bool:  # type: ignore[override]
        return self.system.exact_outage is not None

    def _estimates(
        self,
        kind: str,
        harvester: Harvester,
        input_dbm: Array,
        users: Sequence[str],
        **options: float,
    ) -> dict[str, Estimate]:
        """Each user's outage or mean, from the cache if nothing that it rests on has changed."""
        runner, harvest, input_w = self.sampling.runner, self.fed(harvester), dbm_to_w(input_dbm)
        estimate: Any = {"outage": estimate_outage, "mean": estimate_mean}[kind]

        def compute(user: str) -> dict[str, np.ndarray]:
            rng = np.random.default_rng([self.sampling.seed, self.users.index(user)])
            found = estimate(self.system, harvest, input_w, rng=rng, margins=[user], **options)
            return {field.name: getattr(found[user], field.name) for field in fields(Estimate)}

        mark = runner.cache and fingerprint(self.system, harvest, input_w)

        def remembered(user: str) -> dict[str, np.ndarray]:
            key = f"{kind} {mark} {user!r} {input_w.tolist()} {self.sampling.seed} {options}"
            return runner.remember(key, lambda: compute(user)) if mark else compute(user)

        found = runner.map(remembered, users)
        return {user: Estimate(**arrays) for user, arrays in zip(users, found, strict=True)}

    def estimate(
        self, harvester: Harvester, input_dbm: Array, users: Sequence[str] | None = None
    ) -> dict[str, Estimate]:
        """Each user's outage, with its interval."""
        users = users or self.users
        if not self.is_exact:
            options = {"precision": self.sampling.precision, "lowest": LOWEST_OUTAGE}
            return self._estimates("outage", harvester, input_dbm, users, **options)
        exact = self._exact(harvester, input_dbm)
        return {u: Estimate(exact[u], exact[u], exact[u], exact[u] == exact[u]) for u in users}

    def _exact(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        """The users' searches scan the same powers, so the last few answers are kept."""
        return self._kept_exact(harvester, tuple(np.ravel(input_dbm).tolist()))

    @functools.cached_property
    def _kept_exact(self) -> Callable[[Harvester, tuple[float, ...]], dict[str, Array]]:
        return functools.lru_cache(maxsize=256)(self._compute_exact)

    def _compute_exact(
        self, harvester: Harvester, input_dbm: tuple[float, ...]
    ) -> dict[str, Array]:
        assert self.system.exact_outage is not None
        input_w = dbm_to_w(np.asarray(input_dbm, dtype=float))
        found = self.system.exact_outage(input_w, self.fed(harvester), **self.system.parameters)
        named = found if isinstance(found, Mapping) else {self.users[0]: found}
        for user in self.users:
            values = np.asarray(named.get(user, np.nan), dtype=float)
            if values.shape != input_w.shape or not np.all(abs(values - 0.5) <= 0.5 + 1e-9):
                raise InputError(
                    f"the exact outage of {self.system.name} must give {user!r} a probability at "
                    "each input power"
                )
        return {user: np.clip(named[user], 0.0, 1.0) for user in self.users}

    def means(self, harvester: Harvester, input_dbm: Array) -> dict[str, Estimate]:
        """The mean of each margin over the fading."""
        precision = self.sampling.precision
        return self._estimates("mean", harvester, input_dbm, self.users, precision=precision)

    def curve(self, user: str, harvester: Harvester) -> Curve:
        return lambda input_dbm: self.estimate(harvester, input_dbm, [user])[user].value

    def outage(
        self, harvester: Harvester, input_dbm: Array, users: Sequence[str] | None = None
    ) -> Array:
        return np.array([one.value for one in self.estimate(harvester, input_dbm, users).values()])

    def outage_columns(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        found = self.estimate(harvester, input_dbm)
        return interval_columns({self.column(user): one for user, one in found.items()})

    def lowest_dbm(self, user: str, highest_dbm: float) -> float:
        """Lower than usual for a user that still works there, such as a quiet decoder."""
        lowest_dbm = super().lowest_dbm(user, highest_dbm)
        gains = self.system.draw(256, np.random.default_rng(0))
        while lowest_dbm > INPUT_LIMITS_DBM[0]:
            margins = self.system.margins(float(dbm_to_w(lowest_dbm + 5)), _TRIAL, gains)[user]
            if np.mean(margins >= 1) < 1 - _SURELY_FAILS:
                break
            lowest_dbm -= 25
        return lowest_dbm

    def highest_dbm(self, harvester: Harvester, at_least_dbm: float = -np.inf) -> float:
        """Higher by each decade of path loss that the function puts before the harvester."""
        highest_dbm = super().highest_dbm(harvester, at_least_dbm)
        loss_db = 10 * (-float(to_db(self.feed_gain)) // 10)
        # No link has more loss than that: the function does not use the harvester.
        if harvester.kind == "circuit" or not 0 < loss_db < 250:
            return highest_dbm
        return max(highest_dbm, min(HIGHEST_SEARCHED_DBM + loss_db, INPUT_LIMITS_DBM[1]))

    def search(
        self, harvester: Harvester, user: str, at_least_dbm: float = -np.inf
    ) -> OutageSearch:
        search = super().search(harvester, user, at_least_dbm)
        if self.is_exact:
            return search

        def sample(input_dbm: Array, precision: float, lowest: float) -> Estimate:
            options = {"precision": precision, "lowest": lowest}
            return self._estimates("outage", harvester, input_dbm, [user], **options)[user]

        return SampledSearch(**vars(search), sample=sample, precision=self.sampling.precision)

    @functools.cached_property
    def _drives(self) -> dict[tuple[Harvester, float], DriveLaw]:
        return {}

    def _drive(self, harvester: Harvester = _TRIAL, input_w: float = _TRIAL_W) -> DriveLaw:
        if (key := (harvester, input_w)) not in self._drives:
            self._drives[key] = DriveLaw(sample_drive(self.system, *key))
        return self._drives[key]

    @functools.cached_property
    def _is_proportional(self) -> bool:
        """Whether the rectifiers' RF follows the input alone, and not what another harvests."""
        other = LinearHarvester(efficiency=0.1)
        ours, theirs = (
            sample_drive(self.system, harvest, input_w, draws=64)
            for harvest, input_w in ((_TRIAL, _TRIAL_W), (other, 1e-6))
        )
        return bool(np.allclose(ours, theirs, rtol=1e-9, atol=0))

    def rectifier_gain(self, share: float) -> float:
        return self._drive().quantile(share)

    @property
    def feed_gain(self) -> float:  # type: ignore[override]
        return self.rectifier_gain(0.5)

    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: Array
    ) -> Array:
        return self._drive().received(side, level_w, input_w)

    def exposure(self, harvester: Harvester, input_dbm: Array) -> dict[str, Array]:
        has_limits = harvester.span_w is not None or harvester.device_stress is not None
        if not has_limits or self._is_proportional:
            return super().exposure(harvester, input_dbm)
        # The law of the drive changes with the power, so it is sampled every 2 dB.
        shares = {name: np.zeros(len(input_dbm)) for name in EXPOSURES}
        nearest_dbm = 2 * np.round(np.asarray(input_dbm) / 2)
        for dbm in np.unique(nearest_dbm):
            law, at = self._drive(self.fed(harvester), float(dbm_to_w(dbm))), nearest_dbm == dbm
            for name, values in exposure_of(
                harvester, law.received, dbm_to_w(input_dbm[at])
            ).items():
                shares[name][at] = values
        return shares

    def rests_on_harvest(self, user: str) -> bool:
        gains, feeble = (
            self.system.draw(64, np.random.default_rng(0)),
            LinearHarvester(efficiency=1e-6),
        )
        margins = self.system.margins
        return any(
            not np.array_equal(margins(w, _TRIAL, gains)[user], margins(w, feeble, gains)[user])
            for w in np.geomspace(1e-12, 1, 13)
        )

    def deciding_range_dbm(
        self, harvester: Harvester, user: str, input_dbm: float
    ) -> tuple[float, float] | None:
        """The span of the middle 90 % of the blocks that are about to fail.

        Those are the ones whose margin is nearest to 1, where the exact output decides.
        """
        if not self.rests_on_harvest(user):
            return None
        input_w, margins = float(dbm_to_w(input_dbm)), list[Array]()
        gains = sample_drive(self.system, self.fed(harvester), input_w, margins={user: margins})
        with np.errstate(divide="ignore"):
            distance = np.abs(np.log(np.maximum(np.concatenate(margins), 0)))
        nearest = np.argsort(distance)[: max(len(gains) // 1000, 20)]
        drive_w = input_w * gains[nearest[np.isfinite(distance[nearest])]]
        if not (drive_w := drive_w[drive_w > 0]).size:
            return super().deciding_range_dbm(harvester, user, input_dbm)
        low_dbm, high_dbm = np.quantile(w_to_dbm(drive_w), [0.05, 0.95])
        return float(low_dbm), float(high_dbm)

    def count_failures(
        self, harvester: Harvester, input_w: Array, blocks: int, rng: np.random.Generator
    ) -> Mapping[str, Array]:
        harvest, counts = self.fed(harvester), np.zeros((len(input_w), len(self.users)), int)
        for draws in batch_sizes(self.system, blocks):
            gains = self.system.draw(draws, rng)
            for at, power_w in enumerate(input_w):
                margins = self.system.margins(power_w, harvest, gains)
                fails = [np.broadcast_to(margins[user] < 1, draws) for user in self.users]
                counts[at] += np.count_nonzero(fails, axis=1)
        return dict(zip(self.users, counts.T, strict=True))

    def weak_rectifier_warnings(
        self, harvester: Harvester, user: str, input_dbm: Array
    ) -> Iterator[str]:
        """Extrapolation that `exposure` misses, since that follows the hardest-driven rectifier."""
        if harvester.span_w is None or not (input_dbm := np.unique(input_dbm)).size:
            return
        input_w = dbm_to_w(input_dbm := input_dbm[:: len(input_dbm) // _MOST_PROBED_POWERS + 1])
        shares = extrapolated_shares(self.system, self.fed(harvester), input_w)[user]
        shares *= shares > 2 * self.received_share("below", harvester.span_w[0], input_w)
        if shares[worst := shares.argmax()] > _OFTEN:
            yield (
                f"At {input_dbm[worst]:.3g} dBm, in {percent(shares[worst])} of blocks, "
                f"{self.label(user)} lives on RF powers below the curve's end at "
                f"{in_dbm(harvester.span_w[0])}, where the square law is assumed."
            )

    def warnings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        for user in self.users:
            works = table[self.column(user)] < 0.9
            yield from self.weak_rectifier_warnings(
                harvester, user, table.input_dbm[works].to_numpy()
            )
            value, low, high = (table[self.column(user) + end] for end in ("", "_low", "_high"))
            is_wide = (high - low > 2.5 * self.sampling.precision * value) & (high > _NEGLIGIBLE)
            if is_wide.any():
                at_dbm = ", ".join(f"{dbm:g}" for dbm in table.input_dbm[is_wide].unique()[:5])
                yield (
                    f"The outage of {self.label(user)} is not known to "
                    f"±{percent(self.sampling.precision)} at {is_wide.sum()} of {len(table)} "
                    f"points, such as {at_dbm} dBm. Use the interval there."
                )


def interval_columns(estimates: Mapping[str, Estimate]) -> dict[str, Array]:
    """Each estimate under its name, followed by the ends of its interval."""
    for name in estimates:
        if name == "input_dbm" or (
            name.endswith(("_low", "_high")) and name.rpartition("_")[0] in estimates
        ):
            raise InputError(
                f"two results would share the column {name}, since each NAME has the interval "
                "NAME_low to NAME_high: rename that margin"
            )
    return {
        name + end: values
        for name, one in estimates.items()
        for end, values in (("", one.value), ("_low", one.low), ("_high", one.high))
    }
