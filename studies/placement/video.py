"""What a UAV's video looks like under each placement's packet loss."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim import plot
from cosim.plot.video import MEASURES
from link.network.model import Wifi
from link.video.clips import flight_clip, read_clip
from link.video.quality import Reception, receive
from link.video.stream import encode
from studies.frame.figures import drawn
from studies.frame.report import Table, quantity
from studies.frame.run import Run


def add_video(
    run: Run,
    losses: Mapping[str, ArrayLike],
    *,
    wifi: Wifi | None = None,
    clip: Path | None = None,
    seed: int = 0,
    quick: bool = False,
) -> pd.DataFrame:
    """Add `video.csv`, two figures and a section of the report, and return the means by label.

    `losses` gives each label one UAV's packet loss: a number, or a history that spans the clip.
    """
    wifi = wifi or Wifi()
    if clip is None:
        source = flight_clip(2 if quick else 5)
    else:
        source = read_clip(clip, seconds=2 if quick else 10)
        run.read([clip])
    run.versions |= {name: version(name) for name in ("av", "scikit-image")}
    stream = encode(source, bit_rate_bps=wifi.load_bps, packet_bytes=wifi.packet_bytes)
    # Equal generators, so that labels differ by their loss and not by luck.
    seen = {
        label: receive(stream, loss, rng=np.random.default_rng(seed))
        for label, loss in losses.items()
    }
    frames = pd.concat([_rows(*item) for item in seen.items()], ignore_index=True)
    run.csv("video.csv", frames)
    groups = frames.groupby("placement", sort=False)
    means = groups[[*MEASURES, "frozen"]].mean().rename(columns={"frozen": "frozen_share"})
    means.insert(0, "packet_loss", groups["lost_packets"].sum() / groups["packets"].sum())

    count, height, width = source.luma.shape
    blocks = (
        f"{'A rendered flight' if clip is None else clip.name} ({count} frames of {width} × "
        f"{height}) is sent as H.264 at {quantity(stream.bit_rate_bps, 'bit/s')} in "
        f"{len(stream.packets)} packets. A history of loss is fitted to the clip's length. Each "
        "frame is judged against the clip before encoding, on its luma.",
        Table(
            means.reset_index(),
            "Means over the frames of video.csv",
            {"packet_loss": ".1%", "frozen_share": ".1%", "psnr_db": ".1f", "ssim": ".3f"},
        ),
        run.figure("video_quality", drawn(plot.video_quality, seen), "The quality of each frame."),
        run.figure(
            "video_frames",
            drawn(plot.video_frames, seen, source=source),
            "Side by side, at the frame whose PSNR is the median of the worst placement's.",
        ),
    )
    if run.report is not None:
        run.report.section("Video", *blocks)
    return means


def _rows(label: str, seen: Reception) -> pd.DataFrame:
    index = np.arange(len(seen.frozen))
    times = {"placement": label, "frame": index, "time_s": index / float(seen.clip.frames_per_s)}
    columns = ("packets", "lost_packets", "frozen", *MEASURES)
    return pd.DataFrame(times | {name: getattr(seen, name) for name in columns})
