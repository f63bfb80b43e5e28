"""The tag against a published range, closed forms and a circuit solved with its switch."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import k1

import cosim
import studies
from link.storage.store import ColdStart
from link.systems.backscatter import Tag, reflection
from link.units import dbm_to_w

FACTORY = Path(studies.__file__).parent / "scenarios" / "backscatter.toml"


def scenario(**keys):
    base = {"harvester": {"efficiency": 0.5}, "sweep": {"input_dbm": "-24,-12"}}
    return cosim.Scenario(backscatter={"rician_k": 0, **keys}, **base)


def test_the_factorys_downlink_reaches_its_published_range():
    factory = cosim.Scenario.from_file(FACTORY)
    ranges = factory.outage_model().ranges(cosim.harvester(efficiency=0.15)).set_index("event")
    assert ranges.range_m["downlink"] == pytest.approx(37.2, abs=0.05)
    assert len(factory.hall.readers()) == 18


@pytest.mark.parametrize("antennas", [1, 2])
def test_rayleigh_outage_follows_its_closed_forms(antennas):
    table = cosim.sweep(scenario(antennas=antennas, reader_sensitivity_dbm=-85))
    input_w = dbm_to_w(table.input_dbm)
    # A match and a short reflect a quarter, and the tag harvests half of the time.
    wakes, heard = 1e-6 / (0.25 * input_w), dbm_to_w(-85) / (input_w**2 / 4 / dbm_to_w(36))
    np.testing.assert_allclose(table.outage_power, -np.expm1(-wakes), rtol=1e-4)
    root = np.sqrt(heard)
    exact = -np.expm1(-root) if antennas == 1 else 1 - 2 * root * k1(2 * root)
    np.testing.assert_allclose(table.outage_reply, exact, rtol=1e-3)
    if antennas == 1:
        np.testing.assert_allclose(table.outage_read, -np.expm1(-np.maximum(wakes, root)), 1e-3)


@pytest.mark.parametrize("keys", [{"antennas": 2}, {"shadowing_db": 4}, {"distance_m": 9}])
def test_the_integral_agrees_with_counted_draws(keys):
    hump = cosim.as_harvester(lambda w: 0.5 * np.maximum(w - 1e-6, 0) * (w < 1e-4))
    found = cosim.analyse_sweep(
        scenario(tag_sensitivity_dbm=-24, switch_ohm=8, reader_sensitivity_dbm=-80, **keys),
        harvester=hump,
        targets=[0.5],
        blocks=50_000,
    )
    assert len(found.monte_carlo) == 8 and found.monte_carlo.agrees.all()


def test_the_closed_switchs_state_is_that_of_the_circuit_with_the_switch_in_it(cases, tmp_path):
    deck = cases / "rectifiers" / "doubler_lmatch.cir"
    harvest = cosim.harvester(deck, load_ohm=1e4, highest_dbm=0, jobs=1)
    lines = deck.read_text().splitlines()
    at = next(i for i, line in enumerate(lines) if line.lower().startswith(".subckt"))
    _, _, rf, _, ref, *_ = lines[at].split()
    lines.insert(at + 1, f"Rswitch {rf} {ref} 15")
    (tmp_path / "closed.cir").write_text("\n".join(lines))
    closed = cosim.harvest(
        tmp_path / "closed.cir", frequency_hz=9e8, input_dbm=[-20, -8], load_ohm=1e4, jobs=1
    )
    tag, input_w = Tag(power_w=1e-6, switch_ohm=15).on(harvest), dbm_to_w(closed.input_dbm.values)
    exact = reflection(closed.z_in_real_ohm.values + 1j * closed.z_in_imag_ohm.values, 50)
    np.testing.assert_allclose(tag.reflections(input_w)[1], exact, atol=0.01)
    np.testing.assert_allclose(harvest(tag.felt_w(input_w)), closed.output_w, rtol=0.03)
    # No state harvests more than it absorbs.
    assert (harvest(input_w) < input_w * (1 - abs(tag.reflections(input_w)[0]) ** 2)).all()


def test_a_place_in_the_hall_fails_only_if_every_reader_does():
    keys = {"hall": {"length_m": 40, "width_m": 4, "readers_m": [[0, 2], [30, 2]], "points": 40}}
    hall = scenario(height_m=0).with_overrides(keys | {"source.height_m": 3})
    places = cosim.coverage(hall)
    assert len(places) == 40
    place, each = places.iloc[7], []
    for x_m in (0, 30):
        distance_m = float(np.hypot(place.x_m - x_m, place.y_m - 2))
        keys = {"backscatter.distance_m": distance_m, "source.power_dbm": 36}
        each.append(cosim.sweep(hall.with_overrides(keys)).iloc[0])
    assert place.outage_read == pytest.approx(each[0].outage_read * each[1].outage_read, rel=5e-3)
    assert place.input_dbm == pytest.approx(max(one.input_dbm for one in each), abs=2e-3)


def test_a_converter_that_needs_starting_is_doubted_on_a_tag():
    cold = ColdStart(start_v=1.2, stop_v=1.1, current_a=np.zeros_like)
    with pytest.warns(UserWarning, match="taken to be running already"):
        cosim.sweep(scenario(), harvester=cosim.as_harvester(lambda w: w / 2, cold_start=cold))
