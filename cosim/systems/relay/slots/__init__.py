"""The relay in time, with the store, the start-up and the UAV of a scenario."""
