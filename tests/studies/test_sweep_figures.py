import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

import cosim
from cosim.plot.sweeps import grid_chart
from link.units import dbm_to_w
from studies.frame.figures import drawn
from studies.frame.run import start_run
from studies.sweep import findings
from studies.sweep.report import circuit_picture


def test_the_text_and_the_figure_start_over_stress_at_the_exact_power():
    keys = {"harvester.efficiency": 0.5, "relay": {"antennas": 1, "rician_k": 0}}
    analysis = cosim.analyse_sweep(cosim.Scenario().with_overrides(keys), blocks=0)
    samples = {"input_w": dbm_to_w(np.array([-60, 40])), "stress": np.array([0.5, 1.5])}
    harvester = dataclasses.replace(analysis.harvester, samples=samples)
    analysis = dataclasses.replace(analysis, harvester=harvester)
    # A Rayleigh gain passes ln 100 in 1 % of blocks, and the stress passes 1 at -10 dBm.
    exact_dbm = -10 - 10 * np.log10(np.log(100))
    assert f"from a mean input of {exact_dbm:.1f} dBm" in next(findings.limits(analysis))
    (shade,) = drawn(cosim.plot.sweep, analysis).axes[0].patches
    assert shade.get_x() == pytest.approx(exact_dbm, abs=1e-3)


def test_a_maps_contours_show_on_any_colour_and_the_bar_names_them():
    x, y = np.mgrid[:10, :10].reshape(2, -1)
    outage = 10 ** (-0.7 * x)
    frame = pd.DataFrame({"x": x, "y": y, "outage_far": outage, "outage_near": outage})
    axes, bar = drawn(
        cosim.plot.chart, grid_chart(frame, ("x", "y"), {"outage_far": "Outage"})
    ).axes
    (contours,) = [one for one in axes.collections if isinstance(one, ContourSet)]
    assert not axes.texts
    assert contours.get_edgecolor()[[0, -1], 0].tolist() == [0, 1]  # On yellow, and on blue.
    assert [line.get_ydata()[0] for line in bar.lines] == pytest.approx(10.0**contours.levels)


def test_only_a_built_in_circuit_gets_a_schematic(tmp_path):
    made = cosim.harvester(efficiency=0.5)
    with start_run("sweep", tmp_path) as run:
        for keys in ({"harvester.efficiency": 0.5}, {"harvester.circuit": "own.cir"}):
            assert circuit_picture(cosim.Scenario().with_overrides(keys), made, run) is None
        built_in = cosim.Scenario().with_overrides({"harvester.parameters.q": 37})
        assert "Q of 37" in circuit_picture(built_in, made, run).caption


def test_a_sensor_that_never_sends_is_drawn():
    keys = {"system": "sensor", "harvester.efficiency": 0.5, "sweep.input_dbm": "-70,-60"}
    analysis = cosim.analyse_sweep(cosim.Scenario().with_overrides(keys), targets=[0.1])
    assert analysis.outage.first_packet_s.isna().all()
    assert [axes.get_ylim() for axes in drawn(cosim.plot.metrics, analysis).axes] == [(0, 1)] * 2
