"""Autoencoders trained against a rectifier: BER, PAPR and harvested power."""

from functools import partial
from typing import Any

import pandas as pd

from cosim.papr.baselines import OFDM
from cosim.papr.comparison import draw, score
from cosim.papr.harvesting import differentiable_harvester, harvest_schemes
from cosim.plot.peaks import ber_axis
from learning.papr.autoencoder import PaprAutoencoder
from learning.papr.harvester import DifferentiableHarvester
from learning.papr.training import Recipe
from learning.torch_support import torch
from link.papr.linear import Ofdm
from link.papr.peaks import power
from link.papr.scheme import Scheme
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.plan import Plan
from studies.papers.papr.schemes import PAPR_LABEL, SHIPPED, add_legend
from studies.papers.papr.training import compact_autoencoders

CIRCUIT, LOW_DBM, HIGH_DBM, BANDWIDTH_HZ = "doubler", -25.0, 0.0, 100e3
BENCH = {"frequency_hz": 900e6, "load_ohm": 20e3}
# With its own capacitor the doubler follows this bandwidth; with the other it cannot.
ADDED_F = {"slow": 0.0, "fast": 1e-6}
LOW_PEAKS = "Trained for low peaks"
FOR_POWER = {dbm: f"Trained to harvest at {dbm:g} dBm" for dbm in (LOW_DBM, HIGH_DBM)}

Trained = dict[tuple[str, float], Scheme]
"""By the aim of the training, and the weight on it."""
Harvesters = dict[tuple[float, str], DifferentiableHarvester]
"""By input power and speed."""


def _options(run: Run) -> dict[str, Any]:
    return {**BENCH, **vars(run.runner)}


def train(run: Run, plan: Plan, seed: int) -> tuple[Trained, Harvesters]:
    harvesters = {
        (dbm, speed): differentiable_harvester(CIRCUIT, input_dbm=dbm, speed=speed, **_options(run))
        for dbm in FOR_POWER
        for speed in ADDED_F
    }
    recipe = partial(Recipe, steps=plan.compact_steps, seed=seed)
    jobs: dict = {(LOW_PEAKS, w): (recipe(papr_weight=w), None) for w in plan.papr_weights}
    for dbm, weights in ((LOW_DBM, plan.low_power_weights), (HIGH_DBM, plan.high_power_weights)):
        for weight in weights:
            own = recipe(papr_weight=0, harvest_weight=weight)
            jobs[FOR_POWER[dbm], weight] = own, harvesters[dbm, "slow"]
    models = compact_autoencoders(list(jobs.values()), run.runner)
    return dict(zip(jobs, models, strict=True)), harvesters


def _measure(
    run: Run, plan: Plan, seed: int, trained: Trained, harvesters: Harvesters
) -> pd.DataFrame:
    entries: Trained = {(OFDM, 0): Ofdm(), (SHIPPED, Recipe.papr_weight): PaprAutoencoder()}
    entries |= trained
    schemes = {f"{aim}, weight {weight:g}": scheme for (aim, weight), scheme in entries.items()}
    scores = run.runner.map(
        partial(score, symbols=plan.symbols, seed=seed), list(schemes.values()), "Scoring"
    )
    table = harvest_schemes(
        CIRCUIT,
        schemes,
        bandwidth_hz=BANDWIDTH_HZ,
        symbols=plan.harvest_symbols,
        seed=seed,
        input_dbm=list(FOR_POWER),
        output_f=list(ADDED_F.values()),
        **_options(run),
    )
    run.warnings += table.attrs["warnings"]
    table["speed"] = table.output_f.map({added_f: speed for speed, added_f in ADDED_F.items()})
    powers = {
        name: torch.tensor(power(draw(scheme, plan.harvest_symbols, seed).envelope()))
        for name, scheme in schemes.items()
    }
    table["differentiable_w"] = [
        float(harvesters[dbm, speed](powers[name]))
        for name, dbm, speed in zip(table.waveform, table.input_dbm, table.speed, strict=True)
    ]
    aims = pd.DataFrame(list(entries), columns=["scheme", "weight"]).assign(waveform=list(schemes))
    kept = ["waveform", "input_dbm", "speed", "output_w", "differentiable_w", "gain_db", "method"]
    return aims.join(pd.DataFrame(scores)).merge(table[kept]).drop(columns="waveform")


def show(run: Run, plan: Plan, seed: int, trained: Trained, harvesters: Harvesters) -> list[Block]:
    run.csv("harvest.csv", table := _measure(run, plan, seed, trained, harvesters))
    run.settings["rectifier"] = {"circuit": CIRCUIT, **BENCH, "bandwidth_hz": BANDWIDTH_HZ}
    figure, panels = new_figure(2, 2, row_height_in=2.7)
    for row, dbm in enumerate(FOR_POWER):
        at_power = table[(table.speed == "slow") & (table.input_dbm == dbm)]
        left, right = panels[2 * row : 2 * row + 2]
        for name, own in at_power.groupby("scheme", sort=False):
            style = {OFDM: "ks", SHIPPED: "k*"}.get(str(name), "o-")
            left.plot(own.papr_db, own.gain_db, style, label=name)
            right.plot(own.ber, own.gain_db, style)
        label = f"DC power over a tone's, {dbm:g} dBm (dB)"
        left.set(xlabel=PAPR_LABEL, ylabel=label, xmargin=0.05)
        ber_axis(right, "x", "BER at 25 dB")
    add_legend(figure, panels)
    caption = (
        "An envelope slower than the output filter, at a power where peaks help (top) and at one "
        "where they hurt (bottom)."
    )
    table["case"] = [f"{dbm:g} dBm, {speed}" for dbm, speed in table[["input_dbm", "speed"]].values]
    index = ["scheme", "weight", "papr_db", "ber"]
    gains = table.pivot_table("gain_db", index, "case", sort=False)
    formats = {"papr_db": ".2f", "ber": ".1e", **dict.fromkeys(gains.columns, "+.2f")}
    worst = (table.differentiable_w / table.output_w - 1).abs().max()
    return [
        f"The {CIRCUIT} works at 900 MHz into 20 kΩ, and the signal is 100 kHz wide. The networks "
        "train against the differentiable harvester's slow limit, and are judged by the full "
        f"model, from which that harvester differs by at most {worst:.1%} here. Adding 1 µF makes "
        "the same envelope fast.",
        run.figure("harvest", figure, caption),
        Table(gains.reset_index(), "DC power over a tone's, in dB", formats),
    ]
