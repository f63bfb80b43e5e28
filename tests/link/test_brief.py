from dataclasses import make_dataclass

import numpy as np
import pandas as pd

from link.brief import brief, brief_html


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


def test_a_notebook_gets_a_short_table_in_which_text_stays_text():
    awkward = "<script>x</script>"
    fields = {
        "name": awkward,
        "table": pd.DataFrame({awkward: [awkward] * 900, "pce": np.arange(900) / 7}),
        "other": pd.DataFrame({"a": [1]}, index=[awkward]),
        "warnings": (f"{awkward} is over its rating, by more than a line's worth of text",),
    }
    page = brief_html(make_dataclass("Result", fields)(**fields))
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "DataFrame 900 × 2" in page and "128.4" in page and "a line&#x27;s worth of text" in page
    assert page.count("<details open>") == page.count("<details>") == 1
    assert page.count("<tr") < 25
