"""What a sweep found and what it assumed, in plain words."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.harvesters.formulas import LinearHarvester, LogisticHarvester
from cosim.outage.analysis import (
    FALSE_ALARM_RATE,
    NOTABLE_SHARE,
    SweepAnalysis,
    overstressed_spans_dbm,
)
from cosim.scenarios.harvester import names_a_file
from cosim.scenarios.model import Scenario
from link.relay.outage import RelayLink
from link.units import w_to_dbm
from studies.frame.report import quantity


def percent(share: float) -> str:
    """A probability as people say it: `0.1 %`, or `3.2e-07` where that is easier to read."""
    return f"{100 * share:.3g} %" if share >= 1e-5 or share == 0 else f"{share:.2g}"


def _at_most(shares: pd.Series) -> str:
    return f"up to {percent(shares.max())}" if shares.max() > 1e-15 else "none"


def in_dbm(power_w: float) -> str:
    return f"{w_to_dbm(power_w):.1f} dBm"


def _series(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def relay_name(scenario: Scenario) -> str:
    """Such as `A two-user, power-splitting relay`; what is the default goes unsaid."""
    relay = scenario.relay
    words = ["single-user" if scenario.access == "single" else "two-user"]
    words += [relay.protocol] * (relay.protocol != "time-switching")
    words += ["amplify-and-forward"] * (relay.forwarding == "amplify")
    words += [f"{relay.combining.upper()}-combining"] * scenario.relay_link().combines
    return f"A {', '.join(words)} relay"


def needs(analysis: SweepAnalysis) -> Iterator[str]:
    """A sentence or two for each user: the power that each target needs, and the range."""
    own = analysis.required[analysis.required.model == analysis.scenario.harvester.model]
    eirp = f"a source of {analysis.scenario.source.eirp_dbm:g} dBm EIRP"
    for user, rows in own.groupby("user"):
        met = rows.dropna(subset="input_dbm")
        sentences = []
        if len(met):
            powers = [
                f"{dbm:.1f} dBm for {percent(target)}"
                for dbm, target in zip(met.input_dbm, met.target_outage, strict=True)
            ]
            ranges = [
                "under a wavelength" if math.isnan(m) else quantity(m, "m") for m in met.range_m
            ]
            means = f"In free space that is {_series(ranges)} from {eirp}."
            if "source_dbm" in met:
                means = (
                    f"That takes {_series([f'{p:.1f}' for p in met.source_dbm])} dBm at the source."
                )
            sentences.append(
                f"The {user} user needs a mean input of {_series(powers)} outage. {means}"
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
    required, model = analysis.required, analysis.scenario.harvester.model
    for user, floor in analysis.floors.items():
        rows = required[(required.model == model) & (required.user == user)]
        if len(missed := rows.target_outage[rows.input_dbm.isna()]):
            hopeful = floor is None or floor.outage < missed.max()
            yield (
                f"No input up to {analysis.searched_to_dbm:.1f} dBm brings the {user} user's "
                f"outage down to {percent(missed.max())}."
            ) + (" Extend sweep.input_dbm to search higher." if hopeful else "")


def model_errors(analysis: SweepAnalysis) -> Iterator[str]:
    """How many dB each simple model is off."""
    required = analysis.required
    own_dbm = required.input_dbm[required.model == analysis.scenario.harvester.model].to_numpy()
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


def limits(analysis: SweepAnalysis) -> Iterator[str]:
    """Where the devices are over-stressed."""
    if "stress" not in analysis.harvester.samples:
        return
    edges_w = analysis.harvester.overstress_edges_w()
    if not edges_w.size:
        top = in_dbm(analysis.harvester.breaks_w[-1])
        yield f"No device passes its voltage rating up to {top}."
        return
    where = f"from {in_dbm(edges_w[0])} of RF power" if edges_w[0] else "even at the lowest power"
    link, swept = analysis.scenario.relay_link(), analysis.outage.input_dbm
    spans = overstressed_spans_dbm(link, analysis.harvester, swept.min(), swept.max())
    when = f"from a mean input of {spans[0][0]:.1f} dBm" if spans else "nowhere"
    yield (
        f"Devices pass their voltage rating {where}. In this sweep that happens in over "
        f"{percent(NOTABLE_SHARE)} of blocks {when}."
    )


def harvester_facts(analysis: SweepAnalysis) -> Iterator[str]:
    """The harvester's peak and extent, and the parameters of the simple models."""
    harvester, outage = analysis.harvester, analysis.outage
    peak_w, pce = harvester.peak()
    where = "every power" if math.isnan(peak_w) else in_dbm(peak_w)
    yield f"Efficiency from available RF power to usable DC peaks at {percent(pce)}, at {where}."
    yield from harvester.notes
    if harvester.samples:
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
    """What the Monte Carlo says of the quadrature."""
    if not len(rows):
        return None
    verdict = "agrees at all" if rows.agrees.all() else f"DISAGREES at {(~rows.agrees).sum()} of"
    return (
        f"A Monte Carlo of {rows.blocks.iloc[0]:,} blocks {verdict} {len(rows)} points checked "
        f"(false-alarm rate {FALSE_ALARM_RATE:g})."
    )


def _protocol_assumptions(link: RelayLink) -> Iterator[str]:
    if link.power_split:
        yield (
            f"A lossless splitter gives the harvester {percent(link.power_split)} of the power for "
            "as long as the relay listens. Only antenna_noise_dbm enters before it."
        )
    if link.forwarding == "amplify":
        yield "The relay's amplifier is linear, and its gain follows each block's channel."
    if link.combines:
        yield (
            "Each antenna has its own rectifier and converter, whose outputs add without loss."
            if link.combining == "dc"
            else "The antennas' signals are added in phase for one rectifier, at no loss or cost."
        ) + " Data is taken from the best antenna alone."


def hardware_assumptions(scenario: Scenario) -> Iterator[str]:
    """What was taken to be ideal in the relay and its harvester."""
    yield from _protocol_assumptions(scenario.relay_link())
    relay, keys = scenario.relay, scenario.harvester
    if relay.pa_efficiency == 1:
        yield "The relay's power amplifier is lossless (relay.pa_efficiency = 1)."
    if relay.circuit_power_w == 0:
        yield "The relay's own electronics draw nothing (relay.circuit_power_w = 0)."
    if keys.tracking:
        yield "The load follows the maximum-power point exactly and at no cost: an upper bound."
    if keys.model == "circuit":
        if keys.converter is None:
            yield f"All the power in the {quantity(keys.load_ohm or 0, 'Ω')} load counts as usable."
        elif names_a_file(keys.converter):
            yield f"The converter is as {Path(str(keys.converter)).name} has it, once started."
        elif keys.converter != "boost":
            yield f"The converter is {percent(float(keys.converter))} efficient at every power."
        else:
            yield f"The converter has started up, and its output stays at {keys.output_v:g} V."
        antenna = Path(keys.antenna).name if keys.antenna else f"{keys.source_ohm:g} Ω"
        kind = scenario.waveform.kind
        signal = "one unmodulated tone" if kind == "tone" else f"the waveform ({kind})"
        yield (
            f"The antenna ({antenna}) is a source of {signal}. The circuit "
            "has only the parasitics in its netlist, and over-stress does it no harm."
        )


def assumptions(scenario: Scenario, settle_s: float | None = None) -> Iterator[str]:
    """What a sweep takes to be ideal."""
    yield from hardware_assumptions(scenario)
    steady = "The harvester is in its steady state throughout the harvest time"
    if settle_s is not None:
        steady += f"; it takes up to {quantity(settle_s, 's')} to settle"
    yield steady + (". Set block_s to have this checked." if scenario.block_s is None else ".")
    yield (
        "Each block spends the energy that it harvests, with no loss in storage and no carry-over."
    )
    link = scenario.relay_link()
    if link.relay.is_known:
        yield "Channels are known exactly."
    else:
        yield (
            "Antennas are selected on the channel's estimate, which reaches the sender at no cost, "
            "and the estimate's error counts as noise."
        )
    if scenario.estimator not in (None, "perfect"):
        yield (
            f"The estimator ({scenario.estimator}) has settled on an unbroken run of evenly spaced "
            "pilots at the block's mean SNR. Its error is that of predicting the next pilot."
        )
    if link.access == "noma" and not link.sic_residual:
        yield "Cancellation of the far user's signal is perfect."
    yield "A message is decoded exactly when its SINR reaches the threshold."
    yield "Fading is constant over a block, and independent between antennas, hops and blocks."
    if any(hop.states for hop in (link.relay, link.far, link.near)):
        yield (
            "All antennas of a hop share its line-of-sight state and its shadowing, and hops are "
            "independent. The input power is that with line of sight and no shadowing."
        )
    yield (
        "Ranges are for free space, aligned polarisation and a "
        f"{scenario.relay.antenna_gain_dbi:g} dBi antenna at the relay."
    )
