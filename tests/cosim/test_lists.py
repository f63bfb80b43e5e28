import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.lists import as_values, parse_list


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("-12", [-12]),
        (" [−3, 1e3 ,2,] ", [-3, 1000, 2]),
        ("0:0.3:0.1", [0, 0.1, 0.2, 0.3]),
        ("10:0:-5,20", [10, 5, 0, 20]),
        ("0:10:4", [0, 4, 8, 10]),
        ("0:1:0.333333", [0, 0.333333, 0.666666, 1]),
    ],
)
def test_lists(text, values):
    assert parse_list(text).tolist() == values


@given(st.integers(-999, 999), st.integers(1, 50), st.integers(1, 99))
def test_a_range_holds_exact_decimals_and_both_ends(first, count, step):
    values = parse_list(f"{first / 100}:{(first + count * step) / 100}:{step / 100}")
    assert values.tolist() == [(first + index * step) / 100 for index in range(count + 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(text, "not a finite number") for text in ("", "1,,2", "nan", "1e999", "900MHz")],
        *[(text, "do not lead") for text in ("0:1:0", "0:1:-1", "-28:0.5:-8", "0:0.5:10")],
        ("0:1", "first:last:step"),
        ("0:1e300:1e-300", "limit"),
    ],
)
def test_bad_lists(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_list(text)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("12n,56nH,0.3pF,4k7,1meg", [12e-9, 56e-9, 0.3e-12, 4700, 1e6]),
        ("900MHz, 900 mhz,2.45GHz,2.45g", [9e8, 9e8, 2.45e9, 2.45e9]),
        ("23m,23mm,35um,100µ,10mil,2MΩ,5mohm", [0.023, 0.023, 35e-6, 1e-4, 254e-6, 2e6, 5e-3]),
        ("1n:1.3n:100p", [1e-9, 1.1e-9, 1.2e-9, 1.3e-9]),
    ],
)
def test_numbers_as_decks_write_them(text, values):
    assert as_values("size", text) == values


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("load_ohm", "1M", "ambiguous"),
        ("store_f", "1F", "ambiguous"),
        ("input_dbm", "1mW", "plain numbers"),
        ("--temperature-c", "300K", "plain numbers"),
        ("l", "12x", "not a finite number"),
    ],
)
def test_a_suffix_whose_meaning_is_unsure_is_refused(name, text, cause):
    with pytest.raises(ValueError, match=cause):
        as_values(name, text)
