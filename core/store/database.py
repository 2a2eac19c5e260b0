"""Connections and transactions. Promise 6 rests here: a write returns only once it is synced."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from memdesk.config.private_files import PRIVATE_FOLDER
from memdesk.core.errors import StoreError
from memdesk.core.store import crash_points, schema, store_files, write_ahead_log
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.sql import Connection as Connection
from memdesk.core.store.sqlite_errors import damaged, explained, read_only
from memdesk.core.store.store_files import StoreFiles, locked, network_file_system
from memdesk.core.store.waiting_count import read_only_mode
from memdesk.core.text.times import Clock, system_clock

PATIENCE = 60.0
"""Seconds to wait for another process's lock."""


def connect(path: Path | None, mode: str = "mode=rw", patience: float | None = None) -> Connection:
    """Open a store's file, or with no path a nameless one. The caller begins its transactions."""
    db = sqlite3.connect(
        f"{path.as_uri()}?{mode}" if path else "",
        uri=True,
        timeout=patience or PATIENCE,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
    )
    db.now = system_clock()
    db.is_read_only = mode != "mode=rw"
    db.row_factory = sqlite3.Row
    # SQLite's own lower() knows only ASCII.
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    return db


def connect_read_only(path: Path) -> Connection:
    """Open a connection that changes no file, and creates none."""
    return connect(path, read_only_mode(path))


@contextmanager
def busy_timeout(db: Connection, seconds: float) -> Iterator[None]:
    """Wait this long for another process's lock, within the block."""
    db.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {int(PATIENCE * 1000)}")


@contextmanager
def _unsynced(db: Connection) -> Iterator[None]:
    db.execute("PRAGMA synchronous = NORMAL")
    try:
        yield
    finally:
        db.rollback()  # The setting cannot change inside a transaction.
        db.execute("PRAGMA synchronous = FULL")


class Database:
    """One store file, for any number of threads."""

    def __init__(
        self, path: Path, patience: float | None = None, clock: Clock = system_clock
    ) -> None:
        """Open the store, creating or migrating it if need be.

        `patience` shortens the wait for another process's lock, while the store is opened.
        """
        self._patience = patience
        self.clock = clock
        schema.require_capable_sqlite()
        self.files = StoreFiles(path.resolve())
        self.path = self.files.database
        self.network = network_file_system(self.path)
        self.is_new = False
        self.work_trees = ""
        self._idle: list[Connection] = []
        self._mutex = threading.Lock()
        with explained(self.path):
            self._create_if_missing()
            self._prepare()
        self._patience = None

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view of the store, which holds up no writer."""
        with self.connection() as db:
            db.execute("BEGIN")
            self._begin(db)
            yield db

    @contextmanager
    def write(self, *, wait: bool = True, synced: bool = True) -> Iterator[Connection]:
        """A write transaction, which is committed unless the block raises.

        Without `wait`, a busy store raises StoreBusy at once. Without `synced`, a power cut may
        undo the whole write, so that is only for what nobody is told was saved.
        """
        if not self.is_writable and self.path.exists():
            raise read_only(self.path)
        # Without a write-ahead log, skipping a sync could damage the store.
        with self.connection() as db, nullcontext() if synced or self.network else _unsynced(db):
            with busy_timeout(db, PATIENCE if wait else 0.05):
                db.execute("BEGIN IMMEDIATE")
                self._shorten_log(db)
            self._begin(db)
            yield db
            crash_points.reached(CrashPoint.BEFORE_COMMIT)
            db.execute("COMMIT")
            if self._current_inode() != db.inode:
                raise StoreError(f"{self.path} was replaced during the write. Try it again.")
            crash_points.reached(CrashPoint.AFTER_COMMIT)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection outside any transaction. What is left uncommitted is rolled back."""
        with explained(self.path):
            db = self._borrow()
            try:
                yield db
            finally:
                db.rollback()
                with self._mutex:
                    self._keep(db)

    def close(self) -> None:
        """Close the connections that are not in use."""
        with self._mutex:
            self._close_idle()

    def _shorten_log(self, writer: Connection) -> None:
        """Before the write, so that a process which makes only one still starts the log afresh."""
        if write_ahead_log.size(self.files) > write_ahead_log.LONGEST:
            with self.connection() as helper:
                write_ahead_log.checkpoint(writer, helper)

    def _begin(self, db: Connection) -> None:
        """Check the format, and give the transaction its time, which is after all that it sees."""
        # A newer memdesk may have migrated the store since this process opened it.
        if schema.version(db) != self._version:
            schema.is_outdated(db, self.path)
        db.now = self.clock()

    def _keep(self, db: Connection) -> None:
        # A read-only connection would outlast the fault, and never see another process's write.
        if db.is_read_only or db.inode != self._inode:
            db.close()
        else:
            self._idle.append(db)

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> Connection:
        with self._mutex:
            # Writes to a file that was replaced would be acknowledged and seen by nobody.
            if self._current_inode() != self._inode:
                self._close_idle()
                self._prepare()
            db = self._idle.pop() if self._idle else self._connect()
            db.inode, db.work_trees = self._inode, self.work_trees
            return db

    def _current_inode(self) -> int:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            raise StoreError(
                f"{self.path} was removed while memdesk was running. "
                "Put it back, or start memdesk again to begin a new store."
            ) from None

    def _connect(self) -> Connection:
        if not self.is_writable:
            return connect_read_only(self.path)
        db = connect(self.path, patience=self._patience)
        try:
            for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
                db.execute(f"PRAGMA {pragma}")
            write_ahead_log.configure(db)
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
                with closing(schema.in_memory()) as fresh:
                    schema.migrate(fresh)
                    store_files.write_copy(fresh, self.files.replacement)
                self.is_new = True
            crash_points.reached(CrashPoint.CREATE_BUILT)
            store_files.install_replacement(self.files)

    def _exists(self) -> bool:
        was_a_store = self.files.index.exists() or self.files.log_owner.exists()
        if not self.path.exists():
            return False
        if not self.path.is_file():
            raise StoreError(f"{self.path} is not a file. Name the store's file, as in memory.db.")
        is_empty = self.path.stat().st_size == 0
        # An empty file on its own is what mktemp makes. Beside an index, it once held a store.
        if is_empty and was_a_store:
            raise damaged(self.path, "the file is empty")
        return not is_empty

    def _prepare(self) -> None:
        """Check the file, bring it up to date, and note its inode."""
        inode = self._current_inode()
        journal = "delete" if self.network else "wal"
        write_ahead_log.check_owner(self.files)
        db = self._connect()
        try:
            outdated = schema.is_outdated(db, self.path)
            if outdated and not self.is_writable:
                raise read_only(self.path)
            if outdated:
                write_ahead_log.record_owner(self.files, inode)
                self._migrate(db)
            schema.verify(db, self.path)
            if self.is_writable and db.value("PRAGMA journal_mode") != journal:
                # Two processes that change the mode at once fail without waiting for each other.
                with locked(self.files.setup_lock, PATIENCE):
                    db.execute(f"PRAGMA journal_mode = {journal}")
            self._version = schema.version(db)
            if self.is_writable:
                write_ahead_log.record_owner(self.files, inode)
        except BaseException:
            db.close()
            raise
        db.inode = self._inode = inode
        self._keep(db)

    def _migrate(self, db: Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        if schema.is_outdated(db, self.path):  # Another process may have won the race.
            backup = store_files.automatic_path(self.files, f"before-upgrade-{schema.version(db)}")
            with closing(connect(self.path)) as source:
                store_files.write_copy(source, backup)
            crash_points.reached(CrashPoint.MIGRATION_BACKED_UP)
            schema.migrate(db)
            store_files.record_backup(db, backup)
            crash_points.reached(CrashPoint.MIGRATION_APPLIED)
        db.execute("COMMIT")


class FileOnly(Database):
    """Reads the store's own file, past any lock and with no need of space. It is a last resort.

    What is still in the write-ahead log is not seen.
    """

    @property
    def is_writable(self) -> bool:
        return False

    def _connect(self) -> Connection:
        return connect(self.path, "mode=ro&immutable=1")


class DryRunDatabase(Database):
    """A private copy of a store for a dry run, to be used from one thread.

    Its file has no name, so that a kill leaves nothing behind.
    """

    def __init__(self, real: Database) -> None:
        self.files, self.path, self.network = real.files, real.path, None
        self.clock = real.clock
        self._db = connect(None)
        with real.connection() as db:
            db.backup(self._db)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        self._db.now = self.clock()
        yield self._db

    @contextmanager
    def write(self, *, wait: bool = True, synced: bool = True) -> Iterator[Connection]:
        with explained(self.path), self.read() as db, db:
            db.execute("BEGIN")
            yield db

    def close(self) -> None:
        self._db.close()
