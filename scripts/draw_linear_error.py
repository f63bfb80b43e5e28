"""Draw the README's figure, docs/linear-error.svg: `python -m scripts.draw_linear_error`."""

from pathlib import Path

import numpy as np
import pandas as pd

import cosim
from studies.frame.figures import new_figure, render

TARGET = 0.01
OFFSETS_DB = np.arange(-10, 30.1, 2)


def errors_db(circuit: str) -> pd.Series:
    """What the far user needs beyond the linear model's figure, by that hop's loss."""
    demo, harvest = cosim.Scenario(), cosim.harvester(circuit)
    linear, found = cosim.harvester(efficiency=harvest.peak()[1]), {}
    for offset_db in OFFSETS_DB:
        keys = {
            f"{user}.path_loss_db": getattr(demo, user).path_loss_db for user in ("far", "near")
        }
        moved = demo.with_overrides({key: loss_db + offset_db for key, loss_db in keys.items()})
        own_dbm, linear_dbm = (
            moved.outage_model().search(one, "far", 10).window_dbm(TARGET)[0]
            for one in (harvest, linear)
        )
        found[moved.far.path_loss_db] = own_dbm - linear_dbm
    return pd.Series(found, name=circuit)


if __name__ == "__main__":
    table = pd.concat(map(errors_db, ("tg-dickson", "doubler")), axis=1)
    print(table.round(2))
    figure, (axes,) = new_figure(row_height_in=2.3)
    for circuit, column in table.items():
        axes.plot(table.index, column, label=circuit)
    axes.axvline(cosim.Scenario().far.path_loss_db, c="0.4", ls=":", lw=1, label="The demo's link")
    axes.set(
        xlabel="Path loss to the far user (dB)", ylabel="Power that the linear\nmodel misses (dB)"
    )
    axes.set_ylim(bottom=0)
    axes.legend()
    (Path(__file__).parents[1] / "docs" / "linear-error.svg").write_bytes(render(figure, "svg"))
