"""The `cosim` command: its subcommands, and what a failure looks like."""

import atexit
import gc
import importlib
import pkgutil
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

import cosim
import studies.commands
from studies.frame.failures import explain
from studies.frame.terminal import spell_for_terminal

# Each is the function of that name in the module of that name under `studies.commands`.
# Those modules import heavy libraries inside the function, so that `--help` answers at once.
COMMANDS = [found.name for found in pkgutil.iter_modules(studies.commands.__path__)]
_DEBUG = "Show a failure's traceback. It may stand anywhere on the line."


def _say_version(is_asked: bool) -> None:
    if is_asked:
        print(f"swipt-cosim {cosim.__version__}")
        raise typer.Exit


def _build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback()
    def _cosim(
        debug: Annotated[bool, typer.Option("--debug", help=_DEBUG)] = False,
        version: Annotated[
            bool,
            typer.Option("--version", callback=_say_version, help="Show the version and exit."),
        ] = False,
    ) -> None:
        """From a rectifier's SPICE netlist to the outage of the radio link that it powers."""

    for name in names:
        app.command(name)(getattr(importlib.import_module(f"studies.commands.{name}"), name))
    return app


def _collect_less_garbage() -> None:
    """Imports make up to 500,000 lasting objects, which the collector would search many times."""
    gc.set_threshold(600_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000, 20, 20))
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 2 on bad input, 1 on any other failure and 130 on Ctrl-C."""
    given = sys.argv[1:] if arguments is None else arguments
    words = [word for word in given if word != "--debug"]
    if arguments is None:  # The process is the command's own.
        _collect_less_garbage()
    spell_for_terminal()
    # Leave through the exit handlers, which end the ngspice workers.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _build_app([name for name in words[:1] if name in COMMANDS] or COMMANDS)(words, "cosim")
    except (Exception, KeyboardInterrupt) as error:
        if "--debug" in given:
            traceback.print_exc()
        cause, status = explain(error)
        print(f"error: {cause}", file=sys.stderr)
        sys.exit(status)
    finally:
        signal.signal(signal.SIGTERM, previous)
