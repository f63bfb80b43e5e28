"""A report: sections of text, lists, tables and figures, as one self-contained HTML file."""

import base64
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import jinja2
import pandas as pd

from cosim.wording import quantity as quantity


@dataclass(frozen=True)
class Table:
    """A DataFrame for people to read, in a report or in the terminal."""

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Format specifications by column, such as `.1%`. Other numbers get four digits."""
    folded: bool = False
    """Whether the report shows only the caption until it is clicked."""

    def headers(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.frame.dtypes]

    def cells(self) -> list[list[str]]:
        return [
            [self._cell(name, value) for name, value in zip(self.headers(), row, strict=True)]
            for row in self.frame.itertuples(index=False)
        ]

    def _cell(self, column: str, value: object) -> str:
        if value is None or value != value:
            return "–"
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            return str(value)
        default = "d" if isinstance(value, numbers.Integral) else ".4g"
        return format(value, self.formats.get(column, default))


@dataclass(frozen=True)
class Picture:
    """A rendered figure. `Run.figure` makes one."""

    png: bytes
    caption: str
    name: str = ""
    data: tuple[str, ...] = ()
    """The files behind it, which a bound report shows with the `command` that makes it."""
    command: str = ""

    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


Block = str | list[str] | Table | Picture
"""A paragraph, a bulleted list, a table or a figure. All text is plain text, never markup."""


@dataclass
class Report:
    title: str
    subtitle: str = ""
    sections: list[tuple[str, Sequence[Block]]] = field(default_factory=list)
    chapters: list["Report"] = field(default_factory=list)
    """Other reports, which follow the sections."""
    name: str = ""
    """As a chapter, what links to it call it."""

    def blocks(self) -> list[Block]:
        return [block for _, blocks in self.sections for block in blocks]

    def section(self, heading: str, *blocks: Block | None) -> None:
        """Add a section. Empty blocks are left out, and so is a section that has no others."""
        if kept := [block for block in blocks if block]:
            self.sections.append((heading, kept))

    def html(self, warnings: Sequence[str] = (), footer: str = "", bibtex: str = "") -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("studies.frame", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests["table"] = lambda block: isinstance(block, Table)
        environment.tests["picture"] = lambda block: isinstance(block, Picture)
        template = environment.get_template("report.html.j2")
        return template.render(report=self, warnings=warnings, footer=footer, bibtex=bibtex)
