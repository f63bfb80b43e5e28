"""A UAV's video under packet loss."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from cosim.errors import InputError
from cosim.plot.axes import GivenAxes, Panels, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    literal,
)

if TYPE_CHECKING:
    from link.video.clips import Clip
    from link.video.quality import Reception

MEASURES = {"psnr_db": "PSNR (dB)", "ssim": "SSIM", "vqm": "VQM (0 is perfect)"}


def _require_receptions(seen: Any) -> None:
    if not isinstance(seen, Mapping) or not seen:
        raise InputError(f"this figure takes a dict of receptions by name, got {seen!r:.60}")
    for each in seen.values():
        require(each, "link.video.quality.receive", "Reception")


def video_quality(seen: "Mapping[str, Reception]", axes: GivenAxes = None) -> Panels:
    """Draw the quality of each frame of a received video, in time.

    Parameters
    ----------
    seen : dict
        What `link.video.quality.receive` returns for each placement of the relay, by name.
    axes : array of matplotlib.axes.Axes, optional
        Three. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        PSNR, SSIM and VQM.
    """
    _require_receptions(seen)
    panels = several(axes, len(MEASURES), across=3, row_height_in=2.5)
    for ax, (name, title) in zip(panels, MEASURES.items(), strict=True):
        for label, each in seen.items():
            time_s = np.arange(len(each.frozen)) / float(each.clip.frames_per_s)
            ax.plot(time_s, getattr(each, name), label=literal(label))
        ax.set(xlabel="Time (s)", ylabel=title)
    legend(panels)
    return panels


def video_frames(
    seen: "Mapping[str, Reception]", axes: GivenAxes = None, *, source: "Clip | None" = None
) -> Panels:
    """Show one frame as each reception saw it: that whose PSNR is the worst reception's median.

    Parameters
    ----------
    seen : dict
        What `link.video.quality.receive` returns for each placement of the relay, by name.
    axes : array of matplotlib.axes.Axes, optional
        One for each reception, and one for `source`. By default those of a new pyplot figure.
    source : Clip, optional
        The clip that was sent, whose frame is then shown first.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    _require_receptions(seen)
    worst = min(seen.values(), key=lambda each: each.psnr_db.mean())
    index = int(np.argsort(worst.psnr_db, kind="stable")[len(worst.psnr_db) // 2])
    pictures = [] if source is None else [(f"Source\nframe {index}", source)]
    pictures += [
        (f"{literal(label)}\n{each.psnr_db[index]:.1f} dB, SSIM {each.ssim[index]:.2f}", each.clip)
        for label, each in seen.items()
    ]
    across, (high, wide) = 2 if len(pictures) in (1, 2, 4) else 3, worst.clip.luma.shape[1:]
    row_in = 7 / across * min(high / wide, 1.2) + 0.55
    panels = several(axes, len(pictures), across=across, row_height_in=row_in)
    for ax, (title, clip) in zip(panels, pictures, strict=True):
        ax.imshow(clip.rgb(index))
        ax.set_title(title)
        ax.set_axis_off()
    return panels
