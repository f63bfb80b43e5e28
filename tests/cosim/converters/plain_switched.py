"""The brute-force oracle for a chain: the ngspice program switches the converter, control and all.

Milliseconds of a 900 MHz carrier are out of reach, so the rectifier is its DC current against its
output voltage, from transients of its own. Nothing here is shared with the averaged model.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from netlists.builtin import BUILT_IN
from netlists.converter import Boost, SkippingBoost


def _transient(text, columns):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.cir").write_text(f"{text}\n.end\n")
        Path(folder, ".spiceinit").write_text("set num_threads=1\n")
        command = ["ngspice", "-b", "-r", "waves", "bench.cir"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        raw = Path(folder, "waves").read_bytes().partition(b"Binary:\n")[2]
    return np.frombuffer(raw).reshape(-1, 1 + columns).T


def plain_held_a(name, input_dbm, held_v, cycles=700):
    """The DC current of a built-in rectifier at 900 MHz, into a source of `held_v`."""
    path, period_s = BUILT_IN[name].path, 1 / 900e6
    deck = path.read_text().partition(".include parts/bench.inc")[0]
    time_s, amps = _transient(
        f"""{deck.replace(".include parts/", f".include {path.parent}/parts/")}
Vplain source 0 sin(0 {np.sqrt(0.4 * 10 ** (input_dbm / 10))} 900meg)
Rplain source rf 50
Vheld out 0 {held_v}
.options reltol=1e-6 vntol=1e-9 abstol=1e-13
.save i(vheld)
.tran {period_s / 200} {cycles * period_s} {(cycles - 9) * period_s} {period_s / 200}""",
        1,
    )
    return np.interp((cycles - 8 + np.arange(16_000) / 2000) * period_s, time_s, amps).mean()


def converter_deck(settings):
    """The converter that a harvester's settings describe, and the time between its decisions."""
    if "floor_v" in settings:
        return SkippingBoost.from_settings(settings).text(), settings["tick_s"]
    capacitor = f"Cinput in ref {settings['input_capacitor_f']}\n.ends converter"
    return Boost.from_settings(settings).text().replace(".ends converter", capacitor), settings[
        "period_s"
    ]


def plain_switched(settings, volts, amps, *, start_v, stop_s, counted_s):
    """The mean input voltage and net power into the store, over about the last `counted_s`.

    The rectifier gives `amps` at `volts`. The count runs from one pulse to a later one, if there
    are any, that begins at nearly the same input voltage.
    """
    deck, tick_s = converter_deck(settings)
    fine_v = np.linspace(volts[0], volts[-1], 40)
    points = ",".join(
        f"{v},{a}" for v, a in zip(fine_v, CubicSpline(volts, amps)(fine_v), strict=True)
    )
    time_s, input_v, store_a = _transient(
        f"""{deck}
Brectifier 0 in i=pwl(v(in),{points})
Vstore out 0 {settings["output_v"]}
Xconverter in out 0 converter
.ic v(in)={start_v}
.options reltol=1e-4 trtol=2 chgtol=1e-15 gmin=1e-14 abstol=1e-10
.save v(in) i(vstore)
.tran 1n {stop_s} 0 {min(tick_s / 4, 5e-6)}""",
        2,
    )
    ticks_s = np.arange(0, stop_s, tick_s)
    ticks_s = ticks_s[ticks_s >= stop_s - counted_s] - 1e-8
    before_v = np.interp(ticks_s, time_s, input_v)
    pulsed = (
        np.abs(np.interp(ticks_s + settings["on_s"] * 1.5, time_s, input_v) / before_v - 1) > 5e-3
    )
    if pulsed.sum() > 1:
        ticks_s, before_v = ticks_s[pulsed], before_v[pulsed]
        apart_s = np.subtract.outer(ticks_s, ticks_s)
        miss = np.abs(np.subtract.outer(before_v, before_v)) / np.maximum(apart_s, 1e-12)
        last, first = divmod(
            np.where(apart_s > apart_s.max() / 2, miss, np.inf).argmin(), len(miss)
        )
        ticks_s = ticks_s[[first, last]]
    ends_s = ticks_s[[0, -1]]

    def mean(wave):
        totals = np.interp(ends_s, time_s, cumulative_trapezoid(wave, time_s, initial=0))
        return float(np.diff(totals)[0] / np.diff(ends_s)[0])

    net_w = settings["output_v"] * mean(store_a)
    if "floor_v" in settings and pulsed.sum() > 1:
        # What the input capacitor has gained would have been passed on at the same efficiency.
        given_w = mean(input_v * CubicSpline(volts, amps)(input_v))
        kept_j = (
            settings["input_capacitor_f"] * np.diff(np.interp(ends_s, time_s, input_v) ** 2) / 2
        )
        share = given_w / (given_w - kept_j[0] / np.diff(ends_s)[0])
        net_w = share * (net_w + settings["controller_w"]) - settings["controller_w"]
    return mean(input_v), net_w


def plain_charging(settings, source_v, source_ohm, store_f, store_v, stop_s):
    """Time, the input's voltage and the store's, from an empty input on a linear source."""
    deck, tick_s = converter_deck(settings)
    return _transient(
        f"""{deck}
Vsource source 0 {source_v}
Rsource source in {source_ohm}
Cstore out plate {store_f}
Rstore plate 0 1m
Xconverter in out 0 converter
.ic v(in)=0 v(out)={store_v}
.options reltol=1e-4 trtol=2 chgtol=1e-15 gmin=1e-14 abstol=1e-8
.save v(in) v(out)
.tran 1n {stop_s} 0 {tick_s / 4}""",
        2,
    )
