"""What a signal meets between the antennas: fading, multipath, path loss, amplifiers."""
