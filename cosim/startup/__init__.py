"""Start-up, sensitivity and losses of a rectifier, alone or with its converter."""
