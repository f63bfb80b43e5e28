"""Figures of results, on matplotlib axes that are yours to change."""

from cosim.plot.circuits import load_map, smith, source_pull, spectrum, waveforms
from cosim.plot.curves import outage

__all__ = ["load_map", "outage", "smith", "source_pull", "spectrum", "waveforms"]
