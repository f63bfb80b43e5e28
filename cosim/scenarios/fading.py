"""The keys of fading, which scenarios and link files share."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from cosim.scenarios.reading import Settings, anchored
from cosim.scenarios.sections import Alternatives, Section
from cosim.scenarios.values import Efficiency, LossDb, PathText
from link.fading.arrays import Correlated, Steered
from link.fading.law import Fading, Gains, Shape
from link.fading.nakagami import NAKAGAMI_M, Nakagami
from link.fading.power import MAX_RICIAN_K
from link.fading.rician import Rician
from link.fading.slow import MAX_SHADOWING_DB, Mixture, State

NLOS_KEYS = ("nlos_loss_db", "nlos_shadowing_db")
ALWAYS_CLEAR = "while there is always line of sight (los_probability = 1)"
ShadowingDb = Annotated[float, Field(ge=0, le=MAX_SHADOWING_DB)]
RicianK = Annotated[
    float,
    Field(ge=0, le=MAX_RICIAN_K),
    BeforeValidator(lambda k: MAX_RICIAN_K if isinstance(k, float) and k == math.inf else k),
]
NakagamiM = Annotated[float, Field(ge=NAKAGAMI_M[0], le=NAKAGAMI_M[1])]


class ChannelKeys(Section):
    """Measured gains, shadowing and blockage."""

    gains_table: PathText | None = None
    """A table of at least 100 measured levels (`rssi_dbm`, `gain_db` or `power_mw`) or complex
    gains (`real` and `imag`), in place of a law of fading. They are scaled to a mean power of 1."""
    gains_columns: dict[str, str | int | list[str | int]] | None = None
    """The headers of the columns of `gains_table`, by quantity, where they are not recognised."""
    gains_rows: dict[str, str | float] | None = None
    """The rows to take from `gains_table`, as a value for each of some columns."""
    shadowing_db: ShadowingDb | None = None
    """The standard deviation of log-normal shadowing in dB, which all antennas share. By default it
    is the environment's, or 0."""
    nlos_shadowing_db: ShadowingDb | None = None
    """The standard deviation of shadowing without line of sight, in dB. By default it is
    `shadowing_db`."""
    los_probability: Efficiency = 1.0
    """The probability that a block has line of sight, where no environment gives it. The other
    blocks have Rayleigh fading."""
    nlos_loss_db: LossDb = 20.0
    """The further loss in dB of a block without line of sight. It needs a `los_probability` below
    1."""

    def idle_keys(self) -> dict[str, str]:
        choices = ("gains_columns", "gains_rows") if self.gains_table is None else ()
        return super().idle_keys() | dict.fromkeys(choices, "needs gains_table")

    def measured(self) -> Fading | None:
        if self.gains_table is None:
            return None
        from cosim.tables.gains import read_gains

        return read_gains(Path(self.gains_table), self.gains_columns, self.gains_rows)

    def states(self, clear: Fading) -> tuple[State, ...]:
        """With line of sight, under the law `clear`; and without, under Rayleigh fading."""
        states = [State(probability=self.los_probability, fading=clear)]
        if (blocked := 1 - self.los_probability) > 0:
            states += [State(probability=blocked, extra_loss_db=self.nlos_loss_db)]
        return self.shadowed(states)

    def shadowed(self, states: list[State]) -> tuple[State, ...]:
        """The first state, and any second one, with the shadowing that the keys give them."""
        nlos_db = self.shadowing_db if self.nlos_shadowing_db is None else self.nlos_shadowing_db
        return tuple(
            state if given_db is None else replace(state, shadowing_db=given_db)
            for state, given_db in zip(states, (self.shadowing_db, nlos_db), strict=False)
        )

    def around(self, clear: Fading) -> Fading:
        """The law of `states`."""
        states = self.states(clear)
        return clear if states == (State(fading=clear),) else Mixture(states)


class FadingSection(ChannelKeys):
    """One channel's fading in a scenario."""

    alternatives: ClassVar[tuple[Alternatives, ...]] = (
        Alternatives("nakagami_m", "rician_k", "the fading"),
        Alternatives("gains_table", "rician_k", "the fading"),
        Alternatives("gains_table", "nakagami_m", "the fading"),
    )

    rician_k: RicianK = 0.0
    """The Rician K-factor, linear. 0 is Rayleigh fading, and `inf` a steady carrier."""
    nakagami_m: NakagamiM | None = None
    """The shape m of Nakagami fading, in place of `rician_k`. 1 is Rayleigh fading."""

    def idle_keys(self) -> dict[str, str]:
        return super().idle_keys() | dict.fromkeys(NLOS_KEYS * self.is_clear, ALWAYS_CLEAR)

    @property
    def is_clear(self) -> bool:
        """Whether there is always line of sight."""
        return self.los_probability == 1

    def fast_law(self) -> Fading:
        """The fading with line of sight, before shadowing."""
        if self.nakagami_m is not None:
            return Nakagami(self.nakagami_m)
        return self.measured() or Rician(self.rician_k)

    def law(self) -> Fading:
        """The fading with its shadowing and blockage, which an array's gains share."""
        return self.around(self.fast_law())


class ArrayKeys(Section):
    """The fading across a line of antennas or elements, half a wavelength apart."""

    correlation: Annotated[float, Field(ge=-1, le=1)] = 0.0
    """The correlation ρ of neighbouring antennas or elements, which lie in a line half a wavelength
    apart. Those n places apart have ρⁿ."""

    def gains(self, law: Fading, shape: Shape, angle_deg: float = 0.0) -> Gains:
        """An array whose last axis is the line, seen from `angle_deg` off broadside."""

        def seen(fast: Fading) -> Fading:
            fast = Correlated(fast, self.correlation) if self.correlation else fast
            return Steered(fast, angle_deg) if angle_deg else fast

        if isinstance(law, Mixture):
            states = (replace(s, rician_k=0.0, fading=seen(s.law)) for s in law.states)
            return Gains(Mixture(states), shape)
        return Gains(seen(law), shape)


def anchor_gains(settings: Settings, folder: Path) -> None:
    """Read each table of measured gains from `folder`."""
    for key, name in settings.items():
        if key[-1] == "gains_table" and isinstance(name, str | Path):
            settings[key] = str(anchored(name, folder))


def gains_tables(settings: Settings) -> list[Path]:
    """The tables of measured gains that these settings read."""
    return [Path(name) for key, name in settings.items() if key[-1] == "gains_table" and name]
