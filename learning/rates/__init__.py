"""Choosing the code rate of a spatial-modulation link from its channel."""
