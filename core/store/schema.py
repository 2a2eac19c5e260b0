"""Numbered migrations, and the checks that a file is a store this version can filter."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

from memdesk.core.errors import StoreError
from memdesk.core.store import meta
from memdesk.core.store.sql import Connection
from memdesk.core.store.sqlite_errors import damaged
from memdesk.core.text.similarity import text_hash

APPLICATION_ID = int.from_bytes(b"mdsk")
# For FILTER on an aggregate. Python itself accepts far older ones, such as RHEL 8's 3.26.
_OLDEST_SQLITE = (3, 30)


def require_capable_sqlite() -> None:
    """Raise StoreError if this Python's SQLite is too old, or lacks JSON."""
    with closing(in_memory()) as db, suppress(sqlite3.OperationalError):
        db.execute("SELECT * FROM json_each('[]')")  # Until 3.38, a build could leave this out.
        if sqlite3.sqlite_version_info >= _OLDEST_SQLITE:
            return
    raise StoreError(
        f"memdesk needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, with its JSON "
        f"functions, and this Python has {sqlite3.sqlite_version}. Install memdesk with a Python "
        "that brings its own, such as one from uv or conda."
    )


def in_memory() -> Connection:
    """An empty database that no file holds."""
    return sqlite3.connect(":memory:", isolation_level=None, factory=Connection)


def migrations() -> list[str]:
    """The SQL of each migration, in order."""
    scripts = sorted(Path(__file__).with_name("migrations").glob("[0-9]*.sql"))
    return [script.read_text(encoding="utf-8") for script in scripts]


def is_outdated(db: Connection, path: Path) -> bool:
    """Whether the store needs migrating. Refuses what is not a store, or is a newer one."""
    if db.value("PRAGMA application_id") != APPLICATION_ID:
        raise damaged(path, "it lacks memdesk's mark")
    found, known = version(db), len(migrations())
    if found > known:
        raise StoreError(
            f"{path} was written by a newer memdesk (store format {found}; this one reads up to "
            f"{known}). It was left as it is. Upgrade memdesk."
        )
    return found < known


def version(db: Connection) -> int:
    """How many migrations a store has had."""
    return db.number("PRAGMA user_version")


def size_in_bytes(db: Connection) -> int:
    """How large the store is, with what is still in its write-ahead log."""
    return db.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


def migrate(db: Connection) -> None:
    """Apply the migrations that a store lacks, inside the caller's transaction."""
    scripts = migrations()
    db.create_function("text_hash", 1, lambda text: text_hash(text).hex())
    started_empty = version(db) == 0
    for script in scripts[version(db) :]:
        for statement in _statements(script):
            db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {len(scripts)}")
    if started_empty or not _missing(db):
        meta.put(db, meta.Key.VERIFIED_SCHEMA, _digest(db))


def verify(db: Connection, path: Path) -> None:
    """Refuse a schema that lacks a column or a trigger: no weaker filter is ever tried."""
    # Running every migration to compare would slow each start, and more with each release.
    with suppress(sqlite3.OperationalError):
        if meta.get(db, meta.Key.VERIFIED_SCHEMA) == _digest(db):
            return
    if missing := _missing(db):
        raise damaged(
            path, f"its schema lacks {min(missing)}, so memdesk's rules cannot be enforced"
        )


def check_integrity(db: Connection, path: Path) -> None:
    """Raise StoreDamaged unless the whole file passes SQLite's own check."""
    verdict = str(db.value("PRAGMA integrity_check(1)"))
    if verdict != "ok":
        raise damaged(path, verdict.splitlines()[-1])


def _missing(db: Connection) -> set[str]:
    with closing(in_memory()) as fresh:
        migrate(fresh)
        return _parts(fresh) - _parts(db)


def _digest(db: Connection) -> str:
    """Of the schema as it stands, and of the migrations that it must satisfy."""
    found = db.column("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    return sha256("\0".join((*sorted(found), *migrations())).encode()).hexdigest()


def _parts(db: Connection) -> set[str]:
    parts = db.column("""SELECT 'the column ' || t.name || '.' || c.name
           FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
           UNION SELECT 'the trigger ' || name FROM sqlite_master WHERE type = 'trigger'""")
    return set(parts)


def _statements(script: str) -> Iterator[str]:
    # executescript() would commit the transaction that makes a migration all or nothing.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
