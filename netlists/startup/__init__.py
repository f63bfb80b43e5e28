"""Start-up from cold: of a rectifier, and of the converter and store behind it."""
