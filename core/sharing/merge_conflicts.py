"""Settles what a merge by id leaves open: changes that conflict, and memories written twice.

A change that cannot stand becomes an item in Review. Of two copies, one store would have declined
the second or merged it, so that is done here. Those changes yield to any person's.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby

from memdesk.core import limits
from memdesk.core.desk import Desk
from memdesk.core.memories import edit_and_retire, purge_memory, write_path
from memdesk.core.memories.new_memories import is_same_text
from memdesk.core.model import RETIRED, SHORT_ID, Actor, Interval, Memory, MemoryType, Status, Tier
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.secrets import guard, report
from memdesk.core.sharing.shared_file_format import Content
from memdesk.core.store import memory_rows, merge_rows, proposal_rows, source_rows
from memdesk.core.store.audit import Change
from memdesk.core.store.merge_rows import Aspect, Version, Versions
from memdesk.core.store.proposal_rows import ANY_BASIS
from memdesk.core.text.similarity import folded_hash, text_hash

CONTENT, STANDING = Aspect

Pairs = Iterator[tuple[Memory, Memory]]
"""Each memory that is to go, with the one that it goes for."""


@dataclass(frozen=True)
class VersionedMemory:
    """One store's copy of a memory, with its versions."""

    memory: Memory
    versions: Versions


def raise_conflicts(
    desk: Desk, change: Change, standing: Memory, set_aside: Mapping[Aspect, VersionedMemory]
) -> int:
    """Raise review items for the changes that lost a merge, and return how many are new.

    An item is made from the losing side alone, so every store makes the same one, and one decision
    answers it everywhere.
    """
    raised = 0
    edit = set_aside.get(CONTENT)
    if edit and edit.versions[CONTENT].is_decided:
        version = edit.versions[CONTENT]
        raised += _propose_edit(
            desk, change, standing, edit.memory, _review_item(standing, version, version.id)
        )
    if verdict := set_aside.get(STANDING):
        raised += _ask_about_verdict(desk, change, standing, verdict)
    return raised


def offer_rewritten(
    desk: Desk, change: Change, standing: Memory, edited: Memory, version: Version
) -> bool:
    """Propose a text that was changed by hand in the export file, as an edit."""
    cause = _stable_id(version.id, desk.guard.mask(change.db, edited.text))
    return _propose_edit(desk, change, standing, edited, _review_item(standing, version, cause))


def is_outdated(db: sqlite3.Connection, item: Memory, asked: Proposal, now: datetime) -> bool:
    """Whether the change that raised a review item has since been replaced where it was made."""
    known = merge_rows.versions_of(db, asked.target)
    if asked.kind is ProposalKind.EDIT:
        texts = (known[CONTENT].id, *known[CONTENT].seen) if item.tier is Tier.LOCKED else ()
        locks = (f"{lock} {text}" for lock in known[STANDING].replaced for text in texts)
        causes = [*known[CONTENT].replaced, *locks]
    else:
        # The two replacements may have turned out to be one text.
        kept = proposal_rows.current_target(db, asked.target, now)
        replaced = merge_rows.replaced_by(db, kept.id) if kept else []
        causes = [f"{it} {item.scope} {item.text}" for it in (*known[STANDING].replaced, *replaced)]
    return any(_stable_id(asked.target, cause) == item.id for cause in causes)


def _propose_edit(
    desk: Desk, change: Change, standing: Memory, edited: Memory, item: Memory
) -> bool:
    """Fill a review item with the losing content, and queue it unless it would change nothing."""
    item = CONTENT.onto(item, edited)
    # Refusing would lose the edit, when it is this store's own.
    screening = desk.guard.screen(change.db, guard.fields_of(item))
    masked = guard.with_fields(item, screening.masked)
    is_same = CONTENT.of(standing) in (CONTENT.of(item), CONTENT.of(masked))
    if is_same and item.tier is not Tier.LOCKED:
        return False
    is_new = _queue(desk, change, masked, Proposal(ProposalKind.EDIT, standing.id))
    if is_new:
        report.record_flags(change, masked, screening.finds)
    return is_new


def _ask_about_verdict(desk: Desk, change: Change, standing: Memory, lost: VersionedMemory) -> bool:
    """Raise a review item for a lock, retirement or replacement that lost a merge.

    In any other case the "no" stands, or the later of two like decisions. Neither needs a person.
    """
    other, version = lost.memory, lost.versions[STANDING]
    if other.is_locked and not standing.is_locked and version.id:
        item = _review_item(standing, version, f"{version.id} {lost.versions[CONTENT].id}")
        return _propose_edit(desk, change, standing, other, replace(item, tier=Tier.LOCKED))
    if not version.retirements or other.is_folded or other.status not in RETIRED:
        return False
    kept, rival = standing.superseded_by, other.superseded_by
    if standing.status is Status.ACTIVE:
        target, cause = standing.id, version.id
        text = f"{standing.short_id} is in use, and was marked {other.status} on another machine."
    elif kept and rival and kept != rival:
        target, cause = rival, standing.id
        text = (
            f"Two machines each replaced {standing.short_id}, one of them with {rival[:SHORT_ID]}. "
            "Approve to retire that and keep the other, or reject to keep both."
        )
    else:
        return False
    item = replace(
        _review_item(standing, version, cause),
        id=_stable_id(target, cause, standing.scope, text),
        text=text,
    )
    return _queue(desk, change, item, Proposal(ProposalKind.RETRACTION, target))


def _review_item(about: Memory, lost: Version, cause: str) -> Memory:
    return Memory(
        id=_stable_id(about.id, cause),
        text="",
        tags=(),
        type=MemoryType.NOTE,
        tier=Tier.DURABLE,
        status=Status.PENDING,
        project=about.project,
        author=Actor(about.author.kind, merge_rows.MERGE_AUTHOR),
        created_at=datetime.fromtimestamp(lost.at, UTC) if lost.at else about.created_at,
    )


def _queue(desk: Desk, change: Change, item: Memory, asks: Proposal) -> bool:
    if memory_rows.find(change.db, item.id, change.now):
        return False
    write_path.apply(desk, change, Action.MERGED, item, detail="a conflict")
    proposal_rows.put(change.db, item.id, asks, change.now, ANY_BASIS)
    return True


def _stable_id(*causes: str) -> str:
    """An id that every store works out alike from the same causes."""
    return text_hash(" ".join(causes)).hex()


def retire_duplicates(desk: Desk, actor: Actor, since: int) -> Counter[str]:
    """Retire what two machines each wrote or asked, and return how that changes a merge's counts.

    `since` is the number of the last change before the merge.
    """
    counts: Counter[str] = Counter()
    for find, step in (
        (_rejected_elsewhere, _decline),
        (_copies, _fold),
        (_surplus_fact_remainders, _fold),
        (_orphaned_copies, _refold),
        (_answered_questions, _close),
        (_asked_twice, _give_way),
        (_orphaned_copies, _refold),
    ):
        with desk.database.read() as db:
            due = [(it.row, by.row, max(it.change, by.change)) for it, by in find(db, desk.clock())]
        for start in range(0, len(due), limits.BATCH):
            with desk.change(actor) as change:
                for *rows, seen in due[start : start + limits.BATCH]:
                    copy, other = memory_rows.at_rows(change.db, rows, change.now)
                    if max(copy.change, other.change) != seen:
                        continue
                    step(desk, change, copy, other)
                    if step is not _refold:
                        counts["twins"] += 1
                    if copy.status is Status.PENDING and copy.change > since:
                        counts["waiting"] -= 1
    with desk.change(actor) as change:
        # One machine edited a copy while another folded it.
        for copy in merge_rows.edited_copies(change.db, change.now):
            kept = memory_rows.find(change.db, copy.superseded_by or "", change.now)
            if kept and kept.status is Status.ACTIVE and not is_same_text(copy, kept):
                edit = VersionedMemory(copy, merge_rows.versions_of(change.db, copy.id))
                counts["conflicts"] += raise_conflicts(desk, change, kept, {Aspect.CONTENT: edit})
        # Link each followed file to the review item that stays.
        for copy in merge_rows.folded_file_questions(change.db, change.now):
            source_rows.relink(change.db, copy.id, copy.superseded_by or copy.id)
    return counts


def _rejected_elsewhere(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Each proposal whose text a person has rejected, with the rejected memory."""
    for proposal in merge_rows.maybe_rejected(db, now):
        ids = memory_rows.tombstones_matching(db, folded_hash(proposal.text), proposal.project)
        rejected = memory_rows.find(db, ids[0], now) if ids else None
        if rejected:
            yield proposal, rejected


def _copies(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Each exact copy of an approved memory, with that memory. The first that was written stays."""
    for _, alike in groupby(merge_rows.with_repeated_text(db, now), lambda memory: memory.text):
        kept: dict[Hashable, list[Memory]] = defaultdict(list)
        for memory in alike:
            filed = kept[_filing(memory)]
            if first := next((it for it in filed if is_same_text(it, memory)), None):
                yield memory, first
            elif memory.status is Status.ACTIVE:
                filed.append(memory)


def _filing(memory: Memory) -> Hashable:
    """The scope and labels of a memory, which must match for it to count as a copy.

    A passage also belongs to its place in its document.
    """
    place = (memory.source, memory.context) if memory.is_passage else None
    return memory.project, memory.type, memory.tags, memory.paths, memory.stops, memory.when, place


def _surplus_fact_remainders(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Each remainder of a fact that a losing update left, with the update in force.

    An update keeps the old value for the time before it, so two machines' updates keep two.
    """
    taken: set[tuple[str, Interval | None]] = set()
    for rest in merge_rows.fact_remainders(db, now):
        old = memory_rows.get(db, rest.duplicate_of or "", now)
        new = memory_rows.find(db, old.superseded_by or "", now)
        if new and new.valid and old.valid and rest.valid and not rest.valid.without(old.valid):
            if rest.valid not in old.valid.without(new.valid) or (old.id, rest.valid) in taken:
                yield rest, new
            taken.add((old.id, rest.valid))


def _orphaned_copies(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Copies whose original was purged or is itself a copy, each with the end of that chain."""
    for copy in merge_rows.copies_without_original(db, now):
        chain, last = [], copy
        while last.is_folded and last not in chain:
            chain.append(last)
            last = memory_rows.find(db, last.superseded_by or "", now) or last
        if last in chain:  # Each gave way to another, on machines that had not merged.
            last = min(chain[chain.index(last) :], key=lambda it: (it.created_at, it.id))
        if last.id != copy.superseded_by or last.status is Status.PURGED:
            yield copy, last


def _answered_questions(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Each review item that is no longer needed, with the memory that it is about.

    Either what it asks has been done, or the change that raised it has been replaced since.
    """
    for item in merge_rows.open_questions(db, now):
        asked, targets = proposal_rows.get(db, item.id), _subjects(db, item, now)
        if (
            asked is None
            or not targets
            or asked.kind in (ProposalKind.REPLACEMENT, ProposalKind.GROUP)
        ):
            continue
        if asked.kind is ProposalKind.EDIT:
            is_edited = Content.of(targets[0]) == Content.of(item)
            needs_lock = item.tier is Tier.LOCKED and not targets[0].is_locked
            needs_move = item.source is None and targets[0].project != item.project
            is_done = is_edited and not needs_lock and not needs_move
        else:
            is_done = all(target.status is not Status.ACTIVE for target in targets)
        if is_done or (item.source is None and is_outdated(db, item, asked, now)):
            yield item, targets[0]


def _asked_twice(db: sqlite3.Connection, now: datetime) -> Pairs:
    """Each review item that two machines raised, with the one that stays: the decided or first."""
    untouched = {it.id for it in merge_rows.open_questions(db, now)}
    if not untouched:
        return
    kept: dict[Hashable, list[tuple[Memory, list[Memory]]]] = defaultdict(list)
    for item in merge_rows.all_questions(db, now):
        asked, targets = proposal_rows.get(db, item.id), _subjects(db, item, now)
        if asked is None or not targets:
            continue
        # A retirement's text only names its targets, and a person may have reworded the others.
        first = next((it.text for it in memory_rows.revisions(db, item.id)), item.text)
        says = asked.kind is not ProposalKind.RETRACTION and replace(Content.of(item), text=first)
        about = tuple((target.text, _filing(target)) for target in targets)
        earlier = kept[asked.kind, item.source, item.project, item.tier, says, about]
        for other, theirs in earlier if item.id in untouched else ():
            if pairs := _as_one(item, targets, other, theirs):
                yield from pairs
                break
        else:
            earlier.append((item, targets))


def _as_one(
    item: Memory, targets: list[Memory], other: Memory, theirs: list[Memory]
) -> list[tuple[Memory, Memory]]:
    """The pairs to fold if `other` asks the same as `item`, and otherwise none."""
    copies = [(own, it) for own, it in zip(targets, theirs, strict=True) if own.id != it.id]
    if other.status in (Status.PENDING, Status.REJECTED):
        return [] if copies else [(item, other)]
    if any(target.status is Status.ACTIVE for target in theirs):
        return []  # The approval was taken back, so this asks anew.
    # The machines had each imported the rule, and had not merged before one of them retired it.
    for own, it in copies:
        was_there = other.reviewed_at and own.created_at < other.reviewed_at
        is_free = own.status is Status.ACTIVE and not own.is_locked and own.source == it.source
        if not (was_there and is_free and is_same_text(own, it)):
            return []
    return [*copies, (item, other)]


def _subjects(db: sqlite3.Connection, item: Memory, now: datetime) -> list[Memory]:
    """The memories that a review item is about, or none unless all are in this store."""
    asked = proposal_rows.get(db, item.id)
    found = [
        proposal_rows.current_target(db, each, now) for each in (asked.targets if asked else ())
    ]
    return list(filter(None, found)) if all(found) else []


def _close(desk: Desk, change: Change, item: Memory, target: Memory) -> None:
    closed = replace(item, status=Status.APPLIED)
    write_path.apply(desk, change, Action.FOLDED, closed, other=target.id)


def _give_way(desk: Desk, change: Change, copy: Memory, other: Memory) -> None:
    if other.status is Status.REJECTED:
        _decline(desk, change, copy, other)
    else:
        _fold(desk, change, copy, other)


def _decline(desk: Desk, change: Change, proposal: Memory, rejected: Memory) -> None:
    declined = replace(
        proposal,
        status=Status.REJECTED,
        reviewed_at=change.now,
        reviewed_by=rejected.reviewed_by,
        review_reason=rejected.review_reason,
    )
    write_path.apply(desk, change, Action.DECLINED, declined, other=rejected.id)


def _fold(desk: Desk, change: Change, copy: Memory, kept: Memory) -> None:
    copied = replace(copy, duplicate_of=copy.duplicate_of or kept.id)
    edit_and_retire.mark_superseded(desk, change, copied, kept, Action.FOLDED)


def _refold(desk: Desk, change: Change, copy: Memory, last: Memory) -> None:
    """Purge an orphaned copy, fold it into the last of its chain, or bring it back."""
    if last.status is Status.PURGED:
        purge_memory.purge(desk, change, copy)
    elif last.id != copy.id:
        _fold(desk, change, replace(copy, duplicate_of=None), last)
    else:
        was_in_use = copy.reviewed_by or (copy.author.is_person and not copy.source)
        status = Status.ACTIVE if was_in_use else Status.PENDING
        back = replace(copy, status=status, superseded_by=None, duplicate_of=None)
        write_path.apply(desk, change, Action.FOLDED, back, detail="its copy gave way to it")
