"""Asserts facts, and finds what was believed at one time about another.

Each fact is a memory, so it meets the same guard and review.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from memdesk.core.desk import Desk
from memdesk.core.memories import new_memories
from memdesk.core.model import (
    ALIAS,
    Actor,
    Claim,
    Draft,
    Interval,
    Memory,
    MemoryType,
    Written,
    fold,
)
from memdesk.core.model.queries import Entity, Fact, Question
from memdesk.core.store import fact_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View


def as_memory(desk: Desk, actor: Actor, claim: Claim) -> Memory:
    """Make the memory that states a claim, without storing it."""
    draft = Draft(text=claim.statement.text, type=MemoryType.FACT)
    memory = new_memories.from_draft(desk, actor, draft)
    valid = Interval.checked(claim.valid_from or memory.created_at, claim.valid_to)
    return replace(memory, valid=valid)


def assert_fact(desk: Desk, actor: Actor, claim: Claim, harmless: Sequence[int] = ()) -> Written:
    """Store a claim as a fact, or propose it if an agent makes it."""
    memory = as_memory(desk, actor, claim)
    return new_memories.write(desk, actor, memory, keeps_scope=claim.is_global, harmless=harmless)


def timeline(desk: Desk, db: Connection, view: View, question: Question) -> list[Fact]:
    """The versions of the facts that a question asks about, each marked as believed and true."""
    names = None
    if question.subject:
        links = timeline(desk, db, view, Question(predicate=ALIAS, as_of=question.as_of))
        groups = _alias_groups([link for link in links if link.was_believed and link.was_true])
        subject = fold(question.subject)
        names = groups.get(subject, {subject})
    periods = fact_rows.periods(db, view, question, names)
    stored = desk.memories.at_rows(db, [row for row, *_ in periods])
    return [Fact(memory, *period[1:]) for memory, period in zip(stored, periods, strict=True)]


def entities(believed: list[Fact]) -> list[Entity]:
    """The subjects of some facts, each with its aliases and its number of facts."""
    links = [f for f in believed if f.was_true and fold(f.statement.predicate) == ALIAS]
    groups = _alias_groups(links)
    spelling = {fold(link.statement.value): link.statement.value for link in links}
    aliased = set(spelling)
    spelling |= {fold(fact.statement.subject): fact.statement.subject for fact in believed}
    counts: Counter[frozenset[str]] = Counter()
    for fact in believed:
        subject = fold(fact.statement.subject)
        group = frozenset(groups.get(subject, {subject}))
        counts[group] += 0 if fold(fact.statement.predicate) == ALIAS else 1
    found = []
    for group, number in counts.items():
        name, *aliases = (spelling[each] for each in sorted(group, key=lambda n: (n in aliased, n)))
        found.append(Entity(name, tuple(aliases), number))
    return found


def _alias_groups(links: list[Fact]) -> dict[str, set[str]]:
    """For each folded name, all the names that aliases join it to."""
    groups: dict[str, set[str]] = {}
    for link in links:
        names = fold(link.statement.subject), fold(link.statement.value)
        small, large = sorted((groups.setdefault(name, {name}) for name in names), key=len)
        large |= small
        groups.update(dict.fromkeys(small, large))
    return groups
