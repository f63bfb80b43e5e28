import ast
import contextlib
import sys

import numpy as np
import pytest

import cosim
from cosim import cache, cache_code
from cosim.cache_code import code_of, without_prose
from link.relay.outage import RelayLink

SOURCES = dict(cache_code._sources())


def without_docstrings(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [s for s in body if not isinstance(getattr(s, "value", s), ast.Constant)
                       or not isinstance(s, ast.Expr)]  # fmt: skip
    return ast.dump(tree)


def test_only_prose_is_left_out_of_the_products_own_files():
    compared = 0
    for source in list(SOURCES.values())[::8]:
        with contextlib.suppress(IndentationError):  # A body was only a docstring.
            assert without_docstrings(without_prose(source)) == without_docstrings(source)
            compared += 1
    assert compared > len(SOURCES) / 12


@pytest.mark.parametrize(
    "code",
    [
        'x = {1:\n    """@"""\n}',
        'x = f(")",\n    """@"""\n)',
        'x = (  # )\n    """@"""\n)',
        'x = \\\n"""@"""\n',
        '"""@""".foo()\n',
        'f"""{@}"""\n',
        'x = """\n# @\n"""',
        "x = '''\n\"\"\"@\"\"\"\n'''",
        'x = "\\"" + "# @"',
        '# """\n@\n# """',
        'x = \'"""\'\n@\ny = \'"""\'',
        'if x:\n    """Text."""\n    y\n@    z',
    ],
)
def test_text_that_only_looks_like_prose_counts(code):
    one, other = ("    ", "") if "@    z" in code else "ab"
    assert len({without_prose(code.replace("@", word).encode()) for word in (one, other)}) == 2


@pytest.fixture
def edit(monkeypatch, tmp_path):
    """Start anew, as a later run does, with more text at the end of one module."""
    monkeypatch.setenv("COSIM_CACHE_DIR", str(tmp_path))

    def forget():
        cache_code._code.cache_clear()
        cache_code.text_digest.cache_clear()
        cache_code._surveys.clear()

    def add(module, text):
        sources = SOURCES | {module: SOURCES[module] + text.encode()}
        monkeypatch.setattr(cache_code, "_sources", lambda: sources)
        forget()

    yield add
    forget()


def defined_in(module, held=None):
    """A function of that module's which gives another result each time."""
    namespace = {"__name__": module, "rng": np.random.default_rng()}
    exec("make = lambda held: lambda: held and None or {'x': rng.random(1)}", namespace)
    return namespace["make"](held)


@pytest.mark.parametrize(
    ("module", "text", "lost"),
    [
        ("netlists.harmonic.solver", '"""More prose."""\n# And a comment.\n', set()),
        ("cosim.plot", "x = 1", set()),
        ("link.relay.outage", "x = 1", {"outage", "goal"}),
        ("link.units", "x = 1", {"outage", "goal", "curve"}),
        ("netlists.loader.deck", "x = 1", {"outage", "goal", "curve", "table"}),
    ],
)
def test_an_edit_loses_what_it_could_have_changed_and_no_more(edit, module, text, lost):
    computes = {
        "table": defined_in("netlists.harmonic.tables", cosim.Runner().remember),
        "curve": defined_in("cosim.building.chain"),
        "goal": defined_in("cosim.circuits.sizing", RelayLink.__new__(RelayLink)),
        "outage": defined_in("cosim.outages.sampled"),
    }

    def results():
        return {name: cosim.Runner().remember(name, one)["x"] for name, one in computes.items()}

    edit(module, "")
    before = results()
    edit(module, text)
    assert {name for name, x in results().items() if x != before[name]} == lost


@pytest.mark.parametrize(
    "text",
    [
        "def f():\n    from link.relay.outage import RelayLink",
        "from link.relay import (\n    hover,\n    outage,\n)",
        "import os, link",
        "from link import RelayLink",
        "importlib.import_module(name)",
    ],
)
def test_every_way_to_import_is_followed(edit, text):
    edit("cosim.circuits.engine", text)
    code = code_of(defined_in("cosim.building.chain"), cache.MemoryCache(), cosim.Runner)
    assert "link.relay.outage" in code.modules


def test_all_that_runs_in_a_simulation_is_in_its_hash(tmp_path, monkeypatch):
    monkeypatch.setenv("COSIM_CACHE_DIR", str(tmp_path))
    remember, running, checked = cosim.Runner.remember, [], []

    def hear(frame, event, _):
        if event == "call" and frame.f_code.co_name != "<module>":
            for names in running:
                names.add(frame.f_globals.get("__name__"))

    def watched(runner, key, compute):
        running.append(ran := set())
        try:
            return remember(runner, key, compute)
        finally:
            running.pop()
            modules = code_of(compute, cache.MemoryCache(), cosim.Runner).modules
            checked.append((ran & SOURCES.keys(), modules, key))

    monkeypatch.setattr(cosim.Runner, "remember", watched)
    sys.setprofile(hear)
    try:
        cosim.harvester("doubler", converter=0.8, highest_dbm=-50, jobs=1)
    finally:
        sys.setprofile(None)
    keeping = {name for name in SOURCES if name.startswith(("cosim.cache", "cosim.places"))}
    assert any("netlists.harmonic.solver" in ran for ran, _, _ in checked)
    for ran, modules, key in checked:
        assert ran <= modules | keeping | {"cosim.runner"}, key[:50]
        assert "link.relay.outage" not in modules, key[:50]
