"""A user's recording as interference or noise, brought to the link's band."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from cosim.errors import INPUT_ERRORS, InputError
from cosim.links.keys import AnyCase, Choice, Decibels
from cosim.recordings import read_recording, recording_files
from cosim.scenarios.reading import KeyProblem
from link.channels.interference import Interference
from link.waveforms.pulses import RootRaisedCosine
from link.waveforms.resampling import resample


class InterferenceSection(Choice):
    """A recording as interference or as the noise.

    It is resampled to the link's rate, and played from a random place in each trial. A flat link
    without `symbol_rate_hz` takes it sample for sample. Intervals hold for this one recording.
    """

    only_with: ClassVar = {
        "sir_db": ("added",),
        **dict.fromkeys(("recording", "offset_hz"), ("added", "noise")),
    }
    implied_by: ClassVar = dict.fromkeys(only_with, "added")

    model: Annotated[Literal["none", "added", "noise"], AnyCase] = "none"
    """``"added"`` adds the recording to the Gaussian noise at `sir_db`, and is implied by the other
    keys. ``"noise"`` scales it to N0, in place of the Gaussian noise.
    """
    recording: str | None = None
    """A SigMF recording of one channel."""
    sir_db: Decibels = 10.0
    """The ratio of the mean signal and interference powers at an antenna, within the receiver's
    band and over the whole recording, silences included.
    """
    offset_hz: float = 0.0
    """How far the recording's centre lies above the link's."""

    @model_validator(mode="after")
    def _has_a_recording(self) -> Self:
        if self.model != "none" and self.recording is None:
            raise KeyProblem("recording", "must name a SigMF recording")
        return self

    def load(
        self, sample_rate_hz: float | None, pulse: RootRaisedCosine | None = None
    ) -> tuple[Interference | None, tuple[Path, ...]]:
        """The recording as a receiver at this rate, with this matched filter, hears it."""
        if self.recording is None:
            return None, ()
        samples, rate_hz, *_ = read_recording(self.recording)
        if samples.ndim > 1:
            raise InputError(f"{self.recording} has {len(samples)} channels: interference has one")
        if rate_hz is None and self.offset_hz:
            raise InputError(f"{self.recording} gives no core:sample_rate, which offset_hz needs")
        if rate_hz is not None:
            own_hz = sample_rate_hz or rate_hz
            if abs(self.offset_hz) >= (rate_hz + own_hz) / 2:
                raise InputError("interference.offset_hz puts the whole recording outside the band")
            if self.offset_hz:
                # Shifted at a rate that holds both bands, so that nothing wraps around.
                wide_hz = rate_hz * np.ceil(1 + 2 * abs(self.offset_hz) / rate_hz)
                samples, rate_hz = resample(samples, rate_hz, wide_hz), wide_hz
                turns = self.offset_hz / rate_hz * np.arange(samples.size)
                samples = samples * np.exp(2j * np.pi * turns).astype(np.complex64)
            samples = resample(samples, rate_hz, own_hz)
        try:
            heard = pulse.match(samples) if pulse else samples
            interference = Interference(heard, self.sir_db if self.model == "added" else None)
        except INPUT_ERRORS as error:
            raise InputError(f"{self.recording}: {error}") from None
        return interference, recording_files(self.recording)
