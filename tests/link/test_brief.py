from dataclasses import make_dataclass

import numpy as np
import pandas as pd

from link.brief import brief


def test_a_result_shows_its_fields_and_their_sizes():
    fields = {
        "table": pd.DataFrame(np.zeros((900, 7))),
        "gains": np.zeros((4, 500)),
        "pce": np.float64(1 / 3),
        "users": ("a", "b"),
        "warnings": ["long " * 99] * 3,
        "text": "* deck\n" * 99,
        "model": make_dataclass("Model", ["taps"])(list(range(99))),
    }
    assert brief(make_dataclass("Result", fields)(**fields)) == (
        "Result(table=<DataFrame 900 × 7>, gains=<ndarray 4 × 500>, pce=0.333333, "
        r"users=('a', 'b'), warnings=<list of 3>, text='* deck\n* deck\n* deck\n* deck\n* deck\…, "
        "model=<Model>)"
    )
