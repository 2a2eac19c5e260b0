"""Connections and transactions. Promise 6 rests here: a write returns only once it is synced."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memdesk.core import checkpoints
from memdesk.core.checkpoints import Checkpoint
from memdesk.core.errors import StoreError
from memdesk.core.store import schema
from memdesk.core.store.faults import damaged, explained, read_only
from memdesk.core.store.files import (
    PRIVATE_FOLDER,
    StoreFiles,
    locked,
    move_into_place,
    network_file_system,
    start_private_file,
)

PATIENCE = 60.0
"""Seconds to wait for another process's lock."""


def connect(path: Path, mode: str = "mode=rw") -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{path.as_uri()}?{mode}",
        uri=True,
        timeout=PATIENCE,
        isolation_level=None,
        check_same_thread=False,
    )
    db.row_factory = sqlite3.Row
    # SQLite's own lower() knows only ASCII.
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    return db


def connect_read_only(path: Path) -> sqlite3.Connection:
    # With no log beside a store, SQLite would otherwise create one even to read.
    has_log = StoreFiles(path).beside("-wal").exists()
    return connect(path, "mode=ro" if has_log else "mode=ro&immutable=1")


@contextmanager
def waiting(db: sqlite3.Connection, seconds: float) -> Iterator[None]:
    db.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {int(PATIENCE * 1000)}")


def write_copy(source: sqlite3.Connection, target: Path) -> None:
    """Write one self-contained file with the store's committed state and none of its free pages."""
    partial = target.with_name(f".{target.name}.partial")
    with explained(target):
        start_private_file(partial)
        try:
            source.execute("VACUUM INTO ?", (str(partial),))
            checkpoints.reached(Checkpoint.BACKUP_WRITTEN)
            move_into_place(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def install_replacement(files: StoreFiles) -> None:
    """A store is built aside and renamed, so that no process ever sees half of one."""
    for orphan in files.journals:
        orphan.unlink(missing_ok=True)
    move_into_place(files.replacement, files.database)
    with suppress(FileExistsError):
        files.index.mkdir(PRIVATE_FOLDER)


def note_backup(db: sqlite3.Connection, path: Path) -> None:
    db.execute("INSERT OR IGNORE INTO backups VALUES (?)", (str(path),))


def automatic_backup_path(files: StoreFiles, occasion: str) -> Path:
    files.backups.mkdir(PRIVATE_FOLDER, exist_ok=True)
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return files.backups / f"{stamp}-{os.urandom(2).hex()}-{occasion}.db"


class Database:
    """One store file, for any number of threads."""

    def __init__(self, path: Path) -> None:
        self.files = StoreFiles(path.resolve())
        self.path = self.files.database
        self.network = network_file_system(self.path)
        self.is_new = False
        self._idle: list[sqlite3.Connection] = []
        self._mutex = threading.Lock()
        with explained(self.path):
            self._create_if_missing()
            self._inode = self._prepare()

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """A consistent view of the store, which holds up no writer."""
        with self.connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def write(self, *, wait: bool = True) -> Iterator[sqlite3.Connection]:
        if not self.is_writable and self.path.exists():
            raise read_only(self.path)
        with self.connection() as db:
            with waiting(db, PATIENCE if wait else 0.05):
                db.execute("BEGIN IMMEDIATE")
            # A newer memdesk may have migrated the store since this process opened it.
            if schema.version(db) != self._version:
                schema.is_outdated(db, self.path)
            inode = self._inode
            yield db
            checkpoints.reached(Checkpoint.BEFORE_COMMIT)
            db.execute("COMMIT")
            if self._current_inode() != inode:
                raise StoreError(f"{self.path} was replaced during the write. Try it again.")
            checkpoints.reached(Checkpoint.AFTER_COMMIT)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """A connection outside any transaction. What is left uncommitted is rolled back."""
        with explained(self.path):
            db, inode = self._borrow()
            try:
                yield db
            finally:
                db.rollback()
                with self._mutex:
                    if inode == self._inode:
                        self._idle.append(db)
                    else:
                        db.close()

    def close(self) -> None:
        with self._mutex:
            self._close_idle()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> tuple[sqlite3.Connection, int]:
        with self._mutex:
            # Writes to a file that was replaced would be acknowledged and seen by nobody.
            if self._current_inode() != self._inode:
                self._close_idle()
                self._inode = self._prepare()
            return self._idle.pop() if self._idle else self._connect(), self._inode

    def _current_inode(self) -> int:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            raise StoreError(
                f"{self.path} was removed while memdesk was running. "
                "Put it back, or start memdesk again to begin a new store."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        if not self.is_writable:
            return connect_read_only(self.path)
        db = connect(self.path)
        try:
            for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
                db.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _create_if_missing(self) -> None:
        if self._exists():
            return
        self.path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with locked(self.files.setup_lock, PATIENCE):
            if self._exists():
                return
            # One is already there if a restore was killed between its two renames.
            if not self.files.replacement.exists():
                with closing(sqlite3.connect(":memory:")) as fresh:
                    schema.migrate(fresh)
                    write_copy(fresh, self.files.replacement)
                self.is_new = True
            checkpoints.reached(Checkpoint.CREATE_BUILT)
            install_replacement(self.files)

    def _exists(self) -> bool:
        was_a_store = self.files.index.exists()
        if not self.path.exists():
            return False
        if not self.path.is_file():
            raise StoreError(f"{self.path} is not a file. Name the store's file, as in memory.db.")
        is_empty = self.path.stat().st_size == 0
        # An empty file on its own is what mktemp makes. Beside an index, it once held a store.
        if is_empty and was_a_store:
            raise damaged(self.path, "the file is empty")
        return not is_empty

    def _prepare(self) -> int:
        """Check the file, bring it up to date, and return its inode."""
        inode = self._current_inode()
        journal = "delete" if self.network else "wal"
        db = self._connect()
        try:
            outdated = schema.is_outdated(db, self.path)
            if outdated and not self.is_writable:
                raise read_only(self.path)
            if outdated:
                self._migrate(db)
            schema.verify(db, self.path)
            if self.is_writable and db.execute("PRAGMA journal_mode").fetchone()[0] != journal:
                self._set_journal(db, journal)
            self._version = schema.version(db)
        except BaseException:
            db.close()
            raise
        self._idle.append(db)
        return inode

    def _set_journal(self, db: sqlite3.Connection, journal: str) -> None:
        # Two processes that change the mode at once fail without waiting for each other.
        with locked(self.files.setup_lock, PATIENCE):
            db.execute(f"PRAGMA journal_mode = {journal}")

    def _migrate(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        if schema.is_outdated(db, self.path):  # Another process may have won the race.
            backup = automatic_backup_path(self.files, f"before-upgrade-{schema.version(db)}")
            with closing(connect(self.path)) as source:
                write_copy(source, backup)
            checkpoints.reached(Checkpoint.MIGRATION_BACKED_UP)
            schema.migrate(db)
            note_backup(db, backup)
            checkpoints.reached(Checkpoint.MIGRATION_APPLIED)
        db.execute("COMMIT")
