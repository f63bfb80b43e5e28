"""Harmonic balance, on a linear network and on device tables that come from ngspice.

The linear network is solved at each harmonic by nodal analysis. Each device's currents and charges
are measured in ngspice, over a grid that is refined until a cubic spline predicts it, so no device
model is coded twice. A behavioural source needs no table, since its formula is evaluated directly.
A MOSFET's gate and body resistance are kept to first order, and one whose RC lags by over 0.012 rad
is left to ngspice.

The harmonics double, to at most 256, until the result moves by under 0.1 %, and the finer result is
returned.
"""
