"""Compare chains with plain ngspice transients: `python -m scripts.check_chain`, some minutes.

The rectifier's current comes from transients with its output held. The converter is then switched
on that, with its control in the circuit.
"""

import argparse

import numpy as np
from scipy.interpolate import CubicSpline

import cosim
from link.units import dbm_to_w
from tests.cosim.converters.plain_switched import plain_held_a, plain_switched

SWITCHED_DBM = {
    "boost": (-30, -23, -20, -16, -13.2, -12, -6, 8),
    "timer": (-30, -20, -18, -12),
}
SAMPLED_DBM = (-30, -20, -10)
_PERIODS = 30


def switched(converter: str, powers_dbm: list[float]) -> None:
    harvest = cosim.harvester("tg-dickson", converter=converter, highest_dbm=10, jobs=1)
    period_s = harvest.settings["period_s"]
    for dbm in powers_dbm:
        input_w = float(dbm_to_w(dbm))
        # The model only sizes the bench: where the input starts, and how long a pulse may take.
        near_v, rectified_w = float(harvest.rectifier_v(input_w)), harvest.rectifier_w(input_w)
        volts = near_v * np.array([0.85, 0.95, 1.05, 1.15])
        amps = [plain_held_a("tg-dickson", dbm, held_v) for held_v in volts]
        apart = 1.0
        if converter == "boost" and rectified_w > 1e-8:
            line_w = near_v**2 * harvest.settings["design_w"] / harvest.settings["design_v"] ** 2
            apart = float(line_w / rectified_w)
        stop_s = period_s * (_PERIODS * min(apart, 1) if apart < 6 else 5 * apart)
        mean_v, plain_w = plain_switched(
            harvest.settings, volts, amps, start_v=near_v, stop_s=stop_s, counted_s=0.7 * stop_s
        )
        net_w = float(harvest.net_power_w(input_w))
        print(
            f"{converter} {dbm:6g} dBm: {1e6 * net_w:9.4f} µW at {near_v:.4f} V, plain "
            f"{1e6 * plain_w:9.4f} µW at {mean_v:.4f} V: {net_w / plain_w - 1:+.2%}, "
            f"{1e9 * (net_w - plain_w):+.0f} nW",
            flush=True,
        )


def sampled(name: str, powers_dbm: list[float]) -> None:
    for dbm in powers_dbm:
        input_w, open_v = float(dbm_to_w(dbm)), None
        for share in (0.5, 0.8):
            harvest = cosim.harvester(name, converter=1, voc_share=share, highest_dbm=-10, jobs=1)
            if open_v is None:
                volts = float(harvest.rectifier_v(input_w)) / share * np.array([0.95, 1, 1.05])
                amps = [plain_held_a(name, dbm, held_v, 3000) for held_v in volts]
                open_v = CubicSpline(amps[::-1], volts[::-1])(0)
            plain_w = share * open_v * plain_held_a(name, dbm, share * open_v, 3000)
            found_w = float(harvest(input_w))
            print(
                f"{name} at {share:.0%}, {dbm:4g} dBm: {1e6 * found_w:8.4f} µW, plain "
                f"{1e6 * plain_w:8.4f} µW: {found_w / plain_w - 1:+.2%}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dbm", type=float, nargs="+", help="other powers than the usual ones")
    parser.add_argument("checks", nargs="*", default=[*SWITCHED_DBM, "doubler"])
    arguments = parser.parse_args()
    for check in arguments.checks:
        if check in SWITCHED_DBM:
            switched(check, arguments.dbm or list(SWITCHED_DBM[check]))
        else:
            sampled(check, arguments.dbm or list(SAMPLED_DBM))
