"""Finding a text in every cell of the store, rewriting it, and scrubbing it from the files."""

import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from memdesk.core.errors import CopyRemains, StoreBusy, StoreError
from memdesk.core.model import Memory
from memdesk.core.store import crash_points, memory_rows, meta, write_ahead_log
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.database import Connection, Database, busy_timeout
from memdesk.core.store.meta import Key
from memdesk.core.store.sqlite_errors import explained
from memdesk.core.store.store_files import locked
from memdesk.core.text.similarity import text_hash

_NAMES = ("actor_name", "session", "detail")
FREE_TEXT = {
    "memories": (
        *("text", "tags", "context", "source", "place", "paths", "applies_when"),
        *("commands", "stops", "forbids", "unless", "requires", "said"),
        *("author_name", "session", "reviewed_by", "review_reason", "workplace"),
    ),
    "revisions": ("text", "replaced_by"),
    "facts": ("subject", "predicate"),
    "runs": ("command", "output", "headline", "folder", "author", "session"),
    "findings": ("excerpt", "origin", "author_name"),
    "events": _NAMES,
    "showings": _NAMES,
    "sessions": ("agent", "run"),
    "projects": ("name",),
    "project_keys": ("key",),
    "sources": ("path", "label", "included_under", "included_when", "left_out"),
    "source_copies": ("top", "problem", "signature"),
    "source_items": ("key",),
    "noted_names": ("name", "witness"),
    "name_verdicts": ("witness", "new_name", "new_place"),
    "backups": ("path",),
}
"""The columns that hold what came from outside. The rest hold ids and memdesk's own words."""

PATIENCE = 30.0


@dataclass(frozen=True)
class Cell:
    """One column of one row of the store."""

    table: str
    column: str
    owner: str | None
    """The id of the memory or run that it is part of."""
    content: str | bytes

    @property
    def is_free_text(self) -> bool:
        return self.column in FREE_TEXT.get(self.table, ())


def matching_cells(db: Connection, matches: Callable[[str], bool]) -> Iterator[Cell]:
    """Every cell whose text passes a test.

    It asks the file for its tables, so that it also reads a backup in an older format.
    """
    owners = {"memories": "id", "runs": "id", "revisions": "memory", "facts": "memory"}
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'vectors'")
    for (table,) in tables.fetchall():
        rows = db.execute(f'SELECT * FROM "{table}"')
        columns = [each[0] for each in rows.description]
        for row in rows:
            texts = [os.fsdecode(it) if isinstance(it, str | bytes) else "" for it in row]
            if matches("\0".join(texts)):
                owner = row[columns.index(owners[table])] if table in owners else None
                for column, content, text in zip(columns, row, texts, strict=True):
                    if matches(text):
                        yield Cell(table, column, owner, content)


def schema_text(db: Connection) -> str:
    """The SQL of the store's tables, indexes and triggers."""
    return "\n".join(db.column("SELECT sql FROM sqlite_master WHERE sql <> ''"))


def rewrite_cells(db: Connection, cells: list[Cell], mask: Callable[[str], str]) -> None:
    """Pass the text of some cells through `mask`.

    This is the one time that the audit log is changed: a name in it may be the secret.
    """
    lock = "SELECT sql FROM sqlite_master WHERE name = 'events_refuse_update'"
    trigger = None
    if any(cell.table == "events" for cell in cells):
        trigger = db.value(lock)
        db.execute("DROP TRIGGER events_refuse_update")
    for table, column, old in {(cell.table, cell.column, cell.content) for cell in cells}:
        new = mask(old) if isinstance(old, str) else os.fsencode(mask(os.fsdecode(old)))
        db.run(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", new, old)
    if trigger:
        db.execute(trigger)


def forget_hashes(db: Connection, of_the_text: bytes) -> None:
    """Delete the hashes that could confirm a guess at an erased value.

    The value may have been a whole query, or the whole text of a memory that is purged.
    """
    db.execute("UPDATE usage SET query_hashes = '' WHERE query_hashes <> ''")
    db.run("DELETE FROM tombstones WHERE hash = ?", of_the_text)


def move_failure(db: Connection, old: str, new: str) -> None:
    """Move a failure's lessons to its new fingerprint, and drop the old one with its last run."""
    copy = "INSERT OR IGNORE INTO lessons SELECT memory, ? FROM lessons WHERE evidence = ?"
    db.run(copy, new, old)
    if not db.has_row("SELECT 1 FROM runs WHERE failure = ?", old):
        db.run("DELETE FROM lessons WHERE evidence = ?", old)
        if db.has_row("SELECT 1 FROM events WHERE other = ?", old):
            rewrite_cells(db, [Cell("events", "other", None, old)], lambda _: new)


def ids_holding(db: Connection, ids: Collection[str], texts: Collection[str]) -> list[str]:
    """The ids of the memories and runs that are among `ids` and unpurged, or have such a text."""
    by_id = """SELECT id FROM memories WHERE text <> ''
                   AND id IN (SELECT value FROM json_each(:ids))
               UNION SELECT id FROM runs WHERE id IN (SELECT value FROM json_each(:ids))"""
    by_text = """SELECT id FROM memories WHERE text <> '' AND text_hash = :hash
                 UNION SELECT memory FROM revisions WHERE text = :text
                 UNION SELECT id FROM runs WHERE length(:text) >= 20
                     AND (instr(output, :text) OR instr(command, :text))"""
    found = db.column(by_id, ids=tuple(ids))
    for text in texts:
        found += db.column(by_text, hash=text_hash(text), text=text)
    return list(dict.fromkeys(found))


def masked_memories(db: Connection) -> Iterator[Memory]:
    """The unpurged memories in which a secret has ever been masked."""
    where = "m.id IN (SELECT memory FROM versions WHERE masks) AND m.status <> 'purged'"
    return memory_rows.select(db, where)


def folded_copies(db: Connection, memory_id: str) -> list[str]:
    """The ids of the duplicates that were folded into a memory."""
    query = """SELECT id FROM memories
               WHERE status = 'superseded' AND superseded_by = :id AND duplicate_of = :id"""
    return db.column(query, id=memory_id)


def is_linked_to_a_file(db: Connection, memory_id: str) -> bool:
    """Whether a memory stands for an item of a followed file."""
    return db.has_row("SELECT 1 FROM source_items WHERE memory = ?", memory_id)


def forget_history(db: Connection, memory_id: str) -> None:
    """Delete a memory's earlier texts, and the findings that quote it."""
    memory_rows.remove_revisions(db, memory_id)
    db.run("DELETE FROM findings WHERE memory = ?", memory_id)


def schedule_scrub(db: Connection) -> None:
    """Note that erased text must still be scrubbed from the store's files.

    Call in the transaction that erases text, so that a kill cannot skip the scrub.
    """
    generation = uuid.uuid4().hex
    meta.put(db, Key.GENERATION, generation)
    meta.put(db, Key.SCRUB_DUE, generation)


def finish_scrub(database: Database, patience: float | None = None) -> None:
    """Scrub erased text from the keyword index, free pages and the log, if that is due."""
    if not _due(database):
        return
    patience = PATIENCE if patience is None else patience
    try:
        with explained(database.path), locked(database.files.setup_lock, patience):
            if due := _due(database):
                _scrub(database, patience)
                with database.write(wait=bool(patience)) as db:
                    if meta.get(db, Key.SCRUB_DUE) == due:
                        meta.put(db, Key.SCRUB_DUE, None)
    except StoreError as error:
        raise CopyRemains(
            f"The text is erased from the store, but a copy may remain in its files. {error} "
            "Then run memdesk doctor, which finishes the job."
        ) from error


def empty_folder(folder: Path) -> None:
    """Delete all that a folder holds."""
    for entry in folder.iterdir() if folder.is_dir() else ():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink(missing_ok=True)


def _due(database: Database) -> str | None:
    with database.read() as db:
        return meta.get(db, Key.SCRUB_DUE)


def _scrub(database: Database, patience: float) -> None:
    # Tantivy only marks a document as deleted, and offers no way to force a merge.
    with locked(database.files.index_lock, patience):
        empty_folder(database.files.index)
    crash_points.reached(CrashPoint.SCRUB_INDEX_REMOVED)
    with database.connection() as db:
        # Behind a stuck reader, every attempt would add a whole copy of the store to the log.
        _empty_log(database, db, patience)
        # secure_delete misses the copies that are left behind when SQLite moves rows between pages.
        with busy_timeout(db, patience):
            db.execute("VACUUM")
        crash_points.reached(CrashPoint.SCRUB_VACUUMED)
        _empty_log(database, db, patience)
    crash_points.reached(CrashPoint.SCRUB_LOG_EMPTIED)


def _empty_log(database: Database, db: Connection, patience: float) -> None:
    if not write_ahead_log.size(database.files):
        return
    deadline, turn = time.monotonic() + patience, 0.0
    with database.connection() as helper, busy_timeout(db, patience):
        # Waiting for readers holds up writers, so it is done in short turns.
        while not write_ahead_log.empty(database.files, db, helper, turn):
            if time.monotonic() >= deadline:
                raise StoreBusy("Another program is still reading the old state. Close it.")
            turn = min(2 * turn + 0.005, 0.25)
            time.sleep(turn)
