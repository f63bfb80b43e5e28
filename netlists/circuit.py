"""A flat circuit: what the loader makes and the solvers take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Circuit:
    name: str
