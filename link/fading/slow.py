"""Slow fading: shadowing, and states such as line of sight and blockage.

An array's antennas share each block's state and shadowing, since obstacles are far larger than an
array. `Independent` gives each gain its own.
"""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from link.checks import require_within
from link.errors import InputError
from link.fading.law import NEPERS_PER_DB, Complex, Fading, Shape, Variates, require_law
from link.fading.power import Array, GainLaw, MixedLaw
from link.fading.rician import Rician

MAX_SHADOWING_DB = 20.0


@dataclass(frozen=True, kw_only=True)
class State:
    """One of the slowly changing states of a hop, such as line of sight or blockage.

    Parameters
    ----------
    probability : float
        The share of blocks in this state.
    extra_loss_db : float
        The median loss in dB beyond the hop's path loss.
    shadowing_db : float
        The standard deviation of log-normal shadowing in dB, up to 20.
    rician_k : float
        The linear K-factor of the fast fading. 0 is Rayleigh fading.
    fading : Fading, optional
        Any law of fast fading, in place of `rician_k`.
    """

    probability: float = 1.0
    extra_loss_db: float = 0.0
    shadowing_db: float = 0.0
    rician_k: float = 0.0
    fading: Fading | None = None

    def __post_init__(self) -> None:
        if not 0 < self.probability <= 1:
            raise InputError(f"probability must be above 0 and at most 1, got {self.probability}")
        if not 0 <= self.shadowing_db <= MAX_SHADOWING_DB:
            raise InputError(
                f"shadowing_db must be from 0 to {MAX_SHADOWING_DB:g}, got {self.shadowing_db}"
            )
        settle_fast_law(self)
        if isinstance(self.fading, SlowFading):
            raise InputError("a state's fading must be fast: Mixture joins slow laws")

    @property
    def law(self) -> Fading:
        """The fast fading."""
        return self.fading or Rician(self.rician_k)

    @property
    def median_gain(self) -> float:
        """The linear power gain that `extra_loss_db` stands for."""
        return 10 ** (-self.extra_loss_db / 10)


def settle_fast_law(holder: Any) -> None:
    """Check the `fading` and `rician_k` of a new state or hop. A Rician law goes to `rician_k`."""
    if holder.fading is None:
        return
    require_law(holder.fading)
    if holder.rician_k:
        raise InputError("rician_k and fading both set the fast fading: give one")
    if isinstance(holder.fading, Rician):
        object.__setattr__(holder, "rician_k", holder.fading.k)
        object.__setattr__(holder, "fading", None)


def states_of(law: Fading) -> tuple[State, ...]:
    """The slow states of any law. A fast law has one."""
    return law.states if isinstance(law, SlowFading) else (State(fading=law),)


class SlowFading(Fading, ABC):
    """A law that is given by its states."""

    @property
    @abstractmethod
    def states(self) -> tuple[State, ...]:
        """Each with its probability, loss, shadowing and fast fading."""

    def power(self, *, summed: int = 1, best_of: int = 1) -> GainLaw | MixedLaw:
        return MixedLaw(
            tuple(
                (s.probability, s.median_gain, _shadowed(s.law, summed, best_of, s.shadowing_db))
                for s in self.states
            )
        )

    def variates(self, shape: Shape) -> Variates:
        normals, phases = np.max([state.law.variates(shape) for state in self.states], axis=0)
        return Variates(int(normals) + self._is_shadowed + (len(self.states) > 1), int(phases))

    @property
    def _is_shadowed(self) -> bool:
        return any(state.shadowing_db for state in self.states)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        # The rarest states go furthest out in the last normal's tail, where samplers look.
        states = sorted(self.states, key=lambda state: state.probability)
        if not len(normals):
            normals = np.zeros((1, normals.shape[1]))
        chosen = np.searchsorted(ndtri(_bounds(states)), normals[-1])
        gains = np.empty((*shape, len(chosen)), complex)
        for index, state in enumerate(states):
            if (here := np.flatnonzero(chosen == index)).size:
                count, phases = state.law.variates(shape)
                own = normals[:count].take(here, axis=1), turns[:phases].take(here, axis=1)
                gains[..., here] = state.law.gains(*own, shape)
        gains *= np.sqrt(
            slow_gains(states, chosen, normals[-2 if len(states) > 1 and self._is_shadowed else -1])
        )
        return gains

    def from_scatter(self, scatter: Complex) -> Complex:
        raise InputError("shadowing and states do not follow the scatter: use `in_states`")


@functools.lru_cache(maxsize=256)
def _shadowed(law: Fading, summed: int, best_of: int, shadowing_db: float) -> GainLaw:
    return law.summed_power(summed).best_of(best_of).shadowed(NEPERS_PER_DB * shadowing_db)


def _bounds(states: Sequence[State]) -> Array:
    return np.cumsum([state.probability for state in states[:-1]]).clip(0, 1)


def slow_gains(states: Sequence[State], chosen: NDArray[np.intp], normals: Array) -> Array:
    """The power gain of loss and shadowing, for each block's state and standard normal."""
    loss_db, shadowing_db = np.transpose([(s.extra_loss_db, s.shadowing_db) for s in states])
    return np.exp(NEPERS_PER_DB * (shadowing_db[chosen] * normals - loss_db[chosen]))


def in_states(
    states: Sequence[State], scatter: Complex, uniforms: Array, normals: Array
) -> tuple[Complex, Array]:
    """Blocks' fast gains (..., blocks) and slow power gains (blocks,), from what moves in time.

    The fast gains follow the Rayleigh gains `scatter`. `uniforms` choose each block's state, and
    standard `normals` its shadowing.
    """
    chosen = np.searchsorted(_bounds(states), uniforms)
    gains = states[0].law.from_scatter(scatter)
    for index, state in enumerate(states[1:], 1):
        gains = np.where(chosen == index, state.law.from_scatter(scatter), gains)
    return gains, slow_gains(states, chosen, normals)


@dataclass(frozen=True)
class Shadowed(SlowFading):
    r"""A fading law under log-normal shadowing and a fixed loss.

    The power gain is multiplied by :math:`10^{(\sigma x - L) / 10}`, where x is a standard normal
    variable that an array's antennas share. As in path-loss models, the shadowing's median is 0 dB,
    so it raises the mean power.

    Parameters
    ----------
    law : Fading
        The fading before shadowing.
    shadowing_db : float
        The standard deviation σ in dB, up to 20.
    loss_db : float
        A further loss L in dB, such as that of a blocked state. A negative one is a gain.
    """

    law: Fading
    shadowing_db: float = 0.0
    loss_db: float = 0.0

    def __post_init__(self) -> None:
        require_law(self.law)
        require_within(-300, 300, loss_db=self.loss_db)
        State(shadowing_db=self.shadowing_db)

    @property
    def states(self) -> tuple[State, ...]:
        return tuple(
            replace(
                state,
                extra_loss_db=state.extra_loss_db + self.loss_db,
                shadowing_db=math.hypot(state.shadowing_db, self.shadowing_db),
            )
            for state in states_of(self.law)
        )


@dataclass(frozen=True, init=False)
class Mixture(SlowFading):
    """Fading that follows one of several laws in each block, as with and without line of sight.

    An array's antennas share each block's law. The distribution of the power gain is the sum of the
    parts' distributions, weighted by their probabilities.

    Parameters
    ----------
    parts : iterable of (float, Fading) or of State
        Each law after its probability. The probabilities add up to 1.

    Examples
    --------
    >>> import link
    >>> blocked = link.Shadowed(link.RAYLEIGH, shadowing_db=6, loss_db=20)
    >>> law = link.Mixture([(0.9, link.Rician(10)), (0.1, blocked)])
    >>> round(float(law.power().cdf(0.1)), 2)
    0.1
    """

    parts: tuple[State, ...]

    def __init__(self, parts: Iterable[tuple[float, Fading] | State]) -> None:
        states: list[State] = []
        for part in parts:
            if isinstance(part, State):
                states.append(part)
                continue
            probability, law = part
            require_law(law)
            require_within(0, 1, probability=probability)
            if probability:
                states += [
                    replace(s, probability=probability * s.probability) for s in states_of(law)
                ]
        if abs((total := sum(state.probability for state in states)) - 1) > 1e-9:
            raise InputError(f"the probabilities of the states must add up to 1, got {total:.10g}")
        object.__setattr__(self, "parts", tuple(states))

    @property
    def states(self) -> tuple[State, ...]:
        return self.parts


@dataclass(frozen=True)
class Independent(Fading):
    """A law whose shadowing and blockage are independent between gains, as for users far apart.

    Without it, all the gains of an array share each block's state and shadowing.

    Parameters
    ----------
    law : Fading
        A `Shadowed` law or a `Mixture`.
    """

    law: Fading

    def __post_init__(self) -> None:
        require_law(self.law)

    def summed_power(self, count: int) -> GainLaw:
        return self._single.summed(count)

    @functools.cached_property
    def _single(self) -> GainLaw:
        law = self.law.power()
        return law.merged() if isinstance(law, MixedLaw) else law

    def variates(self, shape: Shape) -> Variates:
        return Variates(*(count * math.prod(shape) for count in self.law.variates(())))

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        count = math.prod(shape) * normals.shape[1]
        own = self.law.variates(())
        gains = self.law.gains(
            normals.reshape(own.normals, count), turns.reshape(own.phases, count), ()
        )
        return gains.reshape(*shape, -1)
