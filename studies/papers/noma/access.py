"""NOMA against orthogonal access at equal rates, on one Rayleigh hop (the paper's Fig. 17)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import brentq

from cosim.plot.sweeps import rivals
from link.fading.hops import ErrorVariance, Hop, UserHop
from link.fading.power import Array
from link.relay.estimates import pilot_error
from link.relay.outage import USERS, RelayLink, User
from link.units import from_db, to_db
from studies.frame.claims import Claim, incomparable, judged
from studies.frame.figures import drawn
from studies.frame.report import Report
from studies.frame.run import Run

NEAR_M, FAR_M = 500, 1500
PILOTS = 4
TARGET = 0.01
_ESTIMATED = f"NOMA, MMSE from {PILOTS} pilots"


def one_hop(error_variance: ErrorVariance = 0.0) -> RelayLink:
    """A link whose relay sends what it is given, so that this is the far user's mean SNR."""
    far = UserHop(
        antennas=2, rician_k=0, path_loss_db=0, sinr_threshold=1, error_variance=error_variance
    )
    return RelayLink(
        relay=Hop(antennas=2, rician_k=0),
        far=far,
        near=replace(far, path_loss_db=float(2 * to_db(NEAR_M / FAR_M))),
        noise_w=1,
        harvest_fraction=0.5,
        transmit_share=1,
        far_power_share=0.8,
    )


def _snr_needed_db(link: RelayLink, user: User) -> float:
    return brentq(lambda db: float(link.second_hop_outage(user, from_db(db))) - TARGET, -30, 60)


def _fairest(link: RelayLink, key: str, snr: Array) -> Array:
    """The worse user's outage, with the split `key` set at each SNR to make that least."""

    def at(one_snr: float) -> float:
        def outages(share: float) -> list[float]:
            split = replace(link, **{key: share})  # type: ignore[arg-type]
            return [float(split.second_hop_outage(user, one_snr)) for user in USERS]

        # The worse outage falls and then rises, with a flat top where decoding is impossible.
        low, high = 0.0, 1.0
        for _ in range(4):
            shares = np.linspace(low, high, 13)
            worse = [max(outages(share)) for share in shares[1:-1]]
            low, high = shares[np.argmin(worse)], shares[np.argmin(worse) + 2]
        return min(worse)

    return np.array([at(value) for value in snr])


def _figure(frame: pd.DataFrame) -> Figure:
    titles = {"outage_far": "Far user", "outage_near": "Near user"}
    titles["outage_best_split"] = "Worse user, best split"
    return drawn(rivals, frame, "scheme", titles, along=("snr_db", "Far user's mean SNR (dB)"))


def study(run: Run, report: Report, quick: bool) -> list[Claim]:
    """Add the figure, and return the claims that it tests."""
    snr_db = np.linspace(-5, 20, 11 if quick else 51)
    snr = from_db(snr_db)
    links = {
        "NOMA": one_hop(),
        "Orthogonal": replace(one_hop(), access="orthogonal"),
        _ESTIMATED: one_hop(pilot_error(PILOTS)),
    }
    tables = {}
    for name, link in links.items():
        split = "far_power_share" if link.access == "noma" else "far_time_share"
        columns = {f"outage_{user}": link.second_hop_outage(user, snr) for user in USERS}
        columns["outage_best_split"] = _fairest(link, split, snr)
        tables[name] = pd.DataFrame({"scheme": name, "snr_db": snr_db, **columns})
    frame = pd.concat(tables.values(), ignore_index=True)
    run.csv("access.csv", frame)
    report.section(
        "NOMA against orthogonal access",
        f"One 2 × 2 Rayleigh hop with antenna selection, to users at {NEAR_M} and {FAR_M} m in "
        "free space, each at 1 bit/s/Hz. NOMA gives the far user 80 % of the power and the "
        "choice of sending antenna. Orthogonal access gives each user half the time, all the "
        "power and its own choice. The last panel sets the power or time split at each SNR for "
        "the worse user.",
        run.figure("access", _figure(frame), "Outage at equal rates."),
    )

    needed = {(n, u): _snr_needed_db(link, u) for n, link in links.items() for u in USERS}
    cases = {
        "outage_far": "the far user's outage",
        "outage_near": "the near user's outage",
        "outage_best_split": "the worse user's outage, each with its best split",
    }
    notes = {
        f"outage_{user}": f"At {100 * TARGET:g} % outage it needs "
        f"{needed['NOMA', user] - needed['Orthogonal', user]:+.2f} dB against orthogonal access."
        for user in USERS
    }
    return [
        *(
            judged(
                f"From -5 to 20 dB, NOMA lowers {what}",
                paper=100,
                measured=100 * (tables["NOMA"][column] < tables["Orthogonal"][column]).mean(),
                unit="% of SNRs",
                within=0,
                better="higher",
                note=f"Fig. 17, at equal rates. {notes.get(column, '')}".strip(),
            )
            for column, what in cases.items()
        ),
        incomparable(
            "The learned estimator gives near-optimal outage, better than MMSE",
            measured=max(needed[_ESTIMATED, user] - needed["NOMA", user] for user in USERS),
            unit="dB",
            why="The paper's text gives neither a gap nor its pilots. Measured is the most that "
            f"MMSE from {PILOTS} pilots loses against a known channel at {100 * TARGET:g} % "
            "outage, which bounds what any estimator could gain over it.",
        ),
    ]
