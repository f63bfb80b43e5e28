"""Rate adaptation for spatial modulation, after Tato and Mosquera (ISWCS 2019).

The data are 1,000 Rayleigh 2 × 2 matrices. `link.decoding_threshold_db` finds each rate's threshold
on each from 50 frames, and a matrix is then labelled with its best rate at 41 SNRs from −5 to 15
dB. A threshold is uncertain by about 0.03 dB. That noise, and not the selector, holds accuracy near
99 %. `--quick` uses 60 matrices and 8 frames, and so calls every claim about the paper's network
inconclusive.

Selectors are fitted on 700 matrices, stopped or calibrated on 150 and tested on the other 150. The
shipped one has met none of them, and is tested on all. Margins in decibels are calibrated for an
outage of 0.2 %. Efficiency is the nominal rate times the bits of a channel use, and a frame in
outage delivers nothing. The files are:

- `thresholds.csv`: each matrix, and each rate's threshold on it.
- `margins.csv`, `confusion.csv`: the selectors' scores, with and without margins.
- `throughput.csv`: throughput and outage against SNR, beside the genie and fixed rates.
- `modes.csv`: choices of constellation and antennas on 40 channels from four antennas to two, each
  tested by decoding.
- `harvested.csv`: throughput against input RF power, with this link as the default relay's second
  hop.
- `learning_gain.csv`: the learned selector less its ablation, mutual information alone.
- `claims.csv`: the paper's numbers beside ours, with intervals from resampling the test matrices.
"""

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
