"""Making a backup, and restoring one into a sound store or in place of a damaged one."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from memdesk.core.errors import CopyRemains, InvalidInput, StoreDamaged, StoreError
from memdesk.core.model import Actor, Project, activity
from memdesk.core.model.activity import Action
from memdesk.core.store import (
    audit,
    crash_points,
    meta,
    other_databases,
    project_rows,
    schema,
    scrubbing,
    session_rows,
    store_files,
)
from memdesk.core.store.audit import Transaction
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.database import PATIENCE, Connection, Database, connect, connect_read_only
from memdesk.core.store.sqlite_errors import explained
from memdesk.core.store.store_files import StoreFiles, locked

Row = dict[str, Any]
# A damaged schema comes back inside SQLite's own message, which Python then cannot decode.
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)
_BATCH = 500
_ERASED = "status = 'purged' OR id IN (SELECT memory FROM versions WHERE masks)"
_INDEXED_AS_PURGED = """SELECT id FROM memories INDEXED BY sqlite_autoindex_memories_1
    WHERE +row IN (SELECT row FROM memories INDEXED BY memories_by_status
    WHERE status = 'purged')"""
"""This reads two indexes, and has no need of their table."""

OWNED = {"memories": "id"} | dict.fromkeys(
    (
        *("revisions", "versions", "tombstones", "findings", "proposals"),
        *("facts", "beliefs", "lessons", "source_items"),
        *("notings", "noted_names", "kept_items"),
    ),
    "memory",
)
"""These become the backup's, but for the rows of erased memories, which this column names."""
REPLACED = ("sources", "source_copies", "held_items")
"""These become the backup's."""
EMPTIED = ("noting_marks", "name_verdicts", "name_checks")
"""These are worked out afresh."""
JOINED = (
    *("projects", "harmless", "backups", "sessions"),
    *("shown_in_session", "purged_runs", "lesson_requests", "audiences", "session_marks"),
    "daily_counts",
)
"""These keep their rows, and gain those that they lack."""
# `_copy_in` has a rule for each other table. A test fails if a table has none.


def make_backup(database: Database, target: Path) -> Path:
    """Write a backup of the store while others write to it, and return its path."""
    target = target.resolve()
    if target.exists():
        what = "is a folder. Name a file" if target.is_dir() else "exists. Choose a new name"
        raise InvalidInput(f"{target} {what}, such as memory-backup.db.")
    if not target.parent.is_dir():
        raise InvalidInput(f"There is no folder {target.parent}. Create it, or choose another.")
    with database.read() as db:
        schema.check_integrity(db, database.path)
    # Noted first, so that no kill leaves a backup which a purge would not know about.
    # A store that is full or read-only cannot note it, and needs a backup all the more.
    with suppress(StoreError), database.write() as db:
        store_files.record_backup(db, target)
    with database.connection() as db:
        store_files.write_copy(db, target)
    return target


def is_recorded(database: Database, backup: Path) -> bool:
    """Whether the store knows of a backup, so that a purge can name it."""
    with database.read() as db:
        return backup in store_files.list_backups(db, database.files)


@dataclass
class Salvaged:
    """The erasures that could be read out of a damaged store."""

    purged: dict[str, Row | None] = field(default_factory=dict)
    """Each id, with its row if that can be read."""
    masked: dict[str, Row | None] = field(default_factory=dict)
    """The same, for the memories in which a secret was masked since the backup."""
    purged_runs: set[str] = field(default_factory=set)
    may_have_masked_runs: bool = False
    tombstones: list[Row] = field(default_factory=list)
    backups: list[Row] = field(default_factory=list)
    is_whole: bool = False
    """Whether every erasure is among these."""


def salvage(store: Path, backup: Connection) -> Salvaged:
    """Read what was erased out of a damaged store, of any format, without changing it.

    Each erasure is written in a table and in the log, and either may be the damaged one. So this is
    the one place where the log stands in for state.
    """
    with suppress(*_UNREADABLE), closing(connect_read_only(store)) as db:
        # With this, SQLite reads a file that is cut short, or has a faulty entry in its schema.
        db.execute("PRAGMA writable_schema = ON")
        return _erasures(db, backup)
    return Salvaged()


def _erasures(db: Connection, backup: Connection) -> Salvaged:
    found = Salvaged()
    earlier = dict(backup.execute("SELECT memory, masks FROM versions WHERE masks").fetchall())
    for row in _from_both_ends(db, "versions", "memory"):
        if isinstance(row["masks"], int) and row["masks"] > earlier.get(row["memory"], 0):
            found.masked[row["memory"]] = None
    found.purged_runs = {row["id"] for row in _from_both_ends(db, "purged_runs", "id")}

    actions = (Action.PURGED, Action.SECRET_MASKED, Action.EVIDENCE_PURGED)
    for event in _around_damage(
        db, "events", "events_by_id", f"action IN {tuple(map(str, actions))}"
    ):
        if event["action"] == Action.PURGED:
            found.purged[event["memory"]] = None
        elif event["action"] == Action.EVIDENCE_PURGED:
            found.purged_runs.add(event["other"])
        elif audit.has_event(backup, event["id"]):
            continue
        elif event["memory"]:
            found.masked[event["memory"]] = None
        else:
            found.may_have_masked_runs = True

    unread = {row[0] for row in _try(db, _INDEXED_AS_PURGED) or ()}
    for row in _around_damage(db, "memories", "memories_by_change", "1"):
        unread.discard(row["id"])
        if row["status"] == "purged":
            found.purged[row["id"]] = row
        elif row["id"] in found.masked:
            found.masked[row["id"]] = row
    found.purged |= dict.fromkeys(unread)

    found.tombstones = [
        row for row in _from_both_ends(db, "tombstones", "memory") if row["memory"] in found.purged
    ]
    found.backups = list(_from_both_ends(db, "backups", "path"))
    has_log = _is_sound(db, "events")
    has_runs = backup.has_row("SELECT 1 FROM runs")
    found.may_have_masked_runs |= has_runs and not has_log
    found.is_whole = has_log or all(
        _is_sound(db, it) for it in ("memories", "versions", "purged_runs")
    )
    return found


def _is_sound(db: Connection, table: str) -> bool:
    """Whether a table passes SQLite's check. A damaged page may be read without complaint."""
    verdict = _try(db, f"PRAGMA integrity_check({table})")
    return verdict is not None and verdict[0][0] == "ok"


def _from_both_ends(db: Connection, table: str, key: str) -> Iterator[Row]:
    """The rows of a table, read from the front as far as it goes, and then from the back."""
    for order in ("ASC", "DESC"):
        with suppress(*_UNREADABLE):
            yield from _rows(db, f"{table} ORDER BY {key} {order}")
            return


def _around_damage(db: Connection, table: str, index: str, where: str) -> Iterator[Row]:
    """The rows of a table that meet a condition, read by number.

    A range that cannot be read is halved, until only the damaged rows are left out.
    """
    greatest = _try(db, f"SELECT max(rowid) FROM {table}") or _try(
        db, f"SELECT max(+rowid) FROM {table} INDEXED BY {index}"
    )
    ranges = [(1, greatest[0][0] or 0)] if greatest else []
    while ranges:
        first, last = ranges.pop()
        # A range reads one row past its end, and a single number does not.
        numbers = f"rowid = {first}" if first == last else f"rowid BETWEEN {first} AND {last}"
        query = f"SELECT * FROM {table} NOT INDEXED WHERE {numbers} AND {where}"
        rows = _try(db, query) if last - first < _BATCH else None
        if rows is not None:
            yield from map(dict, rows)
        elif first < last:
            middle = (first + last) // 2
            ranges += [(middle + 1, last), (first, middle)]


def _try(db: Connection, query: str) -> list[sqlite3.Row] | None:
    with suppress(*_UNREADABLE):
        return db.execute(query).fetchall()
    return None


@dataclass(frozen=True)
class Restored:
    """What a restore did, or would do."""

    memories: int
    dropped: int = 0
    """Memories of the store that the backup lacks."""
    kept_erased: int = 0
    """Memories that were purged or masked since the backup, and stay so."""
    previous: Path | None = None
    """Where the store's earlier content is kept."""
    was_damaged: bool = False
    knew_every_erasure: bool = True
    """False if damage may have hidden a purge or a mask, which the backup then undoes."""


@contextmanager
def open_backup(backup: Path) -> Iterator[Connection]:
    """Open a checked, migrated copy of a backup. Its file has no name, so a kill leaves nothing."""
    with closing(connect(None)) as copy:
        try:
            with explained(backup), closing(connect_read_only(backup)) as original:
                schema.is_outdated(original, backup)
                schema.check_integrity(original, backup)
                original.backup(copy)
                schema.migrate(copy)
                schema.verify(copy, backup)
        except StoreDamaged:
            raise InvalidInput(
                f"{backup} is damaged, or is not a memdesk backup. The store was not changed. "
                "Try another backup. For JSON Lines, use: memdesk import"
            ) from None
        yield copy


def restore_in_place(
    database: Database, source: Connection, backup: Path, actor: Actor, dry_run: bool
) -> Restored:
    """Put a backup's rows into a sound store, and keep a backup of what was there.

    It is one ordinary transaction, so every running process sees the old state or the new.
    """
    with database.write() as db:
        schema.check_integrity(db, database.path)
        erased = _ids(db, _ERASED) - _ids(source, "status = 'purged'")
        present, incoming = live_ids(db), live_ids(source)
        restored = Restored(
            memories=len(incoming - (erased - present)),
            dropped=len(present - incoming - erased),
            kept_erased=len(erased & incoming),
        )
        if dry_run:
            return restored
        previous = None
        if db.has_row("SELECT 1 FROM memories"):
            # Made under the write lock, so that no acknowledged write falls between the two.
            previous = store_files.automatic_path(database.files, "before-restore")
            with database.connection() as reader:
                store_files.write_copy(reader, previous)
        crash_points.reached(CrashPoint.RESTORE_BACKED_UP)
        _copy_in(Transaction(db, actor), source, erased)
        for path in filter(None, (previous, backup)):
            store_files.record_backup(db, path)
        crash_points.reached(CrashPoint.RESTORE_COPIED)
    with suppress(CopyRemains):  # The restore is done, and the next start tidies up after it.
        scrubbing.finish_scrub(database)
    return replace(restored, previous=previous)


def _copy_in(change: Transaction, source: Connection, erased: set[str]) -> None:
    """Replace the store's rows with the backup's, but for those of the `erased` memories."""
    db = change.db
    _gain_activity(db, source)
    number = change.log(Action.BACKUP_RESTORED)

    # A finding with no memory has only an excerpt, which a purge since the backup may have blanked.
    staying = {None, *erased}
    kept = {
        table: [row for row in _rows(db, table) if row[owner] in staying]
        for table, owner in OWNED.items()
    }
    claimed = {(row["kind"], row["key"]) for row in _rows(source, "project_keys")}
    keys = [row for row in _rows(db, "project_keys") if (row["kind"], row["key"]) not in claimed]
    for table in (*OWNED, *REPLACED, *EMPTIED, "vectors", "project_keys"):
        db.execute(f"DELETE FROM {table}")
    crash_points.reached(CrashPoint.RESTORE_EMPTIED)
    for table, owner in OWNED.items():
        incoming = (row for row in _rows(source, table) if row[owner] not in staying)
        _insert(db, table, incoming, "number")
    vectors = "vectors JOIN (SELECT row, id AS memory FROM memories) USING (row)"
    usable = (row for row in _rows(source, vectors) if row.pop("memory") not in erased)
    _insert(db, "vectors", usable, "number")
    for table, rows in kept.items():
        _insert(db, table, rows, "row" if table == "memories" else "number")
    for table in (*REPLACED, *JOINED, "project_keys"):
        _insert(db, table, _rows(source, table))
    # A query may have been a text that has been erased since.
    _insert(db, "usage", (row | {"query_hashes": ""} for row in _rows(source, "usage")))
    _keep_evidence(db, source)
    # A masked memory that stays may belong to a project which the backup never heard of.
    _insert(db, "project_keys", keys)
    _restore_merges(db, source)
    db.execute("UPDATE source_copies SET signature = NULL")
    db.run("UPDATE memories SET change = ?", number)
    scrubbing.schedule_scrub(db)


def _restore_merges(db: Connection, source: Connection) -> None:
    """Part the projects that the backup has apart, and join those that it has joined.

    A project that it never heard of stays merged, since the one that took it in keeps its keys.
    """
    db.executemany(
        "DELETE FROM merged_projects WHERE id = ?", source.execute("SELECT id FROM projects")
    )
    db.executemany(
        "UPDATE runs SET project = ? WHERE id = ?", source.execute("SELECT project, id FROM runs")
    )
    for gone, kept in source.execute("SELECT id, project FROM merged_projects"):
        db.run("DELETE FROM merged_projects WHERE id = ?", gone)
        db.run("UPDATE memories SET project = ? WHERE project = ?", kept, gone)
        project_rows.merge_into(db, Project(gone, ""), Project(kept, ""))


def _gain_activity(db: Connection, source: Connection) -> None:
    """Add the backup's events that the log lacks. It keeps what happened since the backup."""
    for event in audit.events_between(source, 0, audit.latest_number(source)):
        if event.action in activity.SHOWINGS:
            if session_rows.is_new_showing(db, event):
                session_rows.add_to_log(db, event, session_rows.ids_shown_by(source, event))
        elif not audit.has_event(db, event.id):
            audit.import_event(db, event)


def _keep_evidence(db: Connection, source: Connection) -> None:
    """Add the backup's runs that the store lacks, unless they were purged."""
    purged = "SELECT id FROM purged_runs"
    settled = set(db.column(f"SELECT id FROM runs UNION {purged}"))
    _insert(
        db, "runs", (run for run in _rows(source, "runs") if run["id"] not in settled), "number"
    )
    db.execute(f"DELETE FROM runs WHERE id IN ({purged})")
    db.execute(
        "DELETE FROM lessons WHERE evidence NOT IN (SELECT id FROM runs)"
        " AND evidence NOT IN (SELECT failure FROM runs WHERE failure IS NOT NULL)"
    )


@contextmanager
def as_store(files: StoreFiles, source: Connection) -> Iterator[Path]:
    """Give the path of a store made from a backup's copy, and take its changes back afterwards."""
    # Among the backups, where a purge would list the file if a kill left it behind.
    path = store_files.automatic_path(files, "restoring")
    with explained(path):
        try:
            store_files.write_copy(source, path)
            yield path
            with closing(connect_read_only(path)) as reworked:
                reworked.backup(source)
        finally:
            for leftover in path.parent.glob(f"{path.name}*"):
                if leftover.is_dir():
                    shutil.rmtree(leftover)
                else:
                    leftover.unlink()


def replace_damaged_store(
    files: StoreFiles, source: Connection, found: Salvaged, backup: Path, actor: Actor
) -> Path:
    """Keep a damaged store aside, and put the backup where it was."""
    with explained(files.database), locked(files.setup_lock, PATIENCE):
        _keep_salvaged(source, found, Transaction(source, actor).log(Action.BACKUP_RESTORED))
        meta.put(source, meta.Key.AUTO_APPROVE, None)
        scrubbing.schedule_scrub(source)
        store_files.record_backup(source, backup)
        store_files.write_copy(source, files.replacement)
        aside = store_files.set_aside(files)
        crash_points.reached(CrashPoint.RESTORE_DAMAGE_KEPT)
        store_files.install_replacement(files)
    return aside


def _keep_salvaged(db: Connection, found: Salvaged, change: int) -> None:
    """Add the rows that keep a merge or a file from bringing a purged memory back."""
    projects = set(db.column("SELECT id FROM projects"))
    purged = [
        row | {"change": change, "project": row["project"] if row["project"] in projects else None}
        for row in filter(None, found.purged.values())
    ]
    kept = {"memories": purged, "tombstones": found.tombstones, "backups": found.backups}
    for table, rows in kept.items():
        known = set(other_databases.columns(db, table)) - {"row"}
        columns = sorted(known.intersection(*rows))  # The store's format may be an older one.
        for row in rows:
            db.insert(table, {name: row[name] for name in columns}, "INSERT OR IGNORE")


def _rows(db: Connection, table: str) -> Iterator[Row]:
    return map(dict, db.execute(f"SELECT * FROM {table}"))


def _insert(db: Connection, table: str, rows: Iterable[Row], renumbered: str = "") -> None:
    """Insert rows, and let SQLite fill the column `renumbered` anew."""
    columns = [name for name in other_databases.columns(db, table) if name != renumbered]
    verb = "INSERT" if renumbered else "INSERT OR IGNORE"
    # Since the backup, an item of a shared file may have come to stand for another memory.
    if table == "source_items":
        verb = "REPLACE"
    db.executemany(
        f"{verb} INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})", rows
    )


def live_ids(db: Connection) -> set[str]:
    """The ids of all memories that are not purged."""
    return _ids(db, "status <> 'purged'")


def _ids(db: Connection, where: str) -> set[str]:
    return set(db.column(f"SELECT id FROM memories WHERE {where}"))
