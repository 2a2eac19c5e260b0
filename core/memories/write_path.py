"""`apply`, the one function that changes a memory, so that no way in can miss a check."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from memdesk.core.desk import Change
from memdesk.core.errors import Find, NeedsPerson, Refused, SecretRefused
from memdesk.core.memories import permissions, rejections
from memdesk.core.model import Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Proposal, ProposalKind, ProposedChange
from memdesk.core.secrets import guard, report
from memdesk.core.secrets.guard import Screening
from memdesk.core.store import memory_rows, merge_rows, meta, proposal_rows

_ERASURES = (Action.PURGED, Action.SECRET_MASKED)
_EDITS = (Action.EDITED, Action.LOCKED, Action.UNDONE)


class Declined(Refused):
    """Raised for a text that a person has rejected or purged before."""

    def __init__(self, refused: Memory) -> None:
        super().__init__(f"That text was {refused.status} before, as {refused.short_id}.")
        self.refused = refused


@dataclass(frozen=True)
class Admitted:
    """A memory as the guard lets it be stored."""

    memory: Memory
    finds: tuple[Find, ...]
    """In scratch they are masked. In a kept memory they are doubts, and still there."""


def apply(
    change: Change,
    action: Action,
    wanted: Memory | Admitted,
    *,
    other: str | None = None,
    detail: str = "",
) -> Memory:
    """Store a memory as `change.actor` wants it, with its audit event and its version."""
    db = change.db
    after = wanted.memory if isinstance(wanted, Admitted) else wanted
    before = memory_rows.find(db, after.id)
    permissions.check(change.actor, action, before, after)
    if action is Action.AUTO_APPROVED and not meta.get(db, meta.Key.AUTO_APPROVE):
        raise NeedsPerson("Only a person can approve a memory, or switch automatic approval on.")

    if not isinstance(wanted, Admitted):
        wanted = _guard(change, action, before, after)
    after = wanted.memory
    is_offered = after.status is Status.PENDING or action is Action.IMPORTED
    is_new = before is None or action is Action.REINSTATED
    if is_new and is_offered and action is not Action.MERGED:
        here = change.desk.project(db) if after.project is None else None
        if refused := rejections.earlier_rejection(change, after, after.project or here):
            raise Declined(refused)

    if before and action is Action.CITED and replace(before, place=after.place) == after:
        number = before.change  # A line on top moves every passage, and its file logs that once.
    else:
        number = change.log(action, after.id, other, detail)
    # A merge brings its own past, and a move travels with its project.
    if before and action not in (Action.MERGED, Action.MOVED):
        merge_rows.advance_versions(db, before, after, action)
        if before.text != after.text and action not in _ERASURES:
            memory_rows.add_revision(db, after.id, before.text, change.now, change.actor.name)
    memory_rows.put(change, after, number, is_new=before is None)

    if after.status is Status.REJECTED:
        rejections.add_tombstone(change, after, after.text)
    elif before and before.status is Status.REJECTED and after.status is not Status.PURGED:
        memory_rows.remove_tombstone(db, after.id)
    if after.tier.is_scratch:
        report.record_flags(change, after, wanted.finds)
    has_doubts = wanted.finds and not after.tier.is_scratch
    if has_doubts or (before and (before.exposed or before.doubted or action in _ERASURES)):
        report.refresh(change, change.desk.guard, after.id)

    if before and action in _EDITS and before.triggers != after.triggers:
        _pass_on_triggers(change, before, after)
    if before and action is Action.SUPERSEDED and after.superseded_by:
        _pass_on_proposals(change, before, memory_rows.get(db, after.superseded_by))
    elif before and action is Action.UNDONE and before.superseded_by and not after.superseded_by:
        _pass_on_proposals(change, memory_rows.get(db, before.superseded_by), after)

    stored = memory_rows.get(db, after.id)
    # Only purge erases, so undoing a new memory retires it.
    first = before or replace(stored, status=Status.STALE)
    if after.id in change.touched:
        first, _ = change.touched[after.id]
    change.touched[after.id] = first, stored
    return stored


def admit(
    change: Change,
    memory: Memory,
    screening: Screening | None = None,
    harmless: Sequence[int] = (),
) -> Admitted:
    """Run the guard on a memory: mask the secrets of scratch, and refuse those of any other.

    It is for a caller that must know the result before it picks the change. A screening made
    earlier keeps the slow part outside the write lock.
    """
    fields = guard.fields_of(memory)
    if screening is None or not fields.items() <= screening.fields.items():
        screening = change.desk.guard.screen(change.db, fields, doubts=True)
    screening = guard.admit(change, screening, harmless, refuse=not memory.tier.is_scratch)
    if screening.kinds and memory.tier.is_scratch:
        memory = guard.with_fields(memory, screening.masked)
    return Admitted(memory, tuple(screening.finds))


def require_clean(change: Change, memory: Memory) -> None:
    """Raise SecretRefused if a stored memory holds a secret, which older rules may have let in."""
    if finds := change.desk.guard.screen(change.db, guard.fields_of(memory)).finds:
        raise SecretRefused(finds, stored_in=memory.id)


def _pass_on_triggers(change: Change, before: Memory, after: Memory) -> None:
    """Give a rule's new triggers to the rewordings from its files, so that they can be approved."""
    retriggered = replace(before, **after.all_triggers)
    for kind in (ProposalKind.EDIT, ProposalKind.REPLACEMENT):
        for waiting in proposal_rows.waiting_against(change.db, kind, before):
            if waiting.source and waiting.triggers == before.triggers:
                with change.part() as part:  # Undoing the edit passes the old ones on in turn.
                    apply(part, Action.EDITED, replace(waiting, **after.all_triggers))
                basis = proposal_rows.basis_of(kind, retriggered)
                proposal_rows.set_basis(change.db, waiting.id, basis)


def _pass_on_proposals(change: Change, old: Memory, new: Memory) -> None:
    """Have the triggers proposed for a rule follow it to a successor with the same words."""
    same = attrgetter("text", "tags", "project", "triggers")
    if same(old) != same(new):
        return
    for waiting in proposal_rows.waiting_against(change.db, ProposalKind.EDIT, old):
        if ProposedChange(ProposalKind.EDIT, old, None).is_of_triggers(waiting):
            with change.part() as part:
                apply(part, Action.EDITED, replace(waiting, context=new.context, type=new.type))
            proposal_rows.put(change.db, waiting.id, Proposal(ProposalKind.EDIT, new.id))


def _guard(change: Change, action: Action, before: Memory | None, after: Memory) -> Admitted:
    """Screen as much of a memory as this change makes necessary."""
    if action in _ERASURES:
        return Admitted(after, ())
    if action in (Action.APPROVED, Action.LOCKED) and before:
        require_clean(change, before)
    if before is None:
        return admit(change, after)
    # Only what is new is screened, or a memory that holds an old secret could never be retired.
    held = set(guard.fields_of(before).values())
    fresh = {name: text for name, text in guard.fields_of(after).items() if text not in held}
    if not change.desk.guard.screen(change.db, fresh, doubts=True).kinds:
        return Admitted(after, ())
    return admit(change, after)
