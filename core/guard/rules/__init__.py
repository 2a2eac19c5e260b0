"""Our own rules, for secrets that only their context gives away or that Kingfisher passes over."""

from memdesk.core.guard.rules import code, commands, config, formats, prose, web
from memdesk.core.guard.spans import Span

# Where finds overlap, the rule listed first names the kind.
RULES = (*formats.RULES, *web.RULES, *commands.RULES, *config.RULES, *code.RULES, *prose.RULES)

_HINTS = frozenset(hint for rule in RULES for hint in rule.hints)


def find_by_rules(text: str) -> list[Span]:
    """Every rule's finds, which may overlap, the most specific first."""
    lowered = text.lower()
    present = {hint for hint in _HINTS if hint in lowered}
    if not present:
        return []
    hinted = (rule for rule in RULES if not present.isdisjoint(rule.hints))
    return [span for rule in hinted for span in rule.find(text)]
