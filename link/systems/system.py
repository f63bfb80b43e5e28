"""`System`: random gains, and a function from them to named margins."""

from __future__ import annotations

import copy
import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from link.errors import InputError
from link.fading.law import Complex, Fading, Gains
from link.fading.power import Array

Harvest = Callable[[Array], Array]
"""DC power against the RF power available, both in watts, element by element."""

ONLY_MARGIN = "link"
"""The name of the margin of a function that returns one array."""

_TRIAL_DRAWS = 53
"""A prime, so that an array's own axis is unlikely to pass for the draws."""
_AXES = (
    "Every gain has all the draws on its first axis: reduce over the others, as in .sum(axis=1), "
    "and use np.where, np.minimum and np.maximum in place of if, min and max"
)
_MIXES = f"mixes the draws: one draw's value changes with the others. {_AXES}"
_RANDOM = (
    "changes from call to call on the same gains. Let every random quantity be one of the "
    "system's Gains: a Rayleigh gain has a uniform phase, and normal real and imaginary parts"
)


class System:
    """A link written in NumPy: its random channel gains, and a function that says when it works.

    The function returns a margin for each user in each fading block. A margin is what the link has
    over what it needs, such as the SNR over its threshold, so the outage is P(margin < 1).
    `cosim.System` and `link.System` are the same class.

    Parameters
    ----------
    function : callable
        It is called as ``function(input_w, harvest, **gains, **parameters)``. `input_w` is the mean
        RF power in watts, as a float, and `harvest` maps an array of RF watts to DC watts. Each
        gain is a complex array with the draws on its first axis. It returns a dictionary of margins
        of shape (draws,), or one such array, which is then named "link". A boolean margin is true
        where the link works.
    exact_outage : callable, optional
        A closed form, called as ``exact_outage(input_w, harvest, **parameters)`` with an array of
        powers. It returns a dictionary of each margin's outage, and is then used in place of
        sampling. A sweep's Monte Carlo checks it against the margins.
    **arguments
        A `Gains` for each random argument of `function`, and a value for any of its others.

    Attributes
    ----------
    gains : dict of str to Gains
        The random arguments of `function`.
    parameters : dict
        Its other keyword arguments, with their values. They can be set, swept and optimised.

    Examples
    --------
    >>> import link
    >>> def node(input_w, harvest, *, h, needed_w=1e-6):
    ...     return {"node": harvest(input_w * abs(h) ** 2) / needed_w}
    >>> system = link.System(node, h=link.Gains(link.RAYLEIGH))
    >>> system.with_parameters(needed_w=2e-6).parameters
    {'needed_w': 2e-06}
    """

    def __init__(
        self,
        function: Callable[..., Any],
        /,
        *,
        exact_outage: Callable[..., Mapping[str, Any]] | None = None,
        **arguments: Any,
    ) -> None:
        if not callable(function):
            raise InputError(f"a System needs a function that gives its margins, got {function!r}")
        self.function, self.exact_outage = function, exact_outage
        self.gains: dict[str, Gains] = {}
        self.parameters = _defaults(function)
        self._assign(arguments)

    @property
    def name(self) -> str:
        """The function's name."""
        named = getattr(self.function, "func", self.function)
        return getattr(named, "__name__", type(named).__name__)

    def __repr__(self) -> str:
        arguments = [f"{name}={value!r}" for name, value in (self.gains | self.parameters).items()]
        return f"System({', '.join([self.name, *arguments])})"

    def with_parameters(self, **changes: Any) -> Self:
        """Return a copy with other values for some parameters or gains.

        Parameters
        ----------
        **changes
            The new values, by the names of the function's arguments.

        Returns
        -------
        System
        """
        changed = copy.copy(self)
        changed._assign(changes)
        return changed

    def _assign(self, changes: dict[str, Any]) -> None:
        arguments = self.parameters | self.gains | changes
        signature = inspect.signature(self.function)
        for name, value in changes.items():
            if isinstance(value, Fading):
                raise InputError(f"{name} is a fading law: give link.Gains({value!r}, shape)")
        try:
            signature.bind_partial(0.0, None, **arguments)
            signature.bind(0.0, None, **arguments)
        except TypeError as error:
            unknown = [name for name in changes if name not in signature.parameters]
            close = unknown and difflib.get_close_matches(unknown[0], signature.parameters, 1)
            raise InputError(
                f"{self.name}{signature} cannot be called with input_w, harvest and "
                f"{', '.join(arguments) or 'nothing else'}: {error}"
                + (f". Did you mean {close[0]}?" if close else "")
            ) from None
        self.gains = {name: v for name, v in arguments.items() if isinstance(v, Gains)}
        self.parameters = {name: v for name, v in arguments.items() if name not in self.gains}

    def draw(self, draws: int, rng: np.random.Generator) -> dict[str, Complex]:
        """Draw every gain in independent fading blocks.

        Parameters
        ----------
        draws : int
            The number of blocks.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        dict of str to ndarray of complex, shape (draws, ...)
        """
        return {name: gains.draw(draws, rng) for name, gains in self.gains.items()}

    def margins(
        self, input_w: float, harvest: Harvest, gains: Mapping[str, Complex]
    ) -> dict[str, Array]:
        """Evaluate every margin in given fading blocks.

        Parameters
        ----------
        input_w : float
            The mean RF power, in watts.
        harvest : callable
            A function from an array of RF watts to DC watts.
        gains : mapping of str to ndarray
            The blocks, as `draw` returns them.

        Returns
        -------
        dict of str to ndarray, shape (draws,)
        """
        draws = len(next(iter(gains.values()))) if gains else 1
        named = self._call(input_w, harvest, gains)
        return {str(name): self._checked(str(name), named[name], draws) for name in named}

    def margin_names(self, input_w: Iterable[float], harvest: Harvest) -> list[str]:
        """Check the function on trial draws, and return the names of its margins.

        A function is refused if it is written for one draw, mixes the draws, or draws random
        numbers itself.

        Parameters
        ----------
        input_w : iterable of float
            The mean RF powers to try, in watts.
        harvest : callable
            A function from an array of RF watts to DC watts.

        Returns
        -------
        list of str
        """
        gains, names = self.draw(_TRIAL_DRAWS, np.random.default_rng(0)), list[str]()
        for power_w in input_w:
            try:
                together = self.margins(power_w, harvest, gains)
            except InputError:
                raise
            except (ValueError, TypeError, IndexError) as error:
                if self._takes_one_draw(power_w, harvest, gains):
                    raise InputError(f"{self.name} is for one draw ({error}). {_AXES}") from error
                raise
            if names and set(together) != set(names):
                raise InputError(f"{self.name} must return the same margins at every input power")
            names = list(together)
            self._require_same(together, power_w, harvest, gains, slice(None), _RANDOM)
            for part in (slice(None, 12, -1), slice(11)):
                self._require_same(together, power_w, harvest, gains, part, _MIXES)
        return names

    def _call(
        self, input_w: float, harvest: Harvest, gains: Mapping[str, Complex]
    ) -> Mapping[Any, Any]:
        # Copies, which the function may change in place.
        own = {name: gain.copy(order="K") for name, gain in gains.items()}
        # Deep fades divide by zero and overflow, and the estimators check what comes of it.
        with np.errstate(all="ignore"):
            result = self.function(float(input_w), harvest, **own, **self.parameters)
        if isinstance(result, tuple | None) or (isinstance(result, Mapping) and not result):
            raise InputError(f'{self.name} must return its margins by name, as in {{"user": ...}}')
        return result if isinstance(result, Mapping) else {ONLY_MARGIN: result}

    def _takes_one_draw(
        self, input_w: float, harvest: Harvest, gains: Mapping[str, Complex]
    ) -> bool:
        try:
            self._call(input_w, harvest, {name: gain[0] for name, gain in gains.items()})
        except (ValueError, TypeError, IndexError):
            return False
        return True

    def _require_same(
        self,
        together: dict[str, Array],
        input_w: float,
        harvest: Harvest,
        gains: Mapping[str, Complex],
        part: slice,
        cause: str,
    ) -> None:
        again = self.margins(input_w, harvest, {name: gain[part] for name, gain in gains.items()})
        for name, values in again.items():
            before = together[name][part if gains else slice(None)]
            rounding = 1e-9 * np.max(np.abs(before), where=np.isfinite(before), initial=0)
            if not np.allclose(values, before, rtol=1e-4, atol=rounding, equal_nan=True):
                raise InputError(f"the margin {name!r} of {self.name} {cause}")

    def _checked(self, name: str, margin: Any, draws: int) -> Array:
        values, what = np.asarray(margin), f"the margin {name!r} of {self.name}"
        if values.dtype.kind == "c":
            raise InputError(f"{what} is complex: a gain's power is abs(gain) ** 2")
        if values.dtype.kind not in "fiub":
            raise InputError(f"{what} must be an array of numbers, got {type(margin).__name__}")
        if values.ndim == 0:
            # One that no gain affects. `margin_names` refuses one that merges the draws.
            return np.full(draws, values, float)
        if values.size != draws or len(values) != draws:
            raise InputError(
                f"{what} has the shape {values.shape} for {draws} draws, and needs one value a "
                f"draw: give each user a margin of its own. {_AXES}"
            )
        return values.reshape(draws).astype(float, copy=False)


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """The default of each argument after the input power and the harvester."""
    later = list(inspect.signature(function).parameters.values())[2:]
    return {p.name: p.default for p in later if p.default is not p.empty}
