"""Vectors: kept in SQLite under their model's identity, and scanned in a table that a file caches.

In the table a vector is a bit for each dimension, and a byte to rescore. A memory has one for each
of its passages. They lie in consecutive slots, and the best counts.
"""

import json
import mmap
import sqlite3
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from memdesk.config.private_files import start_private_file
from memdesk.core.display import EMBEDDING, Progress
from memdesk.core.errors import StoreError
from memdesk.core.model.activity import LogPosition
from memdesk.core.search import indexed_text
from memdesk.core.search.embedding_model import Embedder
from memdesk.core.store import audit, crash_points, search_rows
from memdesk.core.store.crash_points import CrashPoint
from memdesk.core.store.database import PATIENCE, Connection, Database
from memdesk.core.store.sqlite_errors import explained
from memdesk.core.store.store_files import locked

EMBEDDED_PER_SEARCH = 128
"""More memories than this without a vector are an import's backlog, worked off with progress."""

_STORED = np.dtype("<f2")
_EMBEDDED_IN_A_BACKLOG = 4
_PASSAGES_PER_SEARCH = 128
_LONGEST_FOR_A_SEARCH = 20_000
"""In characters. A longer memory takes over a second to embed, so it is backlog too."""
_BATCH = 512


Embedded = tuple[sqlite3.Row, NDArray[np.float32]]
"""A memory as it was read for embedding, and a vector for each of its passages."""
_Text = tuple[sqlite3.Row, list[str]]

Rows = NDArray[np.intp]

_WORD = 64
_RESCORED_PER_CANDIDATE = 4
_RESCORED_SHARE = 1 / 200
_HIDDEN = 1 << 15
_CHUNK = 4096
_BY_CHANCE = np.float32(0.05)
"""How much closer the closest of many passages is than the whole, with nothing more to say."""

WORTH_SAVING = 1000
"""Fewer rows than this are read from SQLite about as fast as from the file."""

_FILE = "vectors-1.cache"
_SOUND = 0x2144DF1C
"""The CRC-32 of any bytes that end in their own CRC-32."""


class VectorTable:
    """One model's vectors for every memory, by row, and how far it has followed the store."""

    def __init__(self, identity: str, width: int) -> None:
        self.identity, self.width = identity, width
        self.position = LogPosition()
        self.last_read = 0
        """The number of the newest vector in it."""
        # For each row: its first slot, and how many it has.
        self._first: Rows = np.zeros(0, np.intp)
        self._passages: NDArray[np.int32] = np.zeros(0, np.int32)
        # For each slot. Row 0 is no memory, and owns the dropped ones.
        self._owner: NDArray[np.int32] = np.zeros(0, np.int32)
        self._scale: NDArray[np.float32] = np.zeros(0, np.float32)
        self._signs: NDArray[np.uint64] = _signs(np.zeros((0, width), np.float32))
        # The slots' bytes: those in the file, and then those that were added since.
        self._mapped: NDArray[np.int8] = np.zeros((0, width), np.int8)
        self._added = bytearray()

    def write(self, file: BinaryIO) -> None:
        """Write a line of JSON, the arrays, the bytes and a CRC-32, without the dropped slots."""
        header = [self.identity, self.width, astuple(self.position), self.last_read]
        file.write(json.dumps(header).encode() + b"\n")
        slots, _ = self._slots(np.flatnonzero(self.present))
        for array in (self._passages, self._scale[slots], self._signs.take(slots, axis=1)):
            np.save(file, array)
        for at in range(0, len(slots), _CHUNK):
            file.write(self._codes(slots[at : at + _CHUNK]).tobytes())
        file.write(_checksum(file).to_bytes(4, "little"))

    @classmethod
    def read(cls, file: BinaryIO) -> Self:
        """Read what `write` wrote. Raises ValueError if it is damaged."""
        if _checksum(file) != _SOUND:
            raise ValueError("the vector cache is damaged")
        file.seek(0)
        identity, width, position, last_read = json.loads(file.readline())
        table = cls(identity, width)
        table.position, table.last_read = LogPosition(*position), last_read
        passages, table._scale, table._signs = np.load(file), np.load(file), np.load(file)
        table._passages, table._first = passages, _starts(passages)
        table._owner = np.arange(len(passages), dtype=np.int32).repeat(passages)
        # Mapped, the bytes are shared by every process, and held only where they are needed.
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        table._mapped = np.frombuffer(content[file.tell() : -4], np.int8).reshape(-1, width)
        return table

    @property
    def present(self) -> NDArray[np.bool_]:
        """For each row, whether it has a vector."""
        return self._passages > 0

    def grow(self, size: int) -> None:
        """Make room for this many rows."""
        more = size - len(self._first)
        if more > 0:
            self._first = np.pad(self._first, (0, more))
            self._passages = np.pad(self._passages, (0, more))

    def drop(self, rows: Rows) -> None:
        """Forget the vectors of these rows."""
        self._owner[self._slots(rows)[0]] = 0
        self._passages[rows] = 0

    def put(self, rows: Rows, passages: Rows, vectors: NDArray[np.float32]) -> None:
        """Add or replace rows. `vectors` holds as many for each in turn as `passages` says."""
        self.drop(rows)
        self._first[rows] = len(self._owner) + _starts(passages)
        self._passages[rows] = passages
        scale = np.abs(vectors).max(axis=1).clip(1e-9) / np.float32(127)
        self._added += np.rint(vectors / scale[:, None]).astype(np.int8).tobytes()
        self._owner = np.append(self._owner, rows.astype(np.int32).repeat(passages))
        self._scale = np.append(self._scale, scale)
        self._signs = np.ascontiguousarray(np.hstack([self._signs, _signs(vectors)]))

    def distances(self, query: NDArray[np.float32]) -> NDArray[np.uint16]:
        """For each slot, in how many dimensions its sign is not the query's."""
        distances = np.zeros(len(self._owner), np.uint16)
        for words, word in zip(self._signs, _signs(query[None]), strict=True):
            distances += np.bitwise_count(words ^ word)
        return distances

    def shortlist(self, distances: NDArray[np.uint16], among: NDArray[np.bool_], most: int) -> Rows:
        """Rows that very likely include the nearest `most` of those flagged."""
        owner = self._owner
        allowed = among.take(owner)
        available = np.count_nonzero(allowed)
        depth = max(most * _RESCORED_PER_CANDIDATE, int(available * _RESCORED_SHARE))
        distances = distances | (~allowed * np.uint16(_HIDDEN))
        while depth < available:
            rows = _distinct(owner[distances <= np.partition(distances, depth)[depth]])
            if len(rows) >= 2 * most:  # A few long memories must not take every place.
                return rows
            depth *= 4
        return _distinct(owner[allowed])

    def cosines(self, query: NDArray[np.float32], rows: Rows) -> NDArray[np.float32]:
        """The query's cosine with each row's opening, or with a clearly closer passage.

        Every row must be present.
        """
        slots, starts = self._slots(rows)
        cosines = np.empty(len(slots), np.float32)
        for at in range(0, len(slots), _CHUNK):
            chunk = slots[at : at + _CHUNK]
            # Not `@`: BLAS starts threads that fight the model's for the same cores.
            products = np.einsum("ij,j->i", self._codes(chunk).astype(np.float32), query)
            cosines[at : at + _CHUNK] = products * self._scale[chunk]
        if not len(rows):
            return cosines
        return np.maximum(cosines[starts], np.maximum.reduceat(cosines, starts) - _BY_CHANCE)

    def _slots(self, rows: Rows) -> tuple[Rows, Rows]:
        """The slots of these rows, and where among them each row's begin."""
        passages = self._passages[rows]
        starts = _starts(passages)
        firsts = np.repeat(self._first[rows] - starts, passages)
        return firsts + np.arange(len(firsts)), starts

    def _codes(self, slots: Rows) -> NDArray[np.int8]:
        is_mapped = slots < len(self._mapped)
        if is_mapped.all():
            return self._mapped.take(slots, axis=0)
        added = np.frombuffer(self._added, np.int8).reshape(-1, self.width)
        codes = added.take(slots - len(self._mapped), axis=0, mode="clip")
        del added  # While a view of it lives, as in a traceback, a bytearray cannot grow.
        codes[is_mapped] = self._mapped[slots[is_mapped]]
        return codes


class Vectors:
    """Embeds memories, and keeps the table that search scans in step with SQLite.

    `complete` may run beside anything. The other methods need the engine's lock.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._table = VectorTable("", _WORD)
        self._unsaved = 0

    def complete(self, embedder: Embedder, progress: Progress, *, prune: bool = False) -> None:
        """Embed every memory that lacks a vector. An interrupted run keeps what it has done."""
        with self._database.read() as db:
            total = search_rows.count_unembedded(db, embedder.identity)
        done, last = 0, 0
        while total:
            progress(EMBEDDING, min(done, total), total)
            # Processes take turns by the batch, so that two never embed the same rows.
            with (
                explained(self._database.path),
                locked(self._database.files.vectors_lock, PATIENCE),
            ):
                with self._database.read() as db:
                    texts = _texts(search_rows.unembedded(db, embedder.identity, last), _BATCH)
                if not texts:
                    break
                self.save(embedder, _embed(embedder, texts), wait=True)
            done, last = done + len(texts), texts[-1][0]["row"]
            time.sleep(0.02)  # Long enough for a waiting process to take its turn.
        if prune:
            with self._database.write() as db:
                search_rows.keep_vectors_of(db, embedder.identity)

    def follow(self, db: Connection, identity: str, width: int, size: int) -> VectorTable:
        """The table, brought to the state of this transaction."""
        if not _can_follow(db, identity, self._table):
            saved = load_cache(self._database)
            if saved is None or not _can_follow(db, identity, saved):
                saved = VectorTable(identity, width)
            self._table = saved
        table, since = self._table, self._table.position.change
        table.grow(size)
        table.drop(np.array(search_rows.changed_rows(db, since), np.intp))
        added = search_rows.vectors_since(db, identity, table.last_read, since)
        # Each batch copies the table's arrays, so a larger store is read in larger batches.
        while batch := added.fetchmany(1024 + size // 64):
            self._put(batch)
        table.last_read = search_rows.last_vector_number(db)
        table.position = audit.position(db)
        if self._unsaved >= WORTH_SAVING + size // 64:
            self._table, self._unsaved = save_cache(self._database, table), 0
        return self._table

    def fill(self, db: Connection, embedder: Embedder, rows: Rows) -> list[Embedded]:
        """Embed the last few rows for the search in hand. The caller saves them afterwards."""
        # An import's backlog is not this search's to work off, but what was written since is.
        most = EMBEDDED_PER_SEARCH if len(rows) <= EMBEDDED_PER_SEARCH else _EMBEDDED_IN_A_BACKLOG
        newest = (search_rows.to_embed(db, row) for row in rows[::-1][:most].tolist())
        quick = (memory for memory in newest if len(memory["text"]) <= _LONGEST_FOR_A_SEARCH)
        embedded = _embed(embedder, _texts(quick, _PASSAGES_PER_SEARCH))
        if embedded:
            self._put([(memory["row"], _blob(vectors)) for memory, vectors in embedded])
        return embedded

    def save(self, embedder: Embedder, embedded: Sequence[Embedded], *, wait: bool) -> None:
        """Store new vectors in SQLite. Without `wait`, a store that cannot take them is left be."""
        if not embedded:
            return
        crash_points.reached(CrashPoint.VECTORS_EMBEDDED)
        # Vectors can be made again, so nobody waits for the disk, nor a search for the lock.
        ignored = () if wait else (StoreError,)
        with (
            suppress(*ignored),
            self._database.write(wait=wait, synced=False) as db,
        ):
            for memory, vectors in embedded:
                search_rows.insert_vectors(db, embedder.identity, memory, _blob(vectors))
            crash_points.reached(CrashPoint.VECTORS_INSERTED)

    def _put(self, stored: Sequence[tuple[int, bytes]]) -> None:
        rows, blobs = zip(*stored, strict=True)
        width = self._table.width
        vectors = np.frombuffer(b"".join(blobs), _STORED).reshape(-1, width).astype(np.float32)
        counts = np.array(list(map(len, blobs))) // (width * _STORED.itemsize)
        self._table.put(np.array(rows), counts, vectors)
        self._unsaved += len(vectors)


def _can_follow(db: Connection, identity: str, table: VectorTable) -> bool:
    """Whether a table is this model's, and of this store as it is or once was."""
    return (
        table.identity == identity
        and audit.continues(db, table.position)
        # Vectors are not in the log, so an earlier copy of the store may differ in them alone.
        and table.last_read <= search_rows.last_vector_number(db)
    )


def _texts(memories: Iterable[sqlite3.Row], enough: int) -> list[_Text]:
    """The passages of the first of these memories, stopping once there are enough."""
    texts = []
    for memory in memories:
        pieces = indexed_text.texts_to_embed(memory["text"], indexed_text.heading_of(memory))
        texts.append((memory, pieces))
        enough -= len(pieces)
        if enough <= 0:
            break
    return texts


def _embed(embedder: Embedder, texts: list[_Text]) -> list[Embedded]:
    if not texts:
        return []
    vectors = embedder.embed([piece for _, pieces in texts for piece in pieces])
    each = np.split(vectors, np.cumsum([len(pieces) for _, pieces in texts])[:-1])
    return [(source, own) for (source, _), own in zip(texts, each, strict=True)]


def _blob(vectors: NDArray[np.float32]) -> bytes:
    return vectors.astype(_STORED).tobytes()


def _signs(vectors: NDArray[np.float32]) -> NDArray[np.uint64]:
    """The vectors' signs as bits: a column for each vector, and a line for each 64 dimensions."""
    bits = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % _WORD)))
    return np.packbits(bits, axis=1).view(np.uint64).T


def _distinct(rows: NDArray[np.int32]) -> Rows:
    """Equal rows are already next to one another."""
    return rows[np.flatnonzero(np.diff(rows, prepend=0))].astype(np.intp)


def _starts(lengths: NDArray[np.integer]) -> Rows:
    """Where each of some stretches begins, if they lie end to end."""
    return np.cumsum(lengths, dtype=np.intp) - lengths


def load_cache(database: Database) -> VectorTable | None:
    """Read the cached table, or None if the file is missing or damaged.

    Whether it is of this store is the caller's to check.
    """
    with suppress(OSError, ValueError), (database.files.index / _FILE).open("rb") as file:
        return VectorTable.read(file)
    return None


def save_cache(database: Database, table: VectorTable) -> VectorTable:
    """Write the table beside the index, so that a new process need not read SQLite's vectors.

    Returns the file's copy, which takes less memory. Like the index, the file goes with every
    purge. This never waits and never fails: where it cannot write, it returns the table as it is.
    """
    folder = database.files.index
    unfinished = folder / "unfinished.cache"
    with suppress(OSError, StoreError), locked(database.files.index_lock, 0):
        # A purge empties the folder under this lock, so what it erased is never saved after it.
        with database.read() as db:
            if not (audit.continues(db, table.position) and (folder / "meta.json").exists()):
                return table
        try:
            start_private_file(unfinished)
            with unfinished.open("r+b") as file:
                table.write(file)
            unfinished.replace(folder / _FILE)
        finally:
            unfinished.unlink(missing_ok=True)
        return load_cache(database) or table
    return table


def _checksum(file: BinaryIO) -> int:
    file.seek(0)
    checksum = 0
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return checksum
