"""The harvest against power, bandwidth and the number of tones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import cosim
from cosim.plot.axes import shared_legend
from link.units import to_db
from link.waveforms.envelopes import Envelope
from netlists.builtin import BUILT_IN
from studies.circuits.waveform_report import METHOD, envelope_figure
from studies.frame.claims import Claim, judged
from studies.frame.figures import new_figure
from studies.frame.report import Report, quantity
from studies.frame.run import Run

_CIRCUITS = ("doubler", "tg-dickson", "cross-coupled")
_SLOW_HZ, _LARGE_F = 20e3, 1e-5
_KINDS = ("two-tone", "multisine", "ofdm", "spatial", "single-carrier")


def _signal(kind: str, bandwidth_hz: float, seed: int) -> Envelope:
    return cosim.waveform(kind, bandwidth_hz=bandwidth_hz, seed=0 if kind == "two-tone" else seed)


def _harvest(run: Run, name: str, signals: Sequence[Envelope], **conditions: Any) -> pd.DataFrame:
    runner, conditions = run.runner, {"load_ohm": BUILT_IN[name].load_ohm} | conditions
    frame = cosim.harvest_waveform(
        name, signals, frequency_hz=900e6, **conditions,
        jobs=runner.jobs, cache=runner.cache, progress=runner.progress,
    )  # fmt: skip
    return frame.assign(circuit=name)


def against_power(run: Run, report: Report, quick: bool, seed: int) -> None:
    signals = [_signal(kind, _SLOW_HZ, seed) for kind in _KINDS[: 3 if quick else None]]
    report.section("The waveforms", envelope_figure(run, signals), METHOD)
    names = _CIRCUITS[: 1 if quick else None]
    powers = "-30:-11:3" if quick else "-30:-6:1.5"
    frames = [_harvest(run, n, signals, input_dbm=powers, output_f=[0, _LARGE_F]) for n in names]
    run.csv("gain.csv", frame := pd.concat(frames))
    figure, axes = new_figure(2, len(names), row_height_in=2.2)
    for panel, (_, rows) in zip(
        axes, frame.groupby(["circuit", "output_f"], sort=False), strict=True
    ):
        for label, curve in rows.groupby("waveform", sort=False):
            panel.plot(curve["input_dbm"], curve["gain_db"], label=label)
        panel.axhline(0, color="0.3", linestyle=":", linewidth=0.8)
        speed = "faster" if rows["output_f"].iloc[0] else "slower"
        panel.set_title(f"{rows['circuit'].iloc[0]}: {speed} than the filter")
        panel.set(xlabel="Mean available power (dBm)", ylabel="Gain over a tone (dB)")
    figure.legend(handles=axes[0].lines[: len(signals)], loc="outside upper center", ncols=3)
    caption = (
        f"Waveforms {quantity(_SLOW_HZ, 'Hz')} wide at 900 MHz, into the load that each rectifier "
        f"is matched for: with its own capacitor, and with {quantity(_LARGE_F, 'F')} added."
    )
    if unchecked := int((frame["method"] == "unchecked").sum()):
        caption += f" At {unchecked} points no replay was possible, and I(P, V) is unchecked."
    report.section(
        "Peaks against power",
        "An output that follows the envelope gains from peaks where efficiency still rises with "
        "power, and loses where it falls. A steady output, as at a converter, also feeds the "
        "rectifier's leakage through every trough.",
        run.figure("gain", figure, caption),
    )


def against_bandwidth(run: Run, report: Report, quick: bool, seed: int) -> None:
    widths_hz = np.geomspace(2e4, 2e8, 5 if quick else 17)
    kinds = _KINDS[: 2 if quick else 3]
    signals = [_signal(kind, width_hz, seed) for kind in kinds for width_hz in widths_hz]
    frame = _harvest(run, "doubler", signals, input_dbm=-20)
    run.csv("bandwidth.csv", frame := frame.assign(bandwidth_hz=np.tile(widths_hz, len(kinds))))
    figure, (panel,) = new_figure()
    for index, (label, rows) in enumerate(frame.groupby("waveform", sort=False)):
        colour, replaced = f"C{index}", rows[rows["method"] == "transient"]
        panel.semilogx(
            rows["bandwidth_hz"], rows["gain_db"], color=colour, linestyle="-", label=label
        )
        alone_db = to_db(rows["surface_w"] / rows["tone_w"])
        panel.plot(rows["bandwidth_hz"], alone_db, color=colour, linestyle=":")
        panel.plot(replaced["bandwidth_hz"], replaced["gain_db"], "o", color=colour, markersize=3)
    panel.set(xlabel="Bandwidth (Hz)", ylabel="Gain over a tone (dB)")
    panel.legend()
    caption = (
        "The doubler at -20 dBm. The dotted lines are by I(P, V) alone, and the dots mark where a "
        "transient took its place."
    )
    wide = frame[frame["method"] == "transient"].groupby("waveform", sort=False)["bandwidth_hz"]
    report.section(
        "From slow to too wide",
        "The harvest first changes where the envelope outruns the output filter, whose time "
        f"constant is {quantity(frame['time_constant_s'].median(), 's')}, and again where it "
        "outruns the match.",
        [f"{name}: a transient from {quantity(hz, 'Hz')}" for name, hz in wide.min().items()],
        run.figure("bandwidth", figure, caption),
    )


def against_tones(run: Run, report: Report, quick: bool) -> None:
    counts = [2, 8] if quick else [2, 4, 8, 16, 32]
    signals = [cosim.waveform("multisine", tones=n, bandwidth_hz=1e5) for n in counts]
    loads_ohm = np.geomspace(1e4, 1e6, 3 if quick else 9)
    name = "doubler" if quick else "tg-dickson"
    frame = _harvest(run, name, signals, input_dbm=-25, load_ohm=loads_ohm, output_f=_LARGE_F)
    run.csv("tones.csv", frame)
    figure, (panel,) = new_figure()
    tone = frame.drop_duplicates("load_ohm")
    panel.semilogx(tone["load_ohm"], 1e6 * tone["tone_w"], color="0.2", label="tone")
    for label, rows in frame.groupby("waveform", sort=False):
        panel.plot(rows["load_ohm"], 1e6 * rows["output_w"], label=label)
    panel.set(xlabel="Load (Ω)", ylabel="Output (µW)")
    shared_legend(figure, [panel])
    best = frame.iloc[frame["output_w"].argmax()]
    report.section(
        "Multisines and the load",
        f"With each at its best load, the best multisine ({best['waveform']}) gives "
        f"{to_db(best['output_w'] / frame['tone_w'].max()):+.1f} dB over a tone.",
        run.figure("tones", figure, f"{name} at -25 dBm, with a steady output."),
    )


def small_signal_claims(run: Run, seed: int) -> list[Claim]:
    """E|x|⁴ is (2N² + 1) / 3N for N aligned tones, and 2 - 1/N for QPSK on N subcarriers."""
    theory = {"two-tone": 1.5, "multisine": 129 / 24, "ofdm": 2 - 1 / 64}
    signals = [_signal(kind, _SLOW_HZ, seed) for kind in theory]
    frame = _harvest(run, "doubler", signals, input_dbm=[-55, -12], output_f=0)
    return [
        judged(
            f"Gain over a tone at {row.input_dbm:g} dBm: {row.waveform}",
            paper=float(to_db(moment)),
            measured=float(row.gain_db),  # type: ignore[arg-type]
            unit="dB",
            within=0.2,
            better="higher",
            note="The doubler, with an envelope slower than its filter.",
        )
        for moment, row in zip(np.repeat(list(theory.values()), 2), frame.itertuples(), strict=True)
    ]
