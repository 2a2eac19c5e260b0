"""Looks for secrets in files outside the store. It changes no file, and reports no value."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import repeat
from operator import attrgetter
from pathlib import Path

from memdesk.core.clients import transcripts
from memdesk.core.desk import Desk
from memdesk.core.display import Progress
from memdesk.core.errors import Find, InvalidInput, ScanStopped
from memdesk.core.git.repository import real_path
from memdesk.core.model.secrets import FileReport, Secret, Sighting
from memdesk.core.secrets import guard
from memdesk.core.secrets.file_passages import (
    TIME_FIELDS,
    WINDOW,
    RecordTime,
    ScannedPassage,
    file_passages,
    is_opaque,
    passages,
    without_blobs,
)
from memdesk.core.secrets.guard import Leak
from memdesk.core.store import other_databases

_SKIPPED_FOLDERS = {".git", "node_modules", ".venv", "__pycache__"}
# OpenCode's own sign-ins are where they belong, and no model saw them.
_SIGN_IN_TABLES = ("account", "control_account", "credential", "session_share")
_CACHE_BYTES = 40_000_000
_BYTES_AN_ENTRY = 100
_BYTES_A_LEAK = 600
_MEGABYTE = 1_000_000

_ValueKey = tuple[str, int]
"""A value's start and its hash, since a value can be long."""

MOST_SIGHTINGS = 50_000
_MOST_BLANKED = 5000
_LONGEST_REREAD = 4096


def scan_files(desk: Desk, paths: Iterable[Path], progress: Progress) -> FileReport:
    """Scan these files and folders, each file once."""
    named: dict[Path, Path] = {}
    for file in (file for path in paths for file in _files(desk, path)):
        named.setdefault(real_path(file), file)
    # A database's log is read with it.
    beside = {Path(f"{file}{suffix}") for file in named for suffix in ("-wal", "-shm")}
    return _Scan(desk, progress).run([file for key, file in named.items() if key not in beside])


def _files(desk: Desk, path: Path) -> Iterator[Path]:
    if not os.path.lexists(path):
        raise InvalidInput(f"There is no file or folder {path}. Check the path.")
    if not path.is_dir():
        yield path
        return
    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(path, onerror=unreadable.append):
        subfolders[:] = sorted(set(subfolders) - _SKIPPED_FOLDERS)
        files = (Path(folder, name) for name in sorted(names))
        yield from (it for it in files if it.is_file() and not desk.database.files.include(it))
    yield from (Path(error.filename) for error in unreadable)


class _Scan:
    """Counts each value, a file at a time. The values stay in here, in memory."""

    def __init__(self, desk: Desk, progress: Progress) -> None:
        self._desk, self._progress = desk, progress
        self._sightings: dict[_ValueKey, list[Sighting]] = {}
        self._room = MOST_SIGHTINGS
        self._in_file: dict[_ValueKey, _Count] = {}
        self._recent: deque[tuple[Leak, str]] = deque(maxlen=128)
        # Transcripts repeat most of their strings, and the guard is the slow part.
        self._cache: dict[int, list[Leak]] = {}
        self._cached_bytes = 0

    def run(self, files: list[Path]) -> FileReport:
        clients = {real_path(path): client for path, client in transcripts().items()}
        statuses = {file: self._size_and_time(file) for file in files}
        total = sum(size for size, _ in statuses.values())
        unread, scanned, done, is_stopped = {}, 0, 0, False

        def reached(position: int) -> None:
            megabytes = (done + min(position, size)) // _MEGABYTE
            self._progress("Scanning (MB)", megabytes, math.ceil(total / _MEGABYTE))

        for file, (size, changed) in statuses.items():
            client = next(
                filter(None, map(clients.get, (real_path(file), *real_path(file).parents))), None
            )
            try:
                self._scan(file, client, reached)
                scanned += 1
            except InvalidInput as error:
                unread[file] = str(error)
            except (ScanStopped, KeyboardInterrupt):
                is_stopped = True
            for key, each in self._in_file.items():
                sighting = Sighting(
                    file, client, each.find, each.times, each.last_seen() or changed
                )
                self._sightings.setdefault(key, []).append(sighting)
            self._in_file.clear()
            self._recent.clear()
            done += size
            if is_stopped or not self._room:
                break
        return FileReport(_secrets(self._sightings), scanned, unread, is_stopped)

    def _size_and_time(self, file: Path) -> tuple[int, datetime]:
        with suppress(OSError, ValueError, OverflowError):
            status = file.stat()
            return status.st_size, datetime.fromtimestamp(status.st_mtime, UTC)
        return 0, self._desk.clock()

    def _scan(self, file: Path, client: str | None, reached: Callable[[int], None]) -> None:
        if self._desk.database.files.include(file):
            raise InvalidInput(f"{file} is this store. To scan that, give no path.")
        if os.path.isfile(file) and other_databases.is_database(file):  # noqa: PTH113
            found = _cell_passages(file, client, reached)
        else:
            found = zip(repeat(""), file_passages(file, reached))
        for cell, passage in found:
            for leak in self._leaks(passage):
                if cell:
                    find = leak.find._replace(field=self._desk.guard.label(cell), line=1)
                else:
                    line = passage.lines[min(leak.find.line, len(passage.lines)) - 1]
                    find = leak.find._replace(line=line)
                self._count(replace(leak, find=find), passage)
                if not self._room:
                    raise InvalidInput(
                        f"The scan ended in {file}, at its limit of {MOST_SIGHTINGS:,} finds. "
                        "Scan fewer files at a time."
                    )

    def _count(self, leak: Leak, passage: ScannedPassage) -> None:
        if not passage.is_rereading:
            self._recent.append((leak, passage.text[:_LONGEST_REREAD]))
        elif any(_is_same(leak, first, string) for first, string in self._recent):
            return
        find, value = leak.find, leak.value.strip()
        key = value[:200], hash(value)
        known = self._in_file.get(key)
        if not known:
            self._in_file[key] = _Count(find, passage.time)
            self._room -= 1
        elif (known.find.field, known.find.line) != (find.field, find.line):
            self._in_file[key] = _Count(find, passage.time, known.times + 1, known.last_seen())

    def _leaks(self, passage: ScannedPassage) -> list[Leak]:
        """The secrets that start in the passage's own text, with lines counted from its start."""
        parts = (passage.before, passage.text, passage.after)
        key = hash(parts)
        if key in self._cache:
            return self._cache[key]
        before, text, after = map(without_blobs, parts)
        whole = before + text + after
        with self._desk.database.read() as db:
            found = guard.leaks(self._desk.guard, db, whole)
        above = before.count("\n")
        leaks = [
            replace(leak, find=leak.find._replace(line=max(1, leak.find.line - above)))
            for leak in found
            if 0 <= leak.start - len(before) < len(text) or len(leak.value) == len(whole)
        ]
        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, 0
        self._cache[key] = leaks
        self._cached_bytes += _BYTES_AN_ENTRY + sum(_BYTES_A_LEAK + len(it.value) for it in leaks)
        return leaks


def _cell_passages(
    file: Path, client: str | None, reached: Callable[[int], None]
) -> Iterator[tuple[str, ScannedPassage]]:
    """The passages of a SQLite database, each after its table, row and column."""
    position = 0
    with other_databases.opened_database(file) as db:
        for table in sorted(other_databases.tables(db)):
            if client == "OpenCode" and table in _SIGN_IN_TABLES:
                continue
            for number, row in enumerate(other_databases.rows(db, table), 1):
                row_id = row["id"] if isinstance(row.get("id"), int) else number
                written = next((str(row[name])[:40] for name in TIME_FIELDS if name in row), "")
                for column, cell in row.items():
                    if isinstance(cell, str) and not is_opaque(column, cell):
                        position += len(cell)
                        chunks = (cell[at : at + WINDOW] for at in range(0, len(cell), WINDOW))
                        for passage in passages(chunks, written):
                            reached(position)
                            yield f"{table} {row_id}, {column}", passage


def _secrets(sightings: dict[_ValueKey, list[Sighting]]) -> list[Secret]:
    """The sightings as numbered secrets, the latest first, with no value left in an excerpt."""
    values = sorted((start for start, _ in sightings), key=len, reverse=True)
    for group in sightings.values():
        group.sort(key=attrgetter("last_seen"), reverse=True)
    groups = sorted(sightings.values(), key=lambda group: group[0].last_seen, reverse=True)
    secrets = []
    for number, group in enumerate(groups, 1):
        # A value may stand unannounced beside another. Too many would take too long to seek.
        excerpt = ""
        if len(values) <= _MOST_BLANKED:
            excerpt = group[0].find.excerpt
            for value in values:
                excerpt = excerpt.replace(value, "…")
        shown = []
        for each in group:
            shown.append(replace(each, find=each.find._replace(number=number, excerpt=excerpt)))
            excerpt = ""
        secrets.append(Secret(tuple(shown)))
    return secrets


@dataclass(slots=True)
class _Count:
    """A value's last place in the file that is being read, and how often it was there."""

    find: Find
    time: RecordTime
    times: int = 1
    earlier: datetime | None = None

    def last_seen(self) -> datetime | None:
        return max(filter(None, (self.earlier, self.time.parse())), default=None)


def _is_same(reread: Leak, first: Leak, string: str) -> bool:
    """Whether a string, read again beside its name, gave the same secret. Its end may differ."""
    return (
        (reread.find.field == first.find.field and reread.find.line <= first.find.line)
        and (reread.value in first.value or first.value in reread.value)
        and (reread.value in string or "\\" in reread.value)
    )
