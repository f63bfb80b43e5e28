"""A scenario as the text of a TOML file."""

import json
import re

from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import Settings


def _word(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def scenario_text(scenario: Scenario) -> str:
    """The keys that differ from their defaults. Paths are absolute, and no number is rounded."""
    settings: Settings = {("format_version",): scenario.format_version}
    settings |= scenario.settings(exclude_defaults=True)
    if not isinstance(scenario.system, str):  # A scenario file never names code to run.
        del settings["system",]
    sections: dict[tuple[str, ...], list[str]] = {(): []}
    for key, value in settings.items():
        line = f"{_word(key[-1])} = {json.dumps(value, ensure_ascii=False)}"
        sections.setdefault(key[:-1], [f"\n[{'.'.join(map(_word, key[:-1]))}]"]).append(line)
    return "".join(f"{line}\n" for lines in sections.values() for line in lines)
