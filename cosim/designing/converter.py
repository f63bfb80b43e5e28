"""The boost converter for a rectifier's operating point, its inductor chosen from a list."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from cosim.errors import INPUT_ERRORS, InputError
from cosim.runner import Runner
from netlists import converter as boost
from netlists.converter.pulse import mean_currents, single_pulse


def size_converter(
    input_v: float,
    input_w: float,
    *,
    output_v: float = 5.0,
    inductors_h: Sequence[float] = (10e-6, 100e-6, 1e-3),
    runner: Runner | None = None,
) -> pd.DataFrame:
    """For each inductor that can draw `input_w` at `input_v`, the fields of its best `Boost`.

    `efficiency` is net of gate drive, controller and leakage. The best row comes first.
    """
    if input_v < 0:
        raise InputError(f"the boost converter needs a positive input, and gets {input_v:.3g} V")
    runner = runner or Runner()

    def simulate(inductor_h: float) -> dict[str, np.ndarray]:
        sized = boost.design_boost(input_v, input_w, output_v=output_v, inductor_h=inductor_h)
        drawn_a, stored_a, gate_a = mean_currents(sized, input_v, single_pulse(sized, input_v))
        net_w = output_v * (stored_a - gate_a) - sized.controller_w
        row = {"efficiency": net_w / (input_v * drawn_a), **asdict(sized)}
        return {name: np.array(value) for name, value in row.items()}

    def attempt(inductor_h: float) -> dict[str, float] | ValueError:
        key = (
            f"converter for {input_v!r} {input_w!r} {output_v!r} {inductor_h!r} {boost.deck_text()}"
        )
        try:
            return {
                n: float(v) for n, v in runner.remember(key, lambda: simulate(inductor_h)).items()
            }
        except INPUT_ERRORS as error:
            return error

    found = runner.map(attempt, inductors_h, "Sizing the converter")
    if not (rows := [row for row in found if isinstance(row, dict)]):
        raise InputError(str(found[0]))
    return pd.DataFrame(rows).sort_values("efficiency", ascending=False, ignore_index=True)
