"""Learned channel tracking: the tapped-delay-line cells, and the networks that are built on them."""
