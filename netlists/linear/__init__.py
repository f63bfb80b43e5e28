"""Linear networks in the frequency domain: measured files, their lumped twins, nodal analysis."""
