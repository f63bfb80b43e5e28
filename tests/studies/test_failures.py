"""A bug is not the user's fault, and an unusual terminal or install is no failure."""

import ast
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import netlists.errors
from cosim.errors import INFEASIBLE_ERRORS, InputError, RunError
from netlists.spice.session import SpiceError, WorkerError
from studies.cli import main
from studies.frame import console
from studies.frame.terminal import spell_for_terminal

ROOT = Path(__file__).parents[2]
SOURCES = [
    path
    for package in ("netlists", "link", "learning", "cosim", "studies")
    for path in (ROOT / package).rglob("*.py")
]


# Where a wide catch is meant: at the end of a command or a study, and around damaged files.
WIDE_CATCHES = {
    *("studies/cli.py", "studies/book/making.py", "studies/book/outline.py"),
    *("studies/frame/folder.py", "learning/storage.py", "cosim/recordings.py"),
    # Around a user's own function.
    *("cosim/harvesters/described.py", "cosim/cache_keys.py", "link/systems/system.py"),
}


def failing(monkeypatch, capsys, error, *words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("cosim.links.error_rates.analyse_ber", fail)
    with pytest.raises(SystemExit) as end:
        main(words)
    return end.value.code, capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "is_bug"),
    [
        (InputError("cause"), 2, False),
        (netlists.errors.InputError("cause"), 2, False),
        (RunError("cause"), 1, False),
        (SpiceError("cause"), 1, False),
        (ValueError("cause"), 1, True),
        (np.linalg.LinAlgError("cause"), 1, True),
        (RuntimeError("cause"), 1, True),
        (KeyError("cause"), 1, True),
    ],
)
def test_a_failure_is_one_line_with_its_status(
    monkeypatch, capsys, tmp_path, error, status, is_bug
):
    monkeypatch.chdir(tmp_path)
    code, said = failing(monkeypatch, capsys, error, "ber")
    assert (code, "is a bug" in said, "cause" in said) == (status, is_bug, True)
    assert len(said.splitlines()) == 1
    for words in (["--debug", "ber"], ["ber", "--debug"]):
        code, said = failing(monkeypatch, capsys, error, *words)
        assert (code, "Traceback" in said) == (status, True)


def test_a_lost_worker_is_not_an_infeasible_point():
    assert issubclass(SpiceError, INFEASIBLE_ERRORS)
    assert not issubclass(WorkerError, INFEASIBLE_ERRORS)


def _names(node):
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _guards(tree):
    """Each guarded block, with the names of the errors that it catches."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            for handler in node.handlers:
                yield node.body, _names(handler.type) if handler.type else {"Exception"}
        elif isinstance(node, ast.With):
            for item in node.items:
                if "suppress(" in ast.unparse(item):
                    yield node.body, _names(item.context_expr)


def test_no_code_raises_an_error_that_reads_as_a_bug_or_catches_one_from_our_own_functions():
    """A bare `ValueError` may be caught only around a library's call, such as `float(text)`."""
    trees = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in SOURCES}
    broad, found = {"ValueError", "RuntimeError", "Exception"}, set()
    for name, tree in trees.items():
        ours = {
            alias.asname or alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and (ROOT / node.module.split(".")[0]).is_dir()
            for alias in node.names
        } | {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        ours = {"self", *(word for word in ours if not word.endswith("Error"))}
        for node in ast.walk(tree):
            is_call = isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call)
            if is_call and _names(node.exc.func) & broad:
                found.add(f"{name} raises")
        for body, caught in _guards(tree):
            for line in body if caught & broad and name not in WIDE_CATCHES else ():
                for call in (node for node in ast.walk(line) if isinstance(node, ast.Call)):
                    if (called := ast.unparse(call.func)).partition(".")[0] in ours:
                        found.add(f"{name}: {called}")
    assert not found, "\n".join(sorted(found))


def test_a_terminal_without_a_character_gets_it_spelt(monkeypatch):
    streams = [io.TextIOWrapper(io.BytesIO(), "latin-1", write_through=True) for _ in range(2)]
    monkeypatch.setattr(sys, "stdout", streams[0])
    monkeypatch.setattr(sys, "stderr", streams[1])
    spell_for_terminal()
    console.say("50 Ω, 3 µW, α ≥ 10⁻⁶… 中")
    console.warn("Γ")
    assert streams[0].buffer.getvalue() == b"50 ohm, 3 \xb5W, alpha >= 10^-6... \\u4e2d\n"
    assert streams[1].buffer.getvalue() == b"warning: gamma\n"


def test_loops_compile_where_no_folder_can_be_written_to(tmp_path):
    # Even root cannot make a folder where a file is.
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "loop.py").write_text(
        "import link.compiling, netlists.compiling\n"
        "def one(): return 1\n"
        "print([m.compiled()(one)() for m in (link.compiling, netlists.compiling)])"
    )
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    command = [sys.executable, tmp_path / "loop.py"]
    environment = os.environ | homeless | {"PYTHONPATH": str(ROOT)}
    assert subprocess.check_output(command, env=environment, text=True) == "[1, 1]\n"
    assert {path.name for path in SOURCES if b"cache=True" in path.read_bytes()} == {"compiling.py"}
