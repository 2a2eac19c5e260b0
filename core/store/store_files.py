"""The files that make up a store, the locks beside them, and its backups' files."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdesk.config.private_files import (
    PRIVATE_FILE,
    PRIVATE_FOLDER,
    is_clutter,
    move_into_place,
    partial_of,
    start_private_file,
)
from memdesk.core.errors import StoreBusy
from memdesk.core.store import crash_points
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.sql import Connection
from memdesk.core.store.sqlite_errors import explained

# SQLite's write-ahead log needs memory that every process shares, which these cannot give.
_NETWORK_TYPES = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "davfs", "9p", "ceph"}
    | {"lustre", "gpfs", "beegfs", "glusterfs", "sshfs", "rclone", "s3fs", "vboxsf", "virtiofs"}
)

_SET_ASIDE = "set-aside"


class StoreFiles:
    """The names of the files and folders that lie beside a store's database."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.log = self.beside("-wal")
        """SQLite's write-ahead log."""
        self.journals = (self.log, self.beside("-shm"), self.beside("-journal"))
        self.log_owner = self.beside("-wal.owner")
        self.index = self.beside("-index")
        self.index_lock = self.beside("-index.lock")
        self.vectors_lock = self.beside("-vectors.lock")
        self.setup_lock = self.beside("-setup.lock")
        self.replacement = self.beside("-replacement")
        """A whole store that is about to take the place of a missing or damaged one."""
        self.spool = self.beside("-spool")
        """Masked runs that were captured while the store was busy."""
        self.backups = self.beside("-backups")

    def beside(self, suffix: str) -> Path:
        """The database's path with a suffix added."""
        return Path(f"{self.database}{suffix}")

    def include(self, path: Path) -> bool:
        """Whether a path is one of the store's own files.

        Closing one of these files would drop every lock that this process has on the store.
        """
        name = os.path.realpath(path)
        return name == str(self.database) or name.startswith(f"{self.database}-")


def network_file_system(path: Path) -> str | None:
    """The type of the file system that holds the path, if it is a network one."""
    import psutil

    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    # Of two mounts on one folder, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    kind = mount.fstype.lower().removeprefix("fuse.") if mount else ""
    return kind if kind in _NETWORK_TYPES else None


@contextmanager
def locked(path: Path, seconds: float) -> Iterator[None]:
    """Hold a lock across processes and threads. The system frees it if its holder dies."""
    from filelock import FileLock, Timeout  # Most commands take no lock.

    lock = FileLock(path, mode=PRIVATE_FILE)
    try:
        lock.acquire(timeout=seconds, poll_interval=0.01)
    except Timeout:
        raise StoreBusy(
            f"Another memdesk process holds {path}. Let it finish, or end it, and try again."
        ) from None
    try:
        yield
    finally:
        lock.release()


def write_copy(source: Connection, target: Path) -> None:
    """Write one self-contained file with the store's committed state and none of its free pages."""
    partial = partial_of(target)
    with explained(target):
        start_private_file(partial)
        try:
            # It is bound as bytes, since a file's name need not be UTF-8.
            source.run("VACUUM INTO CAST(? AS TEXT)", partial)
            crash_points.reached(CrashPoint.BACKUP_WRITTEN)
            # SQLite would replay the log of an earlier file of this name into the copy.
            for orphan in StoreFiles(target).journals:
                orphan.unlink(missing_ok=True)
            move_into_place(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def install_replacement(files: StoreFiles) -> None:
    """Rename a store that was built aside into place, so that no process sees half of one."""
    # A log whose store was moved away may hold that store's last writes.
    if any(journal.exists() for journal in files.journals):
        set_aside(files)
    move_into_place(files.replacement, files.database)
    with suppress(FileExistsError):
        files.index.mkdir(PRIVATE_FOLDER)


def set_aside(files: StoreFiles) -> Path:
    """Move a store's database and journals among its backups, and return the new path."""
    aside = StoreFiles(automatic_path(files, _SET_ASIDE))
    for old, new in zip(
        (files.database, *files.journals), (aside.database, *aside.journals), strict=True
    ):
        if old.exists():
            old.rename(new)
    return aside.database


def automatic_path(files: StoreFiles, occasion: str) -> Path:
    """A new name in the store's folder of backups, with the time and the occasion in it."""
    files.backups.mkdir(PRIVATE_FOLDER, exist_ok=True)
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return files.backups / f"{stamp}-{os.urandom(2).hex()}-{occasion}.db"


def record_backup(db: Connection, path: Path) -> None:
    """Record where a backup is, so that a purge can say that it may hold the text."""
    db.run("INSERT OR IGNORE INTO backups VALUES (?)", path)


def list_backups(db: Connection, files: StoreFiles) -> list[Path]:
    """Every copy that memdesk made and can still find, with those that a kill left unfinished."""
    noted = [Path(os.fsdecode(row[0])) for row in db.execute("SELECT path FROM backups")]
    # Each partial file comes before its target, so one that is being renamed is not missed.
    paths = [each for path in (*noted, files.replacement) for each in (partial_of(path), path)]
    paths += sorted(it for it in files.backups.glob("*") if not is_clutter(it))
    return [
        path
        for path in dict.fromkeys(paths)
        if path != files.database and not path.name.endswith("-shm") and os.path.isfile(path)  # noqa: PTH113
    ]


def is_set_aside(path: Path) -> bool:
    """Whether a file was set aside as damaged or incomplete, so that no query can read it."""
    return f"-{_SET_ASIDE}.db" in path.name
