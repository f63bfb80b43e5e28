"""The source power that a relay needs at the paper's distances."""

import numpy as np
import pandas as pd

from cosim.scenarios.model import Scenario
from cosim.sweeping.analysis import needs_of
from link.relay.outage import USERS
from link.units import dbm_to_w, w_to_dbm
from studies.frame.claims import Claim, judged
from studies.frame.report import Report, Table, quantity
from studies.frame.run import Run
from studies.papers.noma.harvesting import INPUT_DBM, PAPER, PAPER_EFFICIENCY, Harvesters, linear
from studies.papers.noma.height import RADIUS_M

HEIGHT_M = 100
TARGET = 0.1
EIRP_DBM = 36.0
PAPER_BANDWIDTH_HZ, NARROW_HZ = 4e6, 10e3
NOISE_FIGURE_DB = 5


def _scenario(source_m: float, bandwidth_hz: float) -> Scenario:
    keys = {"bandwidth_hz": bandwidth_hz, "noise_figure_db": NOISE_FIGURE_DB}
    keys |= {"relay.height_m": HEIGHT_M, "relay.distance_m": source_m}
    return Scenario().with_overrides(keys | {f"{user}.distance_m": RADIUS_M for user in USERS})


def _needs(harvesters: Harvesters) -> pd.DataFrame:
    """For each bandwidth, distance and harvester, what the user that needs more needs."""
    rows = []
    for bandwidth_hz in (PAPER_BANDWIDTH_HZ, NARROW_HZ):
        model = _scenario(0, bandwidth_hz).outage_model()
        for name, harvester in harvesters.items():
            searches = model.searches(harvester)
            for source_m in (RADIUS_M, 0):
                one, top_dbm = _scenario(source_m, bandwidth_hz), searches["far"].highest_dbm
                both = needs_of(one, model, harvester, [TARGET], searches)
                worse = both.sort_values("input_dbm", na_position="last").iloc[-1]
                rows.append(
                    {
                        "bandwidth_hz": bandwidth_hz,
                        "source_distance_m": source_m,
                        "harvester": name,
                        "input_dbm": worse.input_dbm,
                        "eirp_dbm": worse.source_dbm,
                        "eirp_w": float(dbm_to_w(worse.source_dbm)),
                        "overstress_probability": worse.overstress_probability,
                        "searched_to_dbm": top_dbm,
                        "searched_to_eirp_w": float(dbm_to_w(top_dbm + (one.source_loss_db or 0))),
                    }
                )
    return pd.DataFrame(rows)


def _sentence(frame: pd.DataFrame, name: str, bandwidth_hz: float) -> str:
    at = (frame.bandwidth_hz == bandwidth_hz) & (frame.source_distance_m == RADIUS_M)
    row = frame[at & (frame.harvester == name)].iloc[0]
    start = f"In {quantity(bandwidth_hz, 'Hz')}, {name}"
    if pd.isna(row.eirp_dbm):
        return (
            f"{start} does not reach {100 * TARGET:g} % outage at any input up to "
            f"{row.searched_to_dbm:.0f} dBm, which takes "
            f"{quantity(row.searched_to_eirp_w, 'W')} EIRP."
        )
    stress = row.overstress_probability
    return f"{start} needs {quantity(row.eirp_w, 'W')} EIRP for {100 * TARGET:g} % outage" + (
        f", and is over-stressed in {100 * stress:.0f} % of blocks." if stress > 0.01 else "."
    )


def study(run: Run, report: Report, circuits: Harvesters) -> list[Claim]:
    """Add the table of source powers, and return the claims that it tests."""
    frame = _needs(circuits | {PAPER: linear(PAPER_EFFICIENCY)})
    run.csv("source_power.csv", frame)
    name, harvester = next(iter(circuits.items()))
    scenario = _scenario(RADIUS_M, PAPER_BANDWIDTH_HZ)
    loss_db = scenario.source_loss_db or 0.0
    verdicts = [
        f"Bringing the paper's {INPUT_DBM:g} dBm to a relay {RADIUS_M} m away and {HEIGHT_M} "
        f"m up takes {quantity(float(dbm_to_w(INPUT_DBM + loss_db)), 'W')} EIRP.",
        _sentence(frame, name, PAPER_BANDWIDTH_HZ),
        _sentence(frame, name, NARROW_HZ),
    ]
    if (edges_w := harvester.overstress_edges_w()).size:
        verdicts[1] += f" Its devices pass their rating from {w_to_dbm(edges_w[0]):.0f} dBm."
    others = [_sentence(frame, other, PAPER_BANDWIDTH_HZ) for other in list(circuits)[1:]]
    run.summary += verdicts + others
    formats = {"bandwidth_hz": ",.0f", "input_dbm": ".1f", "eirp_dbm": ".1f", "eirp_w": ",.0f"}
    report.section(
        "The source power that these distances need",
        f"The relay is {HEIGHT_M} m up, with users 1 km apart on either side of it and the "
        f"source {RADIUS_M} m away or right below. The paths are in free space at 900 MHz, "
        "which favours the claim; antennas are isotropic and the noise figure is "
        f"{NOISE_FIGURE_DB} dB. The wider band is the lower of the paper's two sampling rates.",
        verdicts + others,
        Table(
            frame.drop(columns=["searched_to_dbm", "searched_to_eirp_w"]),
            f"What brings both users to {100 * TARGET:g} % outage; a dash where nothing does.",
            formats | {"overstress_probability": ".0%"},
        ),
    )

    def outage_percent(one: Scenario, input_dbm: float) -> float:
        at_dbm = np.array([input_dbm])
        return 100 * min(one.outage_model().curve(u, harvester)(at_dbm)[0] for u in USERS)

    reading = f"The paper gives no figure, so low outage is read as {100 * TARGET:g} % or less."
    return [
        judged(
            f"A relay without a battery has low outage over {RADIUS_M} m, {case}",
            paper=100 * TARGET,
            measured=outage_percent(scenario, input_dbm),
            unit="%",
            within=0,
            better="lower",
            note=f"{reading} Measured is the better user's, with {name}. {note}",
        )
        for case, input_dbm, note in [
            (f"from {EIRP_DBM:g} dBm EIRP", EIRP_DBM - loss_db, " ".join(verdicts[1:])),
            (f"given {INPUT_DBM:g} dBm", INPUT_DBM, verdicts[0]),
        ]
    ]
