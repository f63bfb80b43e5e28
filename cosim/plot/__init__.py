"""Figures of results, on matplotlib axes that are yours to change."""

from cosim.plot.curves import outage

__all__ = ["outage"]
