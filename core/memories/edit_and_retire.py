"""The changes that a person can make to a memory, each with its checks.

Every function takes the memory as it now stands in the open transaction.
"""

from collections.abc import Sequence
from dataclasses import replace

from memdesk.core.desk import Change
from memdesk.core.errors import ChangedMeanwhile, InvalidInput, NotAllowed, Refused
from memdesk.core.memories import permissions, write_path
from memdesk.core.memories.write_path import Admitted
from memdesk.core.model import (
    AUTOMATIC_REVIEWER,
    FOR_GOOD,
    Edit,
    Memory,
    MemoryType,
    Statement,
    Status,
    Tier,
)
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Steps
from memdesk.core.model.triggers import TRIGGERS
from memdesk.core.secrets import guard
from memdesk.core.store import audit, memory_rows, proposal_rows, run_rows
from memdesk.core.text import limits
from memdesk.core.text.times import ago

_EDITABLE = ("text", "context", "tags", "type", "tier", "project", "expires_at", *TRIGGERS)


def edit(change: Change, memory: Memory, wanted: Edit, harmless: Sequence[int] = ()) -> Memory:
    """Apply an edit to a memory. An edit that changes nothing is not recorded."""
    permissions.require(change.actor, Action.EDITED, memory)
    edited = replace(
        memory.with_triggers(wanted.triggers),
        text=memory.text if wanted.text is None else limits.check_text(wanted.text),
        tags=memory.tags if wanted.tags is None else limits.check_tags(wanted.tags),
        type=wanted.type or memory.type,
        context=memory.context if wanted.context is None else wanted.context or None,
    )
    if wanted.is_global is not None and wanted.is_global != (memory.project is None):
        project = None if wanted.is_global else change.desk.record_current_project(change)
        if project is None and not wanted.is_global:
            raise NotAllowed("This folder is in no project. Run memdesk inside the repository.")
        edited = replace(edited, project=project)
    edited = _with_tier(change, edited, wanted)
    if edited == memory:
        return memory
    if memory.valid:
        edited = _checked_fact(memory, edited)

    if edited.is_locked or edited.text != memory.text or edited.denies:
        edited = with_person_as_reviewer(change, edited)

    wanted_now: Memory | Admitted = edited
    is_reworded = (edited.text, edited.tags) != (memory.text, memory.tags)
    if harmless or is_reworded or edited.triggers != memory.triggers:
        wanted_now = write_path.admit(change, edited, harmless=harmless)
    else:
        write_path.require_clean(change, memory)
    action = Action.LOCKED if edited.is_locked else Action.EDITED
    if edited.text != memory.text:
        proposal_rows.pin_bases(change.db, memory)
    return write_path.apply(change, action, wanted_now, detail=changed_fields(memory, edited))


def changed_fields(old: Memory, new: Memory) -> str:
    """Name what an edit changes, for the log."""
    changed = [name for name in _EDITABLE if getattr(old, name) != getattr(new, name)]
    return ", ".join(changed).replace("context", "heading")


def lock(change: Change, memory: Memory) -> Memory:
    """Lock a memory in use, so that nothing changes it until it is unlocked."""
    if memory.is_locked:
        return memory
    permissions.require(change.actor, Action.LOCKED, memory)
    return edit(change, memory, Edit(tier=Tier.LOCKED))


def unlock(change: Change, memory: Memory) -> Memory:
    """Make a locked memory durable again."""
    if not memory.is_locked:
        raise NotAllowed(f"{memory.short_id} is not locked, so there is nothing to do.")
    return write_path.apply(change, Action.UNLOCKED, replace(memory, tier=Tier.DURABLE))


def mark_stale(change: Change, memory: Memory) -> Memory:
    """Retire a memory as no longer true."""
    return write_path.apply(change, Action.MARKED_STALE, replace(memory, status=Status.STALE))


def expire(change: Change, memory: Memory) -> Memory:
    """End a memory's life now."""
    expired = replace(memory, status=Status.EXPIRED, expires_at=change.now)
    return write_path.apply(change, Action.EXPIRED, expired)


def supersede(change: Change, old: Memory, new: Memory) -> Memory:
    """Retire `old` in favour of `new`, if that holds as widely and is kept as long."""
    if old.id == new.id:
        raise NotAllowed("A memory cannot replace itself. Give the replacement another text.")
    permissions.require(change.actor, Action.SUPERSEDED, old)
    # A replacement is always active, so a chain of them can never close into a loop.
    permissions.require_status(new, "a replacement", Status.ACTIVE)
    if new.project not in (None, old.project):
        raise NotAllowed(
            f"The replacement is only for {new.scope}, and {old.short_id} is "
            f"{'for ' if old.project else ''}{old.scope}. "
            "Make the replacement global, or mark the old one stale."
        )
    if new.tier.is_scratch and not old.tier.is_scratch:
        raise NotAllowed(
            f"The replacement is scratch and will expire, while {old.short_id} is kept for good. "
            "Make the replacement durable first."
        )
    # A fact's new value says nothing about the times outside its own interval.
    if old.valid and new.valid and old.status is Status.ACTIVE and old.text != new.text:
        write_path.require_clean(change, old)
        for rest in old.valid.without(new.valid):
            remainder = replace(old, id=change.desk.new_id(), valid=rest, duplicate_of=old.id)
            write_path.apply(change, Action.REMEMBERED, remainder)
    return mark_superseded(change, old, new)


def mark_superseded(
    change: Change, old: Memory, new: Memory, action: Action = Action.SUPERSEDED
) -> Memory:
    """Record that `new` has replaced `old`, without the checks of `supersede`."""
    # A better lesson answers the same failures.
    run_rows.link_lesson(change.db, new.id, run_rows.lesson_evidence(change.db, old.id))
    retired = replace(old, status=Status.SUPERSEDED, superseded_by=new.id)
    return write_path.apply(change, action, retired, other=new.id)


def restore(change: Change, memory: Memory) -> Memory:
    """Bring a retired memory back: into use if it ever was, and otherwise to the queue."""
    if memory.valid and memory.status is Status.SUPERSEDED:
        raise NotAllowed(f"{memory.short_id} is an earlier version of a fact. Update the fact.")
    was_never_in_use = not (memory.author.is_person or memory.reviewed_by or memory.tier.is_scratch)
    if memory.status is Status.REJECTED or was_never_in_use or memory.is_withdrawn:
        restored = replace(
            memory, status=Status.PENDING, reviewed_by=None, reviewed_at=None, review_reason=None
        )
    else:
        restored = replace(memory, status=Status.ACTIVE, superseded_by=None)
        if memory.expires_at and memory.expires_at <= change.now:
            restored = replace(
                restored, expires_at=change.desk.expiry(memory.tier, None, change.now)
            )
    return write_path.apply(change, Action.RESTORED, restored)


def undo(change: Change, steps: Steps) -> None:
    """Take back a decision, unless anything has happened to one of its memories since."""
    for before, after in steps:
        current = memory_rows.get(change.db, after.id)
        # An erasure reaches earlier texts too, and undo must not bring back what it took out.
        texts = memory_rows.all_texts(change.db, after)
        if current != replace(after, place=current.place) or before.text not in texts:
            what = describe_last_change(change, current)
            raise ChangedMeanwhile(f"{what}, so it was not undone.")
        reverted = replace(before, place=current.place)
        # The store keeps no earlier tags or triggers, so an erasure could not look through those.
        returning = guard.fields_of(replace(reverted, text=after.text)).values()
        is_all_stored = set(returning) <= set(guard.fields_of(current).values())
        if not is_all_stored and audit.has_erasure_since(change.db, after.change):
            raise ChangedMeanwhile("A value has been erased since, and undo could bring it back.")
        write_path.apply(change, Action.UNDONE, reverted, detail=f"{before.status} again")


def _with_tier(change: Change, memory: Memory, wanted: Edit) -> Memory:
    """The memory with the tier and the time to live that an edit asks for."""
    tier = wanted.tier or memory.tier
    if tier is Tier.LOCKED and wanted.ttl:
        raise InvalidInput("A locked memory never expires. Leave out the time to live.")
    if tier is memory.tier and not wanted.ttl:
        return memory
    if memory.tier.is_scratch and not tier.is_scratch:
        require_unflagged(memory)
        if memory.status is Status.ACTIVE and not memory.author.is_person:
            memory = with_reviewer(change, memory)
    if wanted.ttl == FOR_GOOD:
        if tier.is_scratch:
            raise InvalidInput("Scratch always expires. Make it durable to keep it.")
        return replace(memory, tier=tier, expires_at=None)
    return replace(memory, tier=tier, expires_at=change.desk.expiry(tier, wanted.ttl, change.now))


def _checked_fact(memory: Memory, edited: Memory) -> Memory:
    """Refuse an edit that a fact cannot take, and put a new text into the form of a fact."""
    if edited.type is not MemoryType.FACT or edited.expires_at:
        raise NotAllowed("A fact keeps its type and does not expire. Give it an end date instead.")
    if edited.text == memory.text:
        return edited
    if memory.status is not Status.PENDING:
        raise NotAllowed(
            "An edit would rewrite what was believed. Update the fact instead: in the Facts pane, "
            f"or with memdesk fact update {memory.short_id} VALUE"
        )
    return replace(edited, text=Statement.require(edited.text).text)


def with_reviewer(change: Change, memory: Memory) -> Memory:
    """The memory, marked as reviewed by the change's actor."""
    return replace(memory, reviewed_by=change.actor.name, reviewed_at=change.now)


def with_person_as_reviewer(change: Change, memory: Memory) -> Memory:
    """The memory, with the actor as its reviewer if it was approved automatically.

    Whoever words or locks such a memory, or edits it so that it denies, now stands behind it.
    """
    return with_reviewer(change, memory) if memory.reviewed_by == AUTOMATIC_REVIEWER else memory


def require_unflagged(memory: Memory) -> None:
    """Refuse to keep scratch in which the guard has masked a secret, until a person has looked."""
    if memory.flagged:
        raise Refused(
            f"{memory.short_id} had a secret masked in it, so it cannot be kept for good yet. "
            "Read it, then clear its flag in the secret report: memdesk scan"
        )


def require_unchanged(change: Change, seen: Memory) -> Memory:
    """Load a memory again, and raise ChangedMeanwhile if it has changed since it was seen."""
    current = memory_rows.get(change.db, seen.id)
    if current.change != seen.change:
        raise ChangedMeanwhile(f"{describe_last_change(change, current)}. Nothing was changed.")
    return current


def describe_last_change(change: Change, memory: Memory) -> str:
    """Say who last changed a memory, how and when."""
    event = audit.get_event(change.db, memory.change)
    when = ago(event.at, change.now)
    return f"{memory.short_id} was {event.action.words} by {event.actor.name} {when}"
