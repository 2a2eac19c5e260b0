"""Finds the memories that repeat or contradict a new one, for its reviewer and its writer."""

from collections.abc import Sequence
from contextlib import suppress

from memdesk.core.desk import Desk
from memdesk.core.display import one_line
from memdesk.core.memories import facts
from memdesk.core.memories.duplicates_and_conflicts import Comparison, compare
from memdesk.core.model import (
    ACTIVE,
    ALIAS,
    PENDING,
    RETIRED,
    Memory,
    Outcome,
    Statement,
    Status,
    Written,
    fold,
)
from memdesk.core.model.queries import Fact, Hit, Question
from memdesk.core.model.review import ProposalKind, Related, Relation
from memdesk.core.store import proposal_rows, visibility
from memdesk.core.store.visibility import View
from memdesk.core.text.similarity import likeness

SHOWN = 3
_CONSIDERED = 8
_CLOSE_IN_MEANING = 0.68
_ALIKE_IN_WORDS = 0.6
# Rewording a rejected text should not be a way to look new, so less likeness is enough.
_REJECTED_ALLOWANCE = 0.08


def related_to(desk: Desk, proposal: Memory) -> list[Related]:
    """The memories to show beside a proposal: the nearest in use, then close ones that are not.

    The two are looked for apart, so that a queue full of one subject hides no approved memory.
    """
    with desk.database.read() as db:
        asked = proposal_rows.get(db, proposal.id)
    if asked and asked.kind in (ProposalKind.RETRACTION, ProposalKind.GROUP):
        return []
    targets = asked.targets if asked else ()
    view = view_for(proposal)
    values = {it.memory.id: it for it in _other_values(desk, proposal, view)}
    in_use = [it for it in values.values() if it.memory.id not in targets]
    in_use += nearest(desk, proposal, view, [*targets, *values])
    others = nearest(
        desk, proposal, view_for(proposal, PENDING + RETIRED), targets, most=_CONSIDERED
    )
    close = sorted((each for each in others if each.is_close), key=lambda each: each.weight)
    return sorted(in_use[:SHOWN], key=lambda each: each.weight) + close[:SHOWN]


def replaceable(desk: Desk, proposal: Memory, query: str, limit: int) -> list[Memory]:
    """What a proposal could take the place of: the nearest to it, or what the query finds."""
    find = desk.engine.search if query.strip() else desk.engine.nearest
    hits = find(query.strip() or proposal.text, view_for(proposal), limit).hits
    return [hit.memory for hit in hits]


def view_for(proposal: Memory, statuses: tuple[Status, ...] = ACTIVE) -> View:
    """The view of the memories that a proposal could bear on."""
    # A global proposal reaches every project, so any project's memories may disagree with it.
    is_global = proposal.project is None
    return View(
        statuses=statuses, project=proposal.project_id, all_projects=is_global, all_times=True
    )


def nearest(
    desk: Desk,
    proposal: Memory,
    view: View,
    apart_from: Sequence[str] = (),
    *,
    most: int = SHOWN,
    is_quick: bool = False,
) -> list[Related]:
    """The memories of a view that are nearest to a proposal."""
    passed = {proposal.id, proposal.promoted_from, *apart_from}
    results = desk.engine.nearest(proposal.text, view, most + len(passed), is_quick=is_quick)
    hits = [hit for hit in results.hits if hit.memory.id not in passed][:most]
    return [_relate(proposal, hit) for hit in hits]


def notices_after(desk: Desk, written: Written) -> list[Related]:
    """The memories that a write repeats or contradicts, to tell its writer of.

    It compares by meaning only where an earlier search has loaded the model.
    """
    memory = written.memory
    if written.outcome not in (Outcome.SAVED, Outcome.QUEUED) or memory.tier.is_scratch:
        return []
    with suppress(Exception):  # The write is acknowledged, whatever becomes of this.
        return _notices(desk, memory)[:SHOWN]
    return []


def _other_values(desk: Desk, fact: Memory, view: View) -> list[Related]:
    """The believed facts with its subject, by any name, and its predicate, while it is true."""
    statement = Statement.read(fact.text)
    # An entity has many names, and a file's relations give one predicate many values.
    if not (fact.valid and statement) or fold(statement.predicate) == ALIAS or fact.source:
        return []
    question = Question(subject=statement.subject, predicate=statement.predicate)
    with desk.database.read() as db:
        found = facts.timeline(desk, db, view, question)
    return [
        _relate_values(each, statement.value)
        for each in found
        if each.was_believed
        and each.memory.id != fact.id
        and each.valid.without(fact.valid) != [each.valid]
    ]


def _relate_values(other: Fact, value: str) -> Related:
    """Say how a fact bears on a new value for the same subject, predicate and time."""
    if fold(other.statement.value) == fold(value):
        return Related(other.memory, Relation.DUPLICATE, "", 1, is_close=True)
    difference = f"{one_line(other.statement.value, 40)} → {one_line(value, 40)}"
    return Related(other.memory, Relation.CONFLICT, difference, 1, is_close=True)


def _relate(proposal: Memory, hit: Hit) -> Related:
    """Say how a search hit bears on a proposal, and whether it is close."""
    other = hit.memory
    found = compare(other, proposal, hit.closeness)
    # What is retired contradicts nothing, and facts disagree by their dates and not their words.
    cannot_conflict = other.status in RETIRED or (other.valid and proposal.valid)
    if found.relation is Relation.CONFLICT and cannot_conflict:
        found = Comparison(Relation.RELATED)
    alike, close = likeness(other.text, proposal.text), hit.closeness or 0
    allowance = _REJECTED_ALLOWANCE if other.status is Status.REJECTED else 0
    is_close = close + allowance >= _CLOSE_IN_MEANING or alike + allowance >= _ALIKE_IN_WORDS
    is_close = is_close or found.relation is not Relation.RELATED
    return Related(other, found.relation, found.difference, max(close, alike), is_close)


def _notices(desk: Desk, memory: Memory) -> list[Related]:
    with desk.database.read() as db:
        # Even for a global memory, no other project's text is handed over.
        view = View(project=desk.project_id(db))
        if proposal_rows.get(db, memory.id):  # It names what it corrects already.
            return []
        has_any = visibility.count(db, view, most=1)
    if memory.valid:
        return _other_values(desk, memory, view)
    # A person's write does not wait for the search libraries to load.
    if memory.author.is_person or not has_any:
        return []
    near = nearest(desk, memory, view, is_quick=True)
    bearing = (it for it in near if it.relation is not Relation.RELATED)
    kept = (it for it in bearing if not (it.memory.tier.is_scratch or it.memory.is_passage))
    return sorted(kept, key=lambda each: each.weight)
