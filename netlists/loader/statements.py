"""Files to statements: comments, continuation lines, includes and library sections.

Command blocks and comments end here, so nothing that ngspice would execute gets any further.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from netlists.errors import InputError
from netlists.text import read_text

MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 20_000
MAX_CHARACTERS = 256 * 2**20

_COMMENT = re.compile(r";.*|(?:^|(?<=[\s,]))(?:\$|//).*")
_ENCRYPTED = re.compile(
    r"\*.*ltspice encrypted|\$cdnencstart|\.prot(ect)? .*\w{20}|<binary file>", re.I
)
# LTspice names its own libraries in every netlist, whether or not a part comes from them.
_LTSPICE_LIBRARY = re.compile(r"standard\.(dio|mos|bjt|jft)", re.I)
_LOOK_ALIKES = str.maketrans(
    {"μ": "u", "Ω": "ohm", "−": "-", "–": "-", "§": "_", "“": '"', "”": '"'}
)


@dataclass(frozen=True)
class Statement:
    """One logical line, and where it starts."""

    written: str
    file: Path
    line: int

    @cached_property
    def text(self) -> str:
        """In lower case and ASCII symbols, with single spaces and none around `=`."""
        text = unicodedata.normalize("NFKC", self.written).translate(_LOOK_ALIKES).lower()
        return " ".join(text.split()).replace(" =", "=").replace("= ", "=")

    @cached_property
    def keyword(self) -> str:
        return self.written.split(None, 1)[0].lower()

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def rewritten(self, text: str) -> "Statement":
        return replace(self, written=text)

    def error(self, cause: object) -> InputError:
        return InputError(f"{self.place}: {cause}")


def _logical_lines(path: Path, text: str) -> Iterator[Statement]:
    parts: list[str] = []
    first = 0
    in_commands = False
    for number, line in enumerate(text.replace("\x1a", "").splitlines(), 1):
        line = line.strip().lstrip("\ufeff")
        if in_commands or line[:8].lower() == ".control":
            in_commands = line[:5].lower() != ".endc"
            if in_commands and line[:7].lower() == ".subckt":
                raise InputError(f"{path}, line {number}: a .control block above has no .endc")
            continue
        if _ENCRYPTED.match(line):
            line = ".encrypted"
        if line.startswith(("*", "#")) or not (line := _COMMENT.sub("", line).strip()):
            continue
        if parts and (line.startswith("+") or parts[-1].endswith("\\\\")):
            parts[-1] = parts[-1].removesuffix("\\\\")
            parts.append(line.removeprefix("+"))
        else:
            if parts:
                yield Statement(" ".join(parts), path, first)
            parts, first = [line], number
    if parts:
        yield Statement(" ".join(parts), path, first)


def _sections(statements: list[Statement]) -> dict[str, list[Statement]]:
    """A file's statements by `.lib` section, with those outside any under the empty name."""
    sections: dict[str, list[Statement]] = {"": []}
    has_sections = any(statement.keyword == ".endl" for statement in statements)
    current = sections[""]
    for statement in statements:
        opening = statement.keyword == ".lib" and re.fullmatch(r"\.lib ([\w+-]+)", statement.text)
        if has_sections and opening:
            current = sections.setdefault(opening[1], [])
        elif statement.keyword == ".endl":
            current = sections[""]
        else:
            current.append(statement)
    return sections


def _locate(name: str, folder: Path) -> Path:
    """The file that `name` means to Windows: either slash, and any letter case."""
    path = folder
    for part in Path(name.replace("\\", "/")).parts:
        if not (path / part).exists() and path.is_dir():
            alike = [entry.name for entry in path.iterdir() if entry.name.lower() == part.lower()]
            part = alike[0] if len(alike) == 1 else part
        path /= part
    return path


@dataclass
class Reader:
    """Reads a file with all that it includes."""

    files: dict[Path, dict[str, list[Statement]]] = field(default_factory=dict)
    _includes: int = 0
    _characters: int = 0

    def read(self, path: Path) -> list[Statement]:
        return list(self._expand(self._parse(path)[""], {(path.resolve(), ""): path.name}))

    def _parse(self, path: Path) -> dict[str, list[Statement]]:
        if (key := path.resolve()) not in self.files:
            self.files[key] = _sections(list(_logical_lines(path, read_text(path))))
        return self.files[key]

    def _expand(
        self, statements: list[Statement], chain: dict[tuple[Path, str], str]
    ) -> Iterator[Statement]:
        for statement in statements:
            if statement.keyword in (".include", ".inc", ".incl", ".lib"):
                yield from self._include(statement, chain)
                continue
            self._characters += len(statement.written) + 32  # Short lines cost time too.
            if self._characters > MAX_CHARACTERS:
                raise statement.error(f"the netlist passes the limit of {MAX_CHARACTERS >> 20} MiB")
            yield statement

    def _include(
        self, statement: Statement, chain: dict[tuple[Path, str], str]
    ) -> Iterator[Statement]:
        self._includes += 1
        if len(chain) > MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            raise statement.error(
                f"includes pass the limit of {MAX_INCLUDE_DEPTH} deep or {MAX_INCLUDES} in all"
            )
        try:
            path, section = _target(statement)
            if _LTSPICE_LIBRARY.fullmatch(path.name) and not path.exists():
                return
            sections = self._parse(path)
        except (ValueError, OSError) as error:
            raise statement.error(error) from None
        names = ", ".join(name for name in sections if name)
        if section not in sections:
            raise statement.error(
                f"{path.name} has no section `{section}` (it has: {names or 'none'})"
            )
        if names and not sections[section]:
            raise statement.error(f"name one of the sections of {path.name} with .lib: {names}")
        if (key := (path.resolve(), section)) in chain:
            cycle = [*list(chain.values())[list(chain).index(key) :], path.name]
            raise statement.error(f"files include each other in a cycle: {' -> '.join(cycle)}")
        yield from self._expand(sections[section], chain | {key: path.name})


def _target(statement: Statement) -> tuple[Path, str]:
    """The file and the section that an `.include` or `.lib` names."""
    folder = statement.file.parent
    argument = statement.written[len(statement.keyword) :].strip()
    if not argument:
        raise InputError(f"{statement.keyword} names no file")
    if quoted := re.fullmatch(r"""(["'])(.*?)\1\s*(.*)""", argument):
        name, section = quoted[2], quoted[3]
    elif statement.keyword != ".lib" or _locate(argument, folder).is_file():
        name, section = argument, ""
    else:
        sectioned = re.fullmatch(r"(.*\S)\s+([\w+'\"-]+)", argument)
        name, section = (sectioned[1], sectioned[2]) if sectioned else (argument, "")
    return _locate(name, folder), section.strip("'\"").lower()
