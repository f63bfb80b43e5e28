"""Known symbols in a real capture: mistuned, with the receiver's DC, and perhaps in segments."""

import contextlib
from dataclasses import dataclass

import numpy as np

from cosim.errors import InputError
from cosim.recordings import Segment
from link.kernels import Samples
from link.receivers.acquisition import Acquired, NotFound, acquire, matched, overlap
from link.receivers.tuning import likely_centres
from link.waveforms.pulses import RootRaisedCosine
from link.waveforms.resampling import resample

_LEAST_SYMBOLS = 64
_SURELY_FOUND_SYMBOLS = 1024


@dataclass(frozen=True)
class Stretch:
    """Known symbols that one segment of a recording holds."""

    segment: Segment
    symbols: slice
    """Which of the known ones."""
    aligned: Samples
    """A sample for each, on the constellation's scale."""
    start: float
    """The first one's place among the recording's samples."""
    offset_per_symbol: float
    match: float


def turn(samples: np.ndarray, cycles_per_step: float) -> np.ndarray:
    """`samples` less a carrier offset."""
    phases = -2 * np.pi * (cycles_per_step * np.arange(len(samples)) % 1)
    return samples * np.exp(1j * phases.astype(samples.real.dtype))


def find_symbols(
    samples: Samples,
    segments: tuple[Segment, ...],
    known: Samples,
    pulse: RootRaisedCosine | None,
    *,
    rate_ratio: float = 1.0,
    margin_symbols: int = 0,
) -> tuple[list[Stretch], list[str]]:
    """Where the `known` symbols are, segment by segment, and a warning if some are not there.

    Each segment has its own delay, carrier offset, gain and DC, since a radio that stops or is
    retuned keeps none of them.

    Parameters
    ----------
    rate_ratio
        The sample rate that `pulse` needs, over the recording's.
    margin_symbols
        How far the known symbols may reach beyond the ends of an unbroken recording.
    """
    step = pulse.samples_per_symbol if pulse else 1
    guard = pulse.span_symbols // 2 if pulse else 0
    margin = margin_symbols * step

    def find(segment: Segment, centre: float) -> Stretch:
        part = samples[segment.start : segment.stop]
        part = part - part.mean()

        def filtered(offset: float) -> Samples:
            centred = resample(turn(part, offset / step * rate_ratio), 1.0, rate_ratio)
            return np.pad(matched(centred, pulse), margin)

        heard, held, skipped = filtered(centre), slice(0, len(known)), 0
        if len(segments) > 1:
            cut = [
                margin + guard * step * is_cut
                for is_cut in (segment.start > 0, segment.stop < len(samples))
            ]
            held, start = overlap(heard, known, step, *cut)
            if held.stop - held.start < _LEAST_SYMBOLS:
                raise NotFound("too few of the known symbols are in it")
            skipped = max(0, start - 2 * step)
        end = None if len(segments) == 1 else skipped + (held.stop - held.start + 4) * step
        found: Acquired = acquire(heard[skipped:end], known[held], step, dc_offset=-centre)
        if pulse:  # The filter was off the carrier by that offset, so it runs again without it.
            centre += found.offset_per_symbol
            found = acquire(filtered(centre)[skipped:end], known[held], step, dc_offset=-centre)
        start_sample = segment.start + (found.start + skipped - margin) / rate_ratio
        offset = centre + found.offset_per_symbol
        return Stretch(segment, held, found.symbols, start_sample, offset, found.match)

    stretches, missed = [], []
    for segment in segments:
        tries = []
        part = samples[segment.start : segment.stop]
        for centre in likely_centres(part - part.mean(), step / rate_ratio):
            with contextlib.suppress(NotFound):
                tries.append(find(segment, centre))
        if tries:
            stretches.append(max(tries, key=lambda stretch: stretch.match))
        elif len(part) * rate_ratio > _SURELY_FOUND_SYMBOLS * step:
            missed.append(segment)
    if not stretches:
        raise InputError(
            "the known symbols were not found in it: check the modulation, the pulse, the symbol "
            "rate, and that I and Q are not swapped"
        )
    for segment in missed:
        if stretches[0].start < segment.start < stretches[-1].start:
            raise InputError(
                f"the known symbols were found before and after its segment from sample "
                f"{segment.start:,}, but not in it"
            )
    is_held = np.zeros(len(known), bool)
    for stretch in stretches:
        is_held[stretch.symbols] = True
    warning = (
        f"The recording is in {len(segments)} segments, for lost samples or retuning, and the "
        f"known symbols were found in {len(stretches)}, each aligned by itself. "
        f"{np.sum(~is_held):,} of the {len(known):,} are in none, or at a cut, and are not counted."
    )
    return stretches, [warning] * (len(segments) > 1)
