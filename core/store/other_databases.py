"""Reads another program's SQLite file without changing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memdesk.core.errors import InvalidInput
from memdesk.core.text import text_files


def is_database(path: Path) -> bool:
    """Whether a file starts as an SQLite database does."""
    with text_files.open_bytes(path) as file:
        return file.read(16) == b"SQLite format 3\0"


@contextmanager
def opened_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open another tool's database for reading, its log included, and change no file.

    A copy would be simpler, but would put its secrets on disk again.
    """
    real = path.resolve()
    has_log, has_index = (Path(f"{real}-{suffix}").exists() for suffix in ("wal", "shm"))
    # Even a read-only connection creates the log's index, or writes to it, unless told otherwise.
    way = "immutable=1"
    if has_log:
        way = "readonly_shm=1" if has_index else "vfs=unix-none"
    try:
        with closing(sqlite3.connect(f"{real.as_uri()}?mode=ro&{way}", uri=True)) as db:
            if has_log and not has_index:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the index in memory.
            db.text_factory = lambda raw: raw.decode(errors="replace")
            db.execute("PRAGMA trusted_schema = OFF")
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        # SQLite's own message may quote the file's content.
        cause = getattr(error, "sqlite_errorname", "unreadable")
        raise InvalidInput(
            f"Cannot read the database {path} ({cause}). "
            "Close the tool that uses it and try again, or get a whole copy."
        ) from None


def tables(db: sqlite3.Connection) -> set[str]:
    """List the tables that hold rows of their own: no view, search index or index's copy."""
    listed = db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'").fetchall()
    indexes = tuple(f"{name}_" for name, page in listed if not page)
    own = {name for name, page in listed if page}
    return {name for name in own if not name.startswith(indexes) or name.endswith("_content")}


def columns(db: sqlite3.Connection, table: str) -> list[str]:
    """The names of a table's columns."""
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def rows(db: sqlite3.Connection, table: str, **equal: str) -> Iterator[dict[str, object]]:
    """Read a table's rows, or those with these values, with blobs as text.

    A table that is not there has none.
    """
    if table not in tables(db):
        return
    name = table.replace('"', '""')
    where = " AND ".join(f"{column} = :{column}" for column in equal) or "1"
    cursor = db.execute(f'SELECT * FROM "{name}" WHERE {where}', equal)
    names = [column[0] for column in cursor.description]
    for row in cursor:
        cells = (it.decode(errors="replace") if isinstance(it, bytes) else it for it in row)
        yield dict(zip(names, cells, strict=True))
