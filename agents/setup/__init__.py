"""Connects memdesk to an agent's client, and disconnects it again."""
