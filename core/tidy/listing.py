"""Lists what is wrong among a project's memories: outdated, repeated, conflicting or unused."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from operator import itemgetter
from typing import NamedTuple

from memdesk.core.desk import Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.memories.duplicates_and_conflicts import compare
from memdesk.core.model import Actor, Memory
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import Relation, TidyEntry, TidyItem, TidyKind
from memdesk.core.store import session_rows, tidy_rows, visibility
from memdesk.core.store.database import Connection
from memdesk.core.store.tidy_rows import KeptItem, ListedMemory
from memdesk.core.store.visibility import View
from memdesk.core.text import similarity
from memdesk.core.tidy.actions import kept_item

_UNUSED_AFTER = timedelta(days=30)
"""For how long agents must have been at work without a memory before it counts as unused."""
_UNUSED_AGAIN_AFTER = timedelta(days=90)
"""The same, for one that was delivered once."""
_MOST_PAIRED_AGAIN = 5000

_LEAST_LIKENESS = 0.3
"""Most memories have no counterpart, so among pairs less alike the mistakes outnumber the finds."""
MOST_COMPARED = 20_000
"""The most alike."""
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
        kinds = kinds or list(TidyKind)
        with self._desk.database.read() as db:
            view = View(project=self._desk.project_id(db), session=self._actor.session)
            listed = {each.row: each for each in tidy_rows.lasting_memories(db, view)}
            kept = tidy_rows.all_kept(db)
            entries = [*self._outdated(db, view), *_unused(db, view, listed, kept)]
            wanted = None
            if filters and filters != Filters():
                wanted = set(visibility.rows(db, replace(view, filters=filters)))
        if TidyKind.DUPLICATE in kinds or TidyKind.CONFLICT in kinds:
            entries += self._pair_entries(listed, kept, progress)
        # A memory that has to be looked at anyway is not listed again for being unused.
        if len(kinds) > 1:
            seen = {it.row for it in entries if it.kind is not TidyKind.UNUSED}
            entries = [it for it in entries if it.kind is not TidyKind.UNUSED or it.row not in seen]
        if wanted is not None:
            entries = [it for it in entries if it.row in wanted or it.other in wanted]
        return [it for kind in TidyKind if kind in kinds for it in entries if it.kind is kind]

    def items(self, entries: Sequence[TidyEntry]) -> list[TidyItem]:
        """Load the memories of some entries, with their deliveries and what a conflict rests on."""
        with self._desk.database.read() as db:
            rows = [row for entry in entries for row in (entry.row, entry.other) if row]
            memories = {each.row: each for each in self._desk.memories.at_rows(db, rows)}
            return [
                _item(db, entry.kind, memories[entry.row], memories.get(entry.other or 0))
                for entry in entries
            ]

    def _outdated(self, db: Connection, view: View) -> list[TidyEntry]:
        if self._desk.work_tree is None:
            return []
        rows = tidy_rows.outdated_rows(db, self._desk.work_tree, view)
        found = self._desk.memories.at_rows(db, rows)
        return [TidyEntry(TidyKind.OUTDATED, memory.row) for memory in found if memory.outdated]

    def _pair_entries(
        self, listed: Mapping[int, ListedMemory], kept: set[KeptItem], progress: Progress
    ) -> list[TidyEntry]:
        """The duplicates and conflicts that no person has kept.

        A memory is the one to go in at most one pair of a kind, so n copies are n - 1 items.
        """
        is_first = not self._paired
        has_news = not self._paired.issuperset(listed.values())
        if has_news and (is_first or len(listed) <= _MOST_PAIRED_AGAIN):
            self._pairs = find_pairs(list(listed.values()), progress)
            self._paired = set(listed.values())
        entries: dict[tuple[TidyKind, int], TidyEntry] = {}
        for kind, one, other in self._pairs:
            is_current = (listed.get(one.row), listed.get(other.row)) == (one, other)
            if is_current and kept_item([one, other]) not in kept:
                # Not the pair's own two, since a lock may have changed since they were paired.
                goes, stays = _in_order(kind, listed[one.row], listed[other.row])
                entries.setdefault((kind, goes.row), TidyEntry(kind, goes.row, stays.row))
        return list(entries.values())


def _in_order(kind: TidyKind, *both: ListedMemory) -> list[ListedMemory]:
    """Order a pair with the likelier to go first: the older, or of duplicates the shorter."""
    if kind is TidyKind.CONFLICT:
        return sorted(both, key=lambda it: (it.is_locked, it.written, it.row))
    return sorted(both, key=lambda it: (it.is_locked, it.is_global, len(it.text), -it.row))


def _unused(
    db: Connection, view: View, listed: Mapping[int, ListedMemory], kept: set[KeptItem]
) -> Iterator[TidyEntry]:
    """The memories that agents have long worked without.

    Time counts only between agents' first delivery and their last, so a pause ages nothing.
    """
    here = session_rows.delivery_period(db, view.project)
    anywhere = session_rows.delivery_period(db, None)
    for memory in listed.values():
        span = anywhere if memory.is_global else here
        # A check is at work even when nothing runs into it.
        if span is None or memory.is_locked or memory.denies:
            continue
        idle = span[1] - max(span[0], memory.in_use_since, memory.last_delivered or 0)
        limit = _UNUSED_AGAIN_AFTER if memory.deliveries else _UNUSED_AFTER
        if idle >= limit.total_seconds() and kept_item([memory], memory.deliveries) not in kept:
            yield TidyEntry(TidyKind.UNUSED, memory.row)


def _item(db: Connection, kind: TidyKind, memory: Memory, other: Memory | None) -> TidyItem:
    delivered = session_rows.delivery_counts(db, memory.id)
    if other is None:
        return TidyItem(kind, memory, delivered)
    difference = compare(memory, other).difference
    return TidyItem(
        kind, memory, delivered, other, session_rows.delivery_counts(db, other.id), difference
    )


class Pair(NamedTuple):
    kind: TidyKind
    one: ListedMemory
    other: ListedMemory


def find_pairs(memories: Sequence[ListedMemory], progress: Progress = quietly) -> list[Pair]:
    """Find the duplicates and conflicts among some memories by their words, most alike first."""
    stems = [similarity.stems(memory.text) for memory in memories]
    near = []
    for first, second in similarity.alike_pairs(stems):
        likeness = similarity.overlap(stems[first], stems[second])
        if likeness >= _LEAST_LIKENESS:
            near.append((-likeness, first, second))
    # With a memory's pairs side by side, its wording is read only once.
    near = sorted(sorted(near)[:MOST_COMPARED], key=itemgetter(2))
    found = []
    for done, (rank, first, second) in enumerate(near, 1):
        if done % _BETWEEN_REPORTS == 0:
            progress("Comparing", done, len(near))
        one, other = memories[first], memories[second]
        relation = compare(one, other).relation
        if relation is not Relation.RELATED:
            found.append((rank, Pair(TidyKind(relation), one, other)))
    return [pair for _, pair in sorted(found, key=itemgetter(0))]
