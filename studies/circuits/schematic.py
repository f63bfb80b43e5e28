"""A built-in rectifier's schematic in a report."""

from collections.abc import Mapping

from cosim.circuits.rectifier import Rectifier
from cosim.plot import schematics
from studies.frame.figures import drawn
from studies.frame.report import Picture
from studies.frame.run import Run


def schematic(run: Run, rectifier: Rectifier, parameters: Mapping[str, float]) -> Picture | None:
    """The picture for a report; none for a user's deck."""
    if not schematics.has_schematic(rectifier):
        return None
    figure = drawn(schematics.schematic, rectifier, parameters=parameters)
    return run.figure("schematic", figure, str(figure.axes[0].get_label()))
