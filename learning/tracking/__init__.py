"""Learned channel tracking: tapped-delay-line cells, and the networks that are built on them."""
