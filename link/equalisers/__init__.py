"""Channels with intersymbol interference, and the classical ways of undoing it."""
