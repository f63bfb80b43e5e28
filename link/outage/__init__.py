"""The outage and the means of any system, estimated from its margins alone."""
