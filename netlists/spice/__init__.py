"""ngspice, run through PySpice in disposable worker processes."""
