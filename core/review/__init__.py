"""The queue of proposals and the decisions on it."""
