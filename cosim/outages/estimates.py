"""`cosim.outage`, `cosim.mean` and `cosim.required_power`: a `System` on a harvester, directly."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.base import Array, OfPower
from cosim.harvesters.described import as_harvester
from cosim.lists import Values, as_values
from cosim.outages.doubts import exposure_warnings, mean_warnings, required_warnings, warn
from cosim.outages.model import EXPOSURES, PRECISION, Sampling
from cosim.outages.required import TARGETS, checked_targets, required_powers
from cosim.outages.sampled import INPUT_LIMITS_DBM, SampledOutage, interval_columns
from cosim.runner import Progress, Runner, accepts_runner
from link.fading.law import Gains
from link.systems.system import System

MAX_SETTINGS = 20_000
MEAN_PRECISION = 0.01


def _powers_dbm(input_dbm: Values) -> Array:
    values = np.array(as_values("input_dbm", input_dbm))
    if not INPUT_LIMITS_DBM[0] <= values.min() <= values.max() <= INPUT_LIMITS_DBM[1]:
        raise InputError("input_dbm must lie between {} and {} dBm".format(*INPUT_LIMITS_DBM))
    return values


def _swept_values(name: str, own: Any, given: Any) -> list[Any] | None:
    """The values to step through, or none if `given` is one value of the kind of `own`."""
    if isinstance(given, str) and isinstance(own, int | float):
        given = as_values(name, given)
        is_whole = isinstance(own, int) and all(value.is_integer() for value in given)
        return [int(value) for value in given] if is_whole else given
    if not isinstance(given, list | tuple | range | np.ndarray) or np.ndim(given) <= np.ndim(own):
        return None
    if not len(given):
        raise InputError(f"{name} needs at least one value")
    return given.tolist() if isinstance(given, np.ndarray) and given.ndim == 1 else list(given)


def _settings(system: System, parameters: Mapping[str, Any]) -> Iterator[tuple[dict, System]]:
    """Each combination of the parameters that have several values, and its system."""
    if not isinstance(system, System):
        raise InputError(
            f"a cosim.System is needed, got {system!r:.60}: wrap a function as "
            "cosim.System(function, hop=link.Gains(link.RAYLEIGH)), and give a scenario to "
            "cosim.sweep"
        )
    system.with_parameters(**parameters)  # An unknown name is refused here.
    own = system.parameters | system.gains
    axes = {k: v for k in parameters if (v := _swept_values(k, own.get(k), parameters[k]))}
    if (count := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        raise InputError(f"the sweep has {count:,} settings, past the limit of {MAX_SETTINGS:,}")
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        shown = {k: repr(v) if isinstance(v, Gains) or np.ndim(v) else v for k, v in point.items()}
        yield shown, system.with_parameters(**{**parameters, **point})


def _tabulate(
    rows_of: Callable[[SampledOutage], pd.DataFrame],
    system: System,
    parameters: Mapping[str, Any],
    sampling: Sampling,
    stage: str,
) -> tuple[SampledOutage, pd.DataFrame]:
    """The first setting's model, and the rows of every setting under its swept parameters."""
    points, systems = zip(*_settings(system, parameters), strict=True)
    runner = sampling.runner
    inner = replace(runner, progress=None, jobs=1 if points[1:] else runner.jobs)
    models = [SampledOutage(one, replace(sampling, runner=inner)) for one in systems]
    frames = (runner.map if points[1:] else runner.drive)(rows_of, models, stage)
    for point, frame in zip(points, frames, strict=True):
        for position, (name, value) in enumerate(point.items()):
            if name in frame:
                raise InputError(f"{name} is both a swept parameter and a result: rename one")
            frame.insert(position, name, value)
    return models[0], pd.concat(frames, ignore_index=True)


@accepts_runner
def outage(
    system: System,
    harvest: OfPower,
    input_dbm: Values,
    *,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Estimate the probability that each of a system's margins is under 1, down to 1e-12.

    There is nothing to tune. `link.estimate_outage` describes the method and its limits. A warning
    says where the precision was not reached, or where a result rests on over-stress or on powers
    outside the harvester's curve.

    Parameters
    ----------
    system : System
        The random gains, and the function that gives each user's margin.
    harvest : callable
        Any function from an array of RF watts to DC watts, such as a `cosim.harvester`.
    input_dbm : float, sequence or str
        The mean RF input powers in dBm, such as ``"-24:16:2"``. They share their work, so give a
        whole curve in one call.
    precision : float
        The half-width of each 95 % interval over the outage, from 0.002 to 1.
    seed : int
        The seed of the sampling. The same seed gives the same numbers.
    jobs, cache, progress
        How the work is run; see `Runner`.
    **parameters
        Other values for the system's parameters or gains, by the names of its function's arguments.
        A list of values is swept, up to 20,000 combinations.

    Returns
    -------
    DataFrame
        Each swept parameter, `input_dbm`, and for each margin `outage_NAME` with its 95 % interval,
        `outage_NAME_low` to `outage_NAME_high`. Under 1e-12, or where no failure can be found, the
        outage is 0 and only the upper end is known. For a circuit or a table, the shares of
        over-stressed and extrapolated blocks follow, as in `cosim.sweep`.

    Notes
    -----
    The shares of over-stress and extrapolation come from the most RF power that the function gives
    to `harvest` in each of up to 200,000 draws. Shares rarer than 100 draws continue the sampled
    tail as a power law, which is right for deep fades and too high for the strongest blocks. A
    warning also names a user whose own, weaker rectifier is often below the curve.

    The cache keys a result on the function's code, on every value, function and module of yours
    that it can reach, and on the margins that it gives for fixed trial draws, deep fades included.
    The trials show what it reads from files or the environment as it runs. A model that holds
    something with no value, such as an open file, is never cached.

    Examples
    --------
    >>> import cosim
    >>> import link
    >>> def node(input_w, harvest, *, h, needed_w=1e-6):
    ...     return {"node": harvest(input_w * abs(h) ** 2) / needed_w}
    >>> system = cosim.System(node, h=link.Gains(link.RAYLEIGH))
    >>> table = cosim.outage(system, lambda rf_w: rf_w / 2, -20, needed_w=[1e-6, 2e-6], jobs=1)
    >>> list(table)
    ['needed_w', 'input_dbm', 'outage_node', 'outage_node_low', 'outage_node_high']
    """
    harvester, powers_dbm = as_harvester(harvest), _powers_dbm(input_dbm)
    has_limits = harvester.span_w is not None or harvester.device_stress is not None

    def rows_of(model: SampledOutage) -> pd.DataFrame:
        columns = {"input_dbm": powers_dbm} | model.outage_columns(harvester, powers_dbm)
        return pd.DataFrame(columns | (model.exposure(harvester, powers_dbm) if has_limits else {}))

    sampling = Sampling(precision, seed, Runner(jobs, cache, progress))
    model, table = _tabulate(rows_of, system, parameters, sampling, "Estimating outage")
    doubts = [*harvester.warnings, *model.warnings(harvester, table)]
    doubts += exposure_warnings(table, model.columns, "the table") if has_limits else ()
    warn(doubts)
    return table


@accepts_runner
def mean(
    system: System,
    harvest: OfPower,
    input_dbm: Values,
    *,
    precision: float = MEAN_PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Estimate the mean over fading of each value that a system returns, such as an ergodic rate.

    Parameters
    ----------
    system : System
        The random gains, and a function that returns the values to average.
    harvest : callable
        Any function from an array of RF watts to DC watts, such as a `cosim.harvester`.
    input_dbm : float, sequence or str
        The mean RF input powers in dBm, such as ``"-24:16:2"``.
    precision : float
        The half-width of each 95 % interval over the mean, from 0.002 to 1. A warning says where it
        was not reached.
    seed : int
        The seed of the sampling, which `link.estimate_mean` describes.
    jobs, cache, progress
        How the work is run; see `Runner`.
    **parameters
        Other values for the system's parameters or gains, by the names of its function's arguments.
        A list of values is swept.

    Returns
    -------
    DataFrame
        Each swept parameter, `input_dbm`, and for each value `NAME` with its 95 % interval,
        `NAME_low` to `NAME_high`.

    Examples
    --------
    >>> import cosim
    >>> import link
    >>> def node(input_w, harvest, *, h):
    ...     return {"dc_uw": 1e6 * harvest(input_w * abs(h) ** 2)}
    >>> system = cosim.System(node, h=link.Gains(link.RAYLEIGH))
    >>> round(cosim.mean(system, lambda rf_w: rf_w / 2, -20, jobs=1).dc_uw[0])
    5
    """
    harvester, powers_dbm = as_harvester(harvest), _powers_dbm(input_dbm)

    def rows_of(model: SampledOutage) -> pd.DataFrame:
        columns = {"input_dbm": powers_dbm} | interval_columns(model.means(harvester, powers_dbm))
        return pd.DataFrame(columns | model.exposure(harvester, powers_dbm))

    sampling = Sampling(precision, seed, Runner(jobs, cache, progress))
    model, table = _tabulate(rows_of, system, parameters, sampling, "Estimating means")
    doubts = [*harvester.warnings, *mean_warnings(table)]
    for name in model.users:
        width = table[f"{name}_high"] - table[f"{name}_low"]
        if wide := int((~(width <= 2.5 * precision * table[name].abs())).sum()):
            doubts.append(
                f"The mean of {model.label(name)} is not known to ±{100 * precision:g} % at {wide} "
                f"of {len(table)} points. Use the interval there."
            )
    warn(doubts)
    return table.drop(columns=list(EXPOSURES))


@accepts_runner
def required_power(
    system: System,
    harvest: OfPower,
    targets: Sequence[float] | float = TARGETS,
    *,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Find the least mean input power at which each of a system's margins meets a target outage.

    Parameters
    ----------
    system : System
        The random gains, and the function that gives each user's margin.
    harvest : callable
        Any function from an array of RF watts to DC watts, such as a `cosim.harvester`.
    targets : float or sequence of float
        The outage probabilities to meet, each from 1e-15 to 0.9.
    precision : float
        The relative half-width of the 95 % interval of the outage at each power found.
    seed : int
        The seed of the sampling.
    jobs, cache, progress
        How the work is run; see `Runner`.
    **parameters
        Other values for the system's parameters or gains, by the names of its function's arguments.
        A list of values is swept.

    Returns
    -------
    DataFrame
        Each swept parameter, `user`, `target_outage`, `input_dbm`, and `lost_above_dbm`, past which
        more power misses the target again. A sampled system has the 95 % interval `input_dbm_low`
        to `input_dbm_high`. The shares of over-stressed and extrapolated blocks follow, as in
        `cosim.sweep`. NaN means at no power that was searched.

    Notes
    -----
    A rough scan in steps of 3 dB brackets each crossing of the target, and estimates at the full
    precision close in on it. The interval is that of the outage, over the curve's slope. A window
    of powers under 3 dB wide is found only around the harvester's greatest output.

    The scan reaches about 40 dBm at the harvester, or as high as a circuit's curve does. So
    `input_w` may be a source's power, with the path loss in your function.

    Examples
    --------
    >>> import cosim
    >>> import link
    >>> def node(input_w, harvest, *, h):
    ...     return {"node": harvest(input_w * abs(h) ** 2) / 1e-6}
    >>> system = cosim.System(node, h=link.Gains(link.RAYLEIGH))
    >>> round(cosim.required_power(system, lambda rf_w: rf_w / 2, 0.01, jobs=1).input_dbm[0])
    -7
    """
    harvester, wanted = as_harvester(harvest), checked_targets(targets)
    sampling = Sampling(precision, seed, Runner(jobs, cache, progress))

    def rows_of(model: SampledOutage) -> pd.DataFrame:
        return required_powers(model, harvester, model.searches(harvester), wanted)

    model, table = _tabulate(rows_of, system, parameters, sampling, "Finding the powers needed")
    doubts = [*harvester.warnings, *required_warnings(harvester, table)]
    for user, met_dbm in table.input_dbm.dropna().groupby(table.user):
        doubts += model.weak_rectifier_warnings(harvester, str(user), met_dbm.to_numpy())
    warn(doubts)
    return table
