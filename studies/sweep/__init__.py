"""The report of `cosim sweep`: its words, tables and figures."""
