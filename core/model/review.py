"""What a person is asked to decide, in Review, Tidy and `learn`, and what comes of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from memdesk.core.model import RETIRED, Choice, Edit, Memory, MemoryType, NameKind, Status, Tier
from memdesk.core.model.activity import Delivered, Usage
from memdesk.core.text import mentions

Steps = tuple[tuple[Memory, Memory], ...]


def corrected_in(steps: Iterable[tuple[Memory, Memory]]) -> list[Memory]:
    """The memories that were reworded or retired, whose old words a rule file may still have."""
    return [
        after
        for before, after in steps
        if before.text != after.text or (after.status in RETIRED and before.is_vouched_for)
    ]


class ProposalKind(Choice):
    """What a proposal asks of other memories."""

    PROMOTION = "promotion"
    REPLACEMENT = "replacement"
    RETRACTION = "retraction"
    EDIT = "edit"
    """An edit made elsewhere: a teammate's, or one that a merge could not let stand."""
    GROUP = "group"
    """It stands in the queue for its targets, which are proposals that are decided as one."""


@dataclass(frozen=True)
class Duplicate:
    """A stored memory that is like the scratch which is to be promoted."""

    id: str
    similarity: float
    may_conflict: bool


@dataclass(frozen=True)
class Advice:
    """Whether scratch deserves to be kept, and why."""

    type: MemoryType
    tier: Tier
    confidence: float
    usage: Usage
    should_write: bool
    reasons: tuple[str, ...]
    duplicates: tuple[Duplicate, ...]


@dataclass(frozen=True)
class Proposal:
    """What a waiting memory asks beyond "remember this", by the ids of its targets."""

    kind: ProposalKind
    target: str
    """The scratch to keep, or the memory to replace or retire."""
    advice: Advice | None = None
    others: tuple[str, ...] = ()
    """Further targets, where one question is asked about many memories."""

    @property
    def targets(self) -> tuple[str, ...]:
        return self.target, *self.others

    @property
    def usefulness(self) -> float:
        """A wrong memory in use does harm now. Next comes what agents have shown they need."""
        if self.advice is None:
            return 3
        advice = self.advice
        return 1 + advice.confidence if advice.should_write else advice.confidence - 1


@dataclass(frozen=True)
class ProposedChange:
    """A `Proposal` with its targets loaded, as a reviewer is shown it."""

    kind: ProposalKind
    target: Memory
    advice: Advice | None
    others: tuple[Memory, ...] = ()
    """Further targets, where one question is asked about many memories."""

    def is_of_triggers(self, proposal: Memory) -> bool:
        """Whether it gives a stored rule other triggers, and changes nothing else."""
        same = attrgetter("text", "type", "tier", "tags", "context", "project")
        return (
            self.kind is ProposalKind.EDIT
            and same(proposal) == same(self.target)
            and proposal.triggers != self.target.triggers
        )

    def ended_denials(self, proposal: Memory) -> list[str]:
        """The stops, patterns and required commands that approving it takes out of force."""
        in_use = (it for it in (self.target, *self.others) if it.status is Status.ACTIVE)
        return [each for it in in_use for each in it.denials if each not in proposal.denials]


class Relation(StrEnum):
    """How one text bears on another."""

    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    RELATED = "related"


@dataclass(frozen=True)
class Related:
    """A memory to show beside a proposal, and how it bears on it."""

    memory: Memory
    relation: Relation
    difference: str
    """Of a conflict, the words that differ."""
    similarity: float
    is_close: bool
    """It would be worth a look even if it were not among the nearest."""

    @property
    def is_rejected(self) -> bool:
        return self.memory.status is Status.REJECTED

    @property
    def contests(self) -> bool:
        """Whether it is a reason not to approve the proposal unread."""
        return self.is_rejected or self.relation is Relation.CONFLICT

    @property
    def label(self) -> str:
        if self.is_rejected:
            return "like rejected"
        return f"{self.relation}: {self.difference}" if self.difference else self.relation

    @property
    def title(self) -> str:
        """For a person. The nearest memory may have nothing to do with the proposal."""
        if self.label != Relation.RELATED:
            return self.label
        return "similar" if self.is_close else "nearest"

    @property
    def weight(self) -> tuple[int, bool]:
        """What a reviewer should read first sorts first."""
        return -1 if self.is_rejected else list(Relation).index(self.relation), not self.is_close


@dataclass(frozen=True)
class Waiting:
    """How many proposals wait from one source."""

    source: str
    scope: str
    count: int


@dataclass(frozen=True)
class Selection:
    """Proposals as they stood at one moment. One that has changed since is not decided."""

    rows: tuple[int, ...]
    as_of: int


@dataclass(frozen=True)
class Decided:
    """The result of deciding a selection, with enough to undo it."""

    count: int
    left: tuple[str, ...]
    """Why, for each that was left as it is."""
    steps: tuple[Steps, ...] = field(repr=False)

    @property
    def doubted(self) -> tuple[Memory, ...]:
        """Those that went into use with a string in them that may be a secret."""
        decided = (after for step in self.steps for _, after in step)
        return tuple(each for each in decided if each.doubted and each.status is Status.ACTIVE)

    @property
    def corrected(self) -> list[Memory]:
        return corrected_in(chain(*self.steps))

    @property
    def retired(self) -> int:
        """How many memories it took out of use."""
        changed = (pair for step in self.steps for pair in step)
        return sum(
            old.status is Status.ACTIVE and new.status is not old.status for old, new in changed
        )


class TidyKind(Choice):
    """The things that Tidy lists, in the order of the harm that they do."""

    OUTDATED = "outdated"
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    UNUSED = "unused"


class TidyEntry(NamedTuple):
    """An item in a list, by the rows of its memories."""

    kind: TidyKind
    row: int
    other: int | None = None

    def swapped(self) -> "TidyEntry":
        return self if self.other is None else TidyEntry(self.kind, self.other, self.row)


@dataclass(frozen=True)
class TidyItem:
    """One thing that is wrong in the store, with its evidence."""

    kind: TidyKind
    memory: Memory
    """The one that a merge or a retirement takes out of use."""
    delivered: Delivered
    other: Memory | None = None
    other_delivered: Delivered | None = None
    difference: str = ""
    """The words that a conflict rests on."""

    @property
    def memories(self) -> list[Memory]:
        return [self.memory, self.other] if self.other else [self.memory]

    @property
    def correction(self) -> Edit | None:
        """The memory with the new names in it, if git knows any."""
        memory = self.memory
        new_names = {each.name: each.new_name for each in memory.outdated if each.new_name}
        of_paths = {
            name: new
            for name, new in new_names.items()
            if name.kind in (NameKind.FILE, NameKind.FOLDER)
        }
        text = mentions.with_new_names(memory.text, new_names)
        paths = tuple(mentions.with_new_names(glob, of_paths) for glob in memory.paths)
        if self.kind is not TidyKind.OUTDATED or (text, paths) == (memory.text, memory.paths):
            return None
        return Edit(text=text, paths=paths)


def with_near_copies_together(
    queue: Iterable[int], copies: dict[int, tuple[int, ...]]
) -> list[int]:
    """The queue with each row's near-copies right after it."""
    rows = dict.fromkeys(queue)
    ordered = (each for row in rows for each in (row, *copies.get(row, ())) if each in rows)
    return list(dict.fromkeys(ordered))


@dataclass(frozen=True)
class EditorPage:
    """The text to edit, and the memories as they stood when it was written."""

    text: str = field(repr=False)
    memories: tuple[Memory, ...]
    is_global: bool

    @staticmethod
    def read_back(file: Path) -> str:
        """The page as an editor saved it. Bad bytes are left for the save to report."""
        from memdesk.core.text.text_files import read_text

        return read_text(file, errors="surrogateescape")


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
