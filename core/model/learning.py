"""What `memdesk learn` offers, and what it hands an agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearningOffer:
    """What a run would let the agent's model read."""

    sessions: dict[str, int]
    """By each client's title."""
    prompts: int
    later_prompts: int
    """Those that do not fit, and wait for the next run."""
    rules: int
    """The approved ones that have no triggers."""
    tokens: int
    unapproved: int
    """Imported rules that are left out, since they wait for review."""

    @property
    def is_empty(self) -> bool:
        return not (self.prompts or self.rules)


@dataclass(frozen=True)
class LearningPage:
    """A page of prompts or of rules, a line for each, and the cursor of the next page."""

    prompts: list[str]
    rules: list[str]
    next: str | None
