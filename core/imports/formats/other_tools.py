"""Reads the stores of other memory tools: the reference MCP server, engram and MemoryWhale."""

import hashlib
import json
import math
import shlex
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC
from functools import partial
from pathlib import Path

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats.source_entries import (
    EVERYWHERE,
    Home,
    Malformed,
    Note,
    PastRun,
    Placed,
    Record,
    Skipped,
    SourceEntry,
    entries_of,
    fact_draft,
    merge_repeats,
    numbered,
    records_in,
    type_and_tags,
)
from memdesk.core.model import Draft, MemoryType, Origin
from memdesk.core.model.activity import ObservedRun, OutputBuffer
from memdesk.core.text import limits

Records = Iterable[Record | InvalidInput]

_PATH_BYTES = 4096


def is_graph_record(record: object) -> bool:
    """Tell whether a record is an entity or a relation of the reference MCP memory server."""
    if not isinstance(record, Record):
        return False
    has_a_type = record.value("entity_type") or record.value("relation_type")
    return record.value("text") is None and bool(has_a_type or record.value("type") == "entity")


def read_graph(records: Placed) -> list[SourceEntry]:
    """Read the reference MCP memory server's graph: observations as notes, relations as facts."""
    return merge_repeats(entries_of(records, _graph_entries))


def _graph_entries(record: Record) -> Iterator[SourceEntry]:
    """Convert an entity into a note for each observation, or a relation into a fact."""
    if predicate := record.text("relation_type"):
        draft = fact_draft(record.text("from") or "", predicate, record.text("to") or "")
        yield Note(draft=draft, is_relation=True)
        return
    name = record.text("name")
    observations = record.value("observations") or []
    if not name or not isinstance(observations, list):
        raise InvalidInput(
            'It is no relation, and no entity with a "name" and a list of "observations". '
            "Correct it, or remove it."
        )
    kind, tags = type_and_tags(record.text("entity_type"))
    if not observations:
        yield Skipped()
    for number, text in enumerate(observations, 1):
        if isinstance(text, str):
            yield Note(draft=Draft(text=text, type=kind, tags=tags), contexts=(name,))
        else:
            yield Malformed(why=f"Observation {number} is not a string. Put it in double quotes.")


def read_engram(
    sessions: Records, observations: Records, relations: Records
) -> Iterator[SourceEntry]:
    """Read engram's observations and the summaries of its sessions."""
    known = {str(it.value("id")): it for it in sessions if isinstance(it, Record)}
    latest = {
        str(it.value("project")).casefold(): it for it in known.values() if it.value("directory")
    }
    placed = list(numbered("observation", observations))
    superseded = _superseded(placed, relations)

    def observation(record: Record) -> Iterator[SourceEntry]:
        if record.value("deleted_at"):
            yield Skipped()
            return
        title = record.text("title", limits.TEXT_BYTES)
        content = record.text("content", limits.TEXT_BYTES)
        kind, tags = type_and_tags(record.text("type"))
        if topic := record.text("topic_key"):
            tags += (topic,)
        session = known.get(str(record.value("session_id")), record)
        yield Note(
            draft=Draft(text=(content or title or "").strip(), type=kind, tags=tags),
            contexts=(title,) if title and content else (),
            home=_engram_home(record, session, latest),
            created_at=record.moment("created_at", UTC),
            is_retired=record.text("sync_id") in superseded,
        )

    def summary(session: Record) -> Iterator[SourceEntry]:
        if text := session.text("summary", limits.TEXT_BYTES):
            yield Note(
                draft=Draft(text=text.strip(), tags=("session_summary",)),
                home=_engram_home(session, session, latest),
                created_at=session.moment("ended_at", UTC) or session.moment("started_at", UTC),
            )

    yield from entries_of(placed, observation)
    yield from entries_of(numbered("session", known.values()), summary)


def _superseded(observations: Placed, relations: Records) -> set[str]:
    """The ids of the observations that another has replaced."""
    current = {
        str(record.value("sync_id"))
        for _, record in observations
        if isinstance(record, Record) and record.value("sync_id") and not record.value("deleted_at")
    }
    pairs = (
        (str(each.value("source_id")), str(each.value("target_id")))
        for each in relations
        if isinstance(each, Record) and _supersedes(each)
    )
    return {old for new, old in pairs if new != old and new in current}


def _supersedes(relation: Record) -> bool:
    """Tell whether a relation's source replaces its target, by the latest judgment."""
    return (
        relation.value("relation") == "supersedes"
        and relation.value("judgment_status") in (None, "judged")
        and not relation.value("superseded_at")
    )


def _engram_home(record: Record, session: Record, latest: dict[str, Record]) -> Home | None:
    """Find a record's project. `latest` has each project's last session that names a folder."""
    if str(record.value("scope")).lower() in ("personal", "global"):
        return EVERYWHERE
    name = record.text("project") or session.text("project") or ""
    # A note can be saved for one project from a session in another.
    is_elsewhere = (session.text("project") or name).casefold() != name.casefold()
    if is_elsewhere or not session.value("directory"):
        session = latest.get(name.casefold(), record)
    if folder := session.text("directory"):
        return Home(Path(folder), name or Path(folder).name)
    return Home(name=name) if name else None


def read_memorywhale(db: sqlite3.Connection) -> Iterator[SourceEntry]:
    """Read MemoryWhale's command runs, then its lessons. Older stores lack some of the columns."""
    runs: dict[str | None, tuple[str, Home]] = {}
    for run in entries_of(numbered("run", records_in(db, "command_runs")), _run):
        if isinstance(run, PastRun):
            runs[run.row] = run.id, run.home
        yield run
    lessons = entries_of(numbered("lesson", records_in(db, "bookmarks")), partial(_lesson, runs))
    yield from sorted(lessons, key=_longest_life_first)
    # Its desktop app keeps whole files there, which would flood the queue as memories.
    if documents := sum(1 for _ in records_in(db, "documents")):
        why = f"{documents:,} not imported. Keep their files with: memdesk add PATH"
        yield Skipped(row="documents", why=why)


def _longest_life_first(lesson: SourceEntry) -> float:
    """Sort by expiry, since of two lessons with one text only the first is kept."""
    if isinstance(lesson, Note) and lesson.expires_at:
        return -lesson.expires_at.timestamp()
    return -math.inf


def _run(record: Record) -> Iterator[PastRun]:
    """Convert a row of MemoryWhale's command runs."""
    at = record.moment("created_at", UTC)
    code = record.value("exit_code")
    exit_code = code if isinstance(code, int) else None
    agent = record.text("agent")
    stdout, stderr = (str(record.value(name) or "") for name in ("stdout", "stderr"))
    origin = Origin.SHELL if record.text("capture_kind") == "hook" else Origin.RUN
    # The command is no part of the id, since it may hold a secret.
    identity = f"memorywhale run {record.value('id')} {at and at.timestamp()} {exit_code}"
    observed = ObservedRun(
        origin=Origin.HOOK if agent else origin,
        command=_command(record),
        folder=Path(record.text("cwd", _PATH_BYTES) or ""),
        exit_code=exit_code,
        output=OutputBuffer.of("\n".join(filter(None, (stdout.removesuffix("\n"), stderr)))),
        at=at,
    )
    yield PastRun(
        id=hashlib.sha256(identity.encode()).hexdigest()[:32],
        observed=observed,
        home=_memorywhale_home(record) or EVERYWHERE,
        agent=agent,
        may_have_passed=code is None and not (stderr or record.value("error_fingerprint")),
    )


def _command(record: Record) -> str:
    """Return a run's command line, from its list of arguments if it has one."""
    with suppress(ValueError, TypeError, RecursionError):
        match json.loads(str(record.value("argv_json"))):
            case [str(line)]:  # An agent's whole command line is stored as one word.
                return line
            case [str(), *_] as words:
                return shlex.join(words)
    if command := record.value("command"):
        return str(command)
    raise InvalidInput("It has no command, so it was left out.")


def _lesson(runs: dict[str | None, tuple[str, Home]], record: Record) -> Iterator[Note]:
    """Convert a row of MemoryWhale's bookmarks. `runs` has each run's id and project, by row."""
    status = (record.text("status") or "active").lower()
    run, home = runs.get(f"run {record.value('command_run_id')}", (None, EVERYWHERE))
    is_approved = record.value("approved") in (None, 1, "1")
    yield Note(
        draft=Draft(text=record.text("label", limits.TEXT_BYTES) or "", type=MemoryType.LESSON),
        home=_memorywhale_home(record) or home,
        created_at=record.moment("created_at", UTC),
        expires_at=record.moment("expires_at", UTC),
        needs_review=not is_approved or status in ("pending", "rejected"),
        is_retired=status not in ("active", "pending"),
        run=run,
    )


def _memorywhale_home(record: Record) -> Home | None:
    if root := record.text("worktree_root", _PATH_BYTES):
        return Home(Path(root), Path(root).name)
    folder = record.text("cwd", _PATH_BYTES)
    return Home(Path(folder)) if folder else None
