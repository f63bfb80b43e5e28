"""Outage against the UAV's height, averaged over a disc of 500 m (the paper's Fig. 19)."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cosim.plot.axes import shared_legend
from cosim.plot.panels import outage_axis
from cosim.scenarios.hops import HopSection
from link.budget import free_space_loss_db
from link.fading.hops import Hop
from link.units import from_db
from studies.frame.claims import Claim, incomparable, judged
from studies.frame.figures import new_figure
from studies.frame.report import Report
from studies.frame.run import Run

RADIUS_M = 500
SNR_DB = 20
FREQUENCY_HZ = 1e9
_CLEAR_FALL = 1.1
_PATHS = ("ground-to-air", "air-to-air")
_RICIAN_K = {"Rayleigh": 0, "Rician": 10}
_ENVIRONMENTS = ("suburban", "urban")


def disc_outage(
    path: str, environment: str, rician_k: float, height_m: float, sent_snr_db: float, rings: int
) -> float:
    """The outage at 1 bit/s/Hz of a 2 × 2 hop whose other end is anywhere in the disc."""
    edges_m = np.linspace(0, RADIUS_M, rings + 1)
    outages = []
    for distance_m in (edges_m[1:] + edges_m[:-1]) / 2:
        keys = HopSection(environment=environment, distance_m=distance_m, rician_k=rician_k)
        other_m = height_m if path == "air-to-air" else 0
        loss_db, states = keys.channel(other_m, height_m, FREQUENCY_HZ)
        law = Hop(antennas=2, rician_k=rician_k, states=states).gain(2)
        outages.append(float(law.cdf(from_db(loss_db - sent_snr_db))))
    return float(np.average(outages, weights=np.diff(edges_m**2)))


def _figure(frame: pd.DataFrame) -> Figure:
    figure, panels = new_figure(2, row_height_in=3.0)
    for axes, path in zip(panels, _PATHS, strict=True):
        own = frame[frame.path == path]
        for (place, fading), rows in own.groupby(["environment", "fading"]):
            line = f"C{_ENVIRONMENTS.index(str(place))}{'-' if fading == 'Rician' else '--'}"
            axes.plot(
                rows.height_m, rows.outage.clip(lower=1e-99), line, label=f"{fading}, {place}"
            )
        axes.set(title=path.capitalize(), xlabel="Height (m)", ylabel="Mean outage probability")
        outage_axis(axes, own.outage.to_numpy(), lowest=1e-12)
    shared_legend(figure, panels)
    return figure


def study(run: Run, report: Report, quick: bool) -> list[Claim]:
    """Add the figure, and return the claims that it tests."""
    heights_m, rings = (np.linspace(10, 100, 7), 25) if quick else (np.linspace(10, 100, 19), 100)
    sent_snr_db = SNR_DB + free_space_loss_db(RADIUS_M, FREQUENCY_HZ)
    frame = pd.DataFrame(
        [
            (path, place, fading, h, disc_outage(path, place, k, h, sent_snr_db, rings))
            for path, place, (fading, k), h in itertools.product(
                _PATHS, _ENVIRONMENTS, _RICIAN_K.items(), heights_m
            )
        ],
        columns=["path", "environment", "fading", "height_m", "outage"],
    )
    run.csv("height.csv", frame)
    report.section(
        "Height",
        f"One 2 × 2 hop at 1 GHz and 1 bit/s/Hz, whose other end is anywhere within {RADIUS_M} m: "
        f"on the ground, or at the same height. The paper's {SNR_DB} dB is read as the SNR in "
        "free space at the disc's edge. Outage averages over line of sight (Al-Hourani to the "
        "ground, ITU-R P.1410 in the air). Rician means K = 10 with line of sight; without it, "
        "fading is Rayleigh.",
        run.figure(
            "height",
            _figure(frame),
            "Mean outage against the UAV's height. Where blocked paths decide it, the Rayleigh and "
            "Rician curves coincide, and the city does better than the suburb because Al-Hourani "
            "gives it less excess loss.",
        ),
    )

    claims = []
    for path in _PATHS:
        curves = frame[frame.path == path].pivot_table(
            "outage", "height_m", ["environment", "fading"]
        )
        factors = curves.iloc[0] / curves.iloc[-1]
        falls = ", ".join(
            f"{place} {fading} {factors[place, fading]:.3g}" for place, fading in factors.index
        )
        claims.append(
            judged(
                f"Outage improves from 10 to 100 m of height, {path}",
                paper=100,
                measured=100 * (factors > _CLEAR_FALL).mean(),
                unit="% of curves",
                within=0,
                better="higher",
                stand_in="The paper gives no model of path loss or blockage, so these are ours.",
                note=f"Fig. 19. A curve counts if it falls {_CLEAR_FALL:g}-fold: {falls}.",
            )
        )
    literal = disc_outage("ground-to-air", "suburban", 10, 100, SNR_DB, rings)
    return [
        *claims,
        incomparable(
            f"Outage within {RADIUS_M} m at a transmit SNR of {SNR_DB} dB",
            measured=100 * literal,
            unit="%",
            why="The paper does not say how it normalises path loss. Measured takes the words "
            "literally, as transmit power over noise, at 100 m of height in a suburb.",
        ),
    ]
