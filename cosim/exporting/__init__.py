"""A harvester for use elsewhere: as a table, a formula, source code or a trace in time."""
