"""What agents and shells connect to."""
