"""Channel tracking: measured channels, fitting on them, and what an estimator costs in outage."""
