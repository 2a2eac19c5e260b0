"""Private files: those that appear whole or not at all, and the marks that hooks leave."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from memdesk.config import runtime_folder

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
MISSING = "missing"

_SECONDS_KEPT = 7 * 86400


def start_private_file(path: Path) -> None:
    """Begin an empty file, in place of whatever an interrupted run left there."""
    for suffix in ("", "-wal", "-shm", "-journal"):  # SQLite would replay a log into the new file.
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    path.touch(PRIVATE_FILE, exist_ok=False)


def move_into_place(finished: Path, target: Path) -> None:
    """Rename a file so that, after a power cut too, the target is either absent or whole."""
    _sync(finished)
    finished.replace(target)
    _sync(target.parent)


def write_whole(target: Path, content: bytes) -> None:
    """Write a file atomically. A new file is private, and an old one keeps its mode."""
    partial = partial_of(target)
    start_private_file(partial)
    try:
        partial.write_bytes(content)
        with suppress(FileNotFoundError):
            partial.chmod(target.stat().st_mode & 0o777)
        move_into_place(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def partial_of(target: Path) -> Path:
    """Where a file is written before it is moved into place."""
    return target.with_name(f".{target.name}.partial")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def signature(file: Path | str) -> str:
    """A value that changes with the file. It is not made from its text, which may hold a secret."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return MISSING
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_clutter(path: Path) -> bool:
    """Whether it is a file that macOS leaves in folders that it shows or copies."""
    return path.name == ".DS_Store" or path.name.startswith("._")


class SessionMarker:
    """A small note between a session's hooks, for when the store cannot be written.

    It is a file in the runtime folder, named by a hash. None holds a memory's text.
    """

    def __init__(self, *about: object) -> None:
        self._name = sha256(ascii(about).encode()).hexdigest()[:32]

    def put(self, note: str = "") -> None:
        if folder := _marks_folder(create=True):
            with suppress(OSError):
                folder.mkdir(exist_ok=True)
                (folder / self._name).write_text(note, errors="replace")
                for other in folder.iterdir():
                    if time.time() - other.stat().st_mtime > _SECONDS_KEPT:
                        other.unlink()

    def exists(self) -> bool:
        folder = _marks_folder()
        return folder is not None and (folder / self._name).exists()

    def read(self) -> str:
        """Its note, which is empty if it does not exist."""
        if folder := _marks_folder():
            with suppress(OSError):
                return (folder / self._name).read_text(errors="replace")
        return ""

    def take(self) -> str | None:
        """Remove it and return its note. Of several processes that try, only one gets it."""
        if folder := _marks_folder():
            with suppress(OSError):
                note = (folder / self._name).read_text(errors="replace")
                (folder / self._name).unlink()
                return note
        return None


def _marks_folder(*, create: bool = False) -> Path | None:
    found = runtime_folder.find(create=create)
    return Path(found, "marks") if found else None
