import pytest

import cosim
import netlists
from netlists.power_flow import SHARES, rectifier_flow

DIODE = ".model dd d is=5e-6 n=1.05 rs=20 cjo=0.14p"


def flow_of(folder, body, load_ohm=50.0, **bench):
    path = folder / "deck.cir"
    path.write_text(f"* deck\n.subckt deck rf out ref\n{body}\n.ends deck\n")
    circuit = netlists.load_circuit(path)
    flow = rectifier_flow(
        netlists.Bench(
            circuit=circuit, frequency_hz=900e6, input_w=1e-3, load_ohm=load_ohm, **bench
        )
    )
    shares = {name: flow[name] / 1e-3 for name in SHARES}
    assert sum(shares.values()) == pytest.approx(1, abs=2e-3)
    return shares


@pytest.mark.parametrize("source_ohm", [50, 30 + 45j, 30 - 45j])
def test_a_divider_follows_its_closed_form(tmp_path, source_ohm):
    shares = flow_of(tmp_path, "R1 rf out 100", source_ohm=source_ohm)
    reflected = abs((150 - source_ohm.conjugate()) / (150 + source_ohm)) ** 2
    expected = [reflected, (1 - reflected) * 2 / 3, (1 - reflected) / 3]
    found = [shares[name] for name in ("reflected", "matching", "ripple")]
    assert found == pytest.approx(expected, abs=1e-3)


def test_an_unequal_resistance_splits_by_direction(tmp_path):
    # 100 ohm one way and 900 the other, between 50 ohm and 50 ohm. A half-cycle loses A²R/4ΣR².
    shares = flow_of(tmp_path, "B1 rf out i=v(rf,out)>0 ? v(rf,out)/100 : v(rf,out)/900")
    assert shares["conduction"] == pytest.approx(100 * 100 / 200**2, rel=2e-3)
    assert shares["leakage"] == pytest.approx(100 * 900 / 1000**2, rel=2e-3)


def test_a_reverse_biased_diode_leaks_its_saturation_current(tmp_path):
    body = f"Rin rf ref 50\nVb b ref 2\nD1 out b dd\nCo out ref 1p\n{DIODE}"
    shares = flow_of(tmp_path, body)
    assert shares["leakage"] == pytest.approx(2 * 5e-6 / 1e-3, rel=0.01)
    assert shares["bias"] == pytest.approx(-2 * 5e-6 / 1e-3, rel=0.01)
    assert shares["conduction"] == pytest.approx(0, abs=1e-6)


def test_a_transistors_charging_loss_is_gate_drive(tmp_path):
    # An off transistor whose overlap capacitance of 1 pF lies behind 100 ohm.
    body = "M1 out rf ref ref nn l=1u w=1m\n.model nn nmos level=1 vto=5 cgso=1n rs=100"
    shares = flow_of(tmp_path, body)
    z_ohm = 100 - 1j / (2 * 3.141592654 * 900e6 * 1e-12)
    assert shares["gate_drive"] == pytest.approx(4 * 50 * 100 / abs(z_ohm + 50) ** 2, rel=5e-3)
    assert abs(shares["conduction"]) + abs(shares["leakage"]) < 1e-6


@pytest.mark.parametrize("name", [n for n, entry in netlists.BUILT_IN.items() if not entry.preset])
def test_every_built_in_adds_up_and_delivers_what_harvest_says(name):
    from cosim.startup.power_budget import losses

    at = {"frequency_hz": 900e6, "input_dbm": -12, "load_ohm": netlists.BUILT_IN[name].load_ohm}
    row = losses(name, **at).iloc[0]
    shares = row[[f"{share}_w" for share in SHARES]] / row["input_w"]
    assert shares.sum() == pytest.approx(1, abs=0.002)
    assert shares.min() > -1e-3
    assert row["pce"] == pytest.approx(cosim.harvest(name, **at)["pce"].iloc[0], rel=5e-3)
