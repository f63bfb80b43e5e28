"""The manual: its examples run, its links lead somewhere, and it names the whole Python API."""

import ast
import doctest
import importlib
import re
import subprocess
from pathlib import Path
from typing import Annotated

import matplotlib.pyplot as plt
import pytest
from pydantic import TypeAdapter

import cosim
from scripts.manual import api, keys, missing
from scripts.manual.attributes import PACKAGES
from scripts.run_examples import PAGES, run_page

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    run_page(page, tmp_path)


def run_text(tmp_path, text):
    (page := tmp_path / "page.md").write_text(text)
    run_page(page, tmp_path)


def test_blocks_share_files_and_names_and_slow_ones_are_left_out(tmp_path):
    run_text(
        tmp_path,
        "```csv\n# a.csv\nx\n```\n```toml\n# not a file\n```\n```python\nword = 'y'\n```\n"
        "<!-- slow -->\n```sh\nfalse\n```\n```sh\ncp a.csv b.csv\n```\n"
        "```python\nimport pathlib\npathlib.Path(word).touch()\n```\n",
    )
    assert {path.name for path in tmp_path.iterdir()} == {"page.md", "a.csv", "b.csv", "y"}
    assert (tmp_path / "b.csv").read_text() == "x\n"


@pytest.mark.parametrize("block", ["sh\nfalse\ntrue", "sh\ncosim no-such-command", "python\n1 / 0"])
def test_a_failing_example_is_named_by_its_line(block, tmp_path):
    with pytest.raises((subprocess.CalledProcessError, ZeroDivisionError)) as caught:
        run_text(tmp_path, f"Text.\n\n```{block}\n```\n")
    assert caught.value.__notes__[-1].endswith("page.md:3")


def test_every_link_leads_to_a_file():
    broken = [
        f"{page.name}: {target}"
        for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]
        for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_the_index_links_to_every_page():
    linked = re.findall(r"\]\(([\w-]+\.md)\)", (ROOT / "docs" / "index.md").read_text("utf-8"))
    assert {page.name for page in PAGES} == {"index.md", *linked}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_reference_lists_every_exported_name_and_no_other(package):
    text = "".join(text for _, text in api.pages(package))
    module = importlib.import_module(package)
    assert sorted(re.findall(r"^\.\. (?:auto|py:)\w+:: (\w+)", text, re.M)) == sorted(
        name for name in module.__all__ if not isinstance(getattr(module, name), type(re))
    )


@pytest.mark.parametrize("package", [name for name in PACKAGES if "." not in name])
def test_every_exported_name_documents_its_parameters_and_what_it_returns(package):
    assert not list(missing.missing_from_docstrings((package,)))


def test_every_key_has_a_description():
    assert not list(missing.missing_from_keys())


@pytest.mark.parametrize(
    ("docstring", "fault"),
    [
        ("", "no docstring"),
        ("Sum.\n\nParameters\n----------\na : int\n    One.", "lacks b"),
        ("Sum.\n\nParameters\n----------\na, b : int", "lacks a, b"),
        ("Sum.\n\nParameters\n----------\na, b : int\n    Two.", "**options is bare"),
        ("Sum.", "no Returns"),
        ("The sum of *a and b.", "bad markup"),
    ],
)
def test_a_gap_in_a_docstring_is_found(docstring, fault):
    def add(a, b, **options) -> int: ...

    assert fault in " ".join(missing.function_faults(add, docstring, is_method=False))


def test_the_reference_gives_the_ranges_and_defaults_that_pydantic_publishes():
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    compared = 0
    for schema in keys.schemas():
        for key in schema.keys:
            table = keys.table_of(schema.model, key.section) if key.section else schema.model
            field = table.model_fields[key.name]
            if field.annotation in (float, int):
                kind = Annotated[field.annotation, *field.metadata, None]
                published = TypeAdapter(kind).json_schema()
                shown = re.findall(r"([≥>≤<])\s([-+\de.]+)", key.values)
                assert {(sign, float(bound)) for sign, bound in shown} == {
                    (signs[name], published[name]) for name in signs.keys() & published.keys()
                }, key.dotted
                compared += 1
    assert compared > 100
    (relay,) = (schema for schema in keys.schemas() if schema.page == "keys-relay")
    (antennas,) = (key for key in relay.keys if key.dotted == "relay.antennas")
    assert int(antennas.default) == cosim.Scenario().relay.antennas


@pytest.mark.parametrize("package", ["cosim", "netlists", "link", "learning"])
def test_the_examples_of_the_docstrings_run(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [path for path in (ROOT / package).rglob("*.py") if ">>> " in path.read_text("utf-8")]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in sorted(paths)]
    modules = [importlib.import_module(name.removesuffix(".__init__")) for name in names]
    with plt.rc_context():
        results = [doctest.testmod(module, optionflags=doctest.ELLIPSIS) for module in modules]
    plt.close("all")
    assert sum(result.attempted for result in results)
    assert not [name for name, result in zip(names, results, strict=True) if result.failed]


@pytest.mark.parametrize("script", sorted(ROOT.glob("gallery/*.py")), ids=lambda path: path.name)
def test_the_gallery_uses_only_exported_names(script):
    """`make docs` runs the scripts."""
    for node in ast.walk(ast.parse(script.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.module.partition(".")[0] not in (*PACKAGES, "studies")
        elif isinstance(node, ast.Attribute) and (package := ast.unparse(node.value)) in PACKAGES:
            assert node.attr in importlib.import_module(package).__all__
