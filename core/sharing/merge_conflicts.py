"""Settles what a merge by id leaves open: changes that conflict, and memories written twice.

A change that cannot stand becomes an item in Review. Of two copies, one store would have declined
the second or merged it, so that is done here. Those changes yield to any person's.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby

from memdesk.core.desk import Change, Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.imports.changed_files import in_use
from memdesk.core.memories import edit_and_retire, purge_memory, write_path
from memdesk.core.memories.new_memories import is_same_text
from memdesk.core.model import RETIRED, SHORT_ID, Actor, Interval, Memory, MemoryType, Status, Tier
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.secrets import guard, report
from memdesk.core.sharing.shared_file_format import Content
from memdesk.core.store import memory_rows, merge_rows, proposal_rows, source_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.merge_rows import (
    CONTENT,
    CUTS,
    RULE,
    STANDING,
    Group,
    Version,
    Versions,
    rule_entries,
)
from memdesk.core.store.proposal_rows import ANY_BASIS
from memdesk.core.text import limits
from memdesk.core.text.similarity import folded_hash, text_hash

Pairs = Iterator[tuple[Memory, Memory]]
"""Each memory that is to go, with the one that it goes for."""


def settle_lost_parts(change: Change, lost: Memory, edit: Version, rival: Version) -> bool:
    """Keep or queue the parts that one machine changed, and that lost to the other's changes.

    Triggers that both only added to are joined. It returns whether it raised a review item.
    """
    own, other = edit.stamps(rival), rival.stamps(edit)
    parts = [
        part
        for part, stamp in own.items()
        if stamp.at > merge_rows.DECIDED and stamp < other[part] and not rival.has_met(stamp.id)
    ]
    if not parts:
        return False
    merged = memory_rows.get(change.db, lost.id)
    if RULE in parts and own[CUTS] == other[CUTS] and (both := _with_both_rules(merged, lost)):
        parts.remove(RULE)
        if both != merged:
            # Each store makes the same version, or the two would conflict in their turn.
            new_id = stable_id(edit.id, rival.id, own[RULE].id, other[RULE].id)
            merge_rows.advance_versions(change.db, merged, both, Action.FOLDED, new_id)
            merged = write_path.apply(change, Action.MERGED, both, detail="triggers")
    # The id depends on the change behind each part, so that two contents never share one.
    held = [own[it] if it in parts else max(own[it], other[it]) for it in own]
    cause = " ".join([edit.id, *(f"{stamp.id} {stamp.refusals}" for stamp in held)])
    wanted = merge_rows.with_parts(merged, lost, parts)
    return propose_lost_edit(change, merged, wanted, edit, cause)


def _with_both_rules(memory: Memory, other: Memory) -> Memory | None:
    """The memory with the other's triggers too, if each denial then holds just as it did."""
    try:
        paths = limits.check_paths(memory.paths + other.paths)
        both = replace(memory.joined_with(other), paths=paths, when=memory.when)
    except InvalidInput:  # Together they have too many.
        return None
    is_whole = rule_entries(both) == rule_entries(memory) | rule_entries(other)
    if is_whole and not (memory.denies_beyond(both) or other.denies_beyond(both)):
        return both
    return None


def waiting_denials(db: Connection) -> list[Memory]:
    """The review items of merges that hold a denial which their memory in use lacks."""
    return [
        item
        for item, _, (target, *_) in _questions(db, Group.ALL_QUESTIONS)
        if item.source is None
        and (item.status, target.status) == (Status.PENDING, Status.ACTIVE)
        and set(item.denials) - set(target.denials)
    ]


def propose_lost_edit(
    change: Change,
    standing: Memory,
    lost: Memory,
    version: Version,
    cause: str,
    tier: Tier = Tier.DURABLE,
) -> bool:
    """Queue the content that lost a merge as an edit, unless that would change nothing.

    A review item's id comes from its cause, so every store makes the same one, and one decision
    answers it everywhere. It returns whether the item is new.
    """
    item = CONTENT.onto(_review_item(standing, version, stable_id(standing.id, cause)), lost)
    # Refusing would lose the edit, when it is this store's own.
    screening = change.desk.guard.screen(change.db, guard.fields_of(item))
    masked = guard.with_fields(replace(item, tier=tier), screening.masked)
    if CONTENT.of(standing) in (CONTENT.of(item), CONTENT.of(masked)) and tier is Tier.DURABLE:
        return False
    is_new = _queue(change, masked, Proposal(ProposalKind.EDIT, standing.id))
    if is_new:
        report.record_flags(change, masked, screening.finds)
    return is_new


def propose_lost_denial(change: Change, replaced_id: str) -> bool:
    """Queue a replaced memory's triggers as an edit of its successor, if that denies less."""
    replaced, successor = memory_rows.get(change.db, replaced_id), in_use(change, replaced_id)
    if not (successor and replaced.denies_beyond(successor)):
        return False
    edit = merge_rows.versions_of(change.db, replaced_id)[CONTENT]
    wanted = replace(successor, **replaced.triggers)
    with suppress(InvalidInput):  # Together they may have too many commands.
        wanted = replace(successor.joined_with(replaced), paths=wanted.paths)
    return propose_lost_edit(change, successor, wanted, edit, edit.id)


def withdraw_overtaken_denials(change: Change) -> list[str]:
    """Close each item of `propose_lost_denial` whose memory has been replaced in its turn.

    It returns the ids of the memories that had the denials, so that these can be proposed again.
    """
    db, found = change.db, []
    for item, asked, (target, *_) in list(_questions(db, Group.OPEN_QUESTIONS)):
        for each in _predecessors(db, target.id) if target.superseded_by else ():
            if item.id == stable_id(asked.target, merge_rows.versions_of(db, each)[CONTENT].id):
                _close(change, item, target)
                found.append(each)
                break
    return found


def _predecessors(db: Connection, memory_id: str) -> set[str]:
    """The ids of all that a memory has replaced, back along each chain of replacements."""
    found: set[str] = set()
    to_visit = [memory_id]
    while to_visit:
        new = set(merge_rows.replaced_by(db, to_visit.pop())) - found
        found |= new
        to_visit += new
    return found


def ask_about_lost_verdict(
    change: Change, standing: Memory, lost: Memory, versions: Versions
) -> bool:
    """Raise a review item for a lock, retirement or replacement that lost a merge.

    In any other case the "no" stands, or the later of two like decisions. Neither needs a person.
    """
    version = versions[STANDING]
    if lost.is_locked and not standing.is_locked:
        cause = f"{version.id} {versions[CONTENT].id}"
        return propose_lost_edit(change, standing, lost, version, cause, Tier.LOCKED)
    if not version.retirements or lost.is_folded or lost.status not in RETIRED:
        return False
    kept, rival = standing.superseded_by, lost.superseded_by
    if standing.status is Status.ACTIVE:
        target, cause = standing.id, version.id
        text = f"{standing.short_id} is in use, and was marked {lost.status} on another machine."
    elif kept and rival and kept != rival:
        target, cause = rival, standing.id
        text = (
            f"Two machines each replaced {standing.short_id}, one of them with {rival[:SHORT_ID]}. "
            "Approve to retire that and keep the other, or reject to keep both."
        )
    else:
        return False
    item = _review_item(standing, version, stable_id(target, cause, standing.scope, text), text)
    return _queue(change, item, Proposal(ProposalKind.RETRACTION, target))


def _review_item(about: Memory, lost: Version, item_id: str, text: str = "") -> Memory:
    return Memory(
        id=item_id,
        text=text,
        tags=(),
        type=MemoryType.NOTE,
        tier=Tier.DURABLE,
        status=Status.PENDING,
        project=about.project,
        author=Actor(about.author.kind, merge_rows.MERGE_AUTHOR),
        created_at=datetime.fromtimestamp(lost.at, UTC) if lost.at else about.created_at,
    )


def _queue(change: Change, item: Memory, asks: Proposal) -> bool:
    if memory_rows.find(change.db, item.id):
        return False
    write_path.apply(change, Action.MERGED, item, detail="a conflict")
    proposal_rows.put(change.db, item.id, asks, ANY_BASIS)
    return True


def stable_id(*causes: str) -> str:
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
        (_reworded_alike, _fold),
        (_asked_twice, _fold),
        (_orphaned_copies, _refold),
    ):
        with desk.database.read() as db:
            due = [(it.row, by.row, max(it.change, by.change)) for it, by in find(db)]
        for start in range(0, len(due), limits.BATCH):
            with desk.change(actor) as change:
                for *rows, seen in due[start : start + limits.BATCH]:
                    copy, other = memory_rows.at_rows(change.db, rows)
                    if max(copy.change, other.change) != seen:
                        continue
                    step(change, copy, other)
                    if step is not _refold:
                        counts["twins"] += 1
                    if copy.status is Status.PENDING and copy.change > since:
                        counts["waiting"] -= 1
    with desk.change(actor) as change:
        # One machine edited a copy while another folded it.
        for copy in list(Group.EDITED_COPIES.select(change.db)):
            kept = memory_rows.find(change.db, copy.superseded_by or "")
            if kept and kept.status is Status.ACTIVE and not is_same_text(copy, kept):
                edit = merge_rows.versions_of(change.db, copy.id)[CONTENT]
                counts["conflicts"] += propose_lost_edit(change, kept, copy, edit, edit.id)
        # Link each followed file to the review item that stays.
        for copy in Group.FOLDED_QUESTIONS.select(change.db):
            source_rows.relink(change.db, copy.id, copy.superseded_by or copy.id)
    return counts


def _rejected_elsewhere(db: Connection) -> Pairs:
    """Each proposal whose text a person has rejected, with the rejected memory."""
    for proposal in Group.MAYBE_REJECTED.select(db):
        ids = memory_rows.tombstones_matching(db, folded_hash(proposal.text), proposal.project)
        rejected = memory_rows.find(db, ids[0]) if ids else None
        if rejected:
            yield proposal, rejected


def _copies(db: Connection) -> Pairs:
    """Each exact copy of an approved memory, with that memory. The first that was written stays."""
    for _, alike in groupby(Group.REPEATED_TEXTS.select(db), lambda memory: memory.text):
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
    return memory.project, memory.type, memory.tags, *memory.all_triggers.values(), place


def _surplus_fact_remainders(db: Connection) -> Pairs:
    """Each remainder of a fact that a losing update left, with the update in force.

    An update keeps the old value for the time before it, so two machines' updates keep two.
    """
    taken: set[tuple[str, Interval | None]] = set()
    for rest in Group.FACT_REMAINDERS.select(db):
        old = memory_rows.get(db, rest.duplicate_of or "")
        new = memory_rows.find(db, old.superseded_by or "")
        if new and new.valid and old.valid and rest.valid and not rest.valid.without(old.valid):
            if rest.valid not in old.valid.without(new.valid) or (old.id, rest.valid) in taken:
                yield rest, new
            taken.add((old.id, rest.valid))


def _orphaned_copies(db: Connection) -> Pairs:
    """Copies whose original was purged or is itself a copy, each with the end of that chain."""
    for copy in Group.ORPHANED_COPIES.select(db):
        chain, last = [], copy
        while last.is_folded and last not in chain:
            chain.append(last)
            last = memory_rows.find(db, last.superseded_by or "") or last
        if last in chain:  # Each gave way to another, on machines that had not merged.
            last = min(chain[chain.index(last) :], key=lambda it: (it.created_at, it.id))
        if last.id != copy.superseded_by or last.status is Status.PURGED:
            yield copy, last


def _answered_questions(db: Connection) -> Pairs:
    """Each review item that asks for what has been done, with the memory that it is about."""
    for item, asked, targets in _questions(db, Group.OPEN_QUESTIONS):
        target = targets[0]
        if asked.kind is ProposalKind.EDIT:
            is_edited = Content.of(target) == Content.of(item)
            needs_lock = item.tier is Tier.LOCKED and not target.is_locked
            needs_move = item.source is None and target.project != item.project
            if is_edited and not needs_lock and not needs_move:
                yield item, target
        elif asked.kind is ProposalKind.RETRACTION:
            # Two replacements of one memory may have turned out to be one text.
            is_moot = any(
                item.id == stable_id(asked.target, replaced, item.scope, item.text)
                for replaced in merge_rows.replaced_by(db, target.id)
            )
            if is_moot or not _any_in_use(targets):
                yield item, target


def _reworded_alike(db: Connection) -> Pairs:
    """Each rewording from a file whose memory has since been edited to say just that."""
    for item, asked, (target, *others) in _questions(db, Group.OPEN_QUESTIONS):
        is_alike = is_same_text(item, target) and item.paths == target.paths
        is_edited = target.status is Status.ACTIVE and memory_rows.revisions(db, target.id)
        if asked.kind is ProposalKind.REPLACEMENT and is_alike and is_edited and not others:
            yield item, target


def _asked_twice(db: Connection) -> Pairs:
    """Each review item that two machines raised, with the one that stays: the decided or first."""
    untouched = {it.id for it in Group.OPEN_QUESTIONS.select(db)}
    if not untouched:
        return
    firsts: dict[Hashable, Memory] = {}
    for item, asked, targets in _questions(db, Group.ALL_QUESTIONS):
        if item.status not in (Status.PENDING, Status.REJECTED) and _any_in_use(targets):
            continue  # Its approval was taken back, so another item asks anew.
        # A retirement's text only names its targets, and a person may have reworded the others.
        text = memory_rows.all_texts(db, item)[0]
        says = asked.kind is not ProposalKind.RETRACTION and replace(Content.of(item), text=text)
        about = tuple(it.id for it in targets)
        key = asked.kind, item.source, item.project, item.tier, says, about
        if firsts.setdefault(key, item) is not item and item.id in untouched:
            yield item, firsts[key]


def _questions(db: Connection, group: Group) -> Iterator[tuple[Memory, Proposal, list[Memory]]]:
    """Each review item whose targets are all in this store, with what it asks, and those."""
    for item in group.select(db):
        if asked := proposal_rows.get(db, item.id):
            targets = [proposal_rows.current_target(db, each) for each in asked.targets]
            if all(targets):
                yield item, asked, list(filter(None, targets))


def _any_in_use(memories: list[Memory]) -> bool:
    return any(each.status is Status.ACTIVE for each in memories)


def _close(change: Change, item: Memory, target: Memory) -> None:
    closed = replace(item, status=Status.APPLIED)
    write_path.apply(change, Action.FOLDED, closed, other=target.id)


def _decline(change: Change, proposal: Memory, rejected: Memory) -> None:
    declined = replace(
        proposal,
        status=Status.REJECTED,
        reviewed_at=change.now,
        reviewed_by=rejected.reviewed_by,
        review_reason=rejected.review_reason,
    )
    write_path.apply(change, Action.DECLINED, declined, other=rejected.id)


def _fold(change: Change, copy: Memory, kept: Memory) -> None:
    """Retire a copy for the one that stays. A proposal is declined if that one was rejected."""
    if copy.status is Status.PENDING and kept.status is Status.REJECTED:
        _decline(change, copy, kept)
        return
    copied = replace(copy, duplicate_of=copy.duplicate_of or kept.id)
    edit_and_retire.mark_superseded(change, copied, kept, Action.FOLDED)


def _refold(change: Change, copy: Memory, last: Memory) -> None:
    """Purge an orphaned copy, fold it into the last of its chain, or bring it back."""
    if last.status is Status.PURGED:
        purge_memory.purge(change, copy)
    elif last.id != copy.id:
        _fold(change, replace(copy, duplicate_of=None), last)
    else:
        was_in_use = copy.reviewed_by or (copy.author.is_person and not copy.source)
        status = Status.ACTIVE if was_in_use else Status.PENDING
        back = replace(copy, status=status, superseded_by=None, duplicate_of=None)
        write_path.apply(change, Action.FOLDED, back, detail="its copy gave way to it")
