"""What a report holds: `validate`, and each module of `studies.papers`. Light enough for --help."""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import studies.papers

if TYPE_CHECKING:
    from studies.frame.run import Run

STUDIES = [found.name.replace("_", "-") for found in pkgutil.iter_modules(studies.papers.__path__)]
VALIDATE = "validate"
_VALIDATE_WRITES = "checks.csv built_ins.csv losses settling"
QUICK = "This is a quick run: its numbers are coarse, and not for publication."
_PAPERS = {
    "UAV relay with EH-MIMO-NOMA": (VALIDATE, "boards", "noma", "tracking"),
    "Rate adaptation for spatial modulation": ("rate-adaptation",),
    "Learned channel equalisers": ("equalisers",),
    "PAPR reduction by an autoencoder": ("papr",),
    "Relay placement in a flying network": ("placement",),
    "Square-law theory of rectifiers": ("waveforms",),
    "Textbook wireless-power systems": ("systems",),
}
_PAPER_OF = {name: paper for paper, names in _PAPERS.items() for name in names}


@dataclass(frozen=True)
class Chapter:
    """A study, or `validate`, with all the options that change its results."""

    name: str
    quick: bool = False
    seed: int = 0
    figure_format: str = "png"

    @property
    def paper(self) -> str:
        return _PAPER_OF.get(self.name, self.name)

    @property
    def command(self) -> str:
        return self.name if self.name == VALIDATE else f"study {self.name}"

    @property
    def command_line(self) -> str:
        """What makes this chapter's files, and no others."""
        drawn = "" if self.name == VALIDATE else " --quick" * self.quick + f" --seed {self.seed}"
        return f"cosim {self.command}{drawn} --format {self.figure_format}"

    def _module(self) -> Any:
        return importlib.import_module(f"studies.papers.{self.name.replace('-', '_')}")

    def why_skipped(self) -> str | None:
        """A study's own `why_skipped`, where it needs something that only some users have."""
        ask = None if self.name == VALIDATE else getattr(self._module(), "why_skipped", None)
        return ask() if ask else None

    def writes(self) -> str:
        """The study's `WRITES`, its claims, each figure's data and the LaTeX tables."""
        names = (_VALIDATE_WRITES if self.name == VALIDATE else self._module().WRITES).split()
        names += [f"{name}.csv" for name in ("claims", *names) if "." not in name]
        return " ".join(names + ["table_[0-9]*.tex"] * (self.figure_format != "png"))

    def write(self, run: "Run") -> None:
        """Give `run` the chapter's results, each figure's data, and for a paper, LaTeX tables."""
        from studies.book.outline import add_sources, add_tables

        run.reserve(self.writes())
        if self.name == VALIDATE:
            from studies.circuits.validate_report import run_validation

            run_validation(run)
        else:
            run.settings |= {"study": self.name, "quick": self.quick}
            run.warnings += [QUICK] * self.quick
            self._module().run(run, self.quick, self.seed)
        add_sources(run)
        if self.figure_format != "png":
            add_tables(run)


def all_names() -> list[str]:
    """Paper by paper, and then any study that belongs to none."""
    found = [VALIDATE, *STUDIES]
    return [name for name in dict.fromkeys([*_PAPER_OF, *found]) if name in found]
