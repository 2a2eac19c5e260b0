"""Counts the review queue for a shell's prompt, without opening a desk. It changes no file."""

import sqlite3
from contextlib import closing
from pathlib import Path

from memdesk.core.errors import StoreError
from memdesk.core.store.status_sql import WAITING

_PATIENCE = 0.05


def read_only_mode(path: Path) -> str:
    """The options of an SQLite URI that reads a store, and creates no file."""
    # With no log beside a store, SQLite would otherwise create one even to read.
    return "mode=ro" if Path(f"{path}-wal").exists() else "mode=ro&immutable=1"


def read(store: str, now: float) -> int:
    """How many proposals are in the queue. None waits in a store that is yet to be made."""
    try:
        path = Path(store).resolve()
        if path.stat().st_size == 0:
            return 0
        if not path.is_file():  # SQLite would wait for ever on a pipe.
            raise IsADirectoryError
        uri = f"{path.as_uri()}?{read_only_mode(path)}"
        with closing(sqlite3.connect(uri, uri=True, timeout=_PATIENCE)) as db:
            query = f"SELECT count(*) FROM memories m WHERE {WAITING}"
            return int(db.execute(query, {"now": now}).fetchone()[0])
    except FileNotFoundError:
        return 0
    except (sqlite3.Error, OSError, UnicodeError, RuntimeError) as error:
        is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
        why = "is locked. Try again" if is_busy else "cannot be read. Run: memdesk doctor"
        raise StoreError(f"The store {store} {why}") from None
