"""What is sent: constellations, pulses, OFDM and superposition."""
