"""The Sphinx extension that writes the generated pages and joins them to the written ones."""

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from scripts.manual import api, commands, contents, keys
from scripts.manual.attributes import PACKAGES
from scripts.manual.mentions import link_mentions


def _generate(app: Sphinx, config: Config) -> None:
    index = Path(app.srcdir, "index.md").read_text("utf-8")
    schemas = list(keys.schemas())
    config.key_pages = [schema.page for schema in schemas]
    files = {f"{name}.md": text for name, text in contents.section_pages(index)}
    files |= {f"{name}.rst": text for package in PACKAGES for name, text in api.pages(package)}
    files |= {f"{schema.page}.rst": keys.page(schema) for schema in schemas}
    (folder := Path(app.srcdir, "generated")).mkdir(exist_ok=True)
    for path in folder.glob("*.*"):
        if path.name not in files:
            path.unlink()
    for name, text in files.items():
        # An untouched file is not read again.
        if not (path := folder / name).exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")


def _complete(app: Sphinx, page: str, source: list[str]) -> None:
    if page in ("api", "keys", "commands"):
        # That sentence is for those who read the page's source, where the lists are missing.
        source[0] = re.sub(r"The site [^.]* here,[^.]*\.", "", source[0], count=1)
    if page == "index":
        source[0] += contents.top_level(source[0])
    elif page == "api":
        topics = [api.page_name(one, topic) for one in PACKAGES for topic in api.TOPICS[one]]
        source[0] += f"\n{api.overview()}{contents.toctree(f'generated/{one}' for one in topics)}"
    elif page == "keys":
        pages = (f"generated/{one}" for one in app.config.key_pages)
        source[0] += contents.toctree(pages, ":maxdepth: 1")
    elif page == "commands":
        source[0] += f"\n{commands.markdown()}"
    source[0] = contents.with_site_links(source[0])


def setup(app: Sphinx) -> None:
    app.add_config_value("key_pages", [], "env")
    app.connect("config-inited", _generate)
    app.connect("source-read", _complete)
    app.connect("doctree-resolved", link_mentions)
