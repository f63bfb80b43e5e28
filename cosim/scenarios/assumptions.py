"""What a scenario's harvester is taken to do ideally, in plain words."""

from collections.abc import Iterator
from pathlib import Path

from cosim.converters.chargers import CHARGERS
from cosim.scenarios.harvester import HarvesterSection, names_a_file
from cosim.scenarios.waveform import WaveformSection
from cosim.wording import percent, quantity


def harvester_assumptions(keys: HarvesterSection, waveform: WaveformSection) -> Iterator[str]:
    if keys.tracking:
        yield "The load follows the maximum-power point exactly and at no cost: an upper bound."
    if keys.model != "circuit":
        return
    if keys.converter is None:
        yield f"All the power in the {quantity(keys.load_ohm or 0, 'Ω')} load counts as usable."
    elif names_a_file(keys.converter):
        yield f"The converter is as {Path(str(keys.converter)).name} has it, once started."
    elif isinstance(keys.converter, str):
        yield f"The converter has started up, and its output stays at {keys.store_v:g} V."
    else:
        yield f"The converter is {percent(keys.converter)} efficient at every power."
    chip = CHARGERS.get(str(keys.converter))
    if chip:
        yield f"The {chip.name}'s thresholds are from its data sheet; its efficiency is assumed."
    if keys.voc_share or (chip and not (keys.hold_v or keys.tracking)):
        yield (
            "The channel does not change between two samples of the open-circuit voltage, unless "
            "it is followed slot by slot. Where it does, less is harvested."
        )
    antenna = "50 Ω, unless the deck has a source of its own"
    if keys.antenna or keys.source_ohm:
        antenna = Path(keys.antenna).name if keys.antenna else f"{keys.source_ohm:g} Ω"
    signal = (
        "one unmodulated tone" if waveform.kind == "tone" else f"the waveform ({waveform.kind})"
    )
    yield (
        f"The antenna ({antenna}) is a source of {signal}. The circuit "
        "has only the parasitics in its netlist, and over-stress does it no harm."
    )
