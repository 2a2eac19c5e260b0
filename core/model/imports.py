"""What an import is asked to do, and what it did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import IO, Any

from memdesk.core.errors import Find
from memdesk.core.model import Memory
from memdesk.core.model.activity import AuditEvent
from memdesk.core.model.review import Selection


@dataclass(frozen=True)
class Piped:
    """A source that comes through a pipe."""

    file: IO[bytes]
    name: str


@dataclass(frozen=True, kw_only=True)
class Options:
    """What an import is asked to do."""

    approve: bool = False
    is_global: bool = False
    here: bool = False
    """Put everything in this project, wherever its source says that it belongs."""
    dry_run: bool = False
    encoding: str | None = None
    merge: bool = False
    """Take over the decisions in an export that is named. One that is piped in needs no leave."""


@dataclass(frozen=True)
class Problem:
    """Something in a source that was not imported, with its place and the reason."""

    line: int
    message: str
    finds: tuple[Find, ...] = ()
    source: str = ""
    """Empty where the message names the file."""
    row: str | None = None

    @property
    def origin(self) -> str:
        return self.source and f"{self.source} {self.row or f'line {self.line}'}"

    @property
    def explained(self) -> str:
        message = self.message
        if self.finds:
            message = f"refused, it looks like a secret: {message}"
        return f"{self.origin}: {message}" if self.origin else message


@dataclass(frozen=True)
class SourceRead:
    """A file or a folder that was read, with the formats that it held."""

    label: str
    formats: tuple[str, ...]
    files: int


@dataclass(frozen=True)
class Share:
    """How many of the added memories one project got."""

    scope: str
    is_absent: bool
    """It has no repository on this machine."""
    added: int


@dataclass(frozen=True)
class ImportReport:
    """What an import did. The reports of several sources can be added up."""

    added: int = 0
    waiting: int = 0
    """How many of those added await review."""
    held: int = 0
    """How many of those waiting --approve does not reach."""
    replacing: int = 0
    """How many of those added are a new wording of a memory in use."""
    missing: int = 0
    """How many memories have left their file, and stay in use until a person decides."""
    retired: int = 0
    masked: int = 0
    merges: int = 0
    """How many exports were merged by id."""
    carried: int = 0
    """How many went into use on an export's word."""
    updated: int = 0
    purged: int = 0
    unmerged: int = 0
    """How many exports were named without leave to merge, and so only proposed."""
    conflicts: int = 0
    """How many review items a merge raised."""
    twins: int = 0
    """How many a merge retired as copies of an approved or a rejected text."""
    runs: int = 0
    harmless: int = 0
    """How many values a merge declared harmless."""
    skipped: int = 0
    refused: int = 0
    failed: int = 0
    problems: tuple[Problem, ...] = ()
    left: tuple[Problem, ...] = ()
    """What a source holds or names that is not imported, though nothing is wrong with it."""
    sources: tuple[SourceRead, ...] = ()
    shares: tuple[Share, ...] = ()
    erased: int = 0
    """Values that a person erased in one of the two stores, and the merge found in the other."""
    doubted: tuple[Memory, ...] = ()
    """Those added with a string in them that may be a secret."""
    corrected: tuple[Memory, ...] = ()
    """The new wordings that --approve put into use. Another rule file may have the old ones."""

    @classmethod
    def of(cls, counts: Mapping[str, Any], problems: Sequence[Problem]) -> "ImportReport":
        return cls(**counts, problems=tuple(problems))

    def __add__(self, other: "ImportReport") -> "ImportReport":
        names = [field.name for field in fields(self)]
        return ImportReport(**{name: getattr(self, name) + getattr(other, name) for name in names})


@dataclass(frozen=True)
class SourceLocation:
    """A file or folder in which some tool keeps memory."""

    path: Path
    label: str
    tool: str
    obstacle: str | None = None
    """What to say in place of reading it, if it is a link that may not be followed."""


@dataclass(frozen=True)
class FirstRunState:
    """How far a person has got: which rule files are imported, and what has been approved."""

    is_in_a_project: bool
    """If not, the rule files are the person's own, which hold everywhere."""
    imported: tuple[SourceLocation, ...]
    new: tuple[SourceLocation, ...]
    stamp: tuple[str, ...]
    """It changes with the new files."""
    waiting_rules: Selection
    """New rules from these files. What would replace or retire a memory is not among them."""
    doubted: int
    """How many of those may hold a secret."""
    has_learned: bool
    """A person has run `memdesk learn` here."""
    has_approved: bool
    last_delivery: AuditEvent | None


@dataclass
class SurveyedSource:
    """A source that could be imported, with how much it holds."""

    place: SourceLocation
    notes: int = 0
    runs: int = 0
    unread: str | None = None
    """What could not be read in it, and why."""


@dataclass(frozen=True)
class WriteBack:
    """What a rule file needs to say what a person has corrected: a diff, or else why it cannot."""

    file: str
    memory_ids: tuple[str, ...]
    """The short ids of the memories that it is about."""
    diff: tuple[str, ...] = ()
    problem: str = ""


ImportInput = Path | Piped | SourceLocation
"""What the caller names, pipes in, or picked from what `survey` found."""


class FileRole(StrEnum):
    RULES = "rules"
    DOCUMENT = "document"
    SHARED = "shared"
