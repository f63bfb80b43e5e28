"""Rate adaptation for spatial modulation, after Tato and Mosquera (ISWCS 2019)."""

from dataclasses import asdict, dataclass

from link.spatial.thresholds import FRAMES
from studies.frame.claims import add_ledger
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.rate_adaptation import beyond, classification, throughput
from studies.papers.rate_adaptation.claims import claims, learning_gain
from studies.papers.rate_adaptation.labels import rayleigh_channels
from studies.papers.rate_adaptation.selectors import compare_selectors

WRITES = (
    "margins.csv needed_margins.csv learning_gain.csv thresholds network confusion throughput "
    "modes harvested"
)


@dataclass(frozen=True)
class Plan:
    matrices: int
    frames: int
    epochs: int
    mode_matrices: int


FULL = Plan(matrices=1000, frames=FRAMES, epochs=1000, mode_matrices=40)
QUICK = Plan(matrices=60, frames=8, epochs=120, mode_matrices=4)


def run(run: Run, quick: bool, seed: int) -> None:
    plan = QUICK if quick else FULL
    run.settings |= asdict(plan)
    channels = rayleigh_channels(plan.matrices, run.runner, frames=plan.frames, seed=seed)
    comparison = compare_selectors(channels, run.runner, epochs=plan.epochs, seed=seed)

    run.report = report = Report(
        "Rate adaptation for spatial modulation",
        "After A. Tato and C. Mosquera, Deep Learning Assisted Rate Adaptation in Spatial "
        "Modulation Links, ISWCS 2019",
    )
    report.section("Claims", add_ledger(run, claims(comparison)))
    report.section("Thresholds", *classification.thresholds(run, channels, plan.frames))
    report.section("Selectors and margins", *classification.margins(run, comparison))
    run.csv("learning_gain.csv", (gain := learning_gain(comparison)).frame)
    report.section("What learning adds", gain)
    report.section("Confusion", *classification.confusion(run, comparison))
    report.section("Throughput and outage", *throughput.against_snr(run, comparison))
    report.section(
        "Constellation and antennas", *beyond.modes(run, plan.mode_matrices, plan.frames, seed)
    )
    report.section("On harvested power", *beyond.harvested(run, channels))
