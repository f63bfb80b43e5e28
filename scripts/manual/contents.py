"""The site's navigation, from the links of `docs/index.md`, which a git host can follow too."""

import re
from collections.abc import Iterable, Iterator

_PAGE = re.compile(r"\]\(([\w/-]+)\.(?:md|rst)\)")


def with_site_links(text: str) -> str:
    """A link to a script of the gallery leads to that script's page."""
    text = text.replace("](../gallery/README.rst)", "](generated/gallery/index.rst)")
    return re.sub(r"\]\(\.\./gallery/(\w+)\.py\)", r"](generated/gallery/\1.rst)", text)


def toctree(pages: Iterable[str], option: str = ":hidden:") -> str:
    return "\n".join(["\n```{toctree}", option, "", *pages, "```\n"])


def _parts(index: str) -> Iterator[tuple[str, list[str]]]:
    """Each heading and the pages first linked under it. The text above them all has none."""
    lead, *rest = re.split(r"^## (.*)$", with_site_links(index), flags=re.M)
    seen: set[str] = set()
    for heading, text in zip(["", *rest[::2]], [lead, *rest[1::2]], strict=True):
        pages = [page for page in dict.fromkeys(_PAGE.findall(text)) if page not in seen]
        seen.update(pages)
        yield (
            heading,
            [page for page in pages if not re.match(r"generated/gallery/(?!index)", page)],
        )


def _name(heading: str) -> str:
    return re.sub(r"\W+", "-", heading.lower())


def section_pages(index: str) -> Iterator[tuple[str, str]]:
    """The name and Markdown of a page for each heading."""
    for heading, pages in _parts(index):
        if heading and pages:
            entries = toctree((f"/{page}" for page in pages), ":maxdepth: 2")
            yield _name(heading), f"# {heading}\n{entries}"


def top_level(index: str) -> str:
    (_, first), *sections = _parts(index)
    titled = [page if "/" in page else f"{page.capitalize()} <{page}>" for page in first]
    return toctree([*titled, *(f"generated/{_name(heading)}" for heading, own in sections if own)])
