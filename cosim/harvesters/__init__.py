"""Harvester models: formulas, measured tables and simulated circuits."""
