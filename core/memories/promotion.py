"""Proposes that scratch be kept, with advice on whether it deserves that. A person decides."""

from dataclasses import dataclass, replace

from memdesk.core.desk import Desk
from memdesk.core.display import count
from memdesk.core.errors import NotAllowed
from memdesk.core.memories import edit_and_retire, new_memories
from memdesk.core.memories.related import nearest
from memdesk.core.model import SHORT_ID, Actor, Memory, MemoryType, Status, Tier, Written
from memdesk.core.model.activity import Usage
from memdesk.core.model.review import Advice, Duplicate, Proposal, ProposalKind, Relation
from memdesk.core.store import memory_rows, proposal_rows, session_rows
from memdesk.core.store.visibility import View
from memdesk.core.text import rule_wording
from memdesk.core.text.similarity import folded_hash

_SHORT_LIVED = (MemoryType.TASK_STATE, MemoryType.HANDOFF)
_BASE_CONFIDENCE = {MemoryType.TASK_STATE: 0.45, MemoryType.HANDOFF: 0.45, MemoryType.NOTE: 0.55}
"""For the types that must prove useful. Any other is worth keeping as it is."""
# What a plain note needs to be worth keeping.
_PROVEN_CONFIDENCE = 0.7
_PROVEN_RECALLS = 2
_DUPLICATE = 0.92
# Scratch is proposed unasked after so many recalls, by so many different queries.
_UNASKED_RECALLS = 3
_UNASKED_QUERIES = 2


@dataclass(frozen=True)
class Promotion:
    written: Written
    advice: Advice


def promote(desk: Desk, actor: Actor, scratch: Memory, *, wait: bool = True) -> Promotion:
    """Propose a durable copy of some scratch. Asking again brings the evidence up to date."""
    if not scratch.tier.is_scratch or scratch.status is not Status.ACTIVE:
        state = scratch.tier if scratch.status is Status.ACTIVE else scratch.status
        raise NotAllowed(f"{scratch.short_id} is {state}. Only scratch in use can be promoted.")
    edit_and_retire.require_unflagged(scratch)
    duplicates = tuple(
        Duplicate(each.memory.id, round(each.similarity, 2), each.relation is Relation.CONFLICT)
        for each in nearest(desk, scratch, View(project=scratch.project_id, all_times=True))
        if each.is_close and not each.memory.tier.is_scratch
    )
    with desk.database.read() as db:
        advice = advise(scratch, session_rows.recall_counts(db, scratch.id), duplicates)
    memory = replace(
        scratch,
        id=desk.new_id(),
        type=advice.type,
        tier=advice.tier,
        status=Status.PENDING,
        author=scratch.author if actor.is_person else actor,
        created_at=desk.clock(),
        expires_at=None,
        confidence=advice.confidence,
        source=None,
        source_hash=None,
        place=None,
        promoted_from=scratch.id,
        reviewed_by=None,
        reviewed_at=None,
    )
    proposal = Proposal(ProposalKind.PROMOTION, scratch.id, advice)
    written = new_memories.write(
        desk, actor, memory, keeps_scope=True, proposal=proposal, wait=wait
    )
    return Promotion(written, advice)


def should_be_proposed(desk: Desk, memory: Memory) -> bool:
    """Whether this is scratch that should be proposed unasked."""
    if not memory.tier.is_scratch or memory.flagged or memory.exposed:
        return False
    with desk.database.read() as db:
        if not keeps_being_recalled(memory, session_rows.recall_counts(db, memory.id)):
            return False
        is_rejected = any(
            memory_rows.tombstones_matching(db, folded_hash(memory.text), memory.project)
        )
        return not (is_rejected or proposal_rows.was_promoted(db, memory.id))


def keeps_being_recalled(scratch: Memory, usage: Usage) -> bool:
    """Tell whether scratch has been recalled often enough to be proposed unasked."""
    is_used = usage.recalls >= _UNASKED_RECALLS and usage.queries >= _UNASKED_QUERIES
    return is_used and scratch.type not in _SHORT_LIVED


def advise(scratch: Memory, usage: Usage, duplicates: tuple[Duplicate, ...]) -> Advice:
    """Advise on keeping scratch, and as which type. Each rule that counts leaves its reason."""
    kind, reasons = scratch.type, []
    is_open = kind in (MemoryType.NOTE, MemoryType.TASK_STATE)
    if is_open and (suggested := rule_wording.type_of_wording(scratch.text)):
        kind = suggested
        reasons.append(f"it is worded like a {kind.replace('_', ' ')}")

    base = _BASE_CONFIDENCE.get(kind, 0.75)
    gains = min(0.15, 0.03 * usage.recalls) + min(0.12, 0.04 * usage.queries)
    confidence = round(min(0.97, base + gains + 0.08 * min(1, usage.mean_relevance)), 2)
    if usage.recalls:
        queries = count(usage.queries, "query", "different queries")
        reasons.append(f"recalled {count(usage.recalls, 'time')} by {queries}")
    else:
        reasons.append("never recalled")

    # A text that differs in a number or a negation is a correction, however similar it is.
    same = [d for d in duplicates if d.similarity >= _DUPLICATE and not d.may_conflict]
    is_proven = confidence >= _PROVEN_CONFIDENCE and usage.recalls >= _PROVEN_RECALLS
    if same:
        should_write, verdict = False, f"{same[0].id[:SHORT_ID]} already says this"
    elif kind not in _BASE_CONFIDENCE:
        should_write, verdict = True, f"a {kind.replace('_', ' ')} is worth keeping"
    elif is_proven:
        should_write, verdict = True, "it has proved useful"
    else:
        should_write, verdict = False, "it has not proved useful yet"
    reasons.append(verdict)
    return Advice(kind, Tier.DURABLE, confidence, usage, should_write, tuple(reasons), duplicates)
