"""Making a scenario's harvester: from a formula, a table, or a simulated circuit."""
