"""Time switching and power splitting, on the relay of Nasir et al. (IEEE TWC 12(7), 2013)."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import minimize_scalar

import studies
from cosim.scenarios.model import Scenario
from cosim.sweeping.curves import scenario_table
from cosim.systems.relay.sections import PROTOCOL_KEYS
from studies.frame.claims import Claim, judged
from studies.frame.figures import new_figure
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.noma.harvesting import linear


class Reference(NamedTuple):
    symbol: str
    best_share: float
    throughput_bps_hz: float
    share: float
    outage: float
    """At `share`."""


REFERENCES = {
    "time-switching": Reference("α", 0.2835, 0.6200, 0.28, 0.42595),
    "power-splitting": Reference("ρ", 0.629, 0.7128, 0.63, 0.52479),
}
_SOURCE = (
    "From Nasir et al., and not this paper. The reference is a separate evaluation of their exact "
    "integral; the set-up has not been checked against their full text."
)


def _figure(frame: pd.DataFrame) -> Figure:
    figure, (axes,) = new_figure()
    for protocol, rows in frame.groupby("protocol", sort=False):
        label = f"{str(protocol).capitalize()}, {REFERENCES[str(protocol)].symbol}"
        axes.plot(rows.share, rows.throughput_bps_hz, label=label)
    points = [(one.best_share, one.throughput_bps_hz) for one in REFERENCES.values()]
    axes.plot(*zip(*points, strict=True), "ko", markerfacecolor="none", label="Reference optima")
    axes.set(xlabel="Share harvested", ylabel="Throughput (bit/s/Hz)", xlim=(0, 1), ylim=(0, 0.8))
    axes.legend(loc="lower center")
    return figure


def _protocol(protocol: str, quick: bool) -> tuple[pd.DataFrame, list[Claim]]:
    scenario = Scenario.from_file(Path(studies.__path__[0], "scenarios", f"nasir-{protocol}.toml"))
    key, known = f"relay.{PROTOCOL_KEYS[protocol]}", REFERENCES[protocol]

    def at(share: float) -> pd.DataFrame:
        table = scenario_table(scenario.with_overrides({key: share}), linear(1.0))
        return table[["outage_far", "throughput_bps_hz"]].assign(protocol=protocol, share=share)

    best = minimize_scalar(lambda share: -at(share).throughput_bps_hz[0], bounds=(0.01, 0.99))
    rows = [
        (f"the best {known.symbol}", known.best_share, best.x, "", 1e-3),
        ("the greatest throughput", known.throughput_bps_hz, -best.fun, "bit/s/Hz", 1e-4),
        (f"outage at {known.share:g}", known.outage, at(known.share).outage_far[0], "", 1e-5),
    ]
    claims = [
        judged(
            f"A {protocol}, amplifying relay: {name}",
            paper=paper,
            measured=float(measured),
            unit=unit,
            within=within,
            better="neither",
            note=_SOURCE,
        )
        for name, paper, measured, unit, within in rows
    ]
    return pd.concat(map(at, scenario.sweep.axes[key][:: 2 if quick else 1])), claims


def study(run: Run, report: Report, quick: bool) -> list[Claim]:
    """Add both protocols' throughput, and judge their optima."""
    frames, claims = zip(*(_protocol(protocol, quick) for protocol in REFERENCES), strict=True)
    frame = pd.concat(frames)[["protocol", "share", "outage_far", "throughput_bps_hz"]]
    run.csv("protocols.csv", frame)
    report.section(
        "Other protocols",
        "One user behind an amplify-and-forward relay, after Nasir et al.: a source of 1 W, unit "
        "distances, Rayleigh fading, 3 bit/s/Hz, and 0.01 W each of antenna and conversion noise.",
        run.figure("protocols", _figure(frame), "Throughput against the share that is harvested."),
    )
    return [claim for part in claims for claim in part]
