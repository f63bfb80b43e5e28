"""The figures and report of `cosim ber`."""
