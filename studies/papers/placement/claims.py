"""The paper's numbers beside ours."""

import math

import numpy as np
import pandas as pd

from link.network import radio
from link.network.model import Wifi
from studies.frame.claims import Claim, Interval, incomparable, judged, mean_interval
from studies.papers.placement.missions import OPTIMISED, UNOPTIMISED, Missions
from studies.papers.placement.plan import SIDE_M, UAVS

_SCENE = f"The paper's area and fleet are lost: ours are {SIDE_M:g} m square and {UAVS} UAVs."
_LABELS = {UNOPTIMISED: "without optimisation", OPTIMISED: "with optimisation"}
_DELAY_MS = {UNOPTIMISED: 0.0512, OPTIMISED: 0.0034}
# The name and unit, then the paper's figure without optimisation and with it.
_VIDEO = {
    "psnr_db": ("PSNR", "dB", 10.7, 42.9),
    "ssim": ("SSIM", "", 0.57, 0.96),
    "vqm": ("VQM", "", 11.1, 0.4),
}


def _ratio_interval(each: pd.DataFrame, column: str, over: str, under: str) -> np.ndarray:
    """For the ratio of two methods' means over the same missions, by the delta method."""
    values = each.pivot(index="mission", columns="method")[column]
    ratio = values[over].mean() / values[under].mean()
    residuals = (values[over] - ratio * values[under]) / values[under].mean()
    return ratio + np.array(mean_interval(residuals))


def network_claims(missions: Missions) -> list[Claim]:
    scene = missions.paper_scene()
    throughput = scene.throughput_bps.unstack()
    delays_ms = 1e3 * missions.each.pivot(index="mission", columns="method").delay_s
    delay_ms = delays_ms.mean()
    gain = 100 * (throughput[OPTIMISED] / throughput[UNOPTIMISED] - 1)
    by_side = ", ".join(f"{value:.0f} % at {side_m:g} m" for side_m, value in gain.items())
    over_centroid = 100 * (throughput[OPTIMISED] / throughput["centroid"] - 1)[SIDE_M]
    frame_ms = 1e3 * radio.airtime_s(radio.data_bytes(wifi := Wifi()), wifi.rate_bps)
    gains = 100 * (_ratio_interval(missions.each, "throughput_bps", OPTIMISED, UNOPTIMISED) - 1)
    ratios = _ratio_interval(missions.each, "delay_s", UNOPTIMISED, OPTIMISED)
    return [
        incomparable(
            "Gain in mean throughput",
            paper=135,
            measured=gain[SIDE_M],
            interval=tuple(gains),
            unit="%",
            why=f"{_SCENE} The gain depends on the area: {by_side}. Over a relay that follows the "
            f"centroid it is {over_centroid:.1f} %.",
        ),
        *(
            incomparable(
                f"Mean delay {_LABELS[method]}",
                why=f"One of our frames alone lasts {frame_ms:.2f} ms, and an 802.11g preamble "
                "0.02 ms: the paper's unit is probably the second.",
                unit="ms",
                paper=paper,
                measured=delay_ms[method],
                interval=mean_interval(delays_ms[method]),
            )
            for method, paper in _DELAY_MS.items()
        ),
        incomparable(
            "Mean delay without optimisation, over that with it",
            paper=round(_DELAY_MS[UNOPTIMISED] / _DELAY_MS[OPTIMISED], 1),
            measured=delay_ms[UNOPTIMISED] / delay_ms[OPTIMISED],
            interval=tuple(ratios),
            why=_SCENE,
        ),
    ]


def video_claims(video: pd.DataFrame | None) -> list[Claim]:
    """`video` has a row for each method, and is None without the extra."""
    found = []
    for column, (name, unit, *figures) in _VIDEO.items():
        why = f"{_SCENE} The clip and codec settings are ours too."
        why += " Our DCT-based VQM is not calibrated to the MSU tool's." * (column == "vqm")
        why = "Not measured: the video extra is missing." if video is None else why
        for (method, label), paper in zip(_LABELS.items(), figures, strict=True):
            measured = math.nan if video is None else float(video[column][method])
            claim = f"Mean {name} {label}"
            found.append(incomparable(claim, why=why, unit=unit, paper=paper, measured=measured))
    return found


def search_claims(
    mse: float, generations: float, exponent: float, interval: Interval
) -> list[Claim]:
    return [
        incomparable(
            "The GRNN's mean squared error",
            why="The paper gives no unit. Ours is of throughput over load, on new layouts.",
            paper=0.00072,
            measured=mse,
        ),
        incomparable(
            "Generations of bats",
            why="The paper runs 1000, and 10 to time them, but does not say how many it needs. "
            "Ours bring the median search within 0.1 % of the thousandth.",
            paper=1000,
            measured=generations,
        ),
        judged(
            "Exponent of cost against the number of UAVs",
            paper=1,
            measured=exponent,
            interval=interval,
            unit="",
            within=0.1,
            better="lower",
            stand_in="The scene and the rule for stopping are ours.",
            note="Of the links that the paper's search evaluates, for 3 to 50 UAVs, until it is "
            "within 0.1 % of where it ends. cost.csv has the times of a fixed budget.",
        ),
    ]
