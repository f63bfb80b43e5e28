"""`cosim track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options, table_options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(
    writes="tracker.safetensors joint.safetensors predictions.npz scores.csv tracking",
    without=("scheduler",),
)
def track(
    run: "Run",
    channel_file: Annotated[
        Path, typer.Argument(metavar="CHANNEL", help="Channel estimates: .npz, CSV or SigMF.")
    ],
    key: Annotated[
        str | None, typer.Option(metavar="NAME", help="The channel's array in an .npz file.")
    ] = None,
    time_axis: Annotated[
        int | None, typer.Option(metavar="N", help="That array's time axis; else the longest.")
    ] = None,
    reference_axis: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Take the first antenna's phase off the others on this axis."
        ),
    ] = None,
    subcarrier_axis: Annotated[
        int | None,
        typer.Option(metavar="N", help="Take each packet's phase and timing off, along this axis."),
    ] = None,
    magnitude: Annotated[bool, typer.Option("--magnitude", help="Ignore the phase.")] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from this saved tracker.")
    ] = None,
    train_share: Annotated[
        float, typer.Option(metavar="SHARE", help="The first part, to fit on. The rest scores.")
    ] = 0.7,
    updates: Annotated[
        int, typer.Option(min=0, metavar="N", help="Training updates; 0 only tracks.")
    ] = 200,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Fit the channel tracker on a measured channel, and score it on the later part."""
    from cosim.tracking import fitting, measurements
    from learning.tracking.tracker import ChannelTracker
    from studies.tracking.report import present

    channel = measurements.read_channel(
        channel_file,
        key=key,
        time_axis=time_axis,
        reference_axis=reference_axis,
        subcarrier_axis=subcarrier_axis,
        magnitude=magnitude,
        **table_options.table_keywords(column, rows),
    )
    start = ChannelTracker.load(model) if model else None
    run.read([*channel.files, *([model] if model else [])])
    run.warnings += channel.warnings
    run.settings |= {"key": key, "time_axis": time_axis, "reference_axis": reference_axis}
    run.settings |= {"subcarrier_axis": subcarrier_axis}
    run.settings |= {"magnitude": magnitude, "train_share": train_share, "updates": updates}
    run.settings |= table_options.table_keywords(column, rows)
    fit = fitting.track(
        channel.samples,
        start=start,
        train_share=train_share,
        updates=updates,
        seed=seed,
        **run.runner.keywords,
    )
    present(fit, channel_file.name, run)
