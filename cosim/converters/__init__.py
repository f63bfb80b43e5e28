"""What follows a rectifier: the built-in boost converter, chargers, and a user's own."""
