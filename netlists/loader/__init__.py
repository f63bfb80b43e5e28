"""From SPICE files as people save them to a flat, checked circuit."""
