"""Clips to send: one that is rendered here, or a user's own."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from link.checks import require_count, require_within
from link.errors import InputError
from link.video.support import av, skimage

Pixels = NDArray[np.uint8]
MOST_PIXELS = 500_000_000
LEAST_SIDE_PX = 16


@dataclass(frozen=True)
class Clip:
    planes: Pixels
    """YUV 4:2:0, of shape (frames, 1.5 × height, width): the luma, then both chroma planes."""
    frames_per_s: Fraction

    @property
    def luma(self) -> Pixels:
        """Shape (frames, height, width)."""
        return self.planes[:, : self.planes.shape[1] * 2 // 3]

    def frame(self, index: int) -> av.VideoFrame:
        return av.VideoFrame.from_ndarray(self.planes[index], format="yuv420p")

    def rgb(self, index: int) -> Pixels:
        """One frame for display, of shape (height, width, 3)."""
        return np.asarray(self.frame(index).to_ndarray(format="rgb24"), np.uint8)


def _from_rgb(pictures: Iterable[NDArray], frames_per_s: Fraction) -> Clip:
    frames = (av.VideoFrame.from_ndarray(np.ascontiguousarray(p), format="rgb24") for p in pictures)
    return Clip(np.stack([frame.to_ndarray(format="yuv420p") for frame in frames]), frames_per_s)


def flight_clip(seconds: float = 5.0) -> Clip:
    """Render a test clip, in which a camera circles, banks and zooms over a photograph.

    The photograph (Rachel Michetti, CC0) is installed with scikit-image, so nothing is downloaded.

    Parameters
    ----------
    seconds : float, default 5
        The clip's length, up to 120.

    Returns
    -------
    Clip
        352 × 288 pixels, at 25 frames a second.
    """
    require_within(0.04, 120, seconds=seconds)
    photograph = skimage.data.coffee().astype(np.float32)
    transform = skimage.transform.SimilarityTransform

    def view(time_s: float) -> NDArray:
        sway = np.sin(2 * np.pi * time_s / np.array([7.0, 3.1, 4.3, 5.3]))
        camera = transform(translation=(-176, -144)) + transform(
            scale=0.95 + 0.1 * sway[3],
            rotation=0.08 * sway[2],
            translation=(300 + 100 * sway[0], 200 + 25 * sway[1]),
        )
        seen = skimage.transform.warp(photograph, camera, output_shape=(288, 352), order=1)
        return np.rint(seen).astype(np.uint8)

    return _from_rgb(map(view, np.arange(round(25 * seconds)) / 25), Fraction(25))


def read_clip(path: Path | str, *, seconds: float = 10.0, longest_px: int = 352) -> Clip:
    """Read the start of any video file that FFmpeg can decode.

    A playlist is refused, and so are more than 500 million pixels in all.

    Parameters
    ----------
    path : str or Path
        The file.
    seconds : float, default 10
        How much of it to read.
    longest_px : int, default 352
        The picture is reduced until neither side is longer than this.

    Returns
    -------
    Clip
        Upright, with square pixels, even sides and a constant frame rate.
    """
    require_within(0.04, 3600, seconds=seconds)
    require_count(4096, LEAST_SIDE_PX, longest_px=longest_px)
    try:
        # With no protocol allowed, a playlist cannot lead to another file or to the network.
        with (
            Path(path).open("rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as source,
        ):
            return _decode(source, seconds, longest_px)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path} cannot be read as a video: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _paced(
    first: av.VideoFrame, rest: Iterable[av.VideoFrame], rate: Fraction
) -> Iterator[av.VideoFrame]:
    """The frame on the screen at each tick of `rate`: a phone's clip has no constant rate."""

    def tick(frame: av.VideoFrame) -> Fraction:
        # Decoding times first: AVI with B frames has its presentation times out of order.
        stamp = frame.pts if frame.dts is None else frame.dts
        return (stamp or 0) * (frame.time_base or 0) * rate

    shown, ticks = first, 0
    for frame in rest:
        due = max(round(tick(frame) - tick(first)), ticks + (frame.dts is None))
        yield from itertools.repeat(shown, due - ticks)
        shown, ticks = frame, due
    yield shown


def _decode(source: av.container.InputContainer, seconds: float, longest_px: int) -> Clip:
    streams = source.streams.video
    frames = source.decode(streams[0]) if streams else iter(())
    first = next(frames, None)
    if first is None:
        raise InputError("there is no picture in it")
    rate = Fraction(float(streams[0].guessed_rate or 25)).limit_denominator(1001)
    count = math.ceil(seconds * rate)
    shown = first.width * float(streams[0].sample_aspect_ratio or 1), first.height
    scale = min(1, longest_px / max(shown))
    width, height = (2 * int(side * scale / 2 + 1e-9) for side in shown)
    if min(width, height) < LEAST_SIDE_PX:
        raise InputError(f"{width} × {height} pixels is too small: {LEAST_SIDE_PX} is the least")
    if count * width * height > MOST_PIXELS:
        raise InputError(f"{seconds:g} s at {width} × {height} is over {MOST_PIXELS:,} pixels")
    pictures = (
        frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
        for frame in itertools.islice(_paced(first, frames, rate), count)
    )
    return _from_rgb((np.rot90(p, round(first.rotation / 90)) for p in pictures), rate)
