"""Settings and the places where memdesk keeps its files."""
