"""Sweeps of any system: curves, powers needed, simple models, grids and comparisons."""
