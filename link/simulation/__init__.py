"""Error rates of whole links, by simulation and in theory."""
