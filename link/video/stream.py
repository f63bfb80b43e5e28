"""A clip as H.264 in packets: encoding it, losing some, and decoding what is left."""

import contextlib
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count, require_within
from link.errors import InputError
from link.video.clips import Clip
from link.video.support import av

RTP_BYTES = 12
START_CODE = b"\x00\x00\x01"
_SLICES, _PARAMETER_SETS = (1, 5), (7, 8)
GREY = 128


@dataclass(frozen=True)
class Stream:
    """Each packet is one slice, which decodes without its neighbours."""

    source: Clip
    parameter_sets: tuple[bytes, ...]
    """What a session's description carries. They are never lost."""
    packets: tuple[bytes, ...]
    frame_of_packet: NDArray[np.int64]

    @property
    def bit_rate_bps(self) -> float:
        """Of the UDP payload, with its RTP headers."""
        size = sum(RTP_BYTES + len(packet) for packet in self.packets)
        return float(8 * size * self.source.frames_per_s / len(self.source.planes))


def encode(
    clip: Clip, *, bit_rate_bps: float = 500e3, packet_bytes: int = 1000, key_every_s: float = 1.0
) -> Stream:
    """Encode a clip with x264 as a live camera would, and cut it into packets.

    There are no B frames, and the rate is held over a buffer of half a second. Parameter sets
    travel in the session's description, and are never lost.

    Parameters
    ----------
    clip : Clip
        The video.
    bit_rate_bps : float, default 500e3
        The rate of the UDP payload, which includes 12 bytes of RTP header in each packet.
    packet_bytes : int, default 1000
        The most that a packet holds, unless one macroblock is larger. Each packet is one slice.
    key_every_s : float, default 1
        The time between key frames.

    Returns
    -------
    Stream
    """
    require_within(20e3, 100e6, bit_rate_bps=bit_rate_bps)
    require_count(65_507, 200, packet_bytes=packet_bytes)
    require_within(0, 3600, key_every_s=key_every_s)
    # Each frame ends in a packet that is half full on average.
    headers_bps = RTP_BYTES * (bit_rate_bps / packet_bytes + 4 * float(clip.frames_per_s))
    video_kbps = int((bit_rate_bps - headers_bps) / 1e3)
    if video_kbps < 2:
        raise InputError(
            f"at {float(clip.frames_per_s):g} frames a second, RTP headers use up a bit_rate_bps "
            f"of {bit_rate_bps:g}"
        )
    settings = {
        "bitrate": video_kbps,
        "vbv-maxrate": video_kbps,
        "vbv-bufsize": video_kbps // 2,
        "slice-max-size": packet_bytes - RTP_BYTES,
        "keyint": max(1, round(key_every_s * clip.frames_per_s)),
        "scenecut": 0,
        "threads": 1,
        "cpu-independent": 1,
    }
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = clip.luma.shape[1:]
    encoder.pix_fmt = "yuv420p"
    encoder.framerate, encoder.time_base = clip.frames_per_s, Fraction(1, clip.frames_per_s)
    x264 = ":".join(f"{name}={value}" for name, value in settings.items())
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "x264-params": x264}
    coded = []
    for index in range(len(clip.planes)):
        frame = clip.frame(index)
        frame.pts = index
        coded += encoder.encode(frame)
    units = [
        (index, unit[0] & 0x1F, unit.rstrip(b"\x00"))
        for index, picture in enumerate(coded + encoder.encode(None))
        for unit in bytes(picture).split(START_CODE)[1:]
    ]
    frames, slices = zip(*[(i, unit) for i, kind, unit in units if kind in _SLICES], strict=True)
    sets = dict.fromkeys(unit for _, kind, unit in units if kind in _PARAMETER_SETS)
    return Stream(clip, tuple(sets), slices, np.array(frames))


def draw_losses(stream: Stream, loss: ArrayLike, *, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Which packets are lost. `loss` is one probability, or a history that spans the clip.

    From equal generators, a higher probability loses the same packets and more.
    """
    history = np.atleast_1d(np.asarray(loss, dtype=float))
    if history.ndim != 1 or not history.size or not np.all((history >= 0) & (history <= 1)):
        raise InputError(f"loss must be a probability or a list of them, got {loss!s}")
    # A frame takes the mean of the history over its own span, whichever of the two is finer.
    edges = np.linspace(0, len(history), len(stream.source.planes) + 1)
    total = np.interp(edges, np.arange(len(history) + 1), np.r_[0, np.cumsum(history)])
    per_frame = np.diff(total) / np.diff(edges)
    return rng.random(len(stream.packets)) < per_frame[stream.frame_of_packet]


def decode(stream: Stream, lost: ArrayLike) -> tuple[Clip, NDArray[np.bool_]]:
    """What a viewer sees without the `lost` packets, frame for frame, and which frames froze.

    The decoder conceals missing slices. Where it gives no frame the last one stays on the screen,
    which is grey at first.
    """
    arrived = ~np.asarray(lost, dtype=bool)
    if arrived.shape != stream.frame_of_packet.shape:
        raise InputError(f"lost must have an entry for each of {len(stream.packets)} packets")
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    decoder.extradata = b"".join(START_CODE + unit for unit in stream.parameter_sets)
    decoder.options = {"flags": "+low_delay+output_corrupt", "flags2": "+showall"}
    planes = np.full_like(stream.source.planes, GREY)
    frozen = np.ones(len(planes), dtype=bool)
    for index in range(len(planes)):
        planes[index] = planes[max(index - 1, 0)]
        kept = np.flatnonzero(arrived & (stream.frame_of_packet == index))
        if not kept.size:
            continue
        with contextlib.suppress(av.InvalidDataError):
            data = b"".join(START_CODE + stream.packets[i] for i in kept)
            for frame in decoder.decode(av.Packet(data)):
                planes[index], frozen[index] = frame.to_ndarray(), False
    return replace(stream.source, planes=planes), frozen
