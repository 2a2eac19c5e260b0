"""Trying memdesk out, and checking that it works: the demo, and `doctor`."""
