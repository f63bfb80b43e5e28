"""The sky130 PDK, unchanged. `make everything` fetches it."""

import re

import numpy as np
import pytest

import netlists
from netlists.spice import session

LIBRARIES = ("models", "combined_models")


@pytest.fixture
def load(sky130, save):
    def loaded(library, *lines, corner="tt"):
        header = f'*\n.lib "{sky130}/{library}/sky130.lib.spice" {corner}\n.subckt r rf out ref'
        return netlists.load_circuit(save("\n".join([header, *lines, ".ends"])))

    return loaded


def admittance_s(circuit, frequency_hz):
    drive = ["v1 port_rf 0 0 ac 1", "v2 port_out 0 0"]
    sweep = f"ac lin 1 {frequency_hz} {frequency_hz}"
    return -session.analyse([*circuit.cards, *drive], sweep)["v1#branch"][0]


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_corners_order_a_transistors_current(load, library):
    def drain_a(corner):
        fet = "X1 rf rf out ref sky130_fd_pr__nfet_01v8 W=4 L=0.15 nf=2"
        cards = [*load(library, fet, corner=corner).cards, "v1 port_rf 0 1", "v2 port_out 0 0"]
        return -session.analyse(cards, "op")["v1#branch"][0]

    slow, typical, fast = map(drain_a, ("ss", "tt", "ff_ll"))
    assert 0 < slow < typical < fast
    assert drain_a("tt_mm") == typical


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_extracted_netlist_has_its_drawn_sizes(load, library):
    """Magic's units against the PDK's own figures: 2 fF/um² of MiM, and 1.35 fF/um² of junction."""
    for line, farad in [
        ("X0 rf out sky130_fd_pr__cap_mim_m3_1 l=3e+07u w=3e+07u", 1.8e-12),
        ("D0 out rf sky130_fd_pr__diode_pw2nd_05v5 pj=4e+07 area=1e+14", 1.36e-13),
        ("X0 out rf sky130_fd_pr__diode_pw2nd_05v5 perim=40 area=100", 1.36e-13),
    ]:
        circuit = load(library, line, "C1 m1_10_n20# ref 0.3fF $ **FLOATING")
        assert admittance_s(circuit, 1e6).imag / (2e6 * np.pi) == pytest.approx(farad, rel=0.05)


def test_a_size_outside_every_bin_is_named(load):
    with pytest.raises(ValueError, match=re.escape("holds L=1.5e-07 um and W=1e-06 um")):
        load("models", "X1 rf rf out ref sky130_fd_pr__nfet_01v8 W=1u L=0.15u")
