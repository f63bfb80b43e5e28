"""Harmonic balance, on a linear network and on device tables that come from ngspice."""
