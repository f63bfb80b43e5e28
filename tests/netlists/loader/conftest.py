import itertools

import pytest

import netlists
from netlists.crosscheck import check_flattening
from netlists.steady.shooting import shoot


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def saved(text):
        (path := tmp_path / f"deck{next(numbers)}.cir").write_text(text, encoding="utf-8")
        return path

    return saved


@pytest.fixture(scope="session")
def output_v():
    """At -12 dBm and 900 MHz into 10 kohm, after the check on flattening."""

    def simulate(circuit, temperature_c=27.0):
        bench = netlists.Bench(
            circuit=circuit,
            frequency_hz=900e6,
            input_w=10**-4.2,
            load_ohm=1e4,
            temperature_c=temperature_c,
        )
        check_flattening(bench)
        return shoot(bench).output_v

    return simulate
