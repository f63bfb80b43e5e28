"""The levels of splitting: input powers, or values of the margin. Each serves a whole curve."""

import math

import numpy as np

from link.fading.law import Complex
from link.fading.power import Array
from link.outage.margin import Margins, Mask, fails
from link.outage.splitting import SURVIVING, Found, Ladder, Level, Population

_COMMON = 0.05
"""A ladder of powers starts at one with this much outage."""
_BELOW_DB = -np.cumsum(1.25 ** np.arange(16))
_ABOVE_DB = np.cumsum(1.25 ** np.arange(12))
_HALVINGS = 12
_MOST_LEVELS = 120
_PATH_CHECKS = 6
_SERVED = 0.04
"""A level of the margin serves a power once this share of its draws fails there."""
_AMPLE_GAIN = 1e9


class PowerLadder(Ladder):
    """From a power at which outage is common, up or down through the others.

    A draw that fails at one power often fails at the next, whatever dead zones and plateaus the
    margin has, and even if it only says yes or no.
    """

    def __init__(
        self, margin: Margins, powers_w: Array, rng: np.random.Generator, *, rising: bool
    ) -> None:
        super().__init__(margin, powers_w if rising else powers_w[::-1], rng)
        self._rising = rising

    def explore(self, size: int, lowest: float) -> Found:
        population = self.roots(size)
        for start_w in self.powers_w[0] * 10 ** ((_BELOW_DB if self._rising else _ABOVE_DB) / 10):
            if self.inside(population.draws[:, :400], Level(start_w)).mean() >= _COMMON:
                break
        else:
            return
        self.levels.append(Level(start_w))
        population = population.where(self.inside(population.draws, Level(start_w)))
        for power_w in self.powers_w:
            while self.levels[-1].power_w != power_w:
                self.bound = population.probability
                if self.bound < lowest or len(self.levels) > _MOST_LEVELS + len(self.powers_w):
                    return
                population = self.renewed(population, len(self.levels) - 1, size)
                level, kept = self._towards(power_w, population)
                if not kept.any():
                    self.bound *= min(1, 12 / size)
                    return
                self.levels.append(level)
                population = population.where(kept)
            self.serving[power_w] = len(self.levels) - 1
            yield power_w, population

    def _towards(self, power_w: float, population: Population) -> tuple[Level, Mask]:
        """The level nearest to `power_w` that enough of the population is in."""
        near_w, level = self.levels[-1].power_w, Level(power_w)
        kept = self.inside(population.draws, level)
        for _ in range(_HALVINGS):
            if kept.mean() >= 0.7 * SURVIVING:
                break
            middle = Level(math.sqrt(near_w * level.power_w))
            inside = self.inside(population.draws, middle)
            if inside.mean() > 1.6 * SURVIVING:
                near_w = middle.power_w
            else:
                level, kept = middle, inside
        return level, kept

    def claims(self, draws: Array, power_w: float) -> Mask:
        """Those that fail all the way from the start."""
        path_w = np.geomspace(self.levels[0].power_w, power_w, _PATH_CHECKS, endpoint=False)
        return np.logical_and.reduce(fails(self.guide.table(draws, path_w)[0]))


class _Unhindered(Margins):
    """A margin on a harvester that never runs short.

    If the phases of some gains matter, so that they can cancel, the other gains are ample too.
    """

    def __init__(self, margin: Margins, power_w: float, rng: np.random.Generator) -> None:
        super().__init__(margin.system, _ample, margin.names)
        self._boosted: set[str] = set()
        draws = self.draw(32, rng)
        gains, turned = self.gains(draws), self.gains(self.with_phases(draws[: self.normals], rng))

        def phases_matter(name: str, scale: float) -> bool:
            spun = turned[name] * np.exp(2j * np.pi * rng.random(turned[name].shape))
            before, after = (
                self.of_gains(gains | {name: scale * own}, power_w) for own in (gains[name], spun)
            )
            return not np.allclose(before, after, rtol=1e-4, atol=0, equal_nan=True)

        scales = (1, _AMPLE_GAIN**-0.5)
        cancelling = {name for name in gains if any(phases_matter(name, by) for by in scales)}
        self._boosted = gains.keys() - cancelling if cancelling else set()

    def gains(self, draws: Array) -> dict[str, Complex]:
        gains = super().gains(draws)
        return gains | {name: _AMPLE_GAIN**0.5 * gains[name] for name in self._boosted}


class MarginLadder(Ladder):
    """Down the values of the margin at the highest power, with the other ways to fail shut.

    This leads to failures that are too rare at low power for a ladder of powers to pick up, and too
    thin for trial fades to hit, such as two paths that cancel on a second hop.
    """

    nested = True

    def __init__(self, margin: Margins, powers_w: Array, rng: np.random.Generator) -> None:
        super().__init__(_Unhindered(margin, powers_w[-1], rng), powers_w, rng)
        self._margin = margin

    def explore(self, size: int, lowest: float) -> Found:
        population, top_w, waiting = self.roots(size), self.powers_w[-1], list(self.powers_w)
        while waiting and population.probability > lowest and len(self.levels) < _MOST_LEVELS:
            if self.levels:
                population = self.renewed(population, len(self.levels) - 1, size)
            margins = np.nan_to_num(self.guide.at(population.draws, top_w), nan=-np.inf)
            threshold = np.quantile(margins, SURVIVING, method="higher")
            if threshold == margins.min():
                # A plateau at the bottom: step to just above it, if anything is.
                threshold = np.min(margins, where=margins > threshold, initial=np.inf)
            if threshold == np.inf:
                return
            self.levels.append(Level(top_w, float(threshold)))
            population = population.where(margins < threshold)
            while waiting:
                failing = self.failing(population, waiting[0])
                if len(failing) < _SERVED * len(population):
                    break
                self.serving[waiting[0]] = len(self.levels) - 1
                yield waiting.pop(0), failing
            self.bound = population.probability

    def failing(self, population: Population, power_w: float) -> Population:
        return population.where(fails(self._margin.at(population.draws, power_w)))

    def claims(self, draws: Array, power_w: float) -> Mask:
        """Those in the level that serves the power."""
        return self.inside(draws, self.levels[self.serving[power_w]])


def _ample(rf_power_w: Array) -> Array:
    return _AMPLE_GAIN * np.asarray(rf_power_w)
