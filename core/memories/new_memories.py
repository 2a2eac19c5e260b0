"""How a new memory enters the store: the guard, exact copies, tombstones, then the review gate.

A text that is only similar is never a copy.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from memdesk.core import model
from memdesk.core.desk import Change, Desk
from memdesk.core.display import agent_text
from memdesk.core.errors import Find, InvalidInput, NeedsPerson, NotAllowed, Refused
from memdesk.core.memories import edit_and_retire, write_path
from memdesk.core.memories.write_path import Declined
from memdesk.core.model import (
    ACTIVE,
    AUTOMATIC_REVIEWER,
    PENDING,
    RETIRED,
    Actor,
    Draft,
    Interval,
    Memory,
    MemoryType,
    Outcome,
    Statement,
    Status,
    Tier,
    Written,
)
from memdesk.core.model.activity import Action
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.model.triggers import SINGLE_CHECKS
from memdesk.core.secrets import guard, report
from memdesk.core.secrets.guard import Screening
from memdesk.core.store import memory_rows, meta, proposal_rows, session_rows
from memdesk.core.store.visibility import View
from memdesk.core.text import limits, rule_wording
from memdesk.core.text.similarity import text_hash

_LATELY_SHOWN = 100
_SCOPE = attrgetter("project", "valid", "commands", "stops", *SINGLE_CHECKS)
_ORIGIN = attrgetter("author", "type", "tags", "status", "workplace")


def remember(desk: Desk, actor: Actor, draft: Draft, harmless: Sequence[int] = ()) -> Written:
    """Store a draft as a new memory: in use if it is a person's or scratch, or else proposed."""
    memory = from_draft(desk, actor, draft)
    return write(desk, actor, memory, keeps_scope=draft.is_global, harmless=harmless)


def write(
    desk: Desk,
    actor: Actor,
    memory: Memory,
    *,
    keeps_scope: bool = False,
    harmless: Sequence[int] = (),
    proposal: Proposal | None = None,
    then: Callable[[Change, Memory], None] | None = None,
    wait: bool = True,
) -> Written:
    """Screen and store one memory, in this folder's project unless it `keeps_scope`.

    `then` runs in the same transaction, unless the memory is declined.
    """
    with desk.database.read() as db:
        screening = desk.guard.screen(db, guard.fields_of(memory), doubts=True)
    with desk.change(actor, wait=wait) as change:
        home = desk.record_current_project(change)
        if not keeps_scope:
            memory = replace(memory, project=home)
        written = add(change, memory, screening, harmless=harmless, proposal=proposal)
        if then and written.outcome is not Outcome.DECLINED:
            then(change, written.memory)
            stored = memory_rows.get(change.db, written.memory.id)
            written = replace(written, memory=stored)
        return replace(written, memory=desk.memories.masked(change.db, written.memory))


def from_draft(desk: Desk, actor: Actor, draft: Draft) -> Memory:
    """Check a draft and make a memory of it, without storing it.

    The status follows from who is writing, and from nothing that they say.
    """
    if draft.tier is Tier.LOCKED and not actor.is_person:
        raise NeedsPerson("Only a person can lock a memory. Propose it with the durable tier.")
    if draft.tier is Tier.LOCKED and draft.ttl:
        raise InvalidInput("A locked memory never expires. Leave out the time to live.")
    if agent_text.holds_frame(draft.text):
        raise InvalidInput(
            "The text holds memories as memdesk handed them over, and those are stored already. "
            f"Leave out all from {agent_text.BEGINNING} to {agent_text.END}."
        )
    now = desk.clock()
    memory = Memory(
        id=desk.new_id(),
        text=limits.check_text(draft.text),
        tags=limits.check_tags(draft.tags),
        type=draft.type,
        tier=draft.tier,
        status=Status.ACTIVE if actor.is_person or draft.tier.is_scratch else Status.PENDING,
        project=None,
        author=actor,
        created_at=now,
        expires_at=desk.expiry(draft.tier, draft.ttl, now),
        confidence=limits.check_confidence(draft.confidence),
        said=draft.said,
    )
    memory = memory.with_triggers(draft.triggers)
    if memory.denies and draft.tier.is_scratch and not actor.is_person:
        raise NeedsPerson("Only an approved rule can deny. Propose it with the durable tier.")
    return memory


def add(
    change: Change,
    memory: Memory,
    screening: Screening | None = None,
    *,
    harmless: Sequence[int] = (),
    proposal: Proposal | None = None,
) -> Written:
    """Store a new memory, unless the store has it already or a person has turned it down."""
    admitted = write_path.admit(change, memory, screening, harmless)
    memory, finds = admitted.memory, admitted.finds
    is_imported = memory.source is not None
    if is_imported and memory.source_hash is None:
        memory = replace(memory, source_hash=text_hash(memory.text).hex())
    copies = exact_copies(change, memory)
    sufficient = (copy for copy in copies if makes_redundant(change, copy, memory, proposal))
    saved_back = None if is_imported or proposal else memory_saved_back(change, memory)
    if copy := next(sufficient, saved_back):
        if proposal and memory.status is Status.PENDING:
            copy = _attach_proposal(change, copy, proposal)
        said = model.newest_quotes(copy.said + memory.said)
        if copy.status is Status.PENDING and said != copy.said:  # The person has said it again.
            repeated = replace(copy, said=said)
            copy = write_path.apply(change, Action.PROPOSED, repeated, detail="more quotes")
        if memory.tier.is_scratch and not copy.flagged:
            report.record_flags(change, copy, finds)
        return _merge_into_copy(change, copy, memory, finds)
    for earlier in reversed(copies):
        if earlier.tier.is_scratch and not memory.tier.is_scratch:
            memory = replace(memory, promoted_from=earlier.id)
        elif proposal != Proposal(ProposalKind.EDIT, earlier.id):
            memory = replace(memory, duplicate_of=earlier.id)

    is_waiting = memory.status is Status.PENDING
    if is_imported:
        action = Action.IMPORTED
    elif is_waiting:
        action = Action.PROPOSED
        _require_room(change)
    else:
        action = Action.REMEMBERED
    try:
        memory = write_path.apply(change, action, replace(admitted, memory=memory))
    except Declined as no:
        if not is_imported:  # A file says the same each time that it is read.
            change.log(Action.DECLINED, no.refused.id)
        return Written(Outcome.DECLINED, no.refused)
    if proposal and is_waiting:
        proposal_rows.put(change.db, memory.id, proposal)
    if action is Action.PROPOSED and proposal is None and _needs_no_review(change, memory):
        approved = replace(
            memory, status=Status.ACTIVE, reviewed_by=AUTOMATIC_REVIEWER, reviewed_at=change.now
        )
        memory = write_path.apply(change, Action.AUTO_APPROVED, approved)
    outcome = Outcome.QUEUED if memory.status is Status.PENDING else Outcome.SAVED
    return Written(outcome, memory, finds)


def replacement_from_draft(desk: Desk, actor: Actor, old: Memory, draft: Draft) -> Memory:
    """Make the memory that is to replace `old`. A fact's is a fact too, if it is worded as one."""
    statement = Statement.read(draft.text)
    if not (old.valid and statement):
        return replace(from_draft(desk, actor, draft), context=old.context)
    fact = Draft(text=statement.text, type=MemoryType.FACT, tags=draft.tags)
    new = from_draft(desk, actor, fact).with_triggers(draft.triggers)
    return replace(new, valid=old.valid if new.text == old.text else Interval(new.created_at))


def write_replacement(
    change: Change, old: Memory, new: Memory, is_global: bool, harmless: Sequence[int]
) -> tuple[Memory, Memory]:
    """Store `new` in the place of `old`, and return both as they then stand."""
    home = old.project or change.desk.record_current_project(change)
    new = replace(new, project=None if is_global else home)
    new = model.inherited(new, old) if new.valid else new
    is_same = (new.text, new.valid, new.project) == (old.text, old.valid, old.project)
    if is_same and new.triggers == old.triggers:
        raise NotAllowed(f"That is what {old.short_id} already says. Change something.")
    asked = Proposal(ProposalKind.REPLACEMENT, old.id)
    new = add(change, new, harmless=harmless, proposal=asked).memory
    return edit_and_retire.supersede(change, old, new), new


def _needs_no_review(change: Change, memory: Memory) -> bool:
    """Tell whether automatic approval is on and covers it: no fact, handoff, check or retry."""
    is_plain = not (memory.valid or memory.promoted_from or memory.tier.is_scratch or memory.denies)
    if not is_plain or memory.doubted or not meta.get(change.db, meta.Key.AUTO_APPROVE):
        return False
    home = memory.project or change.desk.project(change.db)
    return not any(
        copy.status in RETIRED or copy.flagged or copy.triggers != memory.triggers
        for copy in with_same_words(change, replace(memory, project=home))
    )


def _require_room(change: Change) -> None:
    """Refuse a proposal from a session that has too many waiting."""
    waiting = proposal_rows.count_waiting(change.db, change.actor.session)
    if waiting >= limits.WAITING_PER_SESSION:
        raise Refused(
            f"This session already has {waiting:,} proposals waiting, which is the limit. "
            "Propose nothing more until a person has reviewed some. Scratch is still accepted."
        )


def _attach_proposal(change: Change, copy: Memory, proposal: Proposal) -> Memory:
    """Give a waiting text the evidence for promoting it. No other request is ever added to one."""
    if copy.status is Status.PENDING and proposal.kind is ProposalKind.PROMOTION:
        if proposal_rows.get(change.db, copy.id) == proposal:
            return copy
        proposal_rows.put(change.db, copy.id, proposal)
        promoted = replace(copy, promoted_from=proposal.target)
        return write_path.apply(change, Action.PROPOSED, promoted, detail=proposal.kind)
    if copy.status is Status.ACTIVE and proposal.kind is ProposalKind.REPLACEMENT:
        raise NotAllowed(
            f"That text is already stored, as {copy.short_id}. Dispute the old memory instead."
        )
    return copy


def _names_a_type(new: Memory, copy: Memory) -> bool:
    """Tell whether the new write's type replaces its copy's. An import's may be a guess."""
    return new.type is not MemoryType.NOTE and (not new.source or copy.type is MemoryType.NOTE)


def _merge_into_copy(change: Change, copy: Memory, new: Memory, finds: tuple[Find, ...]) -> Written:
    """Answer a write with its stored copy. A person's approves that, and adds what it asked for."""
    is_settled = copy.tier is Tier.LOCKED and not copy.lacks_triggers_of(new)
    if not change.actor.is_person or new.status is Status.PENDING or is_settled:
        return Written(Outcome.DUPLICATE, copy, finds)
    if copy.status is Status.PENDING:
        # They have not seen the copy, so of all that it says only the text is approved.
        own = ("tags", "type", "tier", "context", "confidence", "expires_at", "status", "when")
        approved = replace(copy, **{name: getattr(new, name) for name in own})
        approved = edit_and_retire.with_reviewer(change, approved)
        return Written(Outcome.SAVED, write_path.apply(change, Action.APPROVED, approved), finds)
    merged = copy if new.source else edit_and_retire.with_person_as_reviewer(change, copy)
    merged = replace(
        merged.joined_with(new),
        tags=limits.check_tags(copy.tags + new.tags),
        type=new.type if _names_a_type(new, copy) else copy.type,
    )
    # A copy is never made to expire sooner, but it takes a longer life or a lock.
    if copy.expires_at and (new.expires_at is None or new.expires_at > copy.expires_at):
        merged = replace(merged, expires_at=new.expires_at)
    if new.tier is Tier.LOCKED:
        merged = replace(merged, tier=Tier.LOCKED)
    if merged != copy:
        action = Action.LOCKED if merged.tier is Tier.LOCKED else Action.EDITED
        copy = write_path.apply(change, action, merged)
    return Written(Outcome.DUPLICATE, copy, finds)


def is_same_text(one: Memory, other: Memory) -> bool:
    """Tell whether two memories have the very same words, under headings that may be the same."""
    if one.source and one.source == other.source:
        return (one.text, one.context) == (other.text, other.context)
    return (
        one.text == other.text
        and rule_wording.may_be_same_headings(one.context, other.context)
        and rule_wording.forbids(one.context) == rule_wording.forbids(other.context)
    )


def exact_copies(change: Change, memory: Memory, view: View | None = None) -> list[Memory]:
    """The memories that say the same as this one and apply in the same places.

    The same words for other paths, with another check or only on request, are another rule.
    """
    found = with_same_words(change, memory, view)
    conditions = set(memory.paths), memory.is_on_request
    alike = [copy for copy in found if (set(copy.paths), copy.is_on_request) == conditions]
    return [copy for copy in alike if not copy.clashes_with(memory)]


def with_same_words(change: Change, memory: Memory, view: View | None = None) -> list[Memory]:
    """The other memories with the same text, newest first.

    By default it looks at all that the writer can see in the scope, in any status.
    """
    view = view or View(
        statuses=ACTIVE + PENDING + RETIRED,
        project=memory.project_id,
        session=change.actor.session,
        all_scratch=change.actor.is_person,
        all_times=True,
    )
    found = memory_rows.with_text(change.db, memory.text, view)
    return [copy for copy in found if copy.id != memory.id and is_same_text(copy, memory)]


def retired_import(change: Change, memory: Memory) -> Memory | None:
    """The copy of a memory that came from a file and was retired. No import may bring it back."""
    found = with_same_words(change, memory)
    copies = [
        it for it in found if set(it.paths) == set(memory.paths) or it.source == memory.source
    ]
    if any(copy.status in ACTIVE + PENDING for copy in copies):
        return None
    retired = (copy for copy in copies if copy.source and copy.status is not Status.REJECTED)
    return next((copy for copy in retired if not copy.is_withdrawn), None)


def makes_redundant(change: Change, copy: Memory, new: Memory, proposal: Proposal | None) -> bool:
    """Tell whether writing `new` would add nothing to its exact copy."""
    if copy.status not in ACTIVE + PENDING:
        return False
    if proposal and copy.id == proposal.target:
        return False
    # A person's write adds its triggers to its copy. Anybody else's has to be reviewed.
    is_for_good = change.actor.is_person and new.status is Status.ACTIVE and not new.expires_at
    if copy.lacks_triggers_of(new) and not (is_for_good and copy.project == new.project):
        return False
    is_within_dates = new.valid and copy.valid and not new.valid.without(copy.valid)
    if (new.valid or copy.valid) and not is_within_dates:
        return False
    if proposal and copy.status is Status.PENDING and new.status is Status.PENDING:
        # What a waiting proposal does must not change after a person may have read it.
        asked = proposal_rows.get(change.db, copy.id)
        if asked is None:
            return proposal.kind is ProposalKind.PROMOTION
        return (asked.kind, asked.target, copy.valid) == (proposal.kind, proposal.target, new.valid)
    if _is_progress_note(new) and new.source is None:
        # What counts in these is being the latest: the session's, or for a handoff, the project's.
        if new.type is MemoryType.HANDOFF and new.status is Status.PENDING:
            return False
        return _ORIGIN(copy) == _ORIGIN(new)
    if copy.status is Status.PENDING and new.status is Status.ACTIVE:
        # Scratch is for recalling now. A person's write approves its copy, so that must ask for
        # nothing more than they did.
        is_plain = change.actor.is_person and not proposal_rows.get(change.db, copy.id)
        return is_plain and _SCOPE(copy) == _SCOPE(new)
    if not copy.tier.is_scratch:
        return True
    return new.tier.is_scratch and (not copy.is_private or new.is_private)


def memory_saved_back(change: Change, new: Memory) -> Memory | None:
    """The memory that an agent is saving back, as it was shown and not as it is stored."""
    session = change.actor.session
    if session is None or new.valid or _is_progress_note(new):
        return None
    rows = agent_text.originals_of(
        new.text, session_rows.texts_shown_in(change.db, session, _LATELY_SHOWN)
    )
    if not rows:
        return None
    for shown in memory_rows.at_rows(change.db, rows):
        outlasts = new.tier.is_scratch or not shown.tier.is_scratch
        reaches = shown.project in (None, new.project)
        is_new = shown.lacks_triggers_of(new) or new.paths not in ((), shown.paths)
        if shown.status is Status.ACTIVE and outlasts and reaches and not is_new:
            return shown
    return None


def _is_progress_note(memory: Memory) -> bool:
    return memory.tier.is_scratch and memory.type in (MemoryType.HANDOFF, MemoryType.TASK_STATE)
