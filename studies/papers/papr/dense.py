"""The document's network across the weights of its loss, and the document's claims."""

from itertools import product
from typing import Any

import pandas as pd

from cosim.papr.baselines import OFDM, plain_ber
from cosim.papr.training import dense_autoencoder
from cosim.plot.peaks import ber_axis
from learning.papr.dense import DenseRecipe
from link.papr.scheme import Scheme
from studies.frame.claims import Claim, incomparable, positive
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.plan import Plan
from studies.papers.papr.schemes import DENSE, PAPR_LABEL, SCORE_FORMATS, SHIPPED
from studies.papers.papr.training import dense_trade_off

_DECODED_BER = 0.01


def train(run: Run, plan: Plan, seed: int) -> Scheme:
    return dense_autoencoder(
        width=plan.document_width,
        layers=plan.document_layers,
        steps=plan.document_steps,
        seed=seed,
        cache=run.runner.cache,
        progress=run.runner.progress,
    )


def sweep(run: Run, plan: Plan, seed: int) -> pd.DataFrame:
    recipes = [
        DenseRecipe(
            width=plan.sweep_width,
            layers=1,
            learning_rate=3e-3,
            steps=plan.sweep_steps,
            oversampling=oversampling,
            papr_weight=weight,
            seed=seed,
        )
        for oversampling, weight in product((1, 4), plan.dense_weights)
        if weight or oversampling == 1
    ]
    return dense_trade_off(recipes, plan.symbols, run.runner)


def weights(run: Run, table: pd.DataFrame, summary: pd.DataFrame) -> list[Block]:
    run.csv("dense.csv", table)
    figure, (axes,) = new_figure(row_height_in=3.6)
    for oversampling in (1, 4):
        own = table[(table.oversampling == oversampling) | (table.papr_weight == 0)]
        label = f"Loss at {oversampling}×"
        (line,) = axes.plot(own.papr_db, own.ber, "o-", label=f"{label}, measured at 4×")
        if oversampling == 1:
            style: dict = {"color": line.get_color(), "markerfacecolor": "w"}
            axes.plot(own.papr_1x_db, own.ber, "o:", label=f"{label}, measured at 1×", **style)
    for name, marker in ((DENSE, "k^"), (OFDM, "ks")):
        axes.plot(summary.papr_db[name], summary.ber[name], marker, label=name)
    axes.set(xlabel=PAPR_LABEL, xlim=(0, 12))
    ber_axis(axes, "y", "BER at 25 dB")
    figure.legend(loc="outside lower center")
    caption = (
        f"The curves follow the weight, for one hidden layer of {table.width[0]} on each side and "
        f"{table.steps[0]} steps."
    )
    shown = table[["oversampling", "papr_weight", *SCORE_FORMATS]]
    return [
        "The document takes the peak of the N samples of an IFFT. A network trained on that moves "
        "its peaks between the samples, where an amplifier still meets them.",
        run.figure("dense", figure, caption, data=["dense.csv", "schemes.csv"]),
        Table(shown, "By the oversampling in the loss, and its weight", SCORE_FORMATS),
    ]


def _gain(plain: Any, own: Any, level: str) -> dict:
    """The fall in the PAPR `level`. Its interval joins the far ends of the two schemes' own."""
    middle, low, high = (f"{level}{end}_db" for end in ("", "_low", "_high"))
    interval = plain[low] - own[high], plain[high] - own[low]
    return {"measured": plain[middle] - own[middle], "interval": interval, "unit": "dB"}


def claims(summary: pd.DataFrame, table: pd.DataFrame, plan: Plan) -> list[Claim]:
    scores = summary.to_dict("index")
    plain, found = scores[OFDM], []
    ours = "This is not the document's network."
    swept = table[table.oversampling == 1].sort_values("papr_weight")
    for level, rate in (("papr_1x", "the Nyquist rate"), ("papr", "4×")):
        for name, rows in (
            ("Dense, one hidden layer", swept),
            ("Shipped, of another design", summary.loc[[SHIPPED]]),
        ):
            claim = f"{name}: PAPR below plain OFDM's at {rate}, with no more errors"
            kept = rows[rows.ber <= plain_ber()].sort_values(f"{level}_db")
            if len(kept):
                gain, note = _gain(plain, kept.iloc[0], level), "In multipath at 25 dB."
                few = "The symbols are too few to bound the BER."
                few *= bool(kept.ber_high.iloc[0] > plain_ber())
                found.append(positive(claim, **gain, unfinished=few, stand_in=ours, note=note))
            else:
                found.append(incomparable(claim, why=f"{ours} No weight keeps plain OFDM's BER."))
    light, heavy = swept.iloc[0], swept.iloc[-1]
    found.append(
        positive(
            "Dense: more weight on PAPR trades BER for it",
            **_gain(light, heavy, "papr_1x"),
            unfinished="The BER does not clearly rise." * bool(heavy.ber_low <= light.ber_high),
            stand_in=ours,
            note=f"Weights {light.papr_weight:g} and {heavy.papr_weight:g}, at the Nyquist rate.",
        )
    )
    name = f"Dense, {plan.document_layers} × {plan.document_width}, {plan.document_steps} steps"
    own = scores[DENSE]
    gain = _gain(plain, own, "papr_1x")
    # A network that does it proves that it can be done. One that does not may need more training.
    does_it = own["ber_high"] < _DECODED_BER and gain["interval"][0] > 0
    found.append(
        positive(
            f"{name}: PAPR below plain OFDM's at the Nyquist rate",
            **gain,
            unfinished="Training has a fixed length, and may be too short." * (not does_it),
            note=f"With a BER under {_DECODED_BER:.0%}.",
        )
    )
    why = "The document states neither an accuracy nor how long to train."
    interval = own["ber_low"], own["ber_high"]
    return [*found, incomparable(f"{name}: BER", why=why, measured=own["ber"], interval=interval)]
