"""The audit log. Its event numbers are also the change numbers that the indexes follow."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from memdesk.core.errors import MemdeskError
from memdesk.core.model import Actor, AuthorKind, Memory
from memdesk.core.model.activity import Action, AuditEvent, LogFilter, LogPosition
from memdesk.core.store import crash_points, meta
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.sql import Connection, from_row

NEXT_NUMBER = """1 + max((SELECT coalesce(max(number), 0) FROM events),
                         (SELECT coalesce(max(number), 0) FROM showings))"""
"""Events and showings share one series of numbers, so that they can be listed in order."""

ACTIVITY = """(SELECT *, NULL AS memories FROM events UNION ALL
               SELECT number, id, at, actor_kind, actor_name, session, action, NULL, NULL, detail,
                   memories FROM showings)"""
"""The log of changes together with the latest showings, as a person reads them."""

_INSERT = f"""INSERT INTO events VALUES
    ({NEXT_NUMBER}, :id, :at, :kind, :name, :session, :action, :memory, :other, :detail)"""


@dataclass(frozen=True)
class Transaction:
    """An open write transaction, with who is making it and when."""

    db: Connection
    actor: Actor
    touched: dict[str, tuple[Memory, Memory]] = field(default_factory=dict)
    """Each memory that it has changed, as it was before and as it is now. Undo reads this."""

    @property
    def now(self) -> datetime:
        return self.db.now

    def log(
        self, action: Action, memory: str | None = None, other: str | None = None, detail: str = ""
    ) -> int:
        """Record an event and return its number. `detail` must hold none of the user's text."""
        event = AuditEvent(0, uuid.uuid4().hex, self.now, self.actor, action, memory, other, detail)
        cursor = self.db.run(_INSERT, **vars(event), **vars(self.actor))
        crash_points.reached(CrashPoint.EVENT_LOGGED)
        return cursor.lastrowid or 0

    @contextmanager
    def part(self) -> Iterator[Self]:
        """Run a step that an error undoes alone, so that the rest of a batch goes on."""
        self.db.execute("SAVEPOINT part")
        try:
            yield replace(self, touched={})
        except MemdeskError:
            self.db.execute("ROLLBACK TO part")
            self.db.execute("RELEASE part")
            raise
        self.db.execute("RELEASE part")


def position(db: Connection) -> LogPosition:
    """Where the log stands now: its last event, and the store's generation."""
    last = db.execute("SELECT number, id FROM events ORDER BY number DESC LIMIT 1").fetchone()
    number, event = last or (0, "")
    return LogPosition(number, event, meta.get(db, meta.Key.GENERATION) or "")


def latest_number(db: Connection) -> int:
    """The highest number in the log. Unlike the position, a delivery moves it too."""
    return db.number(f"SELECT {NEXT_NUMBER} - 1")


def count(db: Connection) -> int:
    """How many events and deliveries the log lists."""
    return db.number(f"SELECT count(*) FROM {ACTIVITY}")


def continues(db: Connection, earlier: LogPosition) -> bool:
    """Whether this store's log passes through a position, so that an index can catch up.

    Event ids are random, so another store, or a copy that went its own way, never does.
    """
    event_id = db.value("SELECT id FROM events WHERE number = ?", earlier.change) or ""
    generation = meta.get(db, meta.Key.GENERATION) or ""
    return event_id == earlier.event and generation == earlier.generation


def has_erasure_since(db: Connection, number: int) -> bool:
    """Whether anything was erased, masked or purged after the event with this number."""
    query = "SELECT 1 FROM events WHERE number > ? AND action IN (?, ?, ?)"
    return db.has_row(query, number, Action.VALUE_ERASED, Action.SECRET_MASKED, Action.PURGED)


def event_numbers(db: Connection, trail: LogFilter, limit: int = -1) -> list[int]:
    """The numbers of the latest events that pass a filter, newest first.

    A memory's events include the latest deliveries that held it.
    """
    about = "memory BETWEEN :memory AND :memory || 'g'"
    by_author = "casefold(:actor) IN (casefold(actor_name), actor_kind)"
    by_half_typed_name = f"""instr(casefold(actor_name), casefold(:actor)) = 1
                             AND NOT EXISTS (SELECT 1 FROM {ACTIVITY} WHERE {by_author})"""
    clauses = {
        f"({about} OR instr(memories, char(34) || :memory))": trail.memory,
        "session BETWEEN :session AND :session || 'g'": trail.session,
        f"({by_author} OR {by_half_typed_name})": trail.actor,
    }
    where = " AND ".join(clause for clause, value in clauses.items() if value) or "1"
    query = f"SELECT number FROM {ACTIVITY} WHERE {where} ORDER BY number DESC LIMIT :limit"
    return db.column(query, limit=limit, **vars(trail))


def changes_to(db: Connection, memory: str) -> list[AuditEvent]:
    """Every event about one memory, oldest first."""
    rows = db.run("SELECT * FROM events WHERE memory = ? ORDER BY at, number", memory)
    return [_from_row(row) for row in rows]


def get_event(db: Connection, number: int) -> AuditEvent:
    """The event with this number."""
    return _from_row(db.run("SELECT * FROM events WHERE number = ?", number).fetchone())


def events_between(db: Connection, first: int, last: int) -> list[AuditEvent]:
    """The events and deliveries whose numbers lie in a range, in order."""
    query = f"SELECT * FROM {ACTIVITY} WHERE number BETWEEN ? AND ? ORDER BY number"
    return [_from_row(row) for row in db.run(query, first, last)]


def has_event(db: Connection, event_id: str) -> bool:
    """Whether the log holds the event with this id."""
    return db.has_row("SELECT 1 FROM events WHERE id = ?", event_id)


def import_event(db: Connection, event: AuditEvent) -> None:
    """Append another store's event, with its own id and time."""
    if not position(db).change:
        # This log is about to repeat the other's, whose indexes must not pass for its own.
        meta.put(db, meta.Key.GENERATION, uuid.uuid4().hex)
    db.run(_INSERT, **vars(event), **vars(event.actor))


def _from_row(row: sqlite3.Row) -> AuditEvent:
    actor = Actor(AuthorKind(row["actor_kind"]), row["actor_name"], row["session"])
    return from_row(AuditEvent, row, actor=actor)
