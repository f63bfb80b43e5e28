"""The methods on layouts that stand still: how near the best they get, how soon, at what cost."""

import importlib
import itertools
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import linregress
from scipy.stats import t as student

from cosim.errors import RUN_ERRORS
from cosim.placement.airspace import Limits
from cosim.placement.analysis import analyse_placement, place
from cosim.placement.bat import Bat
from cosim.placement.guided import ThroughputSurrogate
from cosim.placement.methods import EVALUATIONS, METHODS, OPTIMISERS
from cosim.placement.surrogate import LinkSurrogate
from link.network.embedded import EmbeddedNetwork
from studies.frame.claims import Interval, mean_interval
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.placement.layouts import FAMILIES, draw_layout
from studies.papers.placement.plan import UAVS, Plan

TARGET_SHARE = 0.98
_COUNTS = (3, 5, 10, 20, 30, 40, 50)
_BUDGETS = (30, EVALUATIONS, 480)
_ABLATIONS = {"sampling": "no GRNN and no bats", "grnn-random": "no bats"}
_NEAR_ENOUGH = 1e-3


def available_methods(run: Run, quick: bool) -> list[str]:
    """Those that search. A quick run leaves out niapy's on the surrogate, which are slow."""
    methods = [name for name in METHODS if name not in ("exhaustive", "fixed")]
    theirs = [name for name in methods if name.endswith(OPTIMISERS[1:])]
    try:
        importlib.import_module("cosim.placement.swarms")
    except RUN_ERRORS as missing:
        run.warnings.append(f"{', '.join(theirs)} are left out: {missing}")
        return [name for name in methods if name not in theirs]
    return [name for name in methods if not (quick and _is_slow(name))]


def _budgets(method: str) -> tuple[int, ...]:
    if method in ("grnn-offline", "centroid"):
        return (0,)
    return _BUDGETS[1:2] if _is_slow(method) else _BUDGETS


def _is_slow(method: str) -> bool:
    """niapy asks the surrogate about one point at a time."""
    return method.startswith("grnn-") and method.endswith(OPTIMISERS[1:])


def _judge(methods: list[str], seed: int, case: tuple[int, tuple[str, int]]) -> pd.DataFrame:
    number, (family, count) = case
    rng = np.random.default_rng([seed, number])
    size_m, level = rng.uniform(200, 1500), bool(rng.integers(2))
    uavs = draw_layout(family, count, rng, size_m=size_m, level=level)
    search = partial(place, uavs, seed=seed, jobs=1, out_of_range="allow")
    best_bps = search("exhaustive").throughput_bps[0]
    searches = [(name, n) for name in methods for n in _budgets(name)]
    layout, rows = {"family": family, "uavs": count, "dimensions": 3 - level}, []
    for method, budget in searches:
        found = search(method, evaluations=budget or EVALUATIONS)
        share = found.throughput_bps[0] / best_bps
        rows.append(layout | {"method": method, "budget": budget, "share": share})
    return pd.DataFrame(rows)


def learning_gain(rows: pd.DataFrame) -> pd.DataFrame:
    """The share that `grnn-bat` gains over each ablation, on the same layouts and budgets."""
    shares, found = rows.pivot(index=["budget", "family", "uavs"], columns="method").share, []
    for (ablation, lacks), budget in itertools.product(_ABLATIONS.items(), _BUDGETS):
        gain = 100 * (shares["grnn-bat"] - shares[ablation]).loc[budget]
        found.append((ablation, lacks, budget, gain.mean(), *mean_interval(gain)))
    return pd.DataFrame(found, columns=["ablation", "with", "budget", "gain_points", "low", "high"])


def quality(run: Run, plan: Plan, methods: list[str], seed: int) -> list[Block]:
    cases = list(enumerate(itertools.product(FAMILIES, plan.counts)))
    rows = pd.concat(run.runner.map(partial(_judge, methods, seed), cases, "Layouts"))
    run.csv("quality.csv", rows)
    summary = (
        rows[rows.budget != _BUDGETS[0]]
        .groupby(["method", "budget"], sort=False)
        .agg(
            worst=("share", "min"),
            mean=("share", "mean"),
            under_98=("share", lambda shares: int(np.sum(shares < TARGET_SHARE))),
        )
    )
    formats = {"worst": ".2%", "mean": ".2%"}
    table = Table(
        summary.reset_index(), f"Share of exhaustive search on {len(cases)} layouts", formats
    )
    run.summary.append(table)

    run.csv("learning_gain.csv", gain := learning_gain(rows))
    figure, (spread, budget) = new_figure(2)
    usual = rows[rows.budget.isin([0, EVALUATIONS])]
    for row, (_, own) in enumerate(usual.groupby("method", sort=False)):
        spread.plot(100 * own.share, np.full(len(own), row), "|", color="C0", markersize=8)
    spread.axvline(100 * TARGET_SHARE, color="k", linewidth=0.6, linestyle="--")
    spread.set_yticks(range(len(methods)), methods)
    spread.set(
        xlabel="Share of exhaustive search (%)", xlim=(-2, 102), ylim=(len(methods) - 0.5, -0.5)
    )
    for method, own in rows.groupby("method", sort=False):
        shortfall = 100 * (1 - own.groupby("budget").share.mean())
        if len(shortfall) > 1:
            budget.semilogy(shortfall.clip(lower=1e-3), "o-", label=method, clip_on=False)
    budget.set(xlabel="Positions put to the network model", ylabel="Mean shortfall (%)")
    budget.legend()
    return [
        f"Layouts, in two dimensions and three, are {', '.join(FAMILIES)}. "
        "The grnn- methods search on the surrogate. "
        "grnn-offline is the paper's form, in which the network model checks nothing.",
        table,
        run.figure(
            "quality",
            figure,
            f"Each layout at the default budget of {EVALUATIONS}, and the mean against the budget.",
        ),
        Table(
            gain,
            "What grnn-bat gains over the same sampling without its parts: percentage points of "
            "exhaustive search, with 95 % intervals over the layouts",
            dict.fromkeys(("gain_points", "low", "high"), "+.2f"),
        ),
    ]


def convergence(run: Run, plan: Plan, seed: int) -> tuple[list[Block], float]:
    """The paper's 1000 generations on the link surrogate. Returns those that 99.9 % takes."""
    rng, link = np.random.default_rng([seed, 1]), LinkSurrogate.train(EmbeddedNetwork())
    curves = []
    for _ in range(plan.repeats):
        airspace = Limits().airspace(draw_layout("uniform", UAVS, rng))
        history = (
            Bat()
            .maximise(ThroughputSurrogate(airspace, link), *airspace.bounds(0), rng)
            .history[:, 0]
        )
        curves.append(1 - history / history[-1])
    rows = pd.DataFrame(
        {"median_shortfall": np.median(curves, 0), "worst_shortfall": np.max(curves, 0)}
    )
    run.csv("convergence.csv", rows.reset_index(names="generation"))
    figure, (axes,) = new_figure()
    for name, label in (("worst_shortfall", "Worst"), ("median_shortfall", "Median")):
        axes.loglog(rows[name][1:].clip(lower=1e-9), label=f"{label} of {plan.repeats} layouts")
    axes.set(xlabel="Generation", ylabel="Shortfall from the last generation", ylim=(1e-7, 1))
    axes.legend()
    caption = "20 bats with the paper's settings, on the link surrogate."
    return [run.figure("convergence", figure, caption)], float(
        np.argmax(rows.median_shortfall < _NEAR_ENOUGH)
    )


def cost(run: Run, plan: Plan, seed: int) -> list[Block]:
    """The whole of `cosim.place`, warm."""
    rng, rows = np.random.default_rng([seed, 2]), []
    place(draw_layout("uniform", UAVS, rng), jobs=1)
    for _, count in itertools.product(range(plan.repeats), _COUNTS):
        uavs, started = draw_layout("uniform", count, rng), time.thread_time()
        placed = analyse_placement(uavs, seed=seed, jobs=1, out_of_range="allow")
        rows.append((count, count * len(placed.values_bps), time.thread_time() - started))
    costs = (
        pd.DataFrame(rows, columns=["uavs", "links_evaluated", "cpu_s"]).groupby("uavs").median()
    )
    run.csv("cost.csv", costs.reset_index())
    slope, offset = np.polyfit(costs.index, 1e3 * costs.cpu_s, 1)
    figure, (axes,) = new_figure()
    axes.plot(1e3 * costs.cpu_s, "o", label="Median")
    axes.plot([0, 52], [offset, offset + 52 * slope], label=f"{offset:.0f} + {slope:.2f} n")
    axes.set(xlabel="UAVs, n", ylabel="CPU time of a placement (ms)", ylim=(0, None))
    axes.legend(loc="lower right")
    caption = "grnn-bat, with its training. These times differ from run to run."
    return [run.figure("cost", figure, caption)]


def cost_exponent(plan: Plan, seed: int) -> tuple[float, Interval]:
    """How the work of the paper's search grows with the UAVs, when it is run until it is done.

    The work is the links evaluated before the bats are within 0.1 % of where they end. A fixed
    number of generations would make it linear whatever the search did.
    """
    rng, link = np.random.default_rng([seed, 5]), LinkSurrogate.train(EmbeddedNetwork())
    counts, work = np.repeat(_COUNTS, 4 * plan.repeats), []
    for count in counts:
        airspace = Limits().airspace(draw_layout("uniform", count, rng))
        found = Bat(generations=100).maximise(
            ThroughputSurrogate(airspace, link), *airspace.bounds(0), rng
        )
        history = found.history[:, 0]
        work.append(count * (1 + np.argmax(history >= (1 - _NEAR_ENOUGH) * history[-1])))
    line = linregress(np.log(counts), np.log(work))
    reach = student.ppf(0.975, len(counts) - 2) * line.stderr
    return float(line.slope), (float(line.slope - reach), float(line.slope + reach))
