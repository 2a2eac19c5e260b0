"""Keyword and meaning search, with a reason for every point."""
