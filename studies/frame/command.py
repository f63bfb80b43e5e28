"""What makes a function a command: the options that all share, and the run around its body.

@command(writes="harvest.csv harvest")
def harvest(run: "Run", circuit: shared.Circuit) -> None:
    frame = cosim.harvest(circuit, **run.runner.keywords)
    run.csv("harvest.csv", frame)
    run.report = Report("Title")
    run.report.section("Heading", "Text.", run.figure("harvest", figure, "Caption."), Table(frame))
    run.summary += [Table(frame), "A line for the terminal."]
"""

import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from studies.frame import options

Command = Callable[..., None]
_SI_UNITS = ("_hz", "_ohm", "_h", "_f", "_v", "_w", "_s", "_m", "_j")

_SHARED: dict[str, tuple[Any, Any]] = {
    "figure_format": (options.Format, options.FigureFormat.png),
    "jobs": (options.Jobs, None),
    "no_cache": (options.NoCache, False),
    "scheduler": (options.Scheduler, None),
}


def _named_files(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """What the command line may name as a file: a whole argument, or the value of KEY=VALUE."""
    for value in arguments.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | Path):
                yield from (Path(item), Path(str(item).partition("=")[2]))


def _takes_prefixes(parameter: inspect.Parameter) -> bool:
    """Whether it is one number in an SI unit, which may be written as in a deck: `12n`."""
    kind = next(iter(get_args(parameter.annotation)), None)
    return kind in (float, float | None) and parameter.name.endswith(_SI_UNITS)


def command(
    *,
    writes: str,
    without: Collection[str] = (),
    default_out: Callable[..., Path] | None = None,
    run_name: Callable[..., str] | None = None,
    figure_format: options.FigureFormat = options.FigureFormat.png,
) -> Callable[[Command], Command]:
    """Add `--out`, `--format`, `--jobs`, `--no-cache` and `--scheduler` to a function of a `Run`.

    Parameters
    ----------
    writes
        The files that the command may write, as `Run.reserve` takes them.
    without
        The shared options that it has no use for, by parameter name.
    default_out, run_name
        Functions of its arguments, where its folder or its name in `run.json` depends on them.
    figure_format
        The default of `--format`.
    """

    def wrap(body: Command) -> Command:
        name = body.__name__

        @functools.wraps(body)
        def run_command(**arguments: Any) -> None:
            from cosim.lists import as_value
            from studies.frame.run import start_run

            for key in quantities:
                if arguments[key] is not None:
                    arguments[key] = as_value(f"--{key.replace('_', '-')}", arguments[key])
            chosen = {key: arguments.pop(key) for key in shared}
            out = chosen.pop("out")
            if default_out and out is None:
                out = default_out(**arguments)
            with start_run(
                run_name(**arguments) if run_name else name,
                out,
                writes=writes,
                named=list(_named_files(arguments)),
                seed=arguments.get("seed"),
                **chosen,
            ) as run:
                body(run, **arguments)

        shared: dict[str, tuple[Any, Any]] = {
            "out": (options.Out, None if default_out else Path("results", name))
        }
        shared |= _SHARED | {"figure_format": (options.Format, figure_format)}
        shared = {key: value for key, value in shared.items() if key not in without}
        own = list(inspect.signature(body).parameters.values())[1:]
        quantities = [one.name for one in own if _takes_prefixes(one)]
        parameters = [
            one.replace(annotation=Annotated[(str | None, *get_args(one.annotation)[1:])])
            if one.name in quantities
            else one
            for one in own
        ] + [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
            for key, (kind, default) in shared.items()
        ]
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {one.name: one.annotation for one in parameters}
        return run_command

    return wrap
