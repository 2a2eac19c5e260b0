"""Rows of memories, of their earlier texts, and of the tombstones of rejected texts.

Only `write_path.apply` may call `put`. What is loaded here may hold a secret that a rescan has
found, so code that only reads uses `secrets/masked_loader.py`.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import starmap

from memdesk.core.errors import NotFound
from memdesk.core.model import (
    Actor,
    AuthorKind,
    Interval,
    Memory,
    Project,
    Quote,
    Revision,
    Status,
    id_prefix,
)
from memdesk.core.model.triggers import SINGLE_CHECKS, TRIGGER_LISTS
from memdesk.core.store import crash_points, fact_rows, status_sql, tidy_rows, visibility
from memdesk.core.store.audit import Transaction
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.sql import Connection, from_row, project_in
from memdesk.core.text.similarity import text_hash

_SELECT = f"""
    SELECT m.*, {status_sql.STATUS} AS status_now, p.name AS project_name,
        applies_when AS "when", valid_from, valid_to,
        EXISTS (SELECT 1 FROM findings f WHERE f.memory = m.id AND state = 'flagged') AS flagged,
        EXISTS (SELECT 1 FROM findings f WHERE f.memory = m.id AND state = 'found') AS exposed,
        EXISTS (SELECT 1 FROM findings f WHERE f.memory = m.id AND state = 'doubted'
                AND field NOT LIKE 'earlier text%') AS doubted,
        EXISTS (SELECT 1 FROM proposals CROSS JOIN memories asking ON asking.id = proposals.memory
                WHERE target = m.id AND asking.status = 'pending' AND asking.source IS NOT NULL
               ) AS source_changed,
        m.is_passage AND EXISTS (SELECT 1 FROM events e WHERE e.memory = m.id
            AND +e.action = 'cited' AND +e.at >= m.reviewed_at) AS has_moved,
        {tidy_rows.MISSING_NAMES} AS missing
    FROM memories m LEFT JOIN projects p ON p.id = m.project
        LEFT JOIN facts ON facts.memory = m.id"""


_SAME_NAME = (
    *("id", "text", "tags", "type", "tier", "status", "created_at", "expires_at", "confidence"),
    *("source", "source_hash", "place", "context", "workplace", "is_passage"),
    "said",
    *TRIGGER_LISTS,
    *SINGLE_CHECKS,
    *("promoted_from", "duplicate_of", "superseded_by"),
    *("reviewed_by", "reviewed_at", "review_reason"),
)
"""The fields of a memory that are stored in a column of the same name."""


def put(change: Transaction, memory: Memory, number: int, *, is_new: bool) -> None:
    """Store a new or changed memory. `number` is that of the audit event for the change."""
    values = _to_row(memory) | {"change": number}
    if is_new:
        change.db.insert("memories", values)
    else:
        change.db.update("memories", memory.id, values)
    fact_rows.update_clocks(change.db, memory)
    crash_points.reached(CrashPoint.MEMORY_STORED)


def get(db: Connection, id_or_prefix: str) -> Memory:
    """The one memory whose id starts so. Raises NotFound otherwise."""
    prefix = id_prefix(id_or_prefix, "memory")
    found = list(select(db, "m.id BETWEEN :id AND :id || 'g' LIMIT 2", id=prefix))
    if not found:
        raise NotFound(f"No memory has the id {prefix}. Find it with: memdesk search")
    if len(found) > 1:
        raise NotFound(f"Several memories have ids that start with {prefix}. Give more of the id.")
    return found[0]


def find(db: Connection, memory_id: str) -> Memory | None:
    """The memory with this whole id, or None: an import or a restore may leave a loose link."""
    return next(select(db, "m.id = :id", id=memory_id), None)


def with_ids(db: Connection, ids: Iterable[str]) -> list[Memory]:
    """Those of the memories that this store holds, in the order given."""
    return list(filter(None, (find(db, each) for each in ids)))


def get_visible(db: Connection, id_or_prefix: str, view: visibility.View) -> Memory:
    """The one memory in a view whose id starts so. Raises NotFound otherwise."""
    prefix = id_prefix(id_or_prefix, "memory")
    where = f"m.id BETWEEN :id AND :id || 'g' AND {view.rule} LIMIT 2"
    found = list(select(db, where, id=prefix, **view.parameters))
    if len(found) != 1:
        raise NotFound(
            f"No single memory in use here has the id {prefix}. Give one that recall returned."
        )
    return found[0]


def at_rows(db: Connection, rows: Sequence[int]) -> list[Memory]:
    """The memories at these rows, in the order given."""
    found = select(db, "m.row IN (SELECT value FROM json_each(:rows))", rows=rows)
    by_row = {memory.row: memory for memory in found}
    return [by_row[row] for row in rows if row in by_row]


def with_text(
    db: Connection, text: str, view: visibility.View, *, passages: bool = False
) -> list[Memory]:
    """The memories, or else the passages, in a view that have these very words, newest first."""
    digest, lookup = text_hash(text), "memories m INDEXED BY memories_by_words"
    same = f"text_hash = :hash AND is_passage = {passages:d}"
    # Most texts are new, and building the rule costs more than looking.
    if not db.has_row(f"SELECT 1 FROM {lookup} WHERE {same}", hash=digest):
        return []
    where = f"m.row IN (SELECT row FROM {lookup} WHERE {same} AND {view.rule}) ORDER BY m.row DESC"
    return list(select(db, where, hash=digest, **view.parameters))


def select(db: Connection, where: str, /, **parameters: object) -> Iterator[Memory]:
    """The memories that meet a condition on `memories m`, which may end in an order or a limit."""
    rows = db.run(f"{_SELECT} WHERE {where}", work_trees=db.work_trees, **parameters)
    return map(_from_row, rows)


def between(db: Connection, first: int, last: int) -> Iterator[Memory]:
    """The memories whose rows lie in a range, in order and in any status."""
    return select(db, "m.row BETWEEN :first AND :last ORDER BY m.row", first=first, last=last)


def revisions(db: Connection, memory_id: str) -> list[Revision]:
    """A memory's earlier texts, oldest first."""
    query = "SELECT * FROM revisions WHERE memory = ? ORDER BY replaced_at, number"
    return [from_row(Revision, row) for row in db.run(query, memory_id)]


def all_texts(db: Connection, memory: Memory) -> list[str]:
    """Every text that a memory has had, from its first to its present one."""
    return [*(each.text for each in revisions(db, memory.id)), memory.text]


def add_revision(
    db: Connection, memory_id: str, text: str, replaced_at: datetime, replaced_by: str
) -> None:
    """Keep a text that an edit has replaced."""
    insert = "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?)"
    db.run(insert, memory_id, replaced_at, replaced_by, text)


def rewrite_revision(db: Connection, revision: Revision, text: str) -> None:
    """Replace an earlier text, as when a secret in it is masked."""
    db.run("UPDATE revisions SET text = ? WHERE number = ?", text, revision.number)


def remove_revisions(db: Connection, memory_id: str) -> None:
    """Delete all of a memory's earlier texts."""
    db.run("DELETE FROM revisions WHERE memory = ?", memory_id)


def put_tombstone(db: Connection, memory: Memory, hashed: bytes) -> None:
    """Record the hash of a text that a person said no to, within the memory's scope.

    The hash is taken with case and white space folded, and with any secret masked. It outlives a
    purge, so that neither an agent nor a file brings the text back.
    """
    db.run("REPLACE INTO tombstones VALUES (?, ?, ?)", memory.id, hashed, memory.project)


def remove_tombstone(db: Connection, memory_id: str) -> None:
    """Forget that a memory's text was turned down."""
    db.run("DELETE FROM tombstones WHERE memory = ?", memory_id)


def has_tombstones(db: Connection) -> bool:
    """Whether any text has been turned down."""
    return db.has_row("SELECT 1 FROM tombstones")


def tombstone_of(db: Connection, memory_id: str) -> str | None:
    """The hash, in hex, under which a memory was turned down, if it was."""
    return db.value("SELECT lower(hex(hash)) FROM tombstones WHERE memory = ?", memory_id)


def tombstones_matching(db: Connection, hashed: bytes, project: Project | None) -> list[str]:
    """The ids of the memories that were turned down with this hash, here or globally."""
    query = """SELECT memory FROM tombstones WHERE hash = ? AND (project IS NULL OR project = ?)
               ORDER BY memory"""
    return db.column(query, hashed, project)


def _to_row(memory: Memory) -> dict[str, object]:
    row = {name: getattr(memory, name) for name in _SAME_NAME}
    # Erasure searches these for a text as it is written, so nothing in them is escaped.
    for name in ("tags", "said", *TRIGGER_LISTS):
        is_stored = row[name] or name == "tags"  # Queries know an empty list of the others by NULL.
        row[name] = json.dumps(row[name], ensure_ascii=False) if is_stored else None
    return row | {
        "text_hash": text_hash(memory.text),
        "project": memory.project_id,
        "author_kind": memory.author.kind,
        "author_name": memory.author.name,
        "session": memory.author.session,
        "applies_when": memory.when,
    }


def _from_row(row: sqlite3.Row) -> Memory:
    is_fact = row["valid_from"] is not None
    memory = from_row(
        Memory,
        row,
        status=Status(row["status_now"]),
        project=project_in(row),
        author=Actor(AuthorKind(row["author_kind"]), row["author_name"], row["session"]),
        valid=Interval.stored(row["valid_from"], row["valid_to"]) if is_fact else None,
        said=tuple(starmap(Quote, json.loads(row["said"]))) if row["said"] else (),
        outdated=(),
    )
    if row["missing"] == "[]":
        return memory
    return replace(memory, outdated=tidy_rows.read_missing_names(row["missing"], memory))
