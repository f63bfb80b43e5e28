"""Rate adaptation for spatial modulation: its data set, its scores and the harvester."""
