"""Harvesting chargers that can be bought. docs/converter.md says where each figure comes from."""

from dataclasses import dataclass

# Assumed for every part: efficiency before its own draw is this much of V / (V + the knee).
_BEST_EFFICIENCY = 0.95
_KNEE_V = 0.1


@dataclass(frozen=True, kw_only=True)
class ChargerChip:
    """A boost charger that holds its input at a share of the sampled open-circuit voltage."""

    name: str
    input_v: tuple[float, float]
    """Between which it works once it has started."""
    output_v: tuple[float, float]
    """Between which its store's top voltage can be set."""
    most_input_w: float
    quiescent_a: float
    sample_interval_s: float
    sample_s: float
    """How long it leaves its input open for a sample."""
    cold_v: float
    cold_w: float
    """It starts from an empty store if it gets `cold_w` at `cold_v`, where it clamps its input."""
    start_v: float
    """The store's voltage at which the cold start ends."""
    stop_v: float = 1.6
    cold_efficiency: float = 0.05
    input_capacitor_f: float = 4.7e-6
    shares: tuple[float, ...] = ()
    """The only shares of the open-circuit voltage that can be chosen; any, if there are none."""

    def gross_w(self, input_v: float, input_w: float) -> float:
        """What it passes on while it runs, before its own draw and the pauses for samples."""
        input_w = min(max(input_w, 0.0), self.most_input_w)
        return _BEST_EFFICIENCY * input_w * max(input_v, 0.0) / (abs(input_v) + _KNEE_V)

    def cold_a(self, input_a: float) -> float:
        """The current into a store below `start_v`, from `input_a` at `cold_v`."""
        input_w = self.cold_v * input_a
        return self.cold_efficiency * input_w / self.start_v if input_w >= self.cold_w else 0.0


CHARGERS = {
    "bq25504": ChargerChip(
        name="bq25504",
        input_v=(0.13, 3.0),
        output_v=(2.5, 5.25),
        most_input_w=0.3,
        quiescent_a=330e-9,
        sample_interval_s=16.0,
        sample_s=0.256,
        cold_v=0.6,
        cold_w=15e-6,
        start_v=1.77,
    ),
    "bq25570": ChargerChip(
        name="bq25570",
        input_v=(0.1, 5.1),
        output_v=(2.2, 5.5),
        most_input_w=0.51,
        quiescent_a=488e-9,
        sample_interval_s=16.0,
        sample_s=0.256,
        cold_v=0.6,
        cold_w=15e-6,
        start_v=1.73,
    ),
    "aem30940": ChargerChip(
        name="AEM30940",
        input_v=(0.05, 5.0),
        output_v=(2.2, 4.5),
        most_input_w=0.55,
        quiescent_a=400e-9,
        sample_interval_s=0.33,
        sample_s=0.005,
        cold_v=0.38,
        cold_w=3e-6,
        start_v=1.75,
        shares=(0.5, 0.65, 0.8),
    ),
}
USUAL_VOC_SHARE = 0.5
"""Where a rectifier, which is nearly a linear source, gives most."""
