"""Stored energy: fading in time, a store and its supply, and bursts of outage."""
