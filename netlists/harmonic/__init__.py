"""Harmonic balance, on a linear network and device tables that both come from ngspice."""
