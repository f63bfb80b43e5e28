"""Choosing a circuit's values: for a goal, to fit measurements, or at its corners."""
