"""The shipped autoencoder beside its untrained structure, and beside tuned clipping."""

from dataclasses import replace

import pandas as pd

from cosim.papr.baselines import plain_ber, tuned_clipping
from cosim.papr.comparison import score
from cosim.plot.peaks import ber_axis
from learning.papr.autoencoder import PaprAutoencoder
from link.papr.clipping import Clipped
from link.papr.scheme import Scheme
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.harvest import LOW_PEAKS, Trained
from studies.papers.papr.plan import Plan
from studies.papers.papr.schemes import PAPR_LABEL, SCORE_FORMATS, SHIPPED


def rivals(run: Run, plan: Plan, seed: int) -> dict[int, Clipped]:
    return {
        rounds: tuned_clipping(
            rounds, run.runner, symbols=plan.tuning_symbols, halvings=plan.halvings, seed=seed
        )
        for rounds in plan.rounds
    }


def _entries(
    plan: Plan, tuned: dict[int, Clipped], trained: Trained
) -> list[tuple[str, str, Scheme]]:
    """Each scheme, after the name of its curve and its setting. A point alone has no setting."""
    entries: list[tuple[str, str, Scheme]] = []
    for rounds, best in tuned.items():
        name = f"Clipped DFT spreading, {rounds} rounds"
        entries.append((f"{name}, tuned", "", best))
        entries += [(name, f"clip {db:g} dB", replace(best, clip_db=db)) for db in plan.clip_db]
    short = f"Autoencoder after {plan.compact_steps} steps"
    entries += [(short, f"weight {w:g}", trained[LOW_PEAKS, w]) for w in plan.papr_weights]
    shipped = PaprAutoencoder.pretrained()
    return [
        *entries,
        ("Untrained structure", "", PaprAutoencoder.untrained()),
        ("Shipped transmitter, linear receiver", "", shipped.with_linear_receiver()),
        (SHIPPED, "", shipped),
    ]


def show(
    run: Run, plan: Plan, seed: int, tuned: dict[int, Clipped], trained: Trained
) -> list[Block]:
    def row(entry: tuple[str, str, Scheme]) -> dict:
        return {"scheme": entry[0], "setting": entry[1], **score(entry[2], plan.symbols, seed)}

    table = pd.DataFrame(run.runner.map(row, _entries(plan, tuned, trained), "Tracing trade-offs"))
    run.csv("learning.csv", table)
    run.settings["tuned_clipping"] = [repr(scheme) for scheme in tuned.values()]
    figure, (axes,) = new_figure(row_height_in=3.8)
    markers = iter("xs*")
    for name, own in table[~table.scheme.str.endswith("tuned")].groupby("scheme", sort=False):
        style = ".-" if own.setting.iloc[0] else f"k{next(markers)}"
        axes.plot(own.papr_db, own.ber, style, label=name)
    axes.axhline(plain_ber(), color="0.55", linestyle="--", label="Plain OFDM's BER")
    axes.set(xlabel=PAPR_LABEL, xmargin=0.05)
    ber_axis(axes, "y", "BER at 25 dB")
    figure.legend(loc="outside lower center")
    caption = "The curves follow the clipping level, or the weight on PAPR."
    return [
        "The rivals are tuned, on draws of their own, for the lowest PAPR at plain OFDM's BER. The "
        "autoencoder's transmitter makes 12 rounds.",
        Table(table[table.setting == ""][["scheme", *SCORE_FORMATS]], formats=SCORE_FORMATS),
        run.figure("learning", figure, caption),
    ]
