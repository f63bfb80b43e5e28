"""The report of `cosim corners`."""

from dataclasses import asdict

import numpy as np
import pandas as pd

import netlists
from cosim import plot
from cosim.designing.corners import BAND, Corners
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run

_METHOD = [
    "The match and the converter's settings are those of the nominal part. The converter itself "
    "stays nominal.",
    "Each spread is a limit at three standard deviations. The defaults are assumptions: put in "
    "those of your process and parts.",
    "A fast transistor has a lower threshold and a higher mobility. Fast diodes have a higher IS "
    "and a lower RS and CJO. Devices of one kind move together, and each L, C and R on its own.",
    "needed_dbm is the least mean power at which every user meets the target; a dash means none "
    "within the simulated powers.",
]


def _findings(found: Corners) -> list[str]:
    parts, nominal = found.parts[found.parts.kind == "drawn"], found.parts.iloc[0]
    share, low, high = (100 * value for value in found.yield_interval)
    needed = np.quantile(parts.needed_dbm.fillna(np.inf), BAND, method="inverted_cdf")
    first, last, own = (
        f"{dbm:.2f} dBm" if np.isfinite(dbm) else "more than was simulated"
        for dbm in (*needed, nominal.needed_dbm)
    )
    return [
        f"Yield at {100 * found.target_outage:g} % outage and {found.input_dbm:g} dBm: "
        f"{share:.1f} % of {len(parts)} parts (95 % interval {low:.1f} to {high:.1f} %).",
        f"The nominal part needs {own}. The middle {100 * (BAND[1] - BAND[0]):.0f} % of parts need "
        f"from {first} to {last}.",
    ]


def report_corners(run: Run, found: Corners) -> None:
    """Add the tables, figures and report to `run`."""
    settings = {f"spread.{name}": value for name, value in asdict(found.spread).items()}
    settings |= {"temperature_c": found.temperatures_c, "target_outage": found.target_outage}
    settings |= {"input_dbm": found.input_dbm, "parts": int(found.yields.parts.iloc[0])}
    settings |= found.scenario.keys_in_force()
    run.read(found.files)
    run.settings |= settings
    run.versions["ngspice"] = netlists.ngspice_version()
    run.warnings += found.warnings
    run.csv("corners.csv", found.band)
    run.csv("yield.csv", found.yields)
    run.csv("parts.csv", found.parts)

    formats = {"needed_dbm": ".2f"} | dict.fromkeys(found.scenario.outage_model().columns, ".2e")
    shown = ["part", "temperature_c", *formats, "passed"]
    caption = f"The corners, with outage at {found.input_dbm:g} dBm"
    named = Table(found.parts.loc[found.parts.kind != "drawn", shown], caption, formats)
    findings = _findings(found)
    check = (
        f"{found.parts.simulated.sum()} of the {len(found.parts)} parts were simulated, and any "
        "others come from a response surface through those. The nominal part, the worst corner and "
        "the worst drawn part were simulated in full. Those checks moved a result by at most "
        f"{found.shortcut_error_db:.3f} dB."
    )
    in_force = pd.DataFrame({"key": list(settings), "value": map(str, settings.values())})
    run.report = Report(f"Corners and yield of {found.name}")
    run.report.section(
        "Result",
        findings,
        run.figure(
            "band", drawn(plot.corners, found), "Outage over the drawn parts and the corners."
        ),
        run.figure(
            "yield", drawn(plot.part_yield, found), "The share of parts that meet the target."
        ),
    )
    run.report.section("Corners", named)
    run.report.section(
        "Method",
        [*_METHOD, check] if found.shortcut_error_db else _METHOD,
        Table(in_force, "The settings in force", folded=True),
    )
    run.summary += [named, *findings]
