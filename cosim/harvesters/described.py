"""A curve together with what is known about it, and any function as such a harvester."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester, OfPower, checked_power_w
from cosim.harvesters.tensors import is_tensor
from link.checks import require_positive, require_within

if TYPE_CHECKING:
    from torch import Tensor

    from link.storage.store import ColdStart, Sampling

_CURVE_COLUMNS = {
    "device_stress": "stress",
    "settling_s": "settle_s",
    "rectifier_w": "rectified_w",
    "rectifier_v": "rectified_v",
}
_MODEL_FACTS = ("kind", "breaks_w", "span_w", "input_ohm", "source_ohm", *_CURVE_COLUMNS)
_SECTIONS, _ROUNDS = 256, 5
_OWN_FACTS = (
    "settings",
    "files",
    "notes",
    "warnings",
    "current_a",
    "cold_start",
    "hold_s",
    "sampling",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ScenarioHarvester(Harvester):
    """A `Harvester` together with the samples and the files that it was made from.

    `cosim.harvester`, `as_harvester` and `build_harvester` return one. It has all the attributes of
    `Harvester`.

    Attributes
    ----------
    name, settings, files, notes, warnings, current_a, cold_start, hold_s, sampling
        As in `Harvester`.
    model : Harvester
        The curve or the formula that gives the output.
    samples : dict of ndarray
        The columns of ``harvester.csv``: ``input_w``, ``output_w`` and, for a circuit, ``net_w``,
        ``rectified_w``, ``rectified_v``, ``stress``, ``settle_s`` and ``engine``. It is empty for a
        formula.
    scenario_keys : mapping
        For a circuit from `cosim.harvester`, the scenario keys that describe it.
    settle_s : float or None
        One settling time in seconds for every power, where neither the samples nor the model give
        any.
    """

    name: str = field()
    model: Harvester
    samples: dict[str, np.ndarray] = field(default_factory=dict)
    settings: Mapping[str, float] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    current_a: Callable[[ArrayLike, ArrayLike], Array] | None = None
    cold_start: Callable[[float], ColdStart] | None = None
    hold_s: Callable[[], float] | None = None
    sampling: Callable[[], Sampling] | None = None
    scenario_keys: Mapping[str, Any] = field(default_factory=dict)
    settle_s: float | None = None

    def __post_init__(self) -> None:
        if self.model is not None and not isinstance(self.model, Harvester):
            vars(self)["model"] = _Function(_function_of(self.model))
        facts = {name: getattr(self.model or Harvester, name) for name in _MODEL_FACTS}
        if self.settle_s is not None:
            require_positive(settling_s=self.settle_s)
            facts["settling_s"] = functools.partial(_constant, self.settle_s)
        vars(self).update(facts | _sampled_facts(self.samples))

    def __repr__(self) -> str:
        return f"<{self.kind} harvester {self.name!r}>"

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        return self.model.dc_power_w(rf_power_w)

    def tensor_power_w(self, rf_power_w: Tensor) -> Tensor:
        return self.model.tensor_power_w(rf_power_w)

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        return self.model.net_power_w(rf_power_w)

    def peak(self) -> tuple[float, float]:
        if "output_w" not in self.samples:
            return self.model.peak()
        pce = self.samples["output_w"] / self.breaks_w
        return float(self.breaks_w[pce.argmax()]), float(pce.max())

    def over_share(self, share: float) -> ScenarioHarvester:
        r"""The harvester of a node that receives RF for only a share of the time.

        The converter goes on drawing `idle_w` for the rest of the time, so with a share
        :math:`\alpha` the output becomes :math:`P_\mathrm{net} - P_\mathrm{idle} (1 - \alpha) /
        \alpha`. That times :math:`\alpha` is the node's mean income.

        Parameters
        ----------
        share : float
            The share of the time spent harvesting, from 0 to 1.

        Returns
        -------
        ScenarioHarvester
            The same harvester, less that draw.
        """
        require_within(0, 1, share=share)
        if not (self.idle_w and 0 < share < 1):
            return self
        # The last is kept, since each user and each search asks for the same.
        if (kept := vars(self).get("_over_share", (None, None)))[0] != share:
            kept = vars(self)["_over_share"] = share, self._less(share)
        return kept[1]

    def __getstate__(self) -> dict[str, Any]:
        """A copy's bytes name its results on a cluster, so must not depend on earlier calls."""
        return {name: value for name, value in vars(self).items() if name != "_over_share"}

    def _less(self, share: float) -> ScenarioHarvester:
        less = _Less(self.model, self.idle_w * (1 - share) / share)
        input_w = np.union1d(self.breaks_w, _zeros_w(less.net_power_w, self._surveyed_w()))
        if not self.samples:
            facts = {"device_stress": self.device_stress, "settling_s": self.settling_s}
            return replace(self, model=_Less(less.whole, less.draw_w, input_w, **facts))
        nearest = np.searchsorted(self.breaks_w, input_w)
        samples = {
            name: _between(np.log(self.breaks_w), column, input_w)
            if column.dtype == float
            else column[nearest]
            for name, column in self.samples.items()
        }
        samples |= {"input_w": input_w, "output_w": less(input_w)}
        return replace(self, model=less, samples=samples | {"net_w": less.net_power_w(input_w)})


@dataclass(frozen=True, eq=False)
class _Less(Harvester):
    """A harvester less a constant draw."""

    whole: Harvester
    draw_w: float
    breaks_w: Array = field(default_factory=lambda: np.empty(0))
    device_stress: OfPower | None = None
    settling_s: OfPower | None = None

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        return np.maximum(self.whole.dc_power_w(rf_power_w) - self.draw_w, 0.0)

    def tensor_power_w(self, rf_power_w: Tensor) -> Tensor:
        return (self.whole.tensor_power_w(rf_power_w) - self.draw_w).clamp(min=0)

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        return self.whole.net_power_w(rf_power_w) - self.draw_w


def _zeros_w(function: OfPower, input_w: Array) -> Array:
    """Where `function` changes sign between two of `input_w`, just on the side that is off."""
    at = np.flatnonzero(np.diff(function(input_w) > 0))
    rises = function(input_w[at]) <= 0
    off_w, on_w = input_w[at + ~rises], input_w[at + rises]
    for _ in range(_ROUNDS * bool(len(at))):
        between_w = np.linspace(off_w, on_w, _SECTIONS + 1)
        delivers = function(between_w.ravel()).reshape(between_w.shape) > 0
        first, each = delivers.argmax(axis=0), np.arange(len(at))
        off_w, on_w = between_w[first - 1, each], between_w[first, each]
    return off_w


def _sampled_facts(samples: Mapping[str, np.ndarray]) -> dict[str, Any]:
    if not samples:
        return {}
    input_w = samples["input_w"]
    facts: dict[str, Any] = {
        "kind": "circuit" if "stress" in samples else "table",
        "breaks_w": input_w,
        "span_w": (float(input_w[0]), float(input_w[-1])),
    }
    for fact, column in _CURVE_COLUMNS.items():
        if column not in samples:
            continue
        # A converter that is off has no settling time, so those samples say nothing of it.
        if (kept := samples["output_w" if column == "settle_s" else "input_w"] > 0).any():
            facts[fact] = functools.partial(_between, np.log(input_w[kept]), samples[column][kept])
    return facts


def _between(log_w: Array, values: Array, rf_power_w: ArrayLike) -> Array:
    with np.errstate(divide="ignore"):
        return np.interp(np.log(checked_power_w(rf_power_w)), log_w, values)


def _constant(value: float, rf_power_w: ArrayLike) -> Array:
    return np.full(np.shape(rf_power_w), value)


def _at_one(function: Callable[[Any], Any], rf_power_w: float) -> Any:
    try:
        return function(rf_power_w)
    except (ValueError, ArithmeticError) as error:
        raise InputError(
            f"{_name_of(function)} fails at {rf_power_w:.3g} W ({error}). Fading reaches every "
            "power from 0 W up, so say what it gives past its ends, as np.interp does"
        ) from error


def _elementwise(function: Callable[[Any], Any], rf_power_w: ArrayLike) -> Array:
    """`function` of each power, whether it was written for arrays or for one number."""
    power_w = checked_power_w(rf_power_w)
    try:
        values = function(power_w.copy())  # It may work in place.
    except (TypeError, ValueError):
        # `if`, `min` and `math.exp` refuse an array. A fault of any other kind is raised again.
        values = np.vectorize(functools.partial(_at_one, function), otypes=[float])(power_w)
    if values is None or np.shape(values) not in ((), power_w.shape):
        got = "nothing" if values is None else f"the shape {np.shape(values)}"
        raise InputError(
            f"{_name_of(function)} must return a value for each RF power: it was given the shape "
            f"{power_w.shape}, and returned {got}"
        )
    values = np.asarray(values, dtype=float) + np.zeros(power_w.shape)
    if (unknown := np.isnan(values) & np.isfinite(power_w)).any():
        raise InputError(f"{_name_of(function)} returns NaN at {power_w[unknown].min():g} W")
    return values


@dataclass(frozen=True, eq=False)
class _Function(Harvester):
    function: Callable[[Any], Any]
    breaks_w: Array = field(default_factory=lambda: np.empty(0))
    device_stress: OfPower | None = None
    settling_s: OfPower | None = None

    def dc_power_w(self, rf_power_w: ArrayLike) -> Array:
        return np.maximum(self.net_power_w(rf_power_w), 0.0)

    def tensor_power_w(self, rf_power_w: Tensor) -> Tensor:
        # Each of these is how NumPy, `math` or an `if` refuses a tensor.
        with contextlib.suppress(RuntimeError, TypeError, ValueError):
            net_w = self.function(rf_power_w)
            keeps_all = is_tensor(net_w) and net_w.requires_grad >= rf_power_w.requires_grad
            if keeps_all and net_w.shape == rf_power_w.shape:
                return net_w.clamp(min=0)
        return super().tensor_power_w(rf_power_w)

    def net_power_w(self, rf_power_w: ArrayLike) -> Array:
        net_w = _elementwise(self.function, rf_power_w)
        if (net_w > np.asarray(rf_power_w) * (1 + 1e-9) + 1e-15).any():
            warnings.warn(
                f"The harvester {_name_of(self.function)} gives more power than it receives. "
                "Both must be in watts.",
                stacklevel=1,
            )
        return net_w


def _function_of(source: object) -> Callable[[Any], Any]:
    function = getattr(source, "dc_power_w", source)
    if not callable(function):
        raise InputError(
            f"a harvester must be a function from RF watts to DC watts, got {source!r:.60}. "
            "cosim.harvester makes one from a circuit, a table or an efficiency"
        )
    return function


def _name_of(source: object) -> str:
    name = getattr(source, "__name__", type(source).__name__)
    return "function" if name in ("<lambda>", "partial") else name


def as_harvester(
    source: Callable[[Any], Any] | Harvester,
    *,
    name: str | None = None,
    breaks_w: ArrayLike = (),
    device_stress: OfPower | None = None,
    settling_s: OfPower | float | None = None,
    current_a: Callable[[ArrayLike, ArrayLike], Array] | None = None,
    cold_start: ColdStart | None = None,
) -> ScenarioHarvester:
    """Turn any function from RF watts to DC watts into a `Harvester`.

    Every function that takes a harvester does this itself, so call it only to say more about your
    function, such as where its corners are.

    Parameters
    ----------
    source : callable or Harvester
        Takes RF power in watts, as an array or as one number. Where it returns less than zero, the
        harvester drains its store by that much. A `Harvester` keeps its own attributes, and only
        its name can be changed.
    name : str, optional
        What reports call it. By default the function's own name.
    breaks_w : array_like, shape (breaks,), optional
        The RF powers in watts of any steps and corners, which quadrature might otherwise miss.
    device_stress : callable, optional
        Maps RF watts to the highest peak voltage of any device over its rating.
    settling_s : callable or float, optional
        The settling time in seconds, as a function of RF watts or as one number.
    current_a : callable, optional
        ``current_a(rf_w, output_v)``: the rectifier's DC current in amperes.
    cold_start : link.ColdStart, optional
        How an empty store is charged.

    Returns
    -------
    ScenarioHarvester
        A callable from RF watts to DC watts.

    Examples
    --------
    >>> harvest = as_harvester(lambda rf_w: 0.5 * (rf_w - 1e-5), breaks_w=[1e-5])
    >>> harvest([0, 3e-5]).round(9).tolist(), harvest.idle_w
    ([0.0, 1e-05], 5e-06)
    """
    breaks_w = np.unique(checked_power_w(breaks_w))
    if isinstance(owner := getattr(source, "__self__", None), Harvester):
        source = owner if source == owner.dc_power_w else source
    if isinstance(source, Harvester):
        facts = device_stress, settling_s, current_a, cold_start
        if breaks_w.size or any(fact is not None for fact in facts):
            raise InputError("a Harvester keeps its own facts: to state others, pass a function")
        if isinstance(source, ScenarioHarvester):
            return replace(source, name=name) if name else source
        own = {fact: getattr(source, fact) for fact in _OWN_FACTS}
        own["settings"] = dict(source.settings)
        return ScenarioHarvester(name=name or source.name, model=source, **own)

    model = _Function(
        _function_of(source),
        breaks_w,
        device_stress and functools.partial(_elementwise, device_stress),
        functools.partial(_elementwise, settling_s) if callable(settling_s) else None,
    )
    return ScenarioHarvester(
        name=name or _name_of(source),
        model=model,
        settle_s=None if callable(settling_s) else settling_s,
        current_a=current_a,
        cold_start=None if cold_start is None else lambda store_f: cold_start,
    )
