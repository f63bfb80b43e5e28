"""Fading laws: one object for quadrature, sampling, slots and bit error rates."""
