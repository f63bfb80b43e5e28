"""Outage of a scenario: the sweep over input power, and what it means."""
