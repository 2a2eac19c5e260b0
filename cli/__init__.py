"""The `memdesk` command."""
