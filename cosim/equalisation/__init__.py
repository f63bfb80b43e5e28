"""Equalisers at work: in a simulated link, on a recording, and behind the harvesting relay."""
