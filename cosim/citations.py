"""The sources of the models that a run used, as BibTeX.

They follow from the run's settings and input files, and not from the code that happened to run, so
a cached result cites what a fresh one does. `sources.bib` holds each entry under its rule.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cosim
from cosim.errors import InputError

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from cosim.links.keys import LinkFile
    from cosim.scenarios.model import Scenario
    from link.systems.system import System

_ENTRY = re.compile(r"^% when: (.*)\n(@\w+\{(\w+),\n(?s:.*?)^\})", re.M)
_MICROSTRIP = re.compile(rb"(?im)^[x+].*\s(mlin|mloc|mlsc|mrstub|mstep|mtee|mvia)(\s|$)")
_LARGEST_DECK_BYTES = 200_000
"""A longer file is a model library or data, and is not searched for microstrip."""
_SOFTWARE = """@misc{{swiptcosim,
  author = {{{{The swipt-cosim developers}}}},
  title = {{swipt-cosim: from a rectifier's {{SPICE}} netlist to the outage of its radio link}},
  note = {{Version {}}},
}}"""


def _entries() -> list[tuple[str, str, str]]:
    """Each entry's rule, text and key."""
    return _ENTRY.findall(Path(__file__).with_name("sources.bib").read_text("utf-8"))


def _lines(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _lines(f"{key}.{inner}", item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _lines(key, item)
    elif value is not None:
        yield f"{key}={value}".lower()


def _has_microstrip(path: Path) -> bool:
    is_deck = path.is_file() and path.stat().st_size <= _LARGEST_DECK_BYTES
    return is_deck and bool(_MICROSTRIP.search(path.read_bytes()))


def cited(settings: Mapping[str, Any], files: Iterable[Path] = ()) -> set[str]:
    """The keys of the entries that these settings and input files call for."""
    files = list(files)
    found = {"file": [path.name for path in files]}
    found["part"] = ["microstrip"] * any(map(_has_microstrip, files))
    text = "\n".join(set(_lines("", settings)) | set(_lines("", found)))
    return {key for rule, _, key in _entries() if re.search(rf"(?m)\.(?:{rule})$", text)}


def laws_of(system: System) -> dict[str, list[str]]:
    """The fading laws of a user's system, those inside others too, as settings for `cited`."""
    return {"law": re.findall(r"(\w+)\(", repr([gains.law for gains in system.gains.values()]))}


def as_bibtex(keys: Iterable[str]) -> str:
    """The entry of this software, and then those of `keys`."""
    wanted = set(keys)
    entries = [entry for _, entry, key in _entries() if key in wanted]
    return "\n\n".join([_SOFTWARE.format(cosim.__version__), *entries]) + "\n"


def _cited_by(subject: Any) -> set[str]:
    import link
    import netlists

    if isinstance(subject, str | Path):
        subject = cosim.Rectifier(subject)
    if isinstance(subject, link.System):
        return cited(laws_of(subject))
    if isinstance(subject, cosim.Rectifier):
        if subject.built_in:
            return cited({"circuit": subject.name})
        return cited({"ngspice": True}, subject.deck.files)
    if not isinstance(subject, cosim.Scenario | cosim.LinkFile):
        raise InputError(
            "bibtex takes scenarios, link files, systems and circuits, "
            f"got {type(subject).__name__}"
        )
    settings = subject.keys_in_force()
    files: Iterable[Path] = ()
    circuit = settings.get("harvester.circuit")
    if circuit and circuit.lower() not in netlists.BUILT_IN:
        chosen = {name: settings.get(f"harvester.{name}") for name in ("subckt", "ports")}
        files = netlists.load_deck(circuit, **chosen).files
    own = getattr(subject, "system", None)
    return cited(settings | (laws_of(own) if isinstance(own, link.System) else {}), files)


def bibtex(*subjects: Scenario | LinkFile | System | Rectifier | str | Path) -> str:
    """Return BibTeX entries for this software and for the published models that a study uses.

    Every command writes the same for its own run, as ``cosim.bib`` and in its report.

    Parameters
    ----------
    *subjects : Scenario, LinkFile, System, Rectifier, str or Path
        What was simulated. A string or a path is a built-in rectifier or a SPICE file.

    Returns
    -------
    str
        The text of a ``.bib`` file. Textbook models such as Rayleigh fading have no entry, and
        neither have your own model cards and measurements.

    Examples
    --------
    >>> import cosim
    >>> "zhao2006ptm" in cosim.bibtex(cosim.Scenario())
    True
    """
    return as_bibtex(key for subject in subjects for key in _cited_by(subject))
