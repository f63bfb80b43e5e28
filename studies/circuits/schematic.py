"""A built-in rectifier's schematic in a report."""

from collections.abc import Mapping

from cosim.circuits.rectifier import Rectifier
from cosim.plot.checks import has_schematic
from studies.frame.report import Picture
from studies.frame.run import Run


def schematic(run: Run, rectifier: Rectifier, parameters: Mapping[str, float]) -> Picture | None:
    """The picture for a report; none for a user's deck."""
    if not has_schematic(rectifier):
        return None
    return run.plot("schematic", "schematic", rectifier, None, parameters=dict(parameters))
