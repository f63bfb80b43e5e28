"""A tag that reflects by switching its antenna's load, and harvests what it does not reflect."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from link.checks import require_choice, require_within
from link.fading.law import Complex, Fading
from link.fading.power import Array, GainLaw, MixedLaw
from link.fading.quadrature import fading_mean
from link.systems.system import Harvest

_TABULATED_W = np.geomspace(1e-15, 10, 1601)
_HALVINGS = 20


def reflection(load_ohm: Complex | complex, antenna_ohm: complex) -> Complex:
    """Kurokawa's power-wave coefficient, which is 0 at a conjugate match."""
    return np.asarray((load_ohm - np.conj(antenna_ohm)) / (load_ohm + antenna_ohm))


@dataclass(frozen=True, kw_only=True)
class Tag:
    """A rectifier behind a switch, whose two states take equal times while the tag replies.

    Under on-off keying the switch is open, or shorts the rectifier through `switch_ohm`. Under
    binary phase keying a second switch leaves the antenna open in the first state, so the rectifier
    is fed only while the tag listens.
    """

    power_w: float
    """The mean DC power that the tag needs."""
    sensitivity_w: float | None = None
    """The RF power that its receiver needs, if that is a limit."""
    fixed_factor: float | None = None
    """In place of the modulation factor that the impedances give."""
    input_ohm: Callable[[Array], Complex] | None = None
    """The rectifier's large-signal impedance against available RF power; by default a match."""
    antenna_ohm: complex = 50.0
    switch_ohm: float = 0.0
    modulation: Literal["ook", "bpsk"] = "ook"
    reply_share: float = 1.0
    """The share of the time in which the tag replies."""

    def __post_init__(self) -> None:
        require_choice(("ook", "bpsk"), modulation=self.modulation)
        require_within(0, math.inf, switch_ohm=self.switch_ohm)
        require_within(0, 1, reply_share=self.reply_share)

    def on(self, harvest: Harvest) -> Self:
        """The tag with this rectifier, whose impedance and antenna count if it knows them."""
        if (input_ohm := getattr(harvest, "input_ohm", None)) is None:
            return self
        return replace(self, input_ohm=input_ohm, antenna_ohm=getattr(harvest, "source_ohm", 50.0))

    def _rectifier_ohm(self, rf_w: Array) -> Complex:
        if self.input_ohm is None:
            return np.full(np.shape(rf_w), np.conj(self.antenna_ohm), dtype=complex)
        return self.input_ohm(rf_w)

    def _shorted_ohm(self, felt_w: Array) -> Complex:
        load_ohm = self._rectifier_ohm(felt_w)
        return load_ohm * self.switch_ohm / (load_ohm + self.switch_ohm)

    def felt_w(self, rf_w: Array) -> Array:
        """With the switch closed: the power that would put the same voltage on the rectifier alone.

        That voltage sets the rectifier's impedance and its output.
        """
        if not self.switch_ohm:
            return np.zeros(np.shape(rf_w))
        with np.errstate(divide="ignore"):
            return rf_w * np.interp(np.log(rf_w), *self._felt_shares)

    @functools.cached_property
    def _felt_shares(self) -> tuple[Array, Array]:
        """The logarithms of some RF powers, and `felt_w` over each."""
        alone, shorted = self._rectifier_ohm(_TABULATED_W), self._shorted_ohm(_TABULATED_W)
        divided = [abs(load / (load + self.antenna_ohm)) ** 2 for load in (alone, shorted)]
        needed_w = np.maximum.accumulate(_TABULATED_W * divided[0] / divided[1])
        return np.log(needed_w), _TABULATED_W / needed_w

    def reflections(self, rf_w: Array) -> tuple[Complex, Complex]:
        """The reflection coefficients with the switch open and closed."""
        first = reflection(self._rectifier_ohm(rf_w), self.antenna_ohm)
        second = reflection(self._shorted_ohm(self.felt_w(rf_w)), self.antenna_ohm)
        return first if self.modulation == "ook" else np.ones_like(first), second

    def modulation_factor(self, rf_w: Array) -> Array:
        """The power of the reflection's modulated part over the available power: |Γ₁ - Γ₂|² / 4."""
        if self.fixed_factor is not None:
            return np.full(np.shape(rf_w), self.fixed_factor)
        first, second = self.reflections(rf_w)
        return abs(first - second) ** 2 / 4

    def harvested_w(self, harvest: Harvest, rf_w: Array) -> Array:
        """The mean DC power over listening and both states of the reply."""
        half = self.reply_share / 2
        fed_share = 1 - (half if self.modulation == "ook" else 2 * half)
        return fed_share * harvest(rf_w) + half * harvest(self.felt_w(rf_w))


@dataclass(frozen=True, kw_only=True)
class Reader:
    sensitivity_w: float
    sent_w: float
    """What it sends with, while the tag's distance changes the input power."""
    path_gain: float | None = None
    """The mean gain each way. With it the distance stays, and the reader's power changes."""

    def return_gain(self, input_w: Array | float) -> Array | float:
        return self.path_gain or input_w / self.sent_w


def _forward_margins(tag: Tag, harvest: Harvest, rf_w: Array) -> dict[str, Array]:
    harvested_w = tag.harvested_w(harvest, rf_w)
    found = {"power": harvested_w / tag.power_w if tag.power_w else np.full(rf_w.shape, np.inf)}
    return found | ({} if tag.sensitivity_w is None else {"downlink": rf_w / tag.sensitivity_w})


def tag_margins(
    input_w: Array | float,
    forward: Array | float,
    back: Array | float,
    harvest: Harvest,
    *,
    tag: Tag,
    reader: Reader,
) -> dict[str, Array]:
    """At these power gains: `power`, `downlink` if it is a limit, `reply`, and `read` for all."""
    tag, rf_w = tag.on(harvest), np.asarray(input_w * forward)
    heard_w = rf_w * tag.modulation_factor(rf_w) * reader.return_gain(input_w) * back
    found = _forward_margins(tag, harvest, rf_w) | {"reply": heard_w / reader.sensitivity_w}
    return found | {"read": np.min(list(found.values()), axis=0)}


def margins(
    input_w: float, harvest: Harvest, *, paths: Complex, tag: Tag, reader: Reader
) -> dict[str, Array]:
    """`paths` is (draws, antennas): the first leads to the tag, and the last back from it."""
    gains = abs(paths) ** 2
    return tag_margins(input_w, gains[:, 0], gains[:, -1], harvest, tag=tag, reader=reader)


def exact_outage(
    input_w: Array, harvest: Harvest, *, tag: Tag, reader: Reader, law: Fading, antennas: int
) -> dict[str, Array]:
    """Each margin's outage, as one integral over the forward gain."""
    tag, power = tag.on(harvest), law.power()
    # Each of these changes side at a power that does not depend on the mean, so it is found once.
    failing = {
        name: _failing_spans(lambda rf_w, name=name: _forward_margins(tag, harvest, rf_w)[name])  # type: ignore[misc]
        for name in _forward_margins(tag, harvest, np.ones(1))
    }
    found = {name: _share_in(power, spans, input_w) for name, spans in failing.items()}
    awake = _failing_spans(lambda w: np.min(list(_forward_margins(tag, harvest, w).values()), 0))
    factor, log_w = tag.modulation_factor(_TABULATED_W), np.log(_TABULATED_W)

    def unheard(mean_w: float) -> tuple[float, float]:
        """The probability that the reply fails, and that it or the way to the tag does."""
        needed_w = reader.sensitivity_w / reader.return_gain(mean_w)
        if antennas == 1:
            spans = _spans_of(factor * _TABULATED_W**2 / (mean_w * needed_w))
            either = _union(np.concatenate([spans, awake]))
            return float(_share_in(power, spans, mean_w)), float(_share_in(power, either, mean_w))

        def fails(rf_w: Array) -> Array:
            reflected_w = rf_w * np.interp(np.log(rf_w), log_w, factor)
            return power.cdf(needed_w / np.maximum(reflected_w, 1e-300))

        def fails_awake(rf_w: Array) -> Array:
            return fails(rf_w) * (np.searchsorted(awake.ravel(), rf_w) % 2 == 0)

        edges_w = awake[(awake > 0) & (awake < np.inf)]
        later = fading_mean(fails_awake, power, mean_w, breaks_w=edges_w)
        return float(fading_mean(fails, power, mean_w)), float(
            later + _share_in(power, awake, mean_w)
        )

    reply, read = np.minimum(np.transpose([unheard(mean_w) for mean_w in input_w.flat]), 1)
    return found | {"reply": reply.reshape(input_w.shape), "read": read.reshape(input_w.shape)}


def _spans_of(margin: Array) -> Array:
    """The spans of RF power, shape (spans, 2), in which a tabulated margin is under 1."""
    log_margin, log_w = np.log(np.clip(margin, 1e-300, 1e300)), np.log(_TABULATED_W)
    at = np.flatnonzero(np.diff(margin < 1))
    edges_w = np.exp(log_w[at] - log_margin[at] * np.diff(log_w)[at] / np.diff(log_margin)[at])
    return np.r_[[0.0] * bool(margin[0] < 1), edges_w, [np.inf] * bool(margin[-1] < 1)].reshape(
        -1, 2
    )


def _failing_spans(margin: Callable[[Array], Array]) -> Array:
    """As `_spans_of`, with each edge refined, since a harvester may have a dead zone beside it."""
    spans = _spans_of(margin(_TABULATED_W))
    inner = (spans > 0) & (spans < np.inf)
    above = np.searchsorted(_TABULATED_W, spans[inner]).clip(1, len(_TABULATED_W) - 1)
    low_w, high_w = _TABULATED_W[above - 1], _TABULATED_W[above]
    fails_below = margin(low_w) < 1
    for _ in range(_HALVINGS):
        is_low = (margin(middle_w := (low_w + high_w) / 2) < 1) == fails_below
        low_w, high_w = np.where(is_low, middle_w, low_w), np.where(is_low, high_w, middle_w)
    spans[inner] = high_w
    return spans


def _union(spans: Array) -> Array:
    """Spans that do not overlap, with the same cover; some may be empty."""
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    return np.c_[np.maximum(starts, np.r_[0.0, ends[:-1]][: len(starts)]), ends]


def _share_in(power: GainLaw | MixedLaw, spans: Array, mean_w: Array | float) -> Array:
    """The probability that the received power lies in one of the spans."""
    total = np.zeros(np.shape(mean_w))
    for low_w, high_w in spans[spans[:, 0] < spans[:, 1]]:
        if high_w == np.inf:
            total += power.survival(low_w / mean_w) if low_w else 1.0
        else:
            total += power.cdf(high_w / mean_w) - (power.cdf(low_w / mean_w) if low_w else 0.0)
    return total.clip(0, 1)
