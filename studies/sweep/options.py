"""`--system FILE.py`: a user's own system, for any command that takes a scenario."""

import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cosim.harvesters.base import OfPower
    from cosim.scenarios.model import Scenario
    from studies.frame.run import Run

ScenarioFile = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO.toml]", help="Without one, every key has its default."),
]
SystemFile = Annotated[
    str | None,
    typer.Option(
        "--system",
        metavar="FILE.py",
        help="A Python file with your cosim.System (FILE.py:NAME picks one), or a built-in's name.",
    ),
]
Precision = Annotated[
    float,
    typer.Option(metavar="SHARE", help="Of an outage that is sampled: 0.1 is ±10 % at 95 %."),
]
_imported: set[str] = set()


def _run_file(path: Path) -> dict[str, Any]:
    """What a file defines. It runs as an import would, and finds the modules beside it."""
    from cosim.cache_keys import is_library
    from cosim.errors import InputError

    folder = str(path.resolve().parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    # Bytecode is matched to its source by the second, so it could outlive a quick edit.
    sys.dont_write_bytecode = True
    for name in _imported:
        sys.modules.pop(name, None)
    before = set(sys.modules)
    try:
        return runpy.run_path(str(path), run_name="cosim_system")
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        _imported.clear()
        _imported.update(name for name in sys.modules.keys() - before if not is_library(name))


def _system_in(defined: dict[str, Any], path: Path, name: str) -> Any:
    from cosim.errors import InputError
    from link.systems.system import System

    systems = {key: value for key, value in defined.items() if isinstance(value, System)}
    if not systems:
        raise InputError(
            f"{path} defines no system: end it with system = cosim.System(function, "
            'hop=link.Gains(link.RAYLEIGH)), outside any function or `if __name__ == "__main__"`'
        )
    if not name and len(set(map(id, systems.values()))) == 1:
        name = next(iter(systems))
    if (name or "system") not in systems:
        raise InputError(
            f"{path} has the systems {', '.join(systems)}: choose one, as in "
            f"--system {path}:{next(iter(systems))}"
        )
    return systems[name or "system"]


def read_scenario(
    run: "Run", path: Path | None, overrides: Sequence[str] | None, system: str | None = None
) -> "tuple[Scenario, OfPower | None]":
    """The scenario, and the `harvest` that the system's file defines if the scenario names none."""
    from cosim.citations import cited, laws_of
    from cosim.errors import InputError
    from cosim.scenarios.fading import gains_tables
    from cosim.scenarios.model import Scenario, system_names

    source: Any = system
    defined: dict[str, Any] = {}
    if system is not None and system.strip().lower() not in system_names():
        stem, colon, name = system.rpartition(":")
        file, name = (Path(stem), name) if colon and name.isidentifier() else (Path(system), "")
        if not (file := file.expanduser()).is_file() or file.suffix.lower() != ".py":
            raise InputError(
                f"--system takes a Python file or one of {', '.join(system_names())}: "
                f"{file} is {'not a .py file' if file.is_file() else 'not there'}"
            )
        defined = _run_file(file)
        source = _system_in(defined, file, name)
        run.cited |= cited(laws_of(source))
        beside = [vars(sys.modules[module]).get("__file__") for module in sorted(_imported)]
        run.read([file, *map(Path, filter(None, beside))])
    scenario = Scenario.from_file(path, overrides or (), system=source)
    run.read([*([path] if path else []), *gains_tables(scenario.settings())])
    if scenario.model_fields_set & {"harvester", "waveform"}:
        return scenario, None
    # A name that was only imported, such as cosim.harvester itself, is no choice of the user's.
    found = [defined.get(name) for name in ("harvest", "harvester")]
    own = [one for one in found if callable(one) and not _is_our_function(one)]
    return scenario, own[0] if own else None


def _is_our_function(thing: Any) -> bool:
    import cosim

    return thing is cosim.harvester or thing is cosim.harvest
