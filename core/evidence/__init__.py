"""Captured commands and transcripts: the layer under the memories, outside review and recall."""
