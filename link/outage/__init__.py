"""Outage of the energy-harvesting NOMA relay, by quadrature and by Monte Carlo."""
