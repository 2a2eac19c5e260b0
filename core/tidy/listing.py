"""Lists what is wrong among a project's memories: outdated, repeated, conflicting or unused."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memdesk.core.desk import Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.errors import ModelUnavailable, StoreError
from memdesk.core.memories import conflicts
from memdesk.core.memories.conflicts import compare
from memdesk.core.model import Actor, Memory
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import Relation, TidyEntry, TidyItem, TidyKind
from memdesk.core.search import tokenizer
from memdesk.core.store import search_rows, session_rows, tidy_rows, visibility
from memdesk.core.store.tidy_rows import KeptSubject, ListedMemory
from memdesk.core.store.visibility import View
from memdesk.core.text import similarity
from memdesk.core.tidy.actions import kept_key

_UNUSED_AFTER = timedelta(days=30)
"""For how long agents must have been at work without a memory before it counts as unused."""
_UNUSED_AGAIN_AFTER = timedelta(days=90)
"""The same, for one that was delivered once."""
_MOST_PAIRED_AGAIN = 5000

# Review asks about one proposal that may well have a counterpart. Most memories of a store have
# none, so the same few mistakes would outnumber the finds unless a pair had to be much closer.
_SHARED_WORDS = 0.5
_CLOSE_IN_MEANING = 0.6
MOST_COMPARED = 20_000
"""The most alike. A store of ten thousand has about half as many that are near enough."""
_MOST_EMBEDDED = 1000
_LEAF = 1024
_TREES = 3
_BETWEEN_REPORTS = 2000


class TidyListing:
    """Tidy's list. It keeps the pairs that it finds, so that listing again is quick."""

    def __init__(self, desk: Desk, actor: Actor) -> None:
        self._desk, self._actor = desk, actor
        self._paired: set[ListedMemory] = set()
        self._pairs: list[Pair] = []

    def entries(
        self,
        kinds: Sequence[TidyKind] = (),
        filters: Filters | None = None,
        progress: Progress = quietly,
    ) -> list[TidyEntry]:
        """List what is wrong, kind by kind, as rows. `items` loads those that are to be shown."""
        kinds, now = kinds or list(TidyKind), self._desk.clock()
        with self._desk.database.read() as db:
            project = self._desk.project(db)
            view = View(project=project.id if project else None, session=self._actor.session)
            listed = {each.row: each for each in tidy_rows.lasting_memories(db, view, now)}
            kept = tidy_rows.all_kept(db)
            entries = [*self._outdated(db, view), *_unused(db, view, listed, kept)]
            wanted = None
            if filters and filters != Filters():
                wanted = set(visibility.rows(db, replace(view, filters=filters), now))
        if TidyKind.DUPLICATE in kinds or TidyKind.CONFLICT in kinds:
            entries += self._pair_entries(listed, kept, progress)
        # A memory that has to be looked at anyway is not listed again for being unused.
        otherwise_listed = {it.row for it in entries if it.kind is not TidyKind.UNUSED}
        return [
            entry
            for kind in TidyKind
            for entry in entries
            if entry.kind is kind
            and kind in kinds
            and (
                kind is not TidyKind.UNUSED or entry.row not in otherwise_listed or len(kinds) == 1
            )
            and (wanted is None or entry.row in wanted or entry.other in wanted)
        ]

    def items(self, entries: Sequence[TidyEntry]) -> list[TidyItem]:
        """Load the memories of some entries, with their deliveries and what a conflict rests on."""
        with self._desk.database.read() as db:
            rows = [row for entry in entries for row in (entry.row, entry.other) if row]
            memories = {each.row: each for each in self._desk.memories.at_rows(db, rows)}
            return [
                _item(db, entry.kind, memories[entry.row], memories.get(entry.other or 0))
                for entry in entries
            ]

    def _outdated(self, db: sqlite3.Connection, view: View) -> list[TidyEntry]:
        if self._desk.work_tree is None:
            return []
        rows = tidy_rows.outdated_rows(db, self._desk.work_tree, view, self._desk.clock())
        found = self._desk.memories.at_rows(db, rows)
        return [TidyEntry(TidyKind.OUTDATED, memory.row) for memory in found if memory.outdated]

    def _pair_entries(
        self,
        listed: Mapping[int, ListedMemory],
        kept: Mapping[KeptSubject, str],
        progress: Progress,
    ) -> list[TidyEntry]:
        """The duplicates and conflicts that no person has kept.

        A memory is the one to go in at most one pair of a kind, so n copies are n - 1 items.
        """
        is_first = not self._paired
        has_news = not self._paired.issuperset(listed.values())
        if has_news and (is_first or len(listed) <= _MOST_PAIRED_AGAIN):
            self._pairs = find_pairs(self._desk, list(listed.values()), progress)
            self._paired = set(listed.values())
        entries: dict[tuple[TidyKind, int], TidyEntry] = {}
        for kind, one, other in self._pairs:
            if (listed.get(one.row), listed.get(other.row)) == (one, other):
                subject, evidence = kept_key((one.id, one.text), (other.id, other.text))
                if kept.get(subject) != evidence:
                    goes, stays = _in_order(kind, listed[one.row], listed[other.row])
                    entries.setdefault((kind, goes.row), TidyEntry(kind, goes.row, stays.row))
        return list(entries.values())


def _in_order(kind: TidyKind, *both: ListedMemory) -> list[ListedMemory]:
    """Order a pair with the likelier to go first: the older, or of duplicates the shorter."""
    if kind is TidyKind.CONFLICT:
        return sorted(both, key=lambda it: (it.is_locked, it.written, it.row))
    return sorted(both, key=lambda it: (it.is_locked, it.is_global, len(it.text), -it.row))


def _unused(
    db: sqlite3.Connection,
    view: View,
    listed: Mapping[int, ListedMemory],
    kept: Mapping[KeptSubject, str],
) -> Iterator[TidyEntry]:
    """The memories that agents have long worked without.

    Time counts only between agents' first delivery and their last, so a pause ages nothing.
    """
    here, anywhere = (
        session_rows.delivery_period(db, view.project),
        session_rows.delivery_period(db, None),
    )
    for memory in listed.values():
        span = anywhere if memory.is_global else here
        # A stop is at work even when nothing runs into it.
        if span is None or memory.is_locked or memory.has_stops:
            continue
        idle = span[1] - max(span[0], memory.in_use_since, memory.last_delivered or 0)
        if idle >= (_UNUSED_AGAIN_AFTER if memory.deliveries else _UNUSED_AFTER).total_seconds():
            subject, evidence = kept_key((memory.id, memory.text), deliveries=memory.deliveries)
            if kept.get(subject) != evidence:
                yield TidyEntry(TidyKind.UNUSED, memory.row)


def _item(db: sqlite3.Connection, kind: TidyKind, memory: Memory, other: Memory | None) -> TidyItem:
    delivered = session_rows.delivery_counts(db, memory.id)
    if other is None:
        return TidyItem(kind, memory, delivered)
    difference = ""
    if kind is TidyKind.CONFLICT:
        difference = conflicts.compare(memory, other, 1.0).difference
    return TidyItem(
        kind, memory, delivered, other, session_rows.delivery_counts(db, other.id), difference
    )


class Pair(NamedTuple):
    kind: TidyKind
    one: ListedMemory
    other: ListedMemory


def find_pairs(
    desk: Desk, memories: Sequence[ListedMemory], progress: Progress = quietly
) -> list[Pair]:
    """Find the duplicates and conflicts among some memories, the most alike first."""
    stems = [similarity.stems(memory.text) for memory in memories]
    vectors = _StoredVectors(desk, memories)
    near = []
    for first, second in {*similarity.alike_pairs(stems), *vectors.pairs()}:
        overlap = similarity.overlap(stems[first], stems[second])
        closeness = vectors.closeness(first, second)
        if overlap >= _SHARED_WORDS or (closeness or 0) >= _CLOSE_IN_MEANING:
            near.append((-max(overlap, closeness or 0), first, second, closeness))
    near = sorted(near)[:MOST_COMPARED]
    pairs = []
    for done, (_, first, second, closeness) in enumerate(near, 1):
        if done % _BETWEEN_REPORTS == 0:
            progress("Comparing", done, len(near))
        one, other = memories[first], memories[second]
        relation = compare(one, other, closeness).relation
        if relation is not Relation.RELATED:
            pairs.append(Pair(TidyKind(relation), one, other))
    return pairs


class _StoredVectors:
    """The memories' vectors. Without the model there are none, and words decide alone."""

    def __init__(self, desk: Desk, memories: Sequence[ListedMemory]) -> None:
        self._places: dict[int, int] = {}
        self._table, self._baseline = np.zeros((0, 0), np.float16), 0.0
        with suppress(ModelUnavailable):
            if len(memories) > 1:
                self._load(desk, memories)

    def _load(self, desk: Desk, memories: Sequence[ListedMemory]) -> None:
        embedder = desk.model.load()
        with desk.database.read() as db:
            lacking = search_rows.count_unembedded(db, embedder.identity)
        if 0 < lacking <= _MOST_EMBEDDED:
            with suppress(StoreError):
                desk.engine.vectors.complete(embedder, quietly)
        with desk.database.read() as db:
            stored = search_rows.vectors_of(
                db, embedder.identity, [memory.row for memory in memories]
            )
        width = embedder.embed([""]).size
        # A long text has a vector for each passage, and none that speaks for the whole.
        usable = [
            at
            for at, memory in enumerate(memories)
            if len(stored.get(memory.row, b"")) == 2 * width
            and (embedder.is_multilingual or tokenizer.is_english(memory.text))
        ]
        joined = b"".join(stored.pop(memories[at].row) for at in usable)
        self._table = np.frombuffer(joined, "<f2").reshape(-1, width)
        self._places = {at: place for place, at in enumerate(usable)}
        self._baseline = embedder.baseline

    def pairs(self) -> Iterator[tuple[int, int]]:
        owners = list(self._places)
        least = self._baseline + _CLOSE_IN_MEANING * (1 - self._baseline)
        for one, other in close_pairs(self._table, least):
            yield owners[one], owners[other]

    def closeness(self, first: int, second: int) -> float | None:
        if first not in self._places or second not in self._places:
            return None
        one, other = (self._table[self._places[at]].astype(np.float32) for at in (first, second))
        return (float(one @ other) - self._baseline) / (1 - self._baseline)


def close_pairs(vectors: NDArray[np.float16], least_cosine: float) -> Iterator[tuple[int, int]]:
    """The places of the vectors that are close to one another.

    It is exact for a thousand. More are halved at random, a few times over, into groups that small.
    """
    random = np.random.default_rng(0)
    for _ in range(_TREES if len(vectors) > _LEAF else 1):
        groups = [np.arange(len(vectors))]
        while groups:
            group = groups.pop()
            held = vectors[group].astype(np.float32)
            if len(group) > _LEAF:
                one, other = held[random.choice(len(group), 2, replace=False)]
                groups += np.array_split(group[np.argsort(held @ (one - other))], 2)
            elif len(group) > 1:
                cosines = held @ held.T
                np.fill_diagonal(cosines, -1)
                for at in np.flatnonzero(cosines.max(axis=1) >= least_cosine):
                    for near in np.argsort(-cosines[at])[: similarity.NEAREST]:
                        if cosines[at, near] >= least_cosine:
                            first, second = sorted((int(group[at]), int(group[near])))
                            yield first, second
