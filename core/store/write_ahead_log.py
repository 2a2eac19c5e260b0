"""Moves SQLite's write-ahead log into the store, always under the write lock.

Before 3.51.3, a checkpoint that starts while another connection's write starts the log afresh can
lose later transactions: the "WAL-reset bug" of sqlite.org/wal.html. So no connection checkpoints by
itself, and one holds the write lock while a second does the work. The RESTART and TRUNCATE modes
are no way out, since they carry on without that lock when it is busy. The checkpoint that SQLite
makes on closing is safe: only the last connection makes it, under an exclusive lock on the file.
"""

import time
from contextlib import suppress

from memdesk.config.private_files import PRIVATE_FILE
from memdesk.core.errors import StoreDamaged
from memdesk.core.store import schema
from memdesk.core.store.sql import Connection
from memdesk.core.store.store_files import StoreFiles

LONGEST = 4 * 1024 * 1024
"""In bytes. SQLite cuts the file back to this when it starts afresh, so more means it is due."""

_FRAME_HEADER = 24


def configure(db: Connection) -> None:
    """Stop a connection from checkpointing by itself."""
    db.execute("PRAGMA wal_autocheckpoint = 0")
    db.execute(f"PRAGMA journal_size_limit = {LONGEST}")


def size(files: StoreFiles) -> int:
    """The size of the log in bytes, or 0 if there is none."""
    with suppress(FileNotFoundError):
        return files.log.stat().st_size
    return 0


def checkpoint(writer: Connection, helper: Connection, seconds: float = 0) -> bool:
    """Move the log into the store, and return whether all of it was moved.

    It waits `seconds` for readers of an older state.

    `writer` holds the write lock and has written nothing. It ends in a new such transaction, since
    only one that began after the checkpoint can start the log afresh.
    """
    deadline = time.monotonic() + seconds
    while True:
        is_busy, frames, moved = helper.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        is_whole = not is_busy and frames == moved
        if is_whole or time.monotonic() >= deadline:
            break
        time.sleep(0.002)
    if is_whole:
        writer.execute("ROLLBACK")
        writer.execute("BEGIN IMMEDIATE")
    return bool(is_whole)


def empty(files: StoreFiles, writer: Connection, helper: Connection, seconds: float) -> bool:
    """Try to leave only the schema's first page in the log, holding up writers for a short turn."""
    writer.execute("PRAGMA journal_size_limit = 0")
    try:
        writer.execute("BEGIN IMMEDIATE")
        if not checkpoint(writer, helper, seconds):
            return False
        time.sleep(seconds)  # A reader that began before the checkpoint keeps the log in use.
        # This changes nothing, but it is a write: it starts the log afresh and cuts off the rest.
        writer.execute(f"PRAGMA user_version = {schema.version(writer)}")
        writer.execute("COMMIT")
    finally:
        writer.rollback()
        configure(writer)
    frame = _FRAME_HEADER + writer.number("PRAGMA page_size")
    return size(files) < 3 * frame  # SQLite may write a commit's last frame twice, as padding.


def check_owner(files: StoreFiles) -> None:
    """Raise StoreDamaged if the log belongs to an earlier file of the store's name.

    SQLite pairs the two by name alone. If another file is moved onto the store's name while a log
    is there, it replays that log into the newcomer and ruins it.
    """
    log = files.log
    with suppress(OSError, ValueError):
        # The log is looked at first: whoever wrote to it had recorded its owner before.
        found = log.stat()
        owner, recorded_log = map(int, files.log_owner.read_text().split())
        if found.st_size and found.st_ino == recorded_log and owner != files.database.stat().st_ino:
            raise StoreDamaged(
                f"{files.database} was replaced while in use, and {log.name} belongs to the "
                "earlier file. Nothing was changed. Put that file back, or bring back a backup "
                f"with: memdesk restore FILE. If the two were copied here together, delete "
                f"{files.log_owner.name}."
            )


def record_owner(files: StoreFiles, inode: int) -> None:
    """Write down which file the log belongs to, for `check_owner`."""
    with suppress(OSError):  # There is no log, or the disk is full. The store must still open.
        pair = f"{inode} {files.log.stat().st_ino}\n".encode()
        files.log_owner.touch(PRIVATE_FILE)
        if files.log_owner.read_bytes() != pair:
            files.log_owner.write_bytes(pair)
