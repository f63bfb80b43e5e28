"""Spatial modulation: the choice of antenna carries bits too."""
