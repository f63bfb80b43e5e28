"""Channel estimation and detection."""
