"""What a sweep found and what it assumed, in plain words."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosim.harvesters.base import Harvester
from cosim.harvesters.formulas import LinearHarvester, LogisticHarvester
from cosim.outages.model import NOTABLE_SHARE, ends_rising
from cosim.outages.search import DEEPEST_FLOOR
from cosim.plot.checks import is_a
from cosim.scenarios.model import Scenario
from cosim.sweeping.analysis import SweepAnalysis
from cosim.sweeping.checks import FALSE_ALARM_RATE, overstressed_spans_dbm
from cosim.wording import capitalised, in_dbm, percent, quantity, series


def _at_most(shares: pd.Series) -> str:
    return f"up to {percent(shares.max())}" if shares.max() > 1e-15 else "none"


def needs(analysis: SweepAnalysis) -> Iterator[str]:
    """A sentence or two for each user: the power that each target needs, and the range."""
    own = analysis.required[analysis.required.model == analysis.harvester.kind]
    eirp = f"a source of {analysis.scenario.eirp_dbm:g} dBm EIRP"
    for user, rows in own.groupby("user", sort=False):
        met = rows.dropna(subset="input_dbm")
        sentences = []
        if len(met):
            powers = [
                f"{dbm:.1f} dBm for {percent(target)}"
                for dbm, target in zip(met.input_dbm, met.target_outage, strict=True)
            ]
            is_free = (basis := analysis.scenario.range_basis) == "free space"
            unknown = "under a wavelength" if is_free else "outside the model's range"
            ranges = [unknown if math.isnan(m) else quantity(m, "m") for m in met.range_m]
            means = f"{'In' if is_free else 'With'} {basis} that is {series(ranges)} from {eirp}."
            if "source_dbm" in met:
                means = (
                    f"That takes {series([f'{p:.1f}' for p in met.source_dbm])} dBm at the source."
                )
            sentences.append(
                f"{capitalised(analysis.model.label(str(user)))} needs a mean input of "
                f"{series(powers)} outage. {means}"
            )
        if len(lost := met.dropna(subset="lost_above_dbm")):
            sentences.append(
                f"More is not always better: outage passes {percent(lost.target_outage.iloc[-1])} "
                f"again above {lost.lost_above_dbm.iloc[-1]:.1f} dBm."
            )
        if sentences:
            yield " ".join(sentences)


def misses(analysis: SweepAnalysis) -> Iterator[str]:
    """The targets that no power meets, and whether a wider search might."""
    required, model = analysis.required, analysis.harvester.kind
    for user, floor in analysis.floors.items():
        rows = required[(required.model == model) & (required.user == user)]
        if len(missed := rows.target_outage[rows.input_dbm.isna()]):
            # A table says nothing of the powers past its end, however high the sweep goes.
            hopeful = (floor is None or floor.outage < missed.max()) and model != "table"
            yield (
                f"No input up to {analysis.searched_to_dbm:.1f} dBm brings the outage of "
                f"{analysis.model.label(user)} down to {percent(missed.max())}."
            ) + (" Extend sweep.input_dbm to search higher." if hopeful else "")


def floors(analysis: SweepAnalysis) -> Iterator[str]:
    """Any outage floor and its cause."""
    model, harvester, free = analysis.model, analysis.harvester, []
    for user, floor in analysis.floors.items():
        if floor is None:
            free.append(model.label(user))
        else:
            yield model.explain_floor(harvester, user, floor)
    if not free:
        return
    whom = series(free)
    if len(free) == len(model.users) > 1:
        whom = "either user" if len(free) == 2 else "any user"
    if harvester.span_w is not None and ends_rising(harvester):
        yield (
            f"No outage floor shows for {whom}. The harvester's curve ends at "
            f"{in_dbm(harvester.span_w[1])} while its output still rises: past that the output is "
            "held constant, which is an assumption and no floor."
        )
    else:
        is_bounded = not model.is_exact and is_a(model, "SampledOutage")
        depth = f" above {percent(DEEPEST_FLOOR)}" * is_bounded
        yield f"No outage floor{depth} shows for {whom} up to {analysis.searched_to_dbm:.1f} dBm."


def model_errors(analysis: SweepAnalysis) -> Iterator[str]:
    """How many dB each simple model is off."""
    required = analysis.required
    own_dbm = required.input_dbm[required.model == analysis.harvester.kind].to_numpy()
    for name in analysis.simple_models:
        rows = required[required.model == name]
        clauses = []
        if len(errors := rows.error_db.dropna()):
            low, high = (f"{value:.1f}" for value in (errors.abs().min(), errors.abs().max()))
            span = f"{low} dB" if low == high else f"{low} to {high} dB"
            if errors.abs().max() < 0.05:
                clauses.append("gives the power needed to within 0.05 dB")
            elif errors.max() < 0:
                clauses.append(f"is optimistic: it asks for {span} too little power")
            elif errors.min() > 0:
                clauses.append(f"is pessimistic: it asks for {span} too much power")
            else:
                clauses.append(f"is off by {errors.min():+.2f} to {errors.max():+.2f} dB")
        if (rows.input_dbm.notna() & np.isnan(own_dbm)).any():
            clauses.append("promises a target that the harvester does not reach")
        if (rows.input_dbm.isna() & ~np.isnan(own_dbm)).any():
            clauses.append("misses a target that the harvester reaches")
        yield f"The {name} model {', and '.join(clauses) or 'reaches no target either'}."
    share, idle_w = analysis.model.harvest_share, analysis.harvester.idle_w
    if analysis.simple_models and idle_w and share < 1:
        yield (
            f"Part of that is the {quantity(idle_w, 'W')} that the converter also draws between "
            f"harvests, for {percent(1 - share)} of the time, which a simple model leaves out."
        )


def limits(analysis: SweepAnalysis) -> Iterator[str]:
    """Where the devices are over-stressed."""
    if analysis.harvester.device_stress is None:
        return
    edges_w = analysis.harvester.overstress_edges_w()
    if not edges_w.size:
        span_w = analysis.harvester.span_w
        yield f"No device passes its voltage rating up to {in_dbm(span_w[1] if span_w else 1)}."
        return
    where = f"from {in_dbm(edges_w[0])} of RF power" if edges_w[0] else "even at the lowest power"
    model, swept = analysis.model, analysis.outage.input_dbm
    spans = overstressed_spans_dbm(model, analysis.harvester, swept.min(), swept.max())
    share = f"{percent(NOTABLE_SHARE)} of blocks"
    when = f"over {share} from a mean input of {spans[0][0]:.1f} dBm" if spans else f"under {share}"
    yield f"Devices pass their voltage rating {where}. In this sweep that happens in {when}."


def harvester_facts(analysis: SweepAnalysis) -> Iterator[str]:
    """The harvester's peak and extent, and the parameters of the simple models."""
    harvester, outage = analysis.harvester, analysis.outage
    peak_w, pce = harvester.peak()
    where = "every power" if math.isnan(peak_w) else in_dbm(peak_w)
    yield f"Efficiency from available RF power to usable DC peaks at {percent(pce)}, at {where}."
    yield from harvester.notes
    if harvester.span_w is not None:
        yield (
            f"The curve has {len(harvester.breaks_w)} samples from {in_dbm(harvester.breaks_w[0])} "
            f"to {in_dbm(harvester.breaks_w[-1])}. Of this sweep's blocks, "
            f"{_at_most(outage.below_curve_probability)} fall below them, where the square law is "
            f"assumed, and {_at_most(outage.above_curve_probability)} above, where the output is "
            "held constant."
        )
    for simple in analysis.simple_models.values():
        if isinstance(model := simple.model, LinearHarvester):
            yield f"The linear model has that peak everywhere: efficiency = {model.efficiency:.4g}."
        elif isinstance(model, LogisticHarvester) and (fit := analysis.logistic_fit):
            parameters = ", ".join(f"{name} = {value:.4g}" for name, value in vars(model).items())
            yield (
                f"The logistic model has {parameters}. It is fitted in log power from "
                f"{fit.low_dbm:.1f} to {fit.high_dbm:.1f} dBm, the powers that decide outage, with "
                f"an RMS error of {fit.rms_error_db:.2f} dB. A fit over other powers, or in watts, "
                "can move its answer by many dB."
            )


def check(rows: pd.DataFrame) -> str | None:
    """What the Monte Carlo says of the outage computed."""
    if not len(rows):
        return None
    verdict = "agrees at all" if rows.agrees.all() else f"DISAGREES at {(~rows.agrees).sum()} of"
    return (
        f"A Monte Carlo of {rows.blocks.iloc[0]:,} blocks {verdict} {len(rows)} points checked "
        f"(false-alarm rate {FALSE_ALARM_RATE:g})."
    )


def assumptions(
    scenario: Scenario, harvester: Harvester | None = None, settle_s: float | None = None
) -> Iterator[str]:
    """What a sweep takes to be ideal. A `harvester` that is a function has no keys to speak of."""
    is_function = harvester is not None and harvester.kind == "function"
    keys = {"harvester.efficiency": 1, "waveform.kind": "tone"}
    yield from (scenario.with_overrides(keys) if is_function else scenario).hardware_assumptions()
    yield from scenario.block_assumptions(settle_s)
    yield from scenario.system_assumptions()
    yield scenario.range_assumption()
