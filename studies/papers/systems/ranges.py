"""How a real rectifier shortens a system's range."""

from collections.abc import Iterator

import numpy as np

import cosim
from link.units import w_to_dbm
from studies.papers.systems.plan import FACTORY, IDEAL, Plan, Row, row

_TARGET = 0.1


def _assumed(rf_w: np.ndarray) -> np.ndarray:
    """The efficiency of (p + 41) % at p dBm that Ambient IoT papers take, held above -10 dBm."""
    return rf_w * np.clip(w_to_dbm(np.maximum(rf_w, 1e-30)) + 41, 0, 31) / 100


def surface(plan: Plan) -> Iterator[Row]:
    for elements in (16,) if plan.quick else (16, 64):
        scenario, model = plan.model(surface={"elements": elements})
        needed_dbm = [
            model.search(h, "node").window_dbm(_TARGET)[0] for h in plan.harvesters.values()
        ]
        ranges_m = dict(zip(plan.harvesters, scenario.range_m(np.array(needed_dbm)), strict=True))
        yield row(
            "surface", f"Range from {elements} elements for 1 µW, 90 % of the time (m)", ranges_m
        )


def factory(plan: Plan) -> Iterator[Row]:
    """The Ambient IoT factory, where the ideal harvester is the papers' own."""
    harvesters = {**plan.harvesters, IDEAL: cosim.as_harvester(_assumed)}
    _, tag = plan.model(**FACTORY)
    steady = {name: tag.ranges(one).set_index("event").range_m for name, one in harvesters.items()}
    for event, figure in (("power", "has 1 µW"), ("downlink", "receives"), ("reply", "is heard")):
        yield row(
            "backscatter",
            f"Range at which it {figure} (m)",
            {k: v[event] for k, v in steady.items()},
        )
    covered = {
        name: (tag.coverage(one).outage_read <= 0.5).mean() for name, one in harvesters.items()
    }
    yield row("backscatter", "Share of the hall where half of the reads succeed", covered)

    # The device starts at 5 µJ and stops at 2.5 µJ.
    store = {"capacitance_f": 2.5e-6, "full_v": 3.0, "on_v": 2.0, "empty_v": 2**0.5}
    node = {"packet_j": 2.5e-6, "interval_s": 60, "sleep_power_w": 1e-7}
    path = {"environment": "inf-dh", "margin_db": 7.9, "shadowing_db": 0}
    scenario, sensor = plan.model(source={"eirp_dbm": 39}, sensor=node | path, storage=store)
    needed_dbm = [sensor.search(h, "sensor").window_dbm(_TARGET)[0] for h in harvesters.values()]
    ranges_m = dict(zip(harvesters, scenario.range_m(np.array(needed_dbm)), strict=True))
    yield row("sensor", "Range for 90 % of one report a minute (m)", ranges_m)
    plan.report.section(
        "Ranges",
        "The surface is 2 m from a source of 36 dBm EIRP, with Rayleigh fading on both sides. The "
        "tag and the sensor are in the factory of Kota et al., and their ideal harvester is that "
        "paper's: an efficiency of (p + 41) % at p dBm. The tag has no store. The sensor stores "
        "energy as that paper's first device does, and sleeps on 0.1 µW. The figures are in the "
        "table above.",
    )
