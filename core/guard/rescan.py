"""Screening what is already stored, since the rules improve after a memory is written."""

import sqlite3
from collections.abc import Iterator
from datetime import datetime

from memdesk.core.guard import findings
from memdesk.core.guard.gate import Guard, Screening, fields_of
from memdesk.core.model import Memory
from memdesk.core.store import memories
from memdesk.core.store.audit import Change
from memdesk.core.store.database import Database
from memdesk.core.store.memories import Revision

_BATCH = 500


def revision_field(position: int) -> str:
    return f"earlier text {position}"


def screen_stored(db: sqlite3.Connection, guard: Guard, memory: Memory) -> Screening:
    earlier: list[Revision] = memories.revisions(db, memory.id)
    revisions = {revision_field(at): revision.text for at, revision in enumerate(earlier, 1)}
    return guard.screen(db, fields_of(memory) | revisions)


def refresh(change: Change, guard: Guard, memory_id: str) -> None:
    """Bring one memory's entries in the secret report up to date."""
    memory = memories.get(change.db, memory_id, change.now)
    findings.record_found(change, memory, screen_stored(change.db, guard, memory).finds)


def suspects(
    database: Database, guard: Guard, now: datetime
) -> Iterator[tuple[int, int, list[str]]]:
    """Walk the store in batches: how many are done, of how many, and which need a refresh."""
    last = 0
    while True:
        with database.read() as db:
            total = db.execute("SELECT coalesce(max(row), 0) FROM memories").fetchone()[0]
            where = f"m.row > :last ORDER BY m.row LIMIT {_BATCH}"
            batch = list(memories.select(db, now, where, last=last))
            ids = [m.id for m in batch if m.exposed or screen_stored(db, guard, m).kinds]
        if not batch:
            return
        last = batch[-1].row
        yield last, total, ids
