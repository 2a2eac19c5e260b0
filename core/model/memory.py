"""The memory model: what a memory is, and who wrote it."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple, Self, TypeVar, cast

from memdesk.core.errors import Find, InvalidInput, NotAllowed, NotFound
from memdesk.core.model.triggers import TRIGGERS
from memdesk.core.model.triggers import Triggers as Triggers
from memdesk.core.text import limits
from memdesk.core.text.times import local

SHORT_ID = 8
SHARED_FILE = ".memdesk/shared.md"
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdc", ".mdx")
ON_REQUEST = "on-request"
"""The tag of a rule that is found when it is wanted, and is in no briefing."""
FOR_GOOD = timedelta.max
"""In an edit, the time to live that takes the expiry away."""
AUTOMATIC_REVIEWER = "auto-approve"


Key = tuple[str, str]
"""A kind (folder, remote or root) and its value."""


KEY_KINDS = ("folder", "remote", "root")

# A tag may hold spaces, so a space parts two only before a sign.
_BETWEEN = re.compile(r",|\s+(?=[+-]\S)")

_ID_PREFIX = re.compile(r"[0-9a-f]{4,32}")

ALIAS = "alias"
"""The predicate that gives an entity another name."""

_SHAPE = re.compile(r"([^\n]{1,300}?) / ([^\n]{1,300}?): (.+)", re.DOTALL)


class Choice(StrEnum):
    """One of a few words, which can be read as people type it."""

    @classmethod
    def parse(cls, word: str) -> Self:
        """Read a value as people spell it: in any case, with spaces or hyphens."""
        try:
            return cls(word.strip().lower().replace("-", "_").replace(" ", "_"))
        except ValueError:
            # The wrong word is not repeated: it has not passed the guard.
            subject = cls.__name__.removeprefix("Memory").lower()
            raise InvalidInput(
                f"Unknown {subject}. Use one of: {', '.join(map(str, cls))}."
            ) from None


class MemoryType(Choice):
    NOTE = "note"
    TASK_STATE = "task_state"
    USER_PREFERENCE = "user_preference"
    DECISION = "decision"
    LESSON = "lesson"
    HANDOFF = "handoff"
    CONSTRAINT = "constraint"
    FACT = "fact"


class Tier(Choice):
    EPHEMERAL = "ephemeral"
    WORKING = "working"
    DURABLE = "durable"
    LOCKED = "locked"

    @property
    def is_scratch(self) -> bool:
        return self in (Tier.EPHEMERAL, Tier.WORKING)


class Status(Choice):
    PENDING = "pending"
    ACTIVE = "active"
    REJECTED = "rejected"
    EXPIRED = "expired"
    STALE = "stale"
    SUPERSEDED = "superseded"
    APPLIED = "applied"
    """An approved proposal to retire or to change another memory. It is never recalled itself."""
    PURGED = "purged"
    """Only the id is left, so that the log and other memories can still name it."""


class AuthorKind(Choice):
    PERSON = "person"
    AGENT = "agent"


@dataclass(frozen=True)
class Actor:
    """Who makes a change: a person, or an agent in one of its sessions."""

    kind: AuthorKind
    name: str
    session: str | None = None
    """The session's handle, which is public. Its id is not."""
    run: str = field(default="", compare=False)

    @property
    def is_person(self) -> bool:
        return self.kind is AuthorKind.PERSON


@dataclass(frozen=True)
class Project:
    id: str
    name: str = field(compare=False)


@dataclass(frozen=True)
class Interval:
    """A stretch of time. It includes its start and not its end, and with no end is still open."""

    start: datetime
    end: datetime | None = None

    @classmethod
    def checked(cls, start: datetime, end: datetime | None) -> Self:
        if end is not None and end <= start:
            raise InvalidInput(
                f"The interval ends ({local(end)}) before it starts ({local(start)}), or as it "
                "does. Give an earlier start or a later end. The start is now unless you give one, "
                "and a time ahead is written as in 2 weeks or next Friday."
            )
        return cls(start, end)

    @classmethod
    def stored(cls, start: float, end: float | None) -> Self:
        last = None if end is None else datetime.fromtimestamp(end, UTC)
        return cls(datetime.fromtimestamp(start, UTC), last)

    def without(self, other: "Interval") -> list["Interval"]:
        """What is left of this interval once the other is taken out."""
        parts = []
        if self.start < other.start:
            parts.append(Interval(self.start, min(other.start, self.end or other.start)))
        if other.end and (self.end is None or other.end < self.end):
            parts.append(Interval(max(self.start, other.end), self.end))
        return parts


class NameKind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    TARGET = "make target"
    SCRIPT = "package script"
    IDENTIFIER = "identifier"


@dataclass(frozen=True)
class Name:
    """Something in a repository, as a memory spells it."""

    kind: NameKind
    text: str


@dataclass(frozen=True)
class Missing:
    """A name that was there when the memory was written, and is not now."""

    name: Name
    commit: str | None = None
    new_name: str | None = None

    @property
    def old_name(self) -> str:
        if self.name.kind in (NameKind.FILE, NameKind.FOLDER):
            return self.name.text + self._slash
        return f"{self.name.kind} {self.name.text}"

    @property
    def _slash(self) -> str:
        return "/" if self.name.kind is NameKind.FOLDER else ""

    def __str__(self) -> str:
        fate = f"is now {self.new_name}{self._slash}" if self.new_name else "is gone"
        return f"{self.old_name} {fate}"


class Quote(NamedTuple):
    """Words that the person typed, which a proposal gives as its evidence."""

    quote: str
    at: str
    """In ISO form."""
    session: str
    """Its handle."""


def newest_quotes(quotes: Iterable[Quote]) -> tuple[Quote, ...]:
    """As many quotes as a memory keeps, oldest first, with the same words once for a session."""
    distinct = {(each.quote, each.session): each for each in quotes}
    return tuple(sorted(distinct.values(), key=lambda each: each.at)[-limits.QUOTES :])


@dataclass(frozen=True, kw_only=True)
class Memory(Triggers):
    """A memory as it is stored, with what is known of it at the time of reading."""

    id: str
    text: str
    tags: tuple[str, ...]
    type: MemoryType
    tier: Tier
    status: Status
    project: Project | None
    author: Actor
    created_at: datetime
    expires_at: datetime | None = None
    confidence: float | None = None
    source: str | None = None
    source_hash: str | None = None
    place: str | None = None
    """Where in the source it stands: a line such as 12, or a time such as 00:01:23."""
    context: str | None = None
    """The heading that it stood under. It is searched and shown with the text."""
    said: tuple[Quote, ...] = ()
    """The evidence for it. It is shown to a person, and is neither searched nor shared."""
    workplace: str | None = None
    """Of a handoff: its branch, or its folder where there is none. Only that place gets it."""
    is_passage: bool = False
    """It is cut from a document, and so is neither shared nor a copy of anything."""
    promoted_from: str | None = None
    duplicate_of: str | None = None
    superseded_by: str | None = None
    reviewed_by: str | None = None
    reviewed_at: datetime | None = None
    review_reason: str | None = None
    valid: Interval | None = None
    """When it was true. Only a fact with a subject, a predicate and a value has this."""
    row: int = field(default=0, compare=False)
    """Its place in this store, by which the indexes know it. Unlike `id`, it does not travel."""
    change: int = field(default=0, compare=False)
    """The number of the audit event that last changed it."""
    flagged: bool = field(default=False, compare=False)
    """A secret in it was masked, and no person has cleared the flag yet."""
    exposed: bool = field(default=False, compare=False)
    """A rescan found a secret that is still stored in it."""
    doubted: bool = field(default=False, compare=False)
    """It holds a string that may be a secret, and no person has masked or cleared that yet."""
    has_moved: bool = field(default=False, compare=False)
    """It is a passage, and its file has another name than when it was approved."""
    source_changed: bool = field(default=False, compare=False)
    """Its file has reworded or dropped it, and that change waits for review."""
    outdated: tuple[Missing, ...] = field(default=(), compare=False)
    """What it names that the reader's work tree has lost, as of the last check."""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    @property
    def project_id(self) -> str | None:
        return self.project.id if self.project else None

    @property
    def citation(self) -> str | None:
        if not (self.source and self.place):
            return self.source
        return f"{self.source}{' at ' if ':' in self.place else ':'}{self.place}"

    @property
    def reviewed_citation(self) -> str | None:
        """What an agent is told of a passage's source: no name that a person has not seen."""
        return self.citation if self.is_passage and not self.has_moved else None

    @property
    def is_locked(self) -> bool:
        """A proposal whose tier was set to locked is bound only from its approval."""
        return self.tier is Tier.LOCKED and self.status is Status.ACTIVE

    @property
    def is_on_request(self) -> bool:
        return ON_REQUEST in self.tags

    @property
    def is_vouched_for(self) -> bool:
        return self.author.is_person or self.reviewed_by not in (None, AUTOMATIC_REVIEWER)

    @property
    def is_withdrawn(self) -> bool:
        """Its file proposed it, and took it back before a person had decided."""
        return self.status is Status.STALE and self.source is not None and not self.reviewed_by

    @property
    def is_folded(self) -> bool:
        """An exact copy has taken its part."""
        return self.status is Status.SUPERSEDED and self.superseded_by == self.duplicate_of

    @property
    def is_private(self) -> bool:
        """Scratch that only the session which wrote it can recall."""
        is_unreviewed = not self.author.is_person and self.reviewed_by is None
        return self.tier.is_scratch and self.status is Status.ACTIVE and is_unreviewed

    @property
    def scope(self) -> str:
        return self.project.name if self.project else "global"


@dataclass(frozen=True, kw_only=True)
class Draft(Triggers):
    """A memory before it is written. It has no author or status: the entry point decides those."""

    text: str
    type: MemoryType = MemoryType.NOTE
    tier: Tier = Tier.DURABLE
    tags: tuple[str, ...] = ()
    is_global: bool = False
    ttl: timedelta | None = None
    confidence: float | None = None
    said: tuple[Quote, ...] = ()
    """As `Agent.verified_quotes` returns them."""


@dataclass(frozen=True, kw_only=True)
class Edit:
    """Changes to a memory. A field left as None stays as it is."""

    text: str | None = None
    tags: tuple[str, ...] | None = None
    context: str | None = None
    """Empty takes it away, as it does each trigger."""
    paths: tuple[str, ...] | None = None
    commands: tuple[str, ...] | None = None
    stops: tuple[str, ...] | None = None
    forbids: str | None = None
    unless: str | None = None
    requires: str | None = None
    when: str | None = None
    type: MemoryType | None = None
    tier: Tier | None = None
    is_global: bool | None = None
    ttl: timedelta | None = None

    @property
    def triggers(self) -> dict[str, Any]:
        """Each trigger by name, with None for one that stays as it is."""
        return {name: getattr(self, name) for name in TRIGGERS}

    def setting(self, wanted: Triggers) -> Self:
        """This edit, which also sets every trigger to these and so takes away any other."""
        given = {name: "" if it is None else it for name, it in wanted.all_triggers.items()}
        return replace(self, **cast("dict[str, Any]", given))


class Origin(StrEnum):
    """How a run was captured."""

    RUN = "run"
    SHELL = "shell"
    HOOK = "hook"
    TRANSCRIPT = "transcript"


class Outcome(Enum):
    """What became of a write."""

    SAVED = auto()
    QUEUED = auto()
    DUPLICATE = auto()
    """An exact copy was already there, and is the memory returned."""
    DECLINED = auto()
    """The text was rejected before. The memory returned is the rejected one."""


@dataclass(frozen=True)
class Written:
    """The result of a write."""

    outcome: Outcome
    memory: Memory
    finds: tuple[Find, ...] = ()
    """In scratch, what was masked. In a kept memory, the doubts that were stored with it."""


@dataclass(frozen=True)
class TagChange:
    """Tags to add and to remove, as read from a line such as `db, -old`."""

    added: tuple[str, ...]
    removed: tuple[str, ...]

    @classmethod
    def parse(cls, line: str) -> Self:
        parts = [part.strip() for part in _BETWEEN.split(line) if part.strip("+- ")]
        return cls(
            tuple(part.removeprefix("+") for part in parts if not part.startswith("-")),
            tuple(part[1:].strip() for part in parts if part.startswith("-")),
        )

    def applied_to(self, tags: Sequence[str]) -> tuple[str, ...]:
        """Case does not tell two tags apart, as in the `tag:` filter."""
        kept: dict[str, str] = {}
        for tag in (*tags, *self.added):
            kept.setdefault(tag.casefold(), tag)
        for tag in self.removed:
            kept.pop(tag.casefold(), None)
        return tuple(kept.values())


ACTIVE = (Status.ACTIVE,)
PENDING = (Status.PENDING,)
RETIRED = (Status.EXPIRED, Status.STALE, Status.SUPERSEDED, Status.REJECTED)


@dataclass(frozen=True)
class Revision:
    """An earlier text of a memory."""

    number: int
    text: str
    replaced_at: datetime
    replaced_by: str


def id_prefix(typed: str, subject: str) -> str:
    """Check a typed id, or the start of one. `subject` says what it should name."""
    prefix = typed.strip().lower()
    if not _ID_PREFIX.fullmatch(prefix):
        raise NotFound(
            f"That is not the id of a {subject}. Give at least its first four characters, "
            "as in 3fa9c2e1."
        )
    return prefix


def fold(name: str) -> str:
    """A name as facts compare it, without regard to case or spacing."""
    return " ".join(name.encode(errors="replace").decode().casefold().split())


@dataclass(frozen=True)
class Statement:
    """A fact's subject, predicate and value. They are stored as its memory's text alone."""

    subject: str
    predicate: str
    value: str

    @classmethod
    def of(cls, subject: str, predicate: str, value: str) -> Self:
        subject, predicate = (
            " ".join(limits.check_size(what, name, limits.TAG_BYTES).split())
            for what, name in (("subject", subject), ("predicate", predicate))
        )
        statement = cls(subject, predicate, value.strip())
        if not (subject and predicate and statement.value):
            raise InvalidInput("A fact needs a subject, a predicate and a value. Give all three.")
        if cls.read(statement.text) != statement:
            raise InvalidInput("A subject cannot hold ' / ', nor a predicate ': '. Reword it.")
        return statement

    @classmethod
    def read(cls, text: str) -> Self | None:
        match = _SHAPE.fullmatch(text)
        return cls(*match.groups()) if match else None

    @classmethod
    def require(cls, text: str) -> Self:
        if statement := cls.read(text.strip()):
            return cls.of(statement.subject, statement.predicate, statement.value)
        raise InvalidInput("Write a fact as subject / predicate: value.")

    @property
    def text(self) -> str:
        return f"{self.subject} / {self.predicate}: {self.value}"

    @property
    def readings(self) -> dict[str, str]:
        """Other ways to say it, for the guard: any of the three parts may be the telling word."""
        return {
            "fact": f"{self.subject} {self.predicate} {self.value}",
            "value": f"{self.subject}: {self.value}",
        }


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A fact before it is written."""

    statement: Statement
    valid_from: datetime | None = None
    """None is now."""
    valid_to: datetime | None = None
    is_global: bool = False


def updated_claim(
    old: Memory, value: str | None, start: datetime | None, end: datetime | None
) -> Claim:
    """The claim that updates a fact.

    A new value holds from now by default. With no new value, the dates are corrected.
    """
    was = Statement.read(old.text)
    if old.valid is None or was is None:
        raise NotAllowed(f"{old.short_id} is not a fact. Give the id of one: memdesk fact list")
    statement = was if value is None else Statement.of(was.subject, was.predicate, value)
    if statement == was:
        start, end = start or old.valid.start, end or old.valid.end
    return Claim(statement=statement, valid_from=start, valid_to=end, is_global=old.project is None)


_DraftOrMemory = TypeVar("_DraftOrMemory", Draft, Memory)


def inherited(new: _DraftOrMemory, old: Memory) -> _DraftOrMemory:
    """A correction with each trigger of the old memory that it does not give itself."""
    return replace(new, **(old.triggers | new.triggers))


def session_handle(session_id: str) -> str:
    """What a session is known by in the store, so that no log lets another resume it."""
    return hashlib.sha256(session_id.strip().encode(errors="replace")).hexdigest()[:32]
