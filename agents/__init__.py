"""What agents connect to."""
