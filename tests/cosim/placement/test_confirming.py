from dataclasses import replace

import numpy as np
import pytest

from cosim.placement import confirming
from cosim.placement.analysis import analyse_placement, place
from link.network.embedded import EmbeddedNetwork
from link.network.model import Wifi
from studies.papers.placement.layouts import FAMILIES, draw_layout

ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
OVERLOADED = {"method": "centroid", "network": EmbeddedNetwork(Wifi(rate_bps=6e6))}


def pretend_ns3(monkeypatch, factor):
    asked = []

    def evaluate_many(self, layouts):
        asked.extend(layouts)
        found = [EmbeddedNetwork(self.wifi).evaluate(*layout) for layout in layouts]
        return [replace(one, throughput_bps=factor * one.throughput_bps) for one in found]

    monkeypatch.setattr(confirming, "ns3_installed", lambda: True)
    monkeypatch.setattr(confirming.Ns3Network, "evaluate_many", evaluate_many)
    return asked


def test_a_crowd_is_refused_unless_it_hardly_contends(monkeypatch):
    asked, uavs = pretend_ns3(monkeypatch, 1), np.random.default_rng(0).uniform(0, 600, (300, 2))
    with pytest.raises(ValueError, match=r"300 UAVs lose .* --backend ns3"):
        place(uavs, "centroid")
    assert place(uavs, "centroid", out_of_range="allow").loss[0] > 0.5
    assert place(uavs, "centroid", network=EmbeddedNetwork(Wifi(load_bps=5e3))).loss[0] < 0.1
    assert not asked


def test_hidden_uavs_in_overload_need_ns3_to_agree(monkeypatch):
    monkeypatch.setattr(confirming, "ns3_installed", lambda: False)
    with pytest.raises(ValueError, match=r"hidden from each other.*swipt-cosim\[ns3\]"):
        place(700 * RING, **OVERLOADED)
    pretend_ns3(monkeypatch, 1.2)
    with pytest.raises(ValueError, match="and ns-3 gives"):
        place(700 * RING, **OVERLOADED)
    asked = pretend_ns3(monkeypatch, 1.05)
    warnings = analyse_placement(np.tile(700 * RING, (5, 1, 1)), **OVERLOADED).warnings
    assert "confirms the total within 10% at the worst 3 of 5" in warnings[-1] and len(asked) == 3


def test_overload_alone_or_few_hidden_uavs_are_in_range(monkeypatch):
    asked = pretend_ns3(monkeypatch, 2)
    assert place(100 * RING, **OVERLOADED).loss[0] > 0.5
    assert place(700 * RING[::2], **OVERLOADED).loss[0] > 0.5
    assert not asked


def test_at_the_default_budget_the_grnns_beat_the_same_sampling_without_them():
    rng, gains = np.random.default_rng(22), []
    for family in [*FAMILIES] * 2:
        uavs = draw_layout(family, 15, rng, size_m=1400, level=False)
        learned, plain = (place(uavs, name).throughput_bps[0] for name in ("grnn-bat", "sampling"))
        gains.append(learned / plain - 1)
    assert np.mean(gains) > 0.005 and min(gains) > -0.01
