"""The files and the report of `cosim equalise`."""

import numpy as np
import pandas as pd

from cosim.equalisation.recorded import EqualisedRecording
from cosim.links.error_rates import rate_columns
from learning.equalisers.base import SymbolEqualiser
from learning.storage import saved_bytes
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

_SHOWN_SYMBOLS = 3000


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

    shown, labels = result.samples[~is_lost][:_SHOWN_SYMBOLS], labels[~is_lost]
    figure, (taps, cloud) = new_figure(2)
    taps.stem(equaliser.delay_ + np.arange(len(equaliser.response_)), np.abs(equaliser.response_))
    taps.set(xlabel="Delay (symbols)", ylabel="Magnitude", xmargin=0.1, title="Linear response")
    taps.locator_params(axis="x", integer=True)
    if isinstance(equaliser, SymbolEqualiser):
        shown, title = equaliser.estimate(shown), "Equalised"
    else:
        shown, title = shown / equaliser.scale_, "Received, coloured by decision"
    cloud.scatter(shown.real, shown.imag, 2, labels[:_SHOWN_SYMBOLS] % 10, cmap="tab10", vmax=9)
    cloud.set(xlabel="In phase", ylabel="Quadrature", title=title, xmargin=0.05)
    cloud.set_aspect("equal", "datalim")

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
