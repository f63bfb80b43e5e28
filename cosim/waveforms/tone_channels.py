"""The channel at a multisine's tones: drawn from a profile, read from a table, or given."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.harvesters.base import Array
from cosim.tables import FREQUENCY, SUFFIXES, Choices, Column, read_table, refuse_several_series
from cosim.tables.complex_gains import GAIN_COLUMNS, GAIN_FORMS, complex_gains
from link.channels.multipath import PROFILES, DelayProfile
from link.channels.profiles import TDL_PATHS
from link.checks import require_count
from link.waveforms.multisines import Tones

MOST_TONES, MOST_ANTENNAS = 128, 256
DEFAULT_TONES, DEFAULT_DELAY_SPREAD_S = 8, 100e-9
Channel = str | os.PathLike[str] | DelayProfile | ArrayLike
_FREQUENCY = Column("frequency_hz", "f|freq|frequency", FREQUENCY, signs=r"[kmg]?hz|freq\w*")


def _drawn(
    profile: DelayProfile, offsets_hz: Array, antennas: int, rng: np.random.Generator
) -> Tones:
    paths = profile.frequency_response(offsets_hz)
    gains = rng.normal(0, 0.5**0.5, (antennas, 2 * len(paths))).view(complex)
    if profile.los_power_db is not None:
        gains[:, -1] /= np.abs(gains[:, -1])
    return (gains @ paths).T


def _interpolated(measured_hz: Array, gains: Tones, wanted_hz: Array) -> Tones:
    slack_hz = 1e-6 * np.ptp(wanted_hz)
    if not measured_hz[0] - slack_hz <= wanted_hz[0] < wanted_hz[-1] <= measured_hz[-1] + slack_hz:
        raise InputError(
            f"it runs from {measured_hz[0]:.9g} to {measured_hz[-1]:.9g} Hz, and the tones from "
            f"{wanted_hz[0]:.9g} to {wanted_hz[-1]:.9g} Hz"
        )
    # Without the path's own delay, which turns the phase too fast for straight lines.
    step_hz = np.diff(measured_hz)
    turn = np.angle(np.vdot(gains[:-1], gains[1:])) / np.median(step_hz)
    level = gains * np.exp(-1j * turn * (measured_hz - measured_hz[0]))
    return np.interp(wanted_hz, measured_hz, level) * np.exp(
        1j * turn * (wanted_hz - measured_hz[0])
    )


def _read(path: Path, wanted_hz: Array, choices: Choices) -> Tones:
    labels = {"antenna": "(antenna|tx|port|link)(id|index|no)?"}
    table = read_table(
        path, [*GAIN_COLUMNS, _FREQUENCY], choices, needs=[GAIN_FORMS], labels=labels
    )
    gains, hertz = complex_gains(table), table.values.get("frequency_hz")
    names = (
        table.labels["antenna"].agg(" ".join, axis=1)
        if table.labels
        else pd.Series("", gains.index)
    )
    refuse_several_series(table, hertz, [names], merged_as="antenna")
    parts = [part for _, part in gains.groupby(names, sort=False)]
    if hertz is None:
        if len(set(map(len, parts))) > 1:
            table.refuse("every antenna needs a row for each tone")
        return np.column_stack(parts)
    again = pd.concat([names, hertz], axis=1).duplicated()
    table.refuse_rows({"the frequency has come before, so a column antenna is needed": again})
    try:
        orders = [hertz[part.index].sort_values() for part in parts]
        return np.column_stack(
            [_interpolated(hz.to_numpy(), gains[hz.index].to_numpy(), wanted_hz) for hz in orders]
        )
    except InputError as error:
        table.refuse(str(error))


def tone_channel(
    channel: Channel,
    *,
    frequency_hz: float,
    bandwidth_hz: float,
    tones: int | None,
    antennas: int | None,
    delay_spread_s: float | None,
    choices: Choices,
    rng: np.random.Generator,
) -> Tones:
    """Complex gains (tones, antennas). See `design_multisine` for the arguments."""
    require_count(MOST_TONES, 2, tones=(count := DEFAULT_TONES if tones is None else tones))
    require_count(MOST_ANTENNAS, antennas=(senders := 1 if antennas is None else antennas))
    offsets_hz = bandwidth_hz * np.linspace(-0.5, 0.5, count)
    name = channel.strip().lower().replace("_", "-") if isinstance(channel, str) else ""
    if delay_spread_s is not None and name not in TDL_PATHS:
        raise InputError(f"delay_spread_s goes only with {', '.join(TDL_PATHS)}")
    if name in PROFILES:
        spread_s = DEFAULT_DELAY_SPREAD_S if delay_spread_s is None else delay_spread_s
        channel = DelayProfile.standard(name, spread_s if name in TDL_PATHS else None)
    if name == "flat":
        gains = np.ones((count, senders), complex)
    elif isinstance(channel, DelayProfile):
        gains = _drawn(channel, offsets_hz, senders, rng)
    elif isinstance(channel, str | os.PathLike):
        if Path(channel).suffix.lower() not in SUFFIXES:
            raise InputError(
                f"channel must be flat, {', '.join(PROFILES)} or a table, got {channel}"
            )
        gains = _read(Path(channel), frequency_hz + offsets_hz, choices)
    else:
        gains = np.asarray(channel)
        if gains.dtype.kind not in "iufc" or gains.ndim not in (1, 2) or not gains.size:
            raise InputError(
                f"a channel is complex gains (tones,) or (tones, antennas), got {gains.shape}"
            )
        gains = gains.astype(complex).reshape(len(gains), -1)
    for what, given, found in zip(
        ("tones", "antennas"), (tones, antennas), gains.shape, strict=True
    ):
        if given not in (None, found):
            raise InputError(f"the channel has {found} {what}, and {given} are asked for")
    require_count(MOST_TONES, 2, tones=len(gains))
    if not (np.isfinite(gains).all() and gains.any()):
        raise InputError("a channel's gains must be finite, and not all zero")
    return gains
