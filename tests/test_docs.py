"""The manual: its examples run, its links lead somewhere, and it names the whole Python API."""

import importlib
import re
import subprocess
from pathlib import Path

import pytest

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
    api = pytest.importorskip("scripts.manual.api")
    text = "".join(text for _, text in api.pages(package))
    module = importlib.import_module(package)
    assert sorted(re.findall(r"^\.\. (?:auto|py:)\w+:: (\w+)", text, re.M)) == sorted(
        name for name in module.__all__ if not isinstance(getattr(module, name), type(re))
    )
