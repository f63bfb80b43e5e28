"""`cosim place`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.frame import options, table_options
from studies.frame.command import command
from studies.frame.options import option

if TYPE_CHECKING:
    from studies.frame.run import Run

_METHODS = (
    "grnn-bat (the default), grnn-pso, grnn-genetic, grnn-cuckoo, grnn-random, grnn-offline, "
    "sampling, bat, pso, genetic, cuckoo, exhaustive, centroid or fixed."
)


@command(writes="placement.csv")
def place(
    run: "Run",
    positions_file: Annotated[
        Path,
        typer.Argument(
            metavar="POSITIONS.csv",
            help="x_m, y_m[, z_m] of each UAV; with time_s and uav, tracks.",
        ),
    ],
    method: Annotated[str | None, option("NAME", _METHODS)] = None,
    backend: Annotated[str, option("NAME", "The network model: embedded or ns3.")] = "embedded",
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A network setting: load_bps=1e6."),
    ] = None,
    separation_m: Annotated[float, option("M", "The collision distance.")] = 5.0,
    speed_m_s: Annotated[float, option("V", "The relay's top speed.")] = 20.0,
    start_m: Annotated[str | None, option("X,Y[,Z]", "Where the relay is at first.")] = None,
    within_s: Annotated[
        float | None, option("S", "The time that it has to get from there to its place.")
    ] = None,
    area_m: Annotated[str | None, option("X0,X1,Y0,Y1", "Keep it in this rectangle.")] = None,
    height_m: Annotated[
        str | None, option("LOW[,HIGH]", "Its height or heights; else those of the UAVs.")
    ] = None,
    step_s: Annotated[float | None, option("S", "Resample tracks at this interval.")] = None,
    evaluations: Annotated[
        int | None, option("N", "Positions to put to the network model; 80 by default.")
    ] = None,
    measurements: Annotated[
        Path | None, option("FILE", "Train the GRNN on this CSV of distance_m, throughput_bps.")
    ] = None,
    model: Annotated[Path | None, option("FILE", "Use a saved grnn.safetensors.")] = None,
    video: Annotated[bool, typer.Option("--video", help="Send a clip over a UAV's link.")] = False,
    clip: Annotated[Path | None, option("FILE", "Send this clip.")] = None,
    scenario: Annotated[
        Path | None,
        option("FILE", "Place this scenario's harvesting relay among source, far and near."),
    ] = None,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    measurements_column: table_options.Columns = None,
    measurements_rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Place a relay among UAVs for the most throughput, or fly it along with their tracks."""
    from cosim.lists import parse_list
    from cosim.placement.airspace import Limits
    from cosim.placement.positions import read_fleet
    from studies.placement import report

    if step_s is not None and not step_s > 0:
        raise InputError(f"--step-s must be positive, got {step_s}")
    if (measurements_column or measurements_rows) and not measurements:
        raise InputError("--measurements-column and --measurements-rows go with --measurements")
    lists = {"start_m": start_m, "area_m": area_m, "height_m": height_m}
    limits = Limits(
        separation_m=separation_m,
        speed_m_s=speed_m_s,
        within_s=math.inf if within_s is None else within_s,
        **{name: parse_list(text).tolist() for name, text in lists.items() if text is not None},
    )
    request = report.Request(
        method=method and method.lower(),
        backend=backend.lower(),
        evaluations=evaluations,
        measurements=measurements,
        measurements_choices=table_options.table_keywords(measurements_column, measurements_rows)
        if measurements
        else None,
        model=model,
        video=video or clip is not None,
        clip=clip,
    )
    fleet = read_fleet(positions_file, step_s, **table_options.table_keywords(column, rows))
    run.settings |= {"positions": table_options.table_keywords(column, rows)}
    run.read([positions_file])
    if scenario is None:
        run.reserve("links.csv comparison.csv map.csv history.csv map history")
        if model is None:
            run.reserve("grnn.safetensors")
        if request.video:
            run.reserve("video.csv video_quality video_frames")
        report.place_and_present(run, fleet, limits, request, overrides or (), seed)
    elif request != report.Request() or start_m or area_m or within_s:
        raise InputError(
            "of the search's options, --scenario takes --height-m, --separation-m and --set"
        )
    else:
        from studies.relay.place_command import place_powered

        run.reserve("harvesting_placement.csv harvesting_placement.toml")
        run.reserve("harvesting_map.csv harvesting_map")
        place_powered(run, fleet, limits, scenario, overrides or ())
