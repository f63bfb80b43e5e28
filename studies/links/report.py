"""What `cosim ber` writes and prints."""

from typing import TYPE_CHECKING

import pandas as pd

from cosim import plot
from cosim.links.error_rates import COLUMNS, BerAnalysis
from cosim.links.keys import LinkFile
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run

if TYPE_CHECKING:
    from cosim.links.scoring import Score

_FORMATS = dict.fromkeys(("ber", "ber_low", "ber_high", "ber_theory"), ".2e")


def _collect(keys: LinkFile, rates: pd.DataFrame, run: Run) -> tuple[Table, list[str]]:
    """Save the rates, and give them as a short table with the remarks that it needs."""
    run.csv("ber.csv", rates)
    run.settings = keys.keys_in_force()
    shown = rates[[keys.axis, *(["user"] if rates.user.nunique() > 1 else []), *COLUMNS[1:-1]]]
    table = Table(shown.dropna(axis=1, how="all"), formats=_FORMATS)
    remarks = [f"ber_low to ber_high is a {100 * keys.stop.confidence:g} % confidence interval."]
    if (rates.errors == 0).any():
        remarks.append("Where no error was seen, the result is the upper limit ber_high.")
    if "user" in table.frame:
        for user, rows in table.frame.groupby("user", sort=False):
            run.summary += [f"User: {user}", Table(rows.drop(columns="user"), formats=_FORMATS)]
    else:
        run.summary.append(table)
    run.summary += remarks
    return table, remarks


def _settings(run: Run) -> Table:
    values = [str(value) for value in run.settings.values()]
    frame = pd.DataFrame({"key": list(run.settings), "value": values})
    return Table(frame, "Every key in force, defaults included", folded=True)


def present(analysis: BerAnalysis, run: Run) -> None:
    keys, rates = analysis.keys, analysis.rates
    run.read(analysis.setup.files)
    run.warnings += analysis.warnings
    table, remarks = _collect(keys, rates, run)
    if rates.ber_theory.isna().all():
        remarks.append("No exact error rate is known for this link, so no theory is drawn.")
    if keys.stop.bits:
        rule = f"Each point counts {keys.stop.bits:,} bits for each user."
    else:
        rule = (
            f"Each point runs until its interval lies within {100 * keys.stop.precision:g} % of "
            f"the rate, or for {keys.stop.max_bits:,} bits."
        )
    named = [str(run.settings.get(key, "")) for key in ("modulation", "channel.model")]
    run.report = Report("Bit error rate", ", ".join(filter(None, [keys.title, *named])))
    picture = run.figure("ber", drawn(plot.ber, analysis), "Bars are the confidence intervals.")
    run.report.section("Result", picture, table, remarks)
    bursts = "Errors in one fade or frame come together, and the interval allows for that."
    run.report.section("Method", [keys.ebn0_definition, rule, bursts])
    run.report.section("Settings", _settings(run))


def present_score(score: "Score", run: Run) -> None:
    run.read(score.files)
    run.warnings += score.warnings
    table, remarks = _collect(score.keys, score.rates, run)
    idle = ("sweep.", "stop.precision", "stop.max_bits")
    run.settings = {key: value for key, value in run.settings.items() if not key.startswith(idle)}
    run.report = Report("Bit errors in a recording", score.files[0].name)
    picture = None
    if score.symbols is not None:
        row = score.rates.iloc[0]
        found = (
            f"The symbols start at sample {row.start_sample:.2f}, {row.offset_per_symbol:.3g} "
            f"cycles a symbol off the carrier, with an EVM of {100 * row.evm:.3g} %. ebn0_db "
            "follows from the EVM, and ber_theory is what Gaussian noise of that size gives."
        )
        remarks.append(found)
        run.summary.append(found)
        figure = drawn(plot.constellation, score.symbols, points=run.settings["modulation"])
        picture = run.figure(
            "constellation", figure, "After one delay, carrier offset, gain and DC."
        )
    run.report.section("Result", table, remarks, picture)
    run.report.section("Settings", _settings(run))
