"""The harvesting relay and its two users: its protocol and its exact outage."""
