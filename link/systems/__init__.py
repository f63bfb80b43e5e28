"""Systems: random gains, and the margins that say whether a link works."""
