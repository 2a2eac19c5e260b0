"""What has happened in a store: audit events, sessions, captured runs and health checks."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from memdesk.core.display import without_escapes
from memdesk.core.model import SHORT_ID, Actor, Memory, Origin, Project, Revision

# More than the longest secret. This much is read on each side of a cut, masked with the rest, and
# then dropped, so that no key which the cut went through leaves its half behind.
CUT_MARGIN = 8 * 1024

SAME_ERROR = "the same error, apart from paths, lines and ids"


class Action(StrEnum):
    """What an audit event records."""

    REMEMBERED = "remembered"
    PROPOSED = "proposed"
    IMPORTED = "imported"
    MERGED = "merged"
    """Another store's change to it was taken over."""
    AUTO_APPROVED = "auto_approved"
    APPROVED = "approved"
    REJECTED = "rejected"
    DECLINED = "declined"
    """A rejected text was proposed again."""
    EDITED = "edited"
    LOCKED = "locked"
    UNLOCKED = "unlocked"
    EXPIRED = "expired"
    MARKED_STALE = "marked_stale"
    SUPERSEDED = "superseded"
    RESTORED = "restored"
    UNDONE = "undone"
    PURGED = "purged"
    SECRET_REFUSED = "secret_refused"
    SECRET_FLAGGED = "secret_flagged"
    SECRETS_RESCANNED = "secrets_rescanned"
    SECRET_MASKED = "secret_masked"
    VALUE_ERASED = "value_erased"
    FINDING_CLEARED = "finding_cleared"
    DECLARED_HARMLESS = "declared_harmless"
    HARMLESS_WITHDRAWN = "harmless_withdrawn"
    ADVICE_OVERRULED = "advice_overruled"
    """Only in the logs that 0.2 wrote."""
    RECALLED = "recalled"
    BRIEFED = "briefed"
    DELIVERED = "delivered"
    STOPPED = "stopped"
    """A call was denied, or a turn's end held, for a memory's sake."""
    OVERRIDDEN = "overridden"
    """A call that had been denied was sent again, and went through."""
    LEARNING_OPENED = "learning_opened"
    """A person let agents read what they typed in past sessions."""
    HANDOFF_ASKED = "handoff_asked"
    """Only in the logs of version 0.2."""
    SESSION_RESUMED = "session_resumed"
    CAPTURED = "captured"
    LINKED = "linked"
    UNLINKED = "unlinked"
    FAILURE_DISMISSED = "failure_dismissed"
    FAILURE_RESTORED = "failure_restored"
    REGROUPED = "regrouped"
    """Newer rules gave a failure's runs other fingerprints."""
    LESSON_ASKED = "lesson_asked"
    COMPACTED = "compacted"
    EVIDENCE_PURGED = "evidence_purged"
    AUTO_APPROVE_SET = "auto_approve_set"
    BACKUP_RESTORED = "backup_restored"
    DOCUMENT_ADDED = "document_added"
    DOCUMENT_REFRESHED = "document_refreshed"
    DOCUMENT_REMOVED = "document_removed"
    WITHDRAWN = "withdrawn"
    """The file that it came from no longer holds it."""
    REINSTATED = "reinstated"
    """Its file holds it again."""
    FOLDED = "folded"
    """A merge brought it beside an exact copy, which takes its part."""
    CITED = "cited"
    """It has moved within its file, or to another."""
    KEPT = "kept"
    """Tidy listed it, and a person left it as it is."""
    REOPENED = "reopened"
    SHARED = "shared"
    UNSHARED = "unshared"
    WRITTEN_BACK = "written_back"
    """A change to it was written into its rule file, or taken out again."""
    MOVED = "moved"
    """Its project was merged into another."""
    PROJECT_RENAMED = "project_renamed"
    PROJECTS_MERGED = "projects_merged"
    FOLDER_NAMED = "folder_named"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


ON_PROJECTS = (Action.PROJECT_RENAMED, Action.PROJECTS_MERGED, Action.FOLDER_NAMED)
SHOWINGS = (Action.RECALLED, Action.BRIEFED, Action.DELIVERED, Action.STOPPED, Action.OVERRIDDEN)
"""These change no memory, and are kept apart from the log. See `store/session_rows.py`."""


@dataclass(frozen=True)
class AuditEvent:
    """One entry of the audit log. It holds no memory's text."""

    number: int
    id: str
    at: datetime
    actor: Actor
    action: Action
    memory: str | None
    other: str | None
    detail: str


@dataclass(frozen=True)
class LogPosition:
    """How far an index has followed the log, and which log that was."""

    change: int = 0
    event: str = ""
    generation: str = ""


@dataclass(frozen=True, kw_only=True)
class LogFilter:
    """Narrows the log to one memory, session or author. Ids may be prefixes."""

    memory: str | None = None
    session: str | None = None
    actor: str | None = None


@dataclass(frozen=True)
class Usage:
    """How a memory has fared in agents' searches."""

    recalls: int = 0
    queries: int = 0
    last_recall: datetime | None = None
    mean_relevance: float = 0.0


@dataclass(frozen=True)
class Delivered:
    """How often and how lately an agent was given a memory, asked or unasked."""

    times: int = 0
    last: datetime | None = None


class Effect(NamedTuple):
    """What was seen to happen, in a day or in a week."""

    sessions: int
    delivered: int
    tokens: int
    """Estimated, for what was delivered and for the denials' texts."""
    denied: int
    """A call counts once for each rule that denies it."""
    overridden: int


class RuleAtWork(NamedTuple):
    """A rule, with what it did in a week."""

    memory: Memory
    is_suspect: bool
    """It is overridden so often that its check is probably wrong."""
    counts: dict[str, int]
    """How often it denied, was overridden and was delivered."""


@dataclass(frozen=True)
class Week:
    """What memory did in one project, today and on the six days before."""

    days: dict[str, Effect]
    """By date, as in 2026-03-02."""
    rules: list[RuleAtWork]

    @property
    def total(self) -> Effect:
        return Effect(*map(sum, zip(*self.days.values(), strict=True)))


class Explanation(NamedTuple):
    """Whether an agent gets a memory at some moment, and if not, why."""

    reason: str
    """A word for scripts."""
    sentence: str


def summary_and_reasons(event: AuditEvent) -> tuple[str, list[str]]:
    """A showing's detail, with a reason for each of its memories if it has them."""
    summary, *runs = event.detail.split("; ")
    found = filter(None, (re.fullmatch(r"(\d{1,3}): (.*)", run) for run in runs))
    return summary, [run[2] for run in found for _ in range(int(run[1]))]


@dataclass(frozen=True)
class Session:
    """An agent's session, known by a public handle and not by its id."""

    handle: str
    agent: str
    run: str
    project_id: str | None
    scope: str
    started_at: datetime
    last_at: datetime
    events: int

    @property
    def short_id(self) -> str:
        return self.handle[:SHORT_ID]


@dataclass(frozen=True, kw_only=True)
class Run:
    """One captured command, with its secrets masked."""

    id: str
    at: datetime
    origin: Origin
    author: str
    session: str | None
    folder: str
    command: str
    exit_code: int | None
    seconds: float | None
    output: str
    failure: str | None
    headline: str
    project: Project | None = None
    compacted_by: str | None = None
    fingerprint_version: int = 1
    is_dismissed: bool = False
    dismissals: int = 0
    """How often it was dismissed or brought back. In a merge, the higher count decides."""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def has_hidden_failure(self) -> bool:
        """Whether it exited 0, through a pipe or the like, and yet printed a known failure."""
        return self.exit_code == 0 and self.failure is not None

    @property
    def scope(self) -> str:
        return self.project.name if self.project else "global"


@dataclass(frozen=True)
class Failure:
    """The runs that share a fingerprint, with the lessons that were written for them."""

    id: str
    count: int
    latest: Run
    lessons: tuple[Memory, ...]
    waiting: int
    """How many lessons for it await review."""
    why: str = ""
    """The reason for the match, where it was looked up."""
    is_dismissed: bool = False
    quoting: tuple[Memory, ...] = ()
    """Approved memories that quote its error, where it was looked up and has no lesson."""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]


@dataclass(frozen=True)
class Remedy:
    """A command after which a failing one has passed."""

    command: str
    times: int
    """How often the failing command passed straight after it."""


@dataclass(frozen=True)
class Overview:
    """The counts and switches that the app's header shows."""

    scope: str
    waiting: int
    findings: int
    auto_approve: bool
    is_empty: bool


@dataclass(frozen=True)
class History:
    """A memory's audit events and earlier texts."""

    events: tuple[AuditEvent, ...]
    revisions: tuple[Revision, ...]


@dataclass(frozen=True)
class ClientState:
    """Whether an agent's client is on this machine, and is connected."""

    name: str
    is_found: bool
    is_connected: bool
    problem: str | None = None
    """If it is not connected, what is wrong with its entries. If it is, what is left to do."""


class Clients(Protocol):
    """Reads and changes clients' settings for the app, which may not import set-up itself."""

    def states(self) -> Sequence[ClientState]: ...

    def learn_commands(self) -> dict[str, str]:
        """By each connected client's title, what a person types in it to start learning."""

    def files_to_change(self, name: str) -> Sequence[Path]: ...

    def connect(self, name: str) -> str:
        """Returns what is left for the person to do."""


class Health(StrEnum):
    """How one of doctor's checks came out."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    """One line of doctor's report."""

    name: str
    level: Health
    detail: str
    """What was found and, if it is a problem, the fix."""


class TerminalText(NamedTuple):
    """Output as a terminal showed it."""

    text: str
    overwritten: str = ""
    """Earlier states of its lines. They are never stored, but tell what a leftover was part of."""


@dataclass
class OutputBuffer:
    """Keeps the start and the end of any amount of output."""

    most_head: int = 16 * 1024
    most_tail: int = 48 * 1024

    def __post_init__(self) -> None:
        self._head, self._tail, self.size = bytearray(), bytearray(), 0

    @classmethod
    def of(cls, text: str) -> Self:
        buffer = cls()
        buffer.add(text.encode(errors="replace"))
        return buffer

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self.most_head + CUT_MARGIN - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self.most_tail - CUT_MARGIN]

    def text_of(self, part: bytes, offset: int) -> TerminalText:
        """Decode a part of the output that began `offset` bytes into it."""
        return TerminalText(without_escapes(part.decode(errors="replace")))

    def widths(self) -> Collection[int]:
        """The terminal widths that the program may have fitted its lines to."""
        return ()

    @property
    def left_out(self) -> int:
        """How many bytes were dropped between the start and the end."""
        return self.size - len(self._head) - len(self._tail)

    def start_and_end(self) -> tuple[TerminalText, TerminalText]:
        """What is kept, as text. If nothing was left out, all of it is the start."""
        start, end = bytes(self._head), bytes(self._tail)
        if not self.left_out:
            start, end = start + end, b""
        return self.text_of(start, 0), self.text_of(end, self.size - len(end))


@dataclass(frozen=True, kw_only=True)
class ObservedRun:
    """A command as it ran, with its secrets still in it."""

    origin: Origin
    command: str = field(repr=False)
    folder: Path
    exit_code: int | None
    """None for a failure whose code is not known."""
    output: OutputBuffer = field(default_factory=OutputBuffer, repr=False)
    is_cut: bool = False
    """The output may have lost the lines that name the failure, so it cannot tell which it is."""
    seconds: float | None = None
    at: datetime | None = None
    session: str | None = None
    key: str | None = None
    """Of several reports with one key, only the first is stored."""
    expanded: str = field(default="", repr=False)
    """The command with its aliases spelled out, where a shell gives that."""

    @property
    def runs_memdesk(self) -> bool:
        from memdesk.core.text import shell_parser

        return shell_parser.runs_memdesk(self.expanded)


@dataclass(frozen=True)
class CompactionLimits:
    """The sizes and ages from which outputs are compacted."""

    large_output: int = 16 * 1024
    """In characters, as is `kept`."""
    stale_after: timedelta = timedelta(days=180)
    distilled_after: timedelta = timedelta(days=45)
    kept: int = 2 * 1024
    """What stays of the start and the end together."""
    old_after: timedelta = timedelta(days=90)
