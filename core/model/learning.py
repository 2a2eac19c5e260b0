"""What `memdesk learn` offers, what it hands an agent, and what a backtest finds."""

from dataclasses import dataclass, field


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


@dataclass
class Backtest:
    """What a proposal's triggers would have done in the project's past sessions."""

    sessions: int = 0
    """How many were read."""
    recalled: int = 0
    """In how many of them its paths or commands would have recalled it."""
    denied: int = 0
    """How many calls broke it."""
    samples: list[str] = field(default_factory=list)
    """A few of those, masked. Only a person is given any."""
    warnings: list[str] = field(default_factory=list)
