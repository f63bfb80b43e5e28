"""How far a received frame is from its source. Every measure takes 8-bit luma."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.fft import dctn

from link.errors import InputError
from link.video.clips import Clip, Pixels
from link.video.stream import Stream, decode, draw_losses
from link.video.support import skimage

PERFECT_PSNR_DB = 100.0
# MPEG's default matrix for intra blocks (ISO/IEC 13818-2): the inverse of the eye's sensitivity.
QUANTISER = np.array(
    [
        [8, 16, 19, 22, 26, 27, 29, 34],
        [16, 16, 22, 24, 27, 29, 34, 37],
        [19, 22, 26, 27, 29, 34, 34, 38],
        [22, 22, 26, 27, 29, 34, 37, 40],
        [22, 26, 27, 29, 32, 35, 40, 48],
        [26, 27, 29, 32, 35, 40, 48, 58],
        [26, 27, 29, 34, 38, 46, 56, 69],
        [27, 29, 35, 38, 46, 56, 69, 83],
    ],
    dtype=np.float32,
)


def _require_alike(source: Pixels, received: Pixels) -> None:
    if source.ndim != 2 or source.shape != received.shape:
        raise InputError(
            f"frames must have one (height, width), got {source.shape} and {received.shape}"
        )


def psnr_db(source: Pixels, received: Pixels) -> float:
    """Peak signal-to-noise ratio, held at `PERFECT_PSNR_DB` so that a mean stays finite."""
    _require_alike(source, received)
    error = np.mean(np.square(source.astype(float) - received)) / 255**2
    return float(-10 * np.log10(max(error, 10 ** (-PERFECT_PSNR_DB / 10))))


def ssim(source: Pixels, received: Pixels) -> float:
    """Structural similarity with the window of Wang et al., IEEE Trans. Image Process. 13, 2004."""
    _require_alike(source, received)
    return float(
        skimage.metrics.structural_similarity(
            source.astype(np.float32),
            received.astype(np.float32),
            data_range=255,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
    )


def _contrast(luma: Pixels) -> NDArray[np.float32]:
    """The local contrast of each coefficient of each whole 8 × 8 block."""
    rows, columns = luma.shape[0] // 8, luma.shape[1] // 8
    blocks = luma[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).swapaxes(1, 2)
    coefficients = dctn(blocks.astype(np.float32), axes=(2, 3), norm="ortho")
    dc = np.maximum(coefficients[..., :1, :1], 1e-6)
    return coefficients * ((dc / 1024) ** 0.65 / dc)


def vqm(source: Pixels, received: Pixels) -> float:
    """Give F. Xiao's DCT-based measure (Stanford EE392J, 2000) for still frames. Zero is perfect.

    Each 8 × 8 block's DCT becomes a local contrast, c = DCT · (DC / 1024)^0.65 / DC. With d = abs(c
    − c′) / Q, where Q is MPEG's intra quantiser matrix, VQM = 1000 (mean d + 0.005 max d).

    Tools differ in its scale. The OpenCV program cpp-image-quality has the same contrast, quantiser
    and weights, but divides the mean by 3 and multiplies the result by 10. MSU VQMT's scale has not
    been checked. Compare it between runs, and not with published values.
    """
    _require_alike(source, received)
    noticed = np.abs(_contrast(source) - _contrast(received)) / QUANTISER
    return float(1000 * (noticed.mean() + 0.005 * noticed.max()))


@dataclass(frozen=True)
class Reception:
    """A clip as it was seen, and arrays with an entry for each of its frames."""

    clip: Clip
    packets: NDArray[np.int64]
    lost_packets: NDArray[np.int64]
    frozen: NDArray[np.bool_]
    psnr_db: NDArray[np.float64]
    ssim: NDArray[np.float64]
    vqm: NDArray[np.float64]


def receive(stream: Stream, loss: ArrayLike, *, rng: np.random.Generator) -> Reception:
    """Lose packets independently, decode the rest, and measure each frame against the source.

    FFmpeg conceals missing slices. Where it gives no frame, the last one stays on the screen, grey
    at first, so frame k is always compared with frame k. After a key frame is lost whole, it also
    withholds the next few frames. The same seed gives the same frames with the same PyAV.

    Parameters
    ----------
    stream : Stream
        The result of `link.video.stream.encode`.
    loss : float or array_like
        The probability of losing a packet, or a history of it that is stretched to the clip's
        length. From equal generators, a higher probability loses the same packets and more, so two
        placements differ by their loss and not by luck.
    rng : numpy.random.Generator
        The source of the random draws.

    Returns
    -------
    Reception
        The `clip` as seen and, for each frame, `packets`, `lost_packets`, `frozen`, `psnr_db`,
        `ssim` and `vqm`. The measures compare the luma with the clip before encoding, so they
        include the codec's own error. PSNR is capped at 100 dB.

    Notes
    -----
    ``python -m benchmarks video`` gives these means for the default clip at 500 kbit/s::

        Loss   PSNR (dB)  SSIM   VQM   Frozen frames
        0      41.8       0.980  0.07  0
        1 %    37.4       0.967  0.14  0
        10 %   27.2       0.881  0.46  0
        50 %   18.0       0.651  0.93  14 %
    """
    lost = draw_losses(stream, loss, rng=rng)
    seen, frozen = decode(stream, lost)
    pairs = list(zip(stream.source.luma, seen.luma, strict=True))
    return Reception(
        seen,
        np.bincount(stream.frame_of_packet),
        np.bincount(stream.frame_of_packet[lost], minlength=len(pairs)),
        frozen,
        *(np.array([measure(*pair) for pair in pairs]) for measure in (psnr_db, ssim, vqm)),
    )
