import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from studies.cli import COMMANDS, main

HELP = """
import sys
before = set(sys.modules)
import studies.cli
try:
    studies.cli.main(["--help"])
finally:
    print(*{name.partition(".")[0] for name in set(sys.modules) - before}, file=sys.stderr)
"""


def test_help_imports_no_library_but_the_command_lines_own():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True)
    libraries = set(done.stderr.split()) - sys.stdlib_module_names
    assert libraries <= {
        *("studies", "cosim", "link", "netlists"),
        "lazy_loader",
        "typer",
        "click",
        "annotated_doc",
        "shellingham",
        "typing_extensions",
    }
    assert all(f"  {name} " in done.stdout for name in COMMANDS)


# Its one network trains on this machine.
@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"track"}))
def test_a_command_that_takes_jobs_takes_a_scheduler(name):
    command = getattr(import_module(f"studies.commands.{name}"), name)
    parameters = inspect.signature(command).parameters
    assert ("jobs" in parameters) == ("scheduler" in parameters)


def test_examples_are_copied_and_an_edited_one_is_left_alone(tmp_path):
    (tmp_path / "uav.toml").write_text("mine")
    with pytest.raises(SystemExit, match="0"):
        main(["examples", "--out", str(tmp_path)])
    shipped = Path(__file__).parents[2] / "studies" / "scenarios"
    assert (tmp_path / "uav.toml").read_text() == "mine"
    assert (tmp_path / "links/taps.csv").read_bytes() == (shipped / "links/taps.csv").read_bytes()
