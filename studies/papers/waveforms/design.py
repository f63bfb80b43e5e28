"""Multisines chosen on the real rectifier, beside those of the literature."""

import numpy as np
import pandas as pd

import cosim
from cosim.waveforms.design import CHOSEN, RIVALS
from cosim.waveforms.leads import lead_db
from link.units import to_db
from link.waveforms.multisines import fourth_order_a
from studies.circuits.multisine_report import METHOD
from studies.frame.claims import Claim, judged
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

_CASES: dict[str, tuple[str, dict]] = {
    "doubler, small capacitor": ("doubler", {"load_ohm": 21e3}),
    "doubler, steady at its best load": ("doubler", {}),
    "dickson, small capacitor": ("dickson", {"load_ohm": 17e3}),
    "dickson, steady at its best load": ("dickson", {}),
}
_CHANNEL = {"frequency_hz": 900e6, "tones": 8, "bandwidth_hz": 1e6, "delay_spread_s": 1e-6}
_PUBLISHED_UA = {1: 1.8436, 4: 2.0949, 16: 3.2346}


def against_rivals(run: Run, report: Report, quick: bool, seed: int) -> None:
    cases, draws = list(_CASES)[: 2 if quick else None], 1 if quick else 3
    options: dict = (
        _CHANNEL | run.runner.keywords | {"input_dbm": "-30,-12" if quick else "-36:-6:6"}
    )
    tables = [
        cosim.design_multisine(
            _CASES[case][0], seed=seed + draw, **_CASES[case][1], **options
        ).table.assign(case=case, draw=draw)
        for case in cases
        for draw in range(draws)
    ]
    run.csv("design.csv", frame := pd.concat(tables, ignore_index=True))
    figure, panels = new_figure(2, len(cases) // 2, row_height_in=2.2)
    rows = []
    for panel, (case, own) in zip(panels, frame.groupby("case", sort=False), strict=True):
        means = own.groupby(["input_dbm", "waveform"], sort=False).output_w.mean().reset_index()
        outputs_w = means.pivot_table("output_w", "input_dbm", "waveform")
        gain_db = to_db(means.output_w / means.input_dbm.map(outputs_w[RIVALS[0]]))
        cosim.plot.multisine_gain(means.assign(gain_db=gain_db), panel)
        if legend := panel.get_legend():
            legend.remove()
        panel.set_title(str(case))
        leads_db = lead_db(means)
        row = {"case": case, "lead_db": leads_db.max(), "at_dbm": leads_db.idxmax()}
        rows.append(
            row
            | {f"over {name}": to_db(outputs_w[CHOSEN] / outputs_w[name]).max() for name in RIVALS}
        )
    figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=4)
    run.csv("leads.csv", leads := pd.DataFrame(rows))
    formats = dict.fromkeys(leads.columns.drop(["case", "at_dbm"]), ".2f")
    caption = "The chosen waveform's greatest lead in dB: over the best rival, and over each"
    run.summary.append(table := Table(leads, caption, formats))
    report.section(
        "Choosing the tones for a channel",
        METHOD,
        run.figure(
            "design",
            figure,
            f"Eight tones over 1 MHz at 900 MHz, from one antenna through TDL-A with a delay "
            f"spread of 1 µs. Each output is a mean over {draws} of its draws.",
        ),
        table,
    )


def fourth_order_claims() -> list[Claim]:
    return [
        judged(
            f"The fourth-order model's current, for {count} equal tones in phase at 10 µW",
            paper=current_ua,
            measured=1e6 * fourth_order_a(np.full(count, count**-0.5), 1e-5),
            unit="µA",
            within=1e-4,
            better="neither",
            note="From the constants of Clerckx and Bayguzina (2016), by their closed form.",
        )
        for count, current_ua in _PUBLISHED_UA.items()
    ]
