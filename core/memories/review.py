"""Approves and rejects proposals: one, a group of near-copies, or all from one source.

A function that is given a change takes the proposal as it now stands in that transaction.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from memdesk.core.desk import Change, Desk
from memdesk.core.display import Progress
from memdesk.core.display.descriptions import why_held
from memdesk.core.errors import ChangedMeanwhile, NotAllowed, Refused
from memdesk.core.git.repository import file_label
from memdesk.core.memories import edit_and_retire, erase_secret, permissions, write_path
from memdesk.core.memories.duplicates_and_conflicts import are_near_copies, is_reworded
from memdesk.core.memories.new_memories import exact_copies
from memdesk.core.model import PENDING, Actor, Memory, MemoryType, Status, Tier
from memdesk.core.model.activity import Action
from memdesk.core.model.queries import Filters
from memdesk.core.model.review import Decided, Proposal, ProposalKind, Selection
from memdesk.core.secrets import guard
from memdesk.core.store import audit, memory_rows, proposal_rows, visibility
from memdesk.core.store.database import Connection
from memdesk.core.store.merge_rows import Aspect
from memdesk.core.store.visibility import View
from memdesk.core.text import limits
from memdesk.core.text.similarity import alike_pairs, stems

_MOST_GROUPED = 500
# All of a group must fit on a screen.
_LARGEST_GROUP = 6
_LONGEST_GROUPED_TEXT = 600

_Item = TypeVar("_Item")


def approve(change: Change, memory: Memory) -> Memory:
    """Approve a proposal, and do what else it asks."""
    permissions.require(change.actor, Action.APPROVED, memory)
    proposal = proposal_rows.get(change.db, memory.id)
    if proposal is None or proposal.kind is ProposalKind.PROMOTION:
        return _approve(change, memory, proposal, [])
    if proposal.kind is ProposalKind.GROUP:
        return _approve_group(change, memory, proposal)
    return _approve(change, memory, proposal, _targets(change, memory, proposal))


def approve_among_many(change: Change, memory: Memory) -> Memory:
    """Approve one proposal of a batch, unless it changes a denial, or retires a whole file."""
    proposal = proposal_rows.get(change.db, memory.id)
    if changed_denials(change.db, memory):
        target = proposal and not proposal.others and memory_rows.find(change.db, proposal.target)
        if target and target.is_locked:  # Approving it alone would fail too.
            raise NotAllowed(f"{target.short_id} is locked. Unlock it first.")
        raise NotAllowed(why_held([memory]))
    if (
        proposal
        and proposal.kind is ProposalKind.RETRACTION
        and len(proposal.targets) >= limits.MANY_MEMORIES
    ):
        raise NotAllowed(
            f"{memory.short_id} would retire {len(proposal.targets):,} memories, so it is never "
            "approved with others. Approve it alone to retire them, or reject it to keep them."
        )
    return approve(change, memory)


def changed_denials(db: Connection, memory: Memory) -> list[Memory]:
    """The proposal, or those of its group, if approving it would start, end or reword a denial.

    Such a one is approved only by name, and never along with others.
    """
    proposal = proposal_rows.get(db, memory.id)
    if proposal and proposal.kind is ProposalKind.GROUP:
        return [
            it for member in _waiting_members(db, proposal) for it in changed_denials(db, member)
        ]
    targets = memory_rows.with_ids(db, proposal.targets if proposal else ())
    in_use = [it for it in targets if it.status is Status.ACTIVE]
    is_in_force = any(
        it.project == memory.project
        and it.tier in (memory.tier, Tier.LOCKED)
        and not memory.denies_beyond(it)
        for it in in_use
    )
    alters_one = any(
        it.denies_beyond(memory) or (it.denies and is_reworded(it, memory)) for it in in_use
    )
    return [memory] if alters_one or (memory.denies and not is_in_force) else []


def admit_reason(change: Change, reason: str | None) -> str:
    """Check a person's reason for its size and for secrets, and return it as it may be stored."""
    reason = limits.check_size("reason", reason or "", limits.REASON_BYTES).strip()
    screening = change.desk.guard.screen(change.db, {"reason": reason}, doubts=True)
    return guard.admit(change, screening, (), refuse=True).masked["reason"]


def reject(change: Change, memory: Memory, reason: str | None) -> Memory:
    """Reject a proposal, and the members of a group with it.

    A doubt in it is erased, since nobody will look at a rejected text again.
    """
    permissions.require(change.actor, Action.REJECTED, memory)
    reason = admit_reason(change, reason)
    screening = change.desk.guard.screen_stored(change.db, memory)
    if screening.doubted:
        memory = erase_secret.mask_memory(
            change, memory, screening.restricted_to(screening.doubted)
        )
    memory = replace(
        edit_and_retire.with_reviewer(change, memory),
        status=Status.REJECTED,
        review_reason=reason or None,
    )
    rejected = write_path.apply(change, Action.REJECTED, memory)
    proposal = proposal_rows.get(change.db, memory.id)
    for member in _waiting_members(change.db, proposal):
        reject(change, member, reason)
    return rejected


def _approve(
    change: Change, memory: Memory, proposal: Proposal | None, targets: list[Memory]
) -> Memory:
    """Approve a proposal, and edit, retire or replace its targets as it asks."""
    kind = proposal and proposal.kind
    memory = edit_and_retire.with_reviewer(change, memory)
    if kind in (ProposalKind.EDIT, ProposalKind.RETRACTION):
        applied = replace(memory, status=Status.APPLIED)
        applied = write_path.apply(change, Action.APPROVED, applied)
        for target in targets:
            _carry_out(change, applied, kind, target)
        return applied

    scratch = memory.promoted_from and memory_rows.find(change.db, memory.promoted_from)
    if not memory.tier.is_scratch:
        edit_and_retire.require_unflagged(memory)
        if scratch:
            edit_and_retire.require_unflagged(scratch)
    approved = _activate(change, memory, replaced=targets)
    in_use = memory_rows.get(change.db, approved.superseded_by or approved.id)
    for target in targets:
        if target.status in permissions.REPLACEABLE:
            edit_and_retire.supersede(change, target, in_use)
    if scratch and scratch.tier.is_scratch and scratch.status is Status.ACTIVE:
        # Or its session would recall both.
        edit_and_retire.mark_superseded(change, scratch, in_use)
    return approved


def _approve_group(change: Change, group: Memory, proposal: Proposal) -> Memory:
    """Approve a group's members. One waits if it alters a denial, or its targets changed."""
    applied = replace(edit_and_retire.with_reviewer(change, group), status=Status.APPLIED)
    applied = write_path.apply(change, Action.APPROVED, applied)
    for member in _waiting_members(change.db, proposal):
        asks = proposal_rows.get(change.db, member.id)
        found = memory_rows.with_ids(change.db, asks.targets if asks else ())
        targets = [it for it in found if not _was_replaced_by_import(change, it)]
        if not changed_denials(change.db, member) and not any(
            it.status is not Status.ACTIVE
            or it.is_locked
            or _what_changed(change, member, ProposalKind.REPLACEMENT, it.id, it)
            for it in targets
        ):
            with suppress(NotAllowed, Refused), change.part() as part:
                _approve(part, member, asks, targets)
                change.touched.update(part.touched)
    return applied


def _was_replaced_by_import(change: Change, memory: Memory) -> bool:
    """Tell whether an import has replaced it, as when two files held it and each has a group."""
    successor = memory_rows.find(change.db, memory.superseded_by or "")
    return bool(successor and successor.source)


def _waiting_members(db: Connection, proposal: Proposal | None) -> list[Memory]:
    ids = proposal.targets if proposal and proposal.kind is ProposalKind.GROUP else ()
    return [it for it in memory_rows.with_ids(db, ids) if it.status is Status.PENDING]


def _targets(change: Change, asking: Memory, proposal: Proposal) -> list[Memory]:
    """The memories that approving a proposal changes, if they are as they were when it was made.

    A proposal with one target fails if that has changed. One with many passes over those that have
    changed or are locked.
    """
    targets = []
    for target_id in proposal.targets:
        target = proposal_rows.current_target(change.db, target_id)
        if target is None and proposal.kind is ProposalKind.EDIT:
            raise NotAllowed("The memory that this edits is not here yet. Import the export again.")
        what = target and _what_changed(change, asking, proposal.kind, target_id, target)
        if target and what and not proposal.others:
            raise NotAllowed(
                f"{target.short_id} has been {what} since {asking.short_id} was proposed against "
                "it. Reject the proposal, and change the memory yourself if it still needs that."
            )
        is_one_of_many = proposal.others and proposal.kind is ProposalKind.RETRACTION
        if target and not what and not (is_one_of_many and target.is_locked):
            targets.append(target)
    return targets


def _what_changed(
    change: Change, asking: Memory, kind: ProposalKind, target_id: str, target: Memory
) -> str | None:
    """What has happened to a target since the proposal was made, as a word, or None."""
    if target.status is Status.PURGED:
        return None if kind is ProposalKind.RETRACTION else "purged"
    if target.valid and target.status is not Status.ACTIVE:
        return "updated or retracted"
    if target.status is Status.SUPERSEDED and kind is not ProposalKind.RETRACTION:
        return "replaced"
    basis = proposal_rows.basis(change.db, asking.id, target_id)
    holds = basis in (None, proposal_rows.ANY_BASIS, proposal_rows.basis_of(kind, target))
    return None if holds else "edited"


def _carry_out(change: Change, asked: Memory, kind: ProposalKind, target: Memory) -> None:
    """Retire or edit a target, as an approved retraction or edit asks."""
    if kind is ProposalKind.RETRACTION and target.status is Status.ACTIVE:
        edit_and_retire.mark_stale(change, target)
    if kind is not ProposalKind.EDIT:
        return
    edited = replace(Aspect.CONTENT.onto(target, asked), said=asked.said or target.said)
    if edited != target:
        edit_and_retire.require_unflagged(asked)
        changed = edit_and_retire.changed_fields(target, edited)
        edited = edit_and_retire.with_person_as_reviewer(change, edited)
        target = write_path.apply(change, Action.EDITED, edited, other=asked.id, detail=changed)
    if asked.tier is Tier.LOCKED:
        edit_and_retire.lock(change, target)


def _activate(change: Change, memory: Memory, replaced: list[Memory]) -> Memory:
    """Put an approved memory into use, or merge it into an exact copy that is in use."""
    # Two proposals can become exact copies while they wait, by an edit or a change of scope.
    can_merge = memory.tier is not Tier.LOCKED and memory.valid is None
    for copy in exact_copies(change, memory, View(project=memory.project_id)):
        if can_merge and copy.expires_at is None and copy not in replaced:
            if copy.lacks_triggers_of(memory):
                if copy.is_locked or copy.project != memory.project or memory.expires_at:
                    continue
                joined = edit_and_retire.with_person_as_reviewer(change, copy.joined_with(memory))
                write_path.apply(change, Action.EDITED, joined, other=memory.id)
            merged = replace(
                memory, status=Status.SUPERSEDED, superseded_by=copy.id, duplicate_of=copy.id
            )
            return write_path.apply(
                change, Action.APPROVED, merged, other=copy.id, detail="an exact copy"
            )
    if memory.expires_at and memory.expires_at <= change.now:
        # Its time ran out in the queue, where nobody could recall it.
        life = memory.expires_at - memory.created_at
        memory = replace(memory, expires_at=change.now + life)
    return write_path.apply(change, Action.APPROVED, replace(memory, status=Status.ACTIVE))


def select_by_source(desk: Desk, filters: Filters) -> Selection:
    """Select the waiting proposals of a source, typed as it is shown or as a path to its file."""
    typed = (filters.source or "").encode(errors="replace").decode()
    if not typed:
        return Selection((), 0)
    path = Path(desk.folder or "", os.path.expanduser(typed))  # noqa: PTH111
    spellings = [typed]
    if os.path.exists(path):  # noqa: PTH110
        spellings = [file_label(path, desk.folder), file_label(path, None), typed]
    with desk.database.read() as db:
        project = desk.project_id(db)
        for spelling in spellings:
            narrowed = replace(filters, source=desk.guard.label(spelling, limits.LABEL_BYTES))
            selection = select_waiting(db, narrowed, project)
            if selection.rows:
                return selection
    return Selection((), 0)


def select_waiting(db: Connection, filters: Filters, project: str | None) -> Selection:
    """Select what waits from the filters' source, or with none, the plain reminders.

    Every repository has its own CLAUDE.md, so a relative source reaches only the given project.
    """
    is_a_full_path = (filters.source or "").startswith(("/", "~"))
    view = View(
        statuses=PENDING,
        project=project,
        all_projects=is_a_full_path,
        all_scratch=True,
        filters=filters,
    )
    select = visibility.rows if filters.source else proposal_rows.reminders
    return Selection(tuple(select(db, view)), audit.position(db).change)


def decide_all(
    desk: Desk,
    actor: Actor,
    selection: Selection,
    apply: Callable[[Change, Memory], object],
    progress: Progress,
) -> Decided:
    """Apply a decision to each selected proposal. One that cannot be decided holds up no other."""

    def decide(change: Change, row: int) -> None:
        (memory,) = memory_rows.at_rows(change.db, [row])
        if memory.change > selection.as_of:
            raise ChangedMeanwhile(f"{memory.short_id} is new, or has just changed. Look at it.")
        try:
            apply(change, memory)
        except (NotAllowed, Refused) as error:
            named = memory.short_id in str(error)
            raise NotAllowed(str(error) if named else f"{memory.short_id}: {error}") from None

    return _in_batches(desk, actor, selection.rows, decide, progress)


def undo_all(desk: Desk, actor: Actor, decided: Decided, progress: Progress) -> Decided:
    """Undo what `decide_all` did, last first."""
    return _in_batches(desk, actor, decided.steps[::-1], edit_and_retire.undo, progress)


def _in_batches(
    desk: Desk,
    actor: Actor,
    items: Sequence[_Item],
    act: Callable[[Change, _Item], None],
    progress: Progress,
) -> Decided:
    """Act on each item, many to a transaction, and collect the refusals."""
    steps, left = [], []
    for start in range(0, len(items), limits.BATCH):
        progress("Deciding", start, len(items))
        with desk.change(actor) as whole:
            for item in items[start : start + limits.BATCH]:
                try:
                    with whole.part() as change:
                        act(change, item)
                    steps.append(tuple(change.touched.values()))
                except (NotAllowed, Refused) as error:
                    left.append(str(error))
    return Decided(len(steps), tuple(left), tuple(steps))


def find_near_copies(desk: Desk, queue: Sequence[int]) -> dict[int, tuple[int, ...]]:
    """For each row near the head of the queue, the rows that its decision would settle too.

    They are found by their words alone, so that the queue's order waits for no model.
    """
    with desk.database.read() as db:
        head = memory_rows.at_rows(db, queue[:_MOST_GROUPED])
        plain = [memory for memory in head if _can_be_grouped(db, memory)]
    # Each proposal joins the first group in which it is a near-copy of all.
    groups = [[memory] for memory in plain]
    for earlier, later in alike_pairs([_scoped_stems(memory) for memory in plain]):
        group, memory = groups[earlier], plain[later]
        can_join = len(groups[later]) == 1 and len(group) < _LARGEST_GROUP
        if can_join and all(are_near_copies(member, memory) for member in group):
            group.append(memory)
            groups[later] = group
    return {
        memory.row: tuple(member.row for member in group if member is not memory)
        for memory, group in zip(plain, groups, strict=True)
        if len(group) > 1
    }


def approve_over_copies(change: Change, chosen: Memory, copies: Sequence[Memory]) -> Memory:
    """Approve one wording. The others are retired in its favour, and are never recalled."""
    for copy in copies:
        is_plain = _can_be_grouped(change.db, copy)
        if not (is_plain and copy.project == chosen.project and are_near_copies(chosen, copy)):
            raise NotAllowed(f"{copy.short_id} is no copy of {chosen.short_id}. Decide it alone.")
    approved = approve(change, chosen)
    in_use = memory_rows.get(change.db, approved.superseded_by or approved.id)
    for copy in copies:
        settled = approve(change, copy)
        if settled.status is Status.ACTIVE:
            edit_and_retire.supersede(change, settled, in_use)
    return approved


def _can_be_grouped(db: Connection, memory: Memory) -> bool:
    """Tell whether a proposal may be decided along with its near-copies.

    An import answers to its file, a fact has dates, and a doubt, a denial or a correction needs a
    look of its own.
    """
    return (
        not (memory.source or memory.valid or memory.expires_at or memory.promoted_from)
        and not (memory.doubted or memory.exposed or memory.flagged or memory.denies)
        and memory.type is not MemoryType.HANDOFF
        and len(memory.text) <= _LONGEST_GROUPED_TEXT
        and proposal_rows.get(db, memory.id) is None
    )


def _scoped_stems(memory: Memory) -> frozenset[str]:
    """A memory's stems, marked so that it shares none with one that applies elsewhere."""
    reach = hash((memory.project, memory.tier, *memory.all_triggers.values()))
    return frozenset(f"{stem} {reach}" for stem in stems(memory.text))
