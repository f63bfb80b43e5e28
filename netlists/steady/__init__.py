"""The periodic steady state of a rectifier on its bench."""
