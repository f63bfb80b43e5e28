"""Over-stress and extrapolation, as reasons to doubt a result."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from cosim.harvesters.base import Harvester
from cosim.outages.model import NOTABLE_SHARE
from link.units import w_to_dbm


def warn(doubts: Iterable[str]) -> None:
    """From an exported function that `accepts_runner`, at the line of its caller."""
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=4)


def mean_warnings(shares: pd.DataFrame) -> Iterator[str]:
    """Over-stress and extrapolation in the blocks that means are taken over."""
    for column, doubt in [
        ("overstress_probability", "over-stress the devices"),
        ("below_curve_probability", "fall below the harvester's curve"),
        ("above_curve_probability", "fall above the harvester's curve"),
    ]:
        if (rows := shares[column] > NOTABLE_SHARE).any():
            yield (
                f"At {rows.sum()} of {len(shares)} points, up to "
                f"{100 * shares[column].max():.3g} % of the blocks in the mean {doubt}."
            )


def required_warnings(harvester: Harvester, required: pd.DataFrame) -> Iterator[str]:
    """Over-stress and extrapolation at the powers in `required`."""
    low_dbm = required.get("input_dbm_low", required.input_dbm)
    if len(met := required[required.input_dbm.notna() & low_dbm.isna()]):
        yield (
            f"A target of {met.user.iloc[0]} is met at {met.input_dbm.iloc[0]:.0f} dBm, the lowest "
            "power searched. That is no threshold: it may need no power at all."
        )
    if (share := required.overstress_probability.max()) > NOTABLE_SHARE:
        yield (
            f"At a power that a target needs, devices are over-stressed in {100 * share:.3g} % of "
            "blocks. The simulation does not model their damage."
        )
    # What counts is the share against the target: rare fades are what outage is made of.
    for side, index, rule in (("below", 0, "the square law"), ("above", -1, "a constant output")):
        share = required[f"{side}_curve_probability"]
        if (share > (0.1 * required.target_outage if side == "below" else NOTABLE_SHARE)).any():
            yield (
                f"The powers needed rest partly on extrapolation: up to {100 * share.max():.3g} % "
                f"of blocks fall {side} the curve's end at "
                f"{w_to_dbm(harvester.breaks_w[index]):.1f} dBm, where {rule} is assumed."
            )


def exposure_warnings(
    outage: pd.DataFrame, columns: Sequence[str], name: str = "outage.csv"
) -> Iterator[str]:
    """Over-stress and extrapolation in the rows of the file `name`, whose outages are `columns`."""
    # Where the link nearly always fails, what the curve does below its end changes nothing.
    least = outage[list(columns)].min(axis=1)
    for rows, doubt in [
        (
            outage.overstress_probability > NOTABLE_SHARE,
            f"devices are over-stressed in over {100 * NOTABLE_SHARE:g} % of blocks",
        ),
        (
            (outage.above_curve_probability > NOTABLE_SHARE)
            | ((outage.below_curve_probability > 0.1 * least) & least.between(1e-30, 0.9)),
            "outage rests partly on powers outside the harvester's curve",
        ),
    ]:
        if rows.any():
            yield f"At {rows.sum()} of {len(outage)} points, {doubt}: see {name}."
