"""The report of `cosim validate`: the paper's harvester claims, each under every fair reading."""

import math

import numpy as np
import pandas as pd

import netlists
from cosim.validation import CIRCUIT, FASTER, INPUT_W, RECTIFIED_V, STORE_F, Validation, validate
from netlists.startup.charging import START_V
from studies.circuits.losses_report import DEFINITIONS, shares_table, stacked_figure
from studies.circuits.settle_report import describe_sensitivity, start_up_picture
from studies.frame.claims import Claim, add_ledger, incomparable, judged
from studies.frame.report import Report, Table, quantity
from studies.frame.run import Run

_PCE = 0.93
_SETTLE_S = 5.5e-6
_RIPPLE_CUT = 0.8


def _efficiency_claims(found: Validation) -> list[Claim]:
    def claim(reading: str, measured: float, note: str = "") -> Claim:
        if measured < _PCE - 0.01:
            excess = (1 - measured) / (1 - _PCE)
            note += f" To hold, the losses would have to be {excess:.1f} times smaller."
        return judged(
            f"93 % at -12 dBm: {reading}",
            paper=100 * _PCE,
            measured=100 * measured,
            unit="%",
            within=1,
            better="higher",
            note=note.strip(),
        )

    claims = []
    for part, subject in [("rectifier", "rectifier"), ("chain", "RF to 5 V")]:
        for match, inductor in [("real", "Q = 80"), ("lossless", "lossless match, resized")]:
            row = found.budgets.xs((match, part)).to_dict()
            devices = (row["conduction_w"] + row["leakage_w"]) / row["input_w"]
            note = f"Conduction and leakage alone take {devices:.0%} of the available power."
            absorbed = row["delivered_w"] / (row["input_w"] - row["reflected_w"])
            claims.append(claim(f"{subject}, of available power, {inductor}", row["pce"], note))
            claims.append(claim(f"{subject}, of absorbed power, {inductor}", absorbed, note))
    best = found.built_ins.sort_values("pce").iloc[-1]
    note = f"That is {best['circuit']}, which is not the paper's circuit."
    claims.append(claim("the best built-in rectifier, of available power", best["pce"], note))
    note = "DC in at 0.8 V and DC out at 5 V, after gate drive and controller; no rectifier."
    for inductor, key in [("100 µH", "efficiency"), ("1 µH", "efficiency_1uh")]:
        claims.append(claim(f"converter alone, {inductor}", found.converter[key], note))
    return claims


def _settling_claims(found: Validation) -> list[Claim]:
    def claim(reading: str, measured_s: float, note: str, stand_in: str = "") -> Claim:
        return judged(
            f"settles in 5.5 µs: {reading}",
            paper=1e6 * _SETTLE_S,
            measured=math.inf if math.isnan(measured_s) else 1e6 * measured_s,
            unit="µs",
            within=0.55,
            better="lower",
            stand_in=stand_in,
            note=note,
        )

    farads, times_s = found.settling["c_out_f"], found.settling["settle_s"]
    largest = quantity(np.interp(_SETTLE_S, times_s, farads), "F")
    energy_j = INPUT_W * _SETTLE_S
    budget = (
        f"In 5.5 µs, -12 dBm brings {quantity(energy_j, 'J')}, which takes at most "
        f"{quantity(2 * energy_j / 4.9**2, 'F')} from 0 to 4.9 V. 1 nF would need a supply of "
        f"{quantity(1e-9 * 4.9**2 / 2 / _SETTLE_S, 'W')}."
    )
    cold, charged = found.cold.table.iloc[0], found.precharged.table.iloc[0]
    store = quantity(STORE_F, "F")
    return [
        *(
            claim(
                f"rectifier alone, {quantity(farad, 'F')}",
                time_s,
                f"The claim holds up to {largest}, and not at 5 V.",
                stand_in="The paper names no capacitor.",
            )
            for farad, time_s in zip(farads, times_s, strict=True)
        ),
        claim(
            f"to 5 V from cold, {store}",
            cold["settle_s"],
            f"The converter {cold['state']}, and the store ends at {cold['output_v']:.2f} V. "
            + budget,
        ),
        claim(f"to 5 V from {START_V:g} V, {store}", charged["settle_s"], budget),
        incomparable(
            "settles in 5.5 s, as printed",
            paper=5.5,
            measured=charged["settle_s"],
            unit="s",
            why=f"Measured with {store} from {START_V:g} V. The time follows the store, which the "
            f"paper does not give: about {quantity(STORE_F * 5.5 / charged['settle_s'], 'F')} or "
            "more would take 5.5 s.",
        ),
    ]


def _voltage_claims(found: Validation) -> list[Claim]:
    helped = (
        f"It holds because something else has brought the store, and so the gate drive, to "
        f"{START_V:g} V. The converter stops at 5 V."
    )
    unhelped = (
        f"The gate drivers need {START_V:g} V, and the body diode passes the input less its drop. "
        "To hold, it needs a battery, a precharged store or a starter circuit."
    )
    readings = [
        ("a 0.8 V supply, store precharged", found.converter["precharged_v"], helped),
        ("a 0.8 V supply, from cold", found.converter["cold_v"], unhelped),
        ("-12 dBm, store precharged", found.precharged.table["output_v"].iloc[0], helped),
        ("-12 dBm, from cold", found.cold.table["output_v"].iloc[0], unhelped),
    ]
    rectified = judged(
        "the rectifier gives 0.8 V at -12 dBm",
        paper=RECTIFIED_V,
        measured=found.budgets["rectified_v"]["real", "rectifier"],
        unit="V",
        within=0.08,
        better="neither",
        note="Into the load that draws the most power.",
    )
    return [
        rectified,
        *(
            judged(
                f"0.8 V becomes 4.9 to 5 V: {reading}",
                paper=5.0,
                measured=volts,
                unit="V",
                within=0.1,
                better="neither",
                note=note,
            )
            for reading, volts, note in readings
        ),
    ]


def _ripple_claims(found: Validation) -> list[Claim]:
    alone = found.converter
    return [
        judged(
            "80 % less inductor ripple: against a diode in place of the second switch",
            paper=100 * _RIPPLE_CUT,
            measured=100 * (1 - alone["ripple_a"] / alone["ripple_diode_a"]),
            unit="%",
            within=5,
            better="higher",
            stand_in="The paper names no baseline, so this one is ours.",
            note=f"In discontinuous mode the ripple is the peak current, which the first switch "
            f"sets: {quantity(alone['ripple_a'], 'A')}. To hold at the same power, inductance "
            f"times frequency would have to be {FASTER} times the baseline's.",
        ),
        incomparable(
            f"80 % less inductor ripple: by switching {FASTER} times as fast",
            paper=100 * _RIPPLE_CUT,
            measured=100 * (1 - alone["ripple_fast_a"] / alone["ripple_a"]),
            unit="%",
            why="The paper names no baseline, and this one gives its figure but for the ringing. "
            f"With the same switches, going from {quantity(1 / alone['period_s'], 'Hz')} to "
            f"{quantity(FASTER / alone['period_s'], 'Hz')} takes the converter's efficiency from "
            f"{alone['efficiency']:.0%} to {alone['efficiency_fast']:.0%}.",
        ),
    ]


def run_validation(run: Run) -> None:
    run.versions["ngspice"] = netlists.ngspice_version()
    runner = run.runner
    report_validation(run, validate(jobs=runner.jobs, cache=runner.cache, progress=runner.progress))


def report_validation(run: Run, found: Validation) -> None:
    groups = _efficiency_claims, _settling_claims, _voltage_claims, _ripple_claims
    ledger = add_ledger(run, [claim for group in groups for claim in group(found)])
    run.csv("checks.csv", found.checks)
    run.csv("losses.csv", found.sweep)
    run.csv("built_ins.csv", found.built_ins)
    checks = Table(found.checks, "As in checks.csv", {"difference": ".2%", "limit": ".1%"})
    sensitivity = describe_sensitivity(found.cold.sensitivity)
    # The terminal shortens a long table, and no verdict should be left out.
    claims = ledger.frame.drop(columns="note")
    topics = claims.groupby(claims["unit"].replace("s", "µs"), sort=False)
    run.summary[-1:] = [*(Table(rows) for _, rows in topics), *sensitivity, checks]
    run.warnings += [f"failed: {name}" for name in found.checks["check"][~found.checks["passed"]]]

    run.report = Report("The paper's harvester", f"{CIRCUIT} and the boost converter, at 900 MHz")
    run.report.section(
        "Claims",
        "The paper gives no device sizes, load, capacitors or definition of efficiency. Each claim "
        "is therefore tested under several readings, on this project's sizing of its circuit and "
        "on 45 nm model cards that are not the authors'. They are fitted to the Predictive "
        "Technology Model (PTM) and close to it: please cite Zhao and Cao, IEEE Trans. Electron "
        "Devices 53(11), 2006.",
        ledger,
    )
    names = pd.Series([f"{part}, {match} match" for match, part in found.budgets.index])
    budgets = found.budgets.reset_index(drop=True).assign(case=names)
    run.report.section(
        "Where the power goes",
        shares_table(budgets, "At -12 dBm", "case"),
        stacked_figure(run, found.sweep),
        DEFINITIONS,
    )
    run.report.section(
        "Start-up",
        sensitivity,
        f"The figure starts from a store of {quantity(STORE_F, 'F')} at {START_V:g} V.",
        start_up_picture(run, found.precharged),
    )
    formats = {"pce": ".1%", "pce_absorbed": ".1%", "stress": ".2f", "load_ohm": ".0f"}
    run.report.section("Other rectifiers", Table(found.built_ins, "At -12 dBm", formats))
    run.report.section("The solvers' cross-checks", checks)
