"""No command changes or removes a file that it did not write, or one that was edited since.

That a command reserves every name that it writes is checked wherever a test runs it:
`pyproject.toml` makes the warning for any other name an error.
"""

import errno
import json
import re
from pathlib import Path

import pytest

from cosim.errors import InputError
from cosim.runner import Runner
from studies.book.chapters import STUDIES
from studies.cli import COMMANDS, main
from studies.frame.folder import publish, reserve
from studies.frame.run import start_run

BENCH = "doubler --frequency-hz 9e8 --input-dbm=-12"
# Each command line, and some of the files that it writes besides report.html and run.json.
WRITERS = {
    "ber": "ber.csv ber.png",
    "ber --record 5 --format svg": "received.sigmf ber.svg",
    "corners": "corners.csv yield.png",
    "curve --trace-dbm=-10": "curve.csv harvester_curve.py harvester_curve.m trace.txt",
    f"multisine {BENCH}": "tones.csv transmit.sigmf",
    f"design {BENCH}": "design.cir converter.cir",
    "equalise r.sigmf s.sigmf": "equaliser.safetensors",
    "fit board measured.csv": "fitted.cir",
    f"harvest {BENCH} --load-ohm 1e4 --touchstone": "harvest.csv impedance.s1p impedance_12.s1p",
    f"inspect {BENCH} --load-ohm 1e4": "waves.csv",
    f"losses {BENCH}": "losses.csv",
    "optimise --vary relay.harvest_fraction": "optimum.toml design.cir",
    "place positions.csv": "placement.csv grnn.safetensors",
    "report --only validate,waveforms": "report.tex validate/checks.csv waveforms/table_1.tex",
    f"settle {BENCH}": "settling.csv",
    "slots": "slots.csv",
    **{f"study {name}": "claims.csv" for name in STUDIES},
    f"surface {BENCH}": "surface.csv",
    "sweep": "harvester.csv outage.png",
    "track channel.npz": "tracker.safetensors",
    "validate": "checks.csv",
    f"waveform {BENCH} ofdm --load-ohm 1e4": "waveform.csv",
}
OTHERS = ("cache --clear", "doctor", "examples --out out")


def cosim(line):
    with pytest.raises(SystemExit) as end:
        main(line.split())
    return end.value.code


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _in_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_command_is_covered():
    assert {line.split()[0] for line in (*WRITERS, *OTHERS)} == set(COMMANDS)


@pytest.mark.parametrize("line", WRITERS)
def test_a_users_file_in_the_way_is_refused_before_any_work(line, monkeypatch, capsys):
    monkeypatch.setattr(Runner, "_collect", None)
    Path("positions.csv").write_text("x_m,y_m\n0,0\n90,0\n")
    for case, name in enumerate([*WRITERS[line].split(), "report.html", "run.json"]):
        for cause in ("is not on record", "was edited"):
            path = Path(f"out{case}{cause[0]}", name)
            path.parent.mkdir(parents=True)
            if cause == "was edited":
                files = {} if name == "run.json" else {path.name: b"result"}
                publish(path.parent, files, {"command": line.split()[0]}, [])
            with path.open("ab") as file:
                file.write(b" ")
            before = contents()
            assert cosim(f"{line} --out {path.parts[0]}") == 2
            assert f"{path} {cause}" in capsys.readouterr().err
            assert contents() == before


@pytest.mark.parametrize("line", OTHERS)
def test_a_command_without_results_changes_nothing_that_is_there(line, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_DIR", "out")
    Path("out").mkdir()
    for name in ("uav.toml", "mine.npz", "model.safetensors"):
        Path("out", name).write_text("mine")
    Path("out/urban.toml").symlink_to("../absent")
    before = contents()
    assert cosim(line) == 0
    assert before.items() <= contents().items() and not Path("absent").exists()


def test_only_these_modules_write_or_remove_files():
    root = Path(__file__).parents[2]
    writes = re.compile(
        r"\.(write_text|write_bytes|unlink|tofile|touch)\(|rmtree|shutil\.(copy|move)"
        r"""|open\(([^()]*, )?["'][wax]b?\+?["']"""
    )
    assert {
        path.relative_to(root).as_posix()
        for package in ("netlists", "link", "learning", "cosim", "studies")
        for path in (root / package).rglob("*.py")
        if writes.search(path.read_text("utf-8"))
    } <= {
        *("studies/frame/folder.py", "studies/commands/examples.py", "learning/storage.py"),
        "cosim/designing/networks.py",  # In a temporary folder of its own.
        # In the cache.
        *("cosim/cache.py", "cosim/cache_space.py", "cosim/papr/training.py"),
        # In a temporary folder of their own.
        *("netlists/spice/session.py", "netlists/spice/worker.py", "link/video/clips.py"),
        *("link/network/ns3.py", "link/network/ns3_process.py"),
    }


def write(command, **files):
    with start_run(command, Path("out"), writes=" ".join(f"{name}.csv" for name in files)) as run:
        run.files |= {f"{name}.csv": content for name, content in files.items()}


def test_commands_take_turns_in_a_folder_that_holds_other_files():
    Path("out").mkdir()
    Path("out/notes.csv").write_text("mine")
    write("first", a=b"1", b=b"1")
    write("second", c=b"2")
    write("third", d=b"3")
    Path("out/b.csv").write_text("edited")
    write("first", a=b"4")
    kept = {name: Path(f"out/{name}.csv").read_text() for name in ("a", "b", "c", "notes")}
    assert kept == {"a": "4", "b": "edited", "c": "2", "notes": "mine"}
    with pytest.raises(InputError, match=r"b\.csv is not on record"):
        write("first", b=b"5")


def test_a_note_in_the_record_and_a_link_to_a_result_are_the_users():
    write("x", a=b"1")
    Path("out/a.csv").rename("moved.csv")
    Path("out/a.csv").symlink_to("../moved.csv")
    with pytest.raises(InputError, match=r"a\.csv was edited"):
        reserve(Path("out"), ["a.csv"])
    record = json.loads(Path("out/run.json").read_text())
    Path("out/run.json").write_text(json.dumps(record | {"seed": 7}, indent=2) + "\n")
    with pytest.raises(InputError, match=r"run\.json was edited"):
        reserve(Path("out"), [])


def test_an_earlier_result_that_is_now_an_input_is_refused_before_any_work(capsys):
    publish(Path("out"), {"design.cir": b"* deck"}, {"command": "design"}, [])
    assert cosim("optimise --vary a --set harvester.circuit=out/design.cir --out out") == 2
    assert "design.cir is an input of this run" in capsys.readouterr().err


def test_an_edit_during_the_run_costs_neither_the_edit_nor_the_results():
    write("x", a=b"old")
    with (
        pytest.raises(InputError, match="set-aside-1"),
        start_run("x", Path("out"), writes="a.csv") as run,
    ):
        Path("out/a.csv").write_text("edited")
        run.files["a.csv"] = b"new"
    assert Path("out/a.csv").read_text() == "edited"
    assert Path("out/set-aside-1/a.csv").read_text() == "new"


def test_a_name_that_was_not_reserved_fails_the_tests():
    with (
        pytest.raises(UserWarning, match=r"b\.csv is not reserved"),
        start_run("x", Path("out"), writes="a.csv") as run,
    ):
        run.files["b.csv"] = b""


def test_a_full_disk_is_reported_with_the_file_and_keeps_the_old_results(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("x", a=b"old")
    before = contents()
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match=r"^out.a\.csv could not be written: No space"):
        write("x", a=b"new")
    assert contents() == before
