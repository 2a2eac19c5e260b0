"""The tantivy index. It is disposable, and follows SQLite by change number."""

import json
import sqlite3
import struct
import threading
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from itertools import product
from pathlib import Path
from typing import Any

import tantivy

from memdesk.config.private_files import PRIVATE_FOLDER
from memdesk.core.display import Progress, quietly
from memdesk.core.errors import StoreBusy, StoreError
from memdesk.core.model import MemoryType, Status, Tier
from memdesk.core.model.activity import LogPosition
from memdesk.core.search import indexed_text, tokenizer
from memdesk.core.store import audit, crash_points, search_rows
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.database import PATIENCE, Connection, Database
from memdesk.core.store.scrubbing import empty_folder
from memdesk.core.store.sqlite_errors import explained
from memdesk.core.store.store_files import locked
from memdesk.core.text.similarity import text_hash

SCHEMA = (
    tantivy.SchemaBuilder()
    .add_unsigned_field("row", indexed=True, fast=True)
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .add_text_field("words", tokenizer_name="whitespace", index_option="basic")
    .add_text_field("repeated", tokenizer_name="whitespace", index_option="basic")
    .add_text_field("languages", tokenizer_name="whitespace", index_option="basic")
    .add_text_field("counted_in", tokenizer_name="whitespace", index_option="basic")
    .add_unsigned_field("length", fast=True)
    .add_unsigned_field("sequence", fast=True)
    .add_unsigned_field("kind", fast=True)
    .add_bytes_field("stamp", stored=True)
    .build()
)
_FIELDS = [
    *("row", "terms", "words", "repeated", "languages", "counted_in"),
    *("length", "sequence", "kind", "stamp"),
]
EVERY_SCOPE, GLOBAL_SCOPE = "*", "global"
"""With a project's id, the values of "counted_in", which only approved, kept memories have."""
NOT_ENGLISH = "other"
"""In "languages", beside those that the memory is stemmed in."""
KINDS = list(product(MemoryType, Tier, (False, True)))
"""What the field "kind" numbers: a type, a tier, and whether a confidence is given."""
_KIND_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
# The stamp is a document, so that it commits together with the entries that it describes.
_STAMP_ROW = 0
_FORMAT = " ".join([str(tokenizer.FORMAT), tantivy.tantivy.__version__, *MemoryType, *Tier])
_SEARCH_PATIENCE = 3.0
_MOST_TO_CATCH_UP = 2000
_WRITER_BYTES = 40_000_000


class IndexSnapshot:
    """One state of an index, with the position in the audit log that it has reached."""

    def __init__(self, index: tantivy.Index, position: LogPosition) -> None:
        self.index = index
        self.position = position
        self.searcher = index.searcher()
        self.statistics: dict[tuple[str, ...], Any] = {}
        """What `keyword_scoring.word_statistics` has counted in it, by scopes."""


class KeywordIndex:
    """The index that all processes share on disk, or one in memory while that is stuck."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.files.index
        self._mutex = threading.Lock()
        self._snapshot: IndexSnapshot | None = None
        self._private: IndexSnapshot | None = None
        self._was_held = False
        self._sound_files: set[tuple[str, int]] = set()

    def current(self) -> IndexSnapshot:
        """The index with every write that was acknowledged before this call."""
        with self._mutex:
            if self._snapshot is None or self._was_held or self._lag(self._snapshot.position) != 0:
                self._snapshot = self._catch_up()
            return self._snapshot

    def with_active_memories(self) -> IndexSnapshot:
        """An index that has every active memory, though it may lack the newest proposals.

        A run of proposals then costs no commit each. Raises StoreBusy if it is far behind.
        """
        with self._mutex, self._database.read() as db:
            held = self._snapshot = self._snapshot or self._open_shared()
            since = 0
            if held and audit.continues(db, held.position):
                since = held.position.change
                if not search_rows.has_active_changed(db, since):
                    return held
            if search_rows.count_changed(db, since) > _MOST_TO_CATCH_UP:
                raise StoreBusy("The keyword index is far behind. Run: memdesk reindex")
        return self.current()

    def update(self, progress: Progress = quietly, *, rebuild: bool = False) -> None:
        """Bring the shared index up to date, waiting for whoever holds it."""
        try:
            with self._mutex:
                if rebuild or self.count_behind() != 0:
                    self._write_shared(PATIENCE, progress, rebuild)
        except ValueError as error:
            raise StoreError(
                f"Cannot write the keyword index in {self._folder}: {error}. No memory is lost. "
                "Check the disk's free space and the folder's permissions, then: memdesk reindex"
            ) from error

    def count_behind(self) -> int | None:
        """How many memories the shared index is behind by, or None if it must be rebuilt."""
        opened = self._open_shared()
        return self._lag(opened.position) if opened else None

    def _lag(self, position: LogPosition) -> int | None:
        with self._database.read() as db:
            if not audit.continues(db, position):
                return None
            return search_rows.count_changed(db, position.change)

    def _catch_up(self) -> IndexSnapshot:
        opened = self._open_shared()
        self._was_held = False
        if opened is None or self._lag(opened.position) != 0:
            try:
                opened = self._write_shared(0 if self._private else _SEARCH_PATIENCE)
            except (StoreError, ValueError) as error:
                self._was_held = isinstance(error, StoreBusy)
                # The lock is stuck, or the disk is full or read-only. Search must still answer,
                # so this process keeps an index of its own in memory until the shared one is back.
                return self._write_private()
        self._private = None
        return opened

    def _write_shared(
        self, patience: float, progress: Progress = quietly, rebuild: bool = False
    ) -> IndexSnapshot:
        # SQLite is read under the lock, so a purge never finishes before its text is indexed anew.
        with (
            explained(self._folder),
            locked(self._database.files.index_lock, patience),
            self._database.read() as db,
        ):
            opened = None if rebuild else self._open_shared()
            if opened and audit.continues(db, opened.position):
                # A writer that was killed mid-commit leaves files which the next one trips over.
                with suppress(ValueError):
                    return _caught_up(db, opened, progress)
            if self._folder.is_file():
                self._folder.unlink()
            self._folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
            empty_folder(self._folder)
            crash_points.reached(CrashPoint.REBUILD_CLEARED)
            return _apply(db, tantivy.Index(SCHEMA, str(self._folder)), 0, progress)

    def _write_private(self) -> IndexSnapshot:
        with self._database.read() as db:
            if self._private and audit.continues(db, self._private.position):
                self._private = _caught_up(db, self._private, quietly)
            else:
                self._private = _apply(db, tantivy.Index(SCHEMA), 0, quietly)
        return self._private

    def _open_shared(self) -> IndexSnapshot | None:
        """The index on disk and its stamp, unless it is missing, damaged or of another format."""
        with suppress(OSError, ValueError, TypeError, LookupError, struct.error):
            self._verify_files()
            index = tantivy.Index.open(str(self._folder))
            index.config_reader("manual")
            searcher = index.searcher()
            ((_, address),) = searcher.search(row_query(_STAMP_ROW), 2).hits
            index_format, *position = json.loads(searcher.doc(address)["stamp"][0])
            if index_format == _FORMAT:
                return IndexSnapshot(index, LogPosition(*position))
        return None

    def _verify_files(self) -> None:
        # Tantivy writes a checksum at the end of each file but does not check it on opening, and
        # a damaged file makes it panic or answer wrongly.
        listing = json.loads((self._folder / "meta.json").read_bytes())
        if [field["name"] for field in listing["schema"]] != _FIELDS:
            raise ValueError("the index has other fields")
        sound = set()
        for segment in listing["segments"]:
            for file in self._folder.glob(segment["segment_id"].replace("-", "") + ".*"):
                version = (file.name, file.stat().st_mtime_ns)
                if version not in self._sound_files:
                    _verify_checksum(file)
                sound.add(version)
        self._sound_files = sound


def _verify_checksum(file: Path) -> None:
    content = memoryview(file.read_bytes())
    footer_length, _magic = struct.unpack("<II", content[-8:])
    body_end = len(content) - 8 - footer_length
    if json.loads(bytes(content[body_end:-8]))["crc"] != zlib.crc32(content[:body_end]):
        raise ValueError(f"{file} is damaged")


def terms_query(name: str, values: Iterable[str]) -> tantivy.Query:
    """A query for the entries that have any of these values in a field."""
    option = "freq" if name == "terms" else "basic"
    return any_of([tantivy.Query.term_query(SCHEMA, name, each, option) for each in values])


def any_of(queries: list[tantivy.Query]) -> tantivy.Query:
    """A query for the entries that match any of the queries."""
    if len(queries) == 1:
        return queries[0]
    return tantivy.Query.boolean_query([(tantivy.Occur.Should, query) for query in queries])


def both(one: tantivy.Query, other: tantivy.Query) -> tantivy.Query:
    """A query for the entries that match both queries."""
    return tantivy.Query.boolean_query([(tantivy.Occur.Must, one), (tantivy.Occur.Must, other)])


def rows_query(rows: Iterable[int]) -> tantivy.Query:
    """A query for the entries of these rows, which adds nothing to their scores."""
    # A term set query builds an automaton for each search, and takes four times as long.
    return tantivy.Query.const_score_query(any_of(list(map(row_query, rows))), 0)


def row_query(row: int) -> tantivy.Query:
    """A query for the entry of one row."""
    # delete_documents_by_term reads a Python int as signed, and so silently matches nothing.
    return tantivy.Query.term_query(SCHEMA, "row", row, index_option="basic")


def _caught_up(db: Connection, snapshot: IndexSnapshot, progress: Progress) -> IndexSnapshot:
    since = snapshot.position.change
    if not search_rows.count_changed(db, since):
        return snapshot
    return _apply(db, snapshot.index, since, progress)


def _apply(db: Connection, index: tantivy.Index, since: int, progress: Progress) -> IndexSnapshot:
    """Index what has changed since a change number, and stamp the index with the new position."""
    total = search_rows.count_changed(db, since)
    reached = audit.position(db)
    try:
        writer = index.writer(_WRITER_BYTES, 1)
    except ValueError as error:
        if "LockBusy" in str(error):
            raise StoreBusy("Another program is writing the keyword index. End it.") from error
        raise
    try:
        for done, memory in enumerate(search_rows.to_index(db, since)):
            if since:
                writer.delete_documents_by_query(row_query(memory["row"]))
            if memory["text"]:
                writer.add_document(_entry(memory))
            if done % 1000 == 999:
                progress("Indexing words", min(done + 1, total), total)
        writer.delete_documents_by_query(row_query(_STAMP_ROW))
        stamp = tantivy.Document()
        stamp.add_unsigned("row", _STAMP_ROW)
        stamp.add_bytes("stamp", json.dumps([_FORMAT, *astuple(reached)]).encode())
        writer.add_document(stamp)
        crash_points.reached(CrashPoint.INDEX_ADDED)
        writer.commit()
        crash_points.reached(CrashPoint.INDEX_COMMITTED)
    finally:
        writer.wait_merging_threads()  # This also frees tantivy's own lock.
    index.config_reader("manual")  # A new reader, which sees this commit and no later one.
    return IndexSnapshot(index, reached)


def _entry(memory: sqlite3.Row) -> tantivy.Document:
    row, type_name, tier, confidence, status, project, sequence, *_ = memory
    text = indexed_text.own_words(memory)
    found, words = tokenizer.terms_and_words(text)
    # Not among the words, or completing a prefix would spell out another project's command.
    found += tokenizer.terms_and_words(memory["failures"] or "")[0]
    entry = tantivy.Document()
    entry.add_unsigned("row", row)
    entry.add_unsigned("length", len(found))
    spoken = tokenizer.stemming_languages(text)
    found += tokenizer.all_stems_of(text, spoken)
    entry.add_text("terms", " ".join(found))
    entry.add_text("words", " ".join(words))
    entry.add_text("repeated", " ".join(term for term, n in Counter(found).items() if n > 1))
    if not tokenizer.is_english(text):
        spoken.append(NOT_ENGLISH)
    entry.add_text("languages", " ".join(spoken))
    if status == Status.ACTIVE and not Tier(tier).is_scratch:
        entry.add_text("counted_in", f"{EVERY_SCOPE} {project or GLOBAL_SCOPE}")
    entry.add_unsigned("sequence", int.from_bytes(text_hash(sequence)[:7]) if sequence else 0)
    entry.add_unsigned("kind", _KIND_NUMBERS[type_name, tier, confidence is not None])
    return entry
