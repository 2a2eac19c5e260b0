"""Keeps secrets off the disk."""
