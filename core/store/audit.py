"""The audit log. Its event numbers are also the change numbers that the indexes follow."""

import sqlite3
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from memdesk.core import checkpoints
from memdesk.core.checkpoints import Checkpoint
from memdesk.core.model import Actor, AuthorKind
from memdesk.core.store import meta


class Action(StrEnum):
    REMEMBERED = "remembered"
    PROPOSED = "proposed"
    IMPORTED = "imported"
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
    FINDING_CLEARED = "finding_cleared"
    DECLARED_HARMLESS = "declared_harmless"
    AUTO_APPROVE_SET = "auto_approve_set"
    BACKUP_RESTORED = "backup_restored"


@dataclass(frozen=True)
class Event:
    number: int
    at: datetime
    actor: Actor
    action: Action
    memory: str | None
    other: str | None
    detail: str


@dataclass(frozen=True)
class Change:
    """An open write transaction, with who is making it and when."""

    db: sqlite3.Connection
    actor: Actor
    now: datetime

    def log(
        self, action: Action, memory: str | None = None, other: str | None = None, detail: str = ""
    ) -> int:
        """Record an event and return its number. `detail` must hold none of the user's text."""
        actor = self.actor
        who = (actor.kind, actor.name, actor.session)
        cursor = self.db.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (uuid.uuid4().hex, self.now.timestamp(), *who, action, memory, other, detail),
        )
        checkpoints.reached(Checkpoint.EVENT_LOGGED)
        return cursor.lastrowid or 0


@dataclass(frozen=True)
class Position:
    """How far an index has followed the log, and which log that was."""

    change: int = 0
    event: str = ""
    generation: str = ""


def position(db: sqlite3.Connection) -> Position:
    last = db.execute("SELECT number, id FROM events ORDER BY number DESC LIMIT 1").fetchone()
    number, event = last or (0, "")
    return Position(number, event, meta.get(db, meta.Key.GENERATION) or "")


def continues(db: sqlite3.Connection, earlier: Position) -> bool:
    """Whether this store's history passes through that position, so that catching up is enough.

    Event ids are random, so another store, or a copy that went its own way, never does.
    """
    row = db.execute("SELECT id FROM events WHERE number = ?", (earlier.change,)).fetchone()
    generation = meta.get(db, meta.Key.GENERATION) or ""
    return (row[0] if row else "") == earlier.event and generation == earlier.generation


def events(db: sqlite3.Connection, memory: str | None = None, limit: int = -1) -> list[Event]:
    """The latest events, oldest first."""
    rows = db.execute(
        f"SELECT * FROM events {'WHERE memory = :memory' if memory else ''} "
        "ORDER BY number DESC LIMIT :limit",
        {"memory": memory, "limit": limit},
    ).fetchall()
    return [_from_row(row) for row in reversed(rows)]


def event(db: sqlite3.Connection, number: int) -> Event:
    return _from_row(db.execute("SELECT * FROM events WHERE number = ?", (number,)).fetchone())


def _from_row(row: sqlite3.Row) -> Event:
    return Event(
        row["number"],
        datetime.fromtimestamp(row["at"], UTC),
        Actor(AuthorKind(row["actor_kind"]), row["actor_name"], row["session"]),
        Action(row["action"]),
        row["memory"],
        row["other"],
        row["detail"],
    )
