"""The export format: writing the whole store as JSON Lines, and reading each line back."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationError,
)

from memdesk.core.desk import Desk
from memdesk.core.display import json_shapes
from memdesk.core.display.json_shapes import Json
from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats import source_entries
from memdesk.core.imports.formats.source_entries import Record
from memdesk.core.model import (
    Actor,
    AuthorKind,
    Draft,
    Memory,
    MemoryType,
    Origin,
    Project,
    Quote,
    Status,
)
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.store import (
    audit,
    fact_rows,
    memory_rows,
    merge_rows,
    project_rows,
    proposal_rows,
    run_rows,
    session_rows,
)
from memdesk.core.store.database import Connection
from memdesk.core.store.merge_rows import PARTS, Aspect, Version, Versions
from memdesk.core.text import limits, times
from memdesk.core.text.times import iso

_Line = TypeVar("_Line", bound=BaseModel)


_Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
_Hex = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]
_Label = Annotated[str, Field(max_length=limits.LABEL_BYTES)]
_Name = Annotated[str, Field(max_length=limits.REASON_BYTES)]
_Output = Annotated[str, Field(max_length=limits.FILE_BYTES)]

_BATCH = 500
_RUNS_PER_BATCH = 50


def _as_date(given: object) -> object:
    return times.parse_date(given) if isinstance(given, str) else given


_Moment = Annotated[AwareDatetime, BeforeValidator(_as_date)]


def _checked_version(version: Version) -> Version:
    counts = [version.masks, version.locks, version.retirements, version.at]
    ids = [version.id, *version.seen]
    for part, stamp in version.parts.items():
        if part not in PARTS:
            raise ValueError
        counts += stamp[:-1]
        ids.append(stamp.id)
    are_ids = all(re.fullmatch("[0-9a-f]{16}", each) for each in ids)
    if not (are_ids and all(0 <= count < 7e9 for count in counts)):
        raise ValueError
    return version


@dataclass(frozen=True)
class EarlierText:
    text: str
    replaced_at: _Moment
    replaced_by: str


class MemoryHistory(BaseModel):
    """The history and links that an export carries with a memory, beside its own fields."""

    versions: dict[Aspect, Annotated[Version, AfterValidator(_checked_version)]] = {}
    revisions: list[EarlierText] = []
    believed: list[tuple[_Moment, _Moment | None]] = []
    evidence: list[_Hex] = []
    tombstone: _Id | None = None
    """Kept when a rejected text is purged."""
    concealed: bool = False
    """Its store still holds a secret in it, which the export masks."""
    passage: bool = False
    """It is cut from a document."""
    basis: _Hex | None = None
    """For a correction: a hash of its target, as that stood when this was proposed."""
    other_targets: list[_Hex] = []


@dataclass(frozen=True)
class ExportedMemory:
    """A memory as another store's export gives it."""

    memory: Memory
    versions: Versions
    past: MemoryHistory
    proposal: Proposal | None


class ProjectLine(BaseModel):
    id: _Id
    name: _Name = "project"
    keys: list[tuple[str, str]] = []
    named_at: _Moment | None = None
    merged: list[_Hex] = []


class HarmlessLine(BaseModel):
    hash: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    event: _Id


class SessionLine(BaseModel):
    handle: _Id
    agent: _Name = "agent"
    run: _Name = ""
    at: _Moment


class EventLine(BaseModel):
    id: _Id
    at: _Moment
    action: Action
    actor_kind: AuthorKind
    actor: _Name = "unknown"
    session: _Name = ""
    memory: _Id | None = None
    other: _Hex | None = None
    detail: _Name = ""
    shown: list[_Hex] = []


class RunLine(BaseModel):
    id: _Id
    at: _Moment
    origin: Origin
    author: _Name = "unknown"
    session: _Name = ""
    folder: _Output = ""
    command: _Output = ""
    exit_code: Annotated[int, Field(gt=-(2**63), lt=2**63)] | None = None
    seconds: FiniteFloat | None = None
    output: _Output = ""
    failure: _Hex | None = None
    headline: _Output = ""
    compacted_by: _Name = ""
    fingerprint_version: int = 1
    dismissed: bool = False
    dismissals: Annotated[int, Field(ge=0, lt=2**31)] = 0


_QUOTED_AT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z]{8,21} [0-9a-f]{32}")


class _MemoryLine(BaseModel):
    """The fields that go from a line into a `Memory` as they are."""

    id: _Id
    type: MemoryType = MemoryType.NOTE
    status: Status = Status.PENDING
    created_at: _Moment | None = None
    reviewed_by: _Label | None = None
    reviewed_at: _Moment | None = None
    review_reason: _Name | None = None
    expires_at: _Moment | None = None
    flagged: bool = False
    source: _Name | None = None
    source_hash: _Id | None = None
    place: _Label | None = None
    context: Annotated[str, Field(max_length=limits.TEXT_BYTES)] | None = None
    workplace: _Name | None = None
    said: Annotated[tuple[Quote, ...], Field(max_length=limits.QUOTES)] = ()
    promoted_from: _Id | None = None
    duplicate_of: _Id | None = None
    superseded_by: _Id | None = None


def parse_line(record: Record, shape: type[_Line]) -> _Line:
    """Check a line of an export against its shape. An error names the field, never its value."""
    given = {name: record.value(name) for name in shape.model_fields}
    try:
        return shape(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        raise InvalidInput(
            f'"{name}" is missing, or is not as this release of memdesk writes it. '
            "Upgrade memdesk on both machines, and export the store again."
        ) from None


def read_memory(record: Record, project: Project | None, now: datetime) -> ExportedMemory:
    """Read a memory's line in an export."""
    line, past = parse_line(record, _MemoryLine), parse_line(record, MemoryHistory)
    line.created_at = line.created_at or now
    if record.value("record") == "purged":
        draft = Draft(text="")
        line.status = Status.PURGED
    elif line.status is Status.PURGED:
        raise InvalidInput("It is marked purged, yet has a text. Remove the line.")
    else:
        draft = record.draft()
    for quote, at, session in line.said:
        if not limits.check_quotes([quote]) or not _QUOTED_AT.fullmatch(f"{at} {session}"):
            raise InvalidInput('"said" is not as memdesk writes it. Export the store again.')
    for revision in past.revisions:
        limits.check_text(revision.text)
    author_kind = AuthorKind.parse(record.text("author_kind") or AuthorKind.AGENT)
    memory = Memory(
        **vars(line),
        text=draft.text and limits.check_text(draft.text),
        tags=limits.check_tags(draft.tags),
        **draft.triggers,
        tier=draft.tier,
        project=project,
        author=Actor(author_kind, record.text("author") or "unknown", record.text("session")),
        confidence=limits.check_confidence(draft.confidence),
        is_passage=past.passage,
        valid=record.validity(draft),
    )
    proposal = None
    kind, target = record.text("proposes"), record.id("target")
    if kind and target and kind != ProposalKind.PROMOTION:  # That stays with its own store.
        proposal = Proposal(ProposalKind.parse(kind), target, others=tuple(past.other_targets))
    return ExportedMemory(memory, dict.fromkeys(Aspect, Version()) | past.versions, past, proposal)


def export_lines(desk: Desk) -> Iterator[str]:
    """The whole store as JSON Lines, each kind of record before those that refer to it."""
    yield json.dumps({"record": "export", "format": source_entries.EXPORT_FORMATS[-1]})
    announced: set[str] = set()
    with desk.database.read() as db:
        batch = [*_new_projects(db, announced), *_harmless_and_session_lines(db)]
    yield from map(json.dumps, batch)
    # In short transactions, so that a pager which waits does not hold up a purge.
    for records, size, read in (
        ("events", _BATCH, _event_lines),
        ("runs", _RUNS_PER_BATCH, _run_lines),
        ("memories", _BATCH, partial(_memory_lines, desk)),
    ):
        first: int | None = 1
        while first is not None:
            with desk.database.read() as db:
                batch = [*_new_projects(db, announced), *read(db, first, first + size - 1)]
                first = merge_rows.next_number(db, records, first + size)
            yield from map(json.dumps, batch)
    yield json.dumps({"record": "end"})


def _new_projects(db: Connection, announced: set[str]) -> Iterator[Json]:
    """The lines of the projects that this export has not written yet."""
    for each in project_rows.list_recorded(db):
        if each.project.id not in announced:
            announced.add(each.project.id)
            named_at = each.named_at and iso(datetime.fromtimestamp(each.named_at, UTC))
            chosen = {"named_at": named_at, "merged": each.merged}
            line = {"record": "project", **asdict(each.project), "keys": each.keys}
            yield line | {name: value for name, value in chosen.items() if value}


def _harmless_and_session_lines(db: Connection) -> Iterator[Json]:
    for digest, event in merge_rows.harmless_values(db):
        yield {"record": "harmless", "hash": digest.hex(), "event": event}
    for each in session_rows.latest(db, -1)[::-1]:
        names = {"handle": each.handle, "agent": each.agent, "run": each.run}
        yield {"record": "session", **names, "project": each.project_id, "at": iso(each.started_at)}


def _event_lines(db: Connection, first: int, last: int) -> Iterator[Json]:
    for event in audit.events_between(db, first, last):
        fields = json_shapes.of_event(event) | {"shown": session_rows.ids_shown_by(db, event)}
        del fields["number"]
        yield {"record": "event", "id": event.id} | {k: v for k, v in fields.items() if v}


def _run_lines(db: Connection, first: int, last: int) -> Iterator[Json]:
    for run in reversed(run_rows.between(db, first, last)):
        line = {
            "record": "run",
            **json_shapes.of_run(run),
            "project": run.project and run.project.id,
            "session": run.session,
            "headline": run.headline,
            "output": run.output,
        }
        if run.failure:
            line |= {"fingerprint_version": run.fingerprint_version, "dismissed": run.is_dismissed}
            line["dismissals"] = run.dismissals
        yield line


def _memory_lines(desk: Desk, db: Connection, first: int, last: int) -> Iterator[Json]:
    """The lines of some memories, with any secret that a rescan found masked."""
    for memory in memory_rows.between(db, first, last):
        shown = desk.memories.masked(db, memory)
        line = json_shapes.of_memory(shown) | json_shapes.of_quotes(shown)
        if memory.status is Status.PURGED:
            kept = ("id", "type", "project", "author_kind", "author", "created_at", "reviewed_by")
            past = MemoryHistory(tombstone=memory_rows.tombstone_of(db, memory.id))
            line = {"record": "purged"} | {name: line[name] for name in kept}
        else:
            past = _history_of(desk, db, memory)
            line = {"record": "memory"} | line
            if proposal := proposal_rows.get(db, memory.id):
                line |= {"proposes": proposal.kind, "target": proposal.target}
                past.other_targets = list(proposal.others)
                past.basis = proposal_rows.basis(db, memory.id, proposal.target)
                target = memory_rows.find(db, proposal.target)
                if target and target.exposed and past.basis != proposal_rows.ANY_BASIS:
                    past.basis = proposal_rows.NO_BASIS  # It was taken over the secret too.
        yield line | past.model_dump(mode="json", exclude_defaults=True)


def _history_of(desk: Desk, db: Connection, memory: Memory) -> MemoryHistory:
    revisions = desk.memories.revisions if memory.exposed else memory_rows.revisions
    beliefs = fact_rows.beliefs(db, memory.id) if memory.valid else []
    return MemoryHistory.model_construct(
        versions={aspect: v for aspect, v in merge_rows.versions_of(db, memory.id).items() if v.id},
        revisions=[
            EarlierText(each.text, each.replaced_at, each.replaced_by)
            for each in revisions(db, memory.id)
        ],
        believed=[(each.start, each.end) for each in beliefs],
        evidence=run_rows.lesson_evidence(db, memory.id),
        concealed=memory.exposed,
        passage=memory.is_passage,
    )
