"""What `cosim track` shows, and what `cosim sweep` shows of channel estimators."""
