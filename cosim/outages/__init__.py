"""One system on one harvester: its outage, the power that a target needs, and its floor."""
