"""The files and the report of `cosim equalise`."""

import numpy as np
import pandas as pd

from cosim import plot
from cosim.equalisation.recorded import EqualisedRecording
from cosim.links.error_rates import rate_columns
from learning.storage import saved_bytes
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run


def present(result: EqualisedRecording, run: Run) -> None:
    equaliser = result.equaliser
    run.read(result.files)
    run.warnings += result.warnings
    run.settings |= {"equaliser": equaliser.name, **equaliser.get_params()}
    row = {"equaliser": equaliser.name, "training_symbols": result.training_symbols}
    row |= rate_columns(result.rate, 0.95) if result.rate else {}
    row |= {"start_sample": result.start_sample, "offset_per_symbol": result.offset_per_symbol}
    summary = pd.DataFrame([row])
    run.csv("ber.csv", summary)
    is_lost = np.isnan(result.decided)
    labels = equaliser.modem.decide(np.nan_to_num(result.decided))
    decisions = {"label": labels, "i": result.decided.real, "q": result.decided.imag}
    run.csv(
        "decisions.csv",
        pd.DataFrame(decisions).astype({"label": "Int64"}).mask(pd.Series(is_lost), axis=0),
    )
    run.files["equaliser.safetensors"] = saved_bytes(equaliser.save)

    figure = drawn(plot.equaliser, result)
    table = Table(summary.drop(columns=["trials", "failed_trials"], errors="ignore"))
    run.summary.append(Table(summary.filter(regex="equaliser|bits|errors|^ber")))
    run.report = Report(f"{result.files[0].name}, equalised by {equaliser.name}")
    run.report.section(
        "Result",
        "Errors are counted on the known symbols that were not trained on, with a 95 % interval. "
        "decisions.csv starts at the first known symbol and runs to the end of the recording.",
        table,
        run.figure("equalised", figure, "The channel found, and the first symbols."),
    )
