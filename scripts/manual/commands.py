"""The reference of the command line, from the options that `--help` shows."""

import re
from typing import Any

import typer

from studies.cli import _build_app


def commands() -> dict[str, Any]:
    return typer.main.get_command(_build_app()).commands


def _plain(text: str) -> str:
    """Help is plain text, in which Markdown's marks mean nothing."""
    return re.sub(r"([\\*_<\[|$])", r"\\\1", " ".join(text.split()))


def markdown() -> str:
    """What ends `commands.md`: a section for each command."""
    parts = []
    for name, command in commands().items():
        context = typer.Context(command)
        parts += [f"(command-{name})=\n## cosim {name}\n"]
        parts += [f"{_plain(text)}\n" for text in command.help.split("\n\n")]
        records = list(filter(None, (one.get_help_record(context) for one in command.params)))
        parts += ["| Argument | Meaning |\n|---|---|"] * bool(records)
        for form, meaning in records:
            form = re.sub(r" <(path|str)>$", "", form).replace("|", "\\|")
            meaning = re.sub(r"\bx>=(?=[-\d])", "at least ", meaning)
            parts.append(f"| `{form}` | {_plain(meaning)} |")
        parts.append("")
    return "\n".join(parts)
