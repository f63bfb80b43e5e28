"""The document's network across the weights of its loss, and the document's claims."""

import math
from itertools import product

import pandas as pd

from cosim.papr.baselines import OFDM, plain_ber
from cosim.papr.training import dense_autoencoder
from learning.papr.dense import DenseRecipe
from link.papr.scheme import Scheme
from studies.frame.claims import Claim, Verdict, incomparable
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.papr.plan import Plan
from studies.papers.papr.schemes import DENSE, PAPR_LABEL, SCORE_FORMATS, SHIPPED, ber_axis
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
    ber_axis(axes, "y")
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


def _claim(claim: str, gain_db: float, holds: bool, note: str) -> Claim:
    verdict: Verdict = "reproduced" if holds else "not reproduced"
    return Claim(claim, math.nan, gain_db, "dB", verdict, f"The document gives no number. {note}")


def claims(summary: pd.DataFrame, table: pd.DataFrame, plan: Plan) -> list[Claim]:
    rows = summary.to_dict("index")
    plain, found = rows[OFDM], []
    margin_db = plain["papr_db"] - plain["papr_low_db"]
    rule = f"Rule: reproduced if over plain OFDM's sampling error, {margin_db:.2f} dB"
    for column, rate in (("papr_1x_db", "the Nyquist rate"), ("papr_db", "4×")):
        for name, own in (
            ("Dense, one hidden layer", table[table.oversampling == 1]),
            ("Shipped, of another design", summary.loc[[SHIPPED]]),
        ):
            claim = f"{name}: PAPR below plain OFDM's at {rate}, with no more errors"
            gain_db = plain[column] - min(
                own[column][own.ber <= plain_ber()], default=plain[column]
            )
            note = f"At the best weight; 0 if none keeps plain OFDM's BER. {rule}."
            found.append(_claim(claim, gain_db, gain_db > margin_db, note))
    own = table[table.oversampling == 1].sort_values("papr_weight")
    light, heavy = own.iloc[0], own.iloc[-1]
    gain_db = light.papr_1x_db - heavy.papr_1x_db
    holds = gain_db > margin_db and heavy.ber_low > light.ber_high
    note = f"From weight {light.papr_weight:g} to {heavy.papr_weight:g}, at the Nyquist rate."
    note += f" {rule}, while the BER rises."
    found.append(_claim("Dense: more weight on PAPR trades BER for it", gain_db, holds, note))
    name = f"Dense, {plan.document_layers} × {plan.document_width}, {plan.document_steps} steps"
    gain_db, ber = plain["papr_1x_db"] - rows[DENSE]["papr_1x_db"], rows[DENSE]["ber"]
    claim = f"{name}: PAPR below plain OFDM's at the Nyquist rate"
    note = f"{rule}, with a BER under {_DECODED_BER:.0%}."
    found.append(_claim(claim, gain_db, gain_db > margin_db and ber < _DECODED_BER, note))
    why = "The document states neither an accuracy nor how long to train."
    return [*found, incomparable(f"{name}: BER", why=why, measured=ber)]
