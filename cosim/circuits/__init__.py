"""Simulated harvesters: the engines, sweeps of a rectifier, and the chain to the store."""
