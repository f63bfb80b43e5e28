"""Error-correcting codes."""
