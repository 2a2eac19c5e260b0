"""memdesk's own rules."""

from memdesk.core.guard.spans import Span


def find_by_rules(text: str) -> list[Span]:
    return []
