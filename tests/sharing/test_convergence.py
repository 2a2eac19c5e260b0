"""Random histories on two and three stores. A merge must be a join."""

import itertools
import random
from contextlib import suppress

import pytest

from memdesk.core.errors import MemdeskError
from memdesk.core.model import Draft, Edit, Status
from tests.support import note

VERBS = (
    *["edit", "tag", "stop"] * 3,
    *["approve", "lock", "unlock"] * 2,
    *("reject", "mark_stale", "restore", "rewrite", "copy", "purge"),
)


def live_apart(chance, machines, clock, *, merges):
    """Returns the ids of the memories that all began with."""
    first = machines[0]
    ids = [note(who, f"text {n}").id for n, who in enumerate([first, first, first.agent])]
    start = list(first.upkeep.export())
    for each in machines[1:]:
        each.take(start)
    for step in range(30):
        clock.advance(minutes=chance.randint(-5, 10), seconds=1)
        one, other = chance.sample(machines, 2)
        if chance.random() < merges:
            assert one.take(other).problems == ()
            continue
        memory = one.get(chance.choice(ids + [each.id for each in one.waiting()]))
        verb, text = chance.choice(VERBS), f"text {step}."
        with suppress(MemdeskError):
            if verb == "edit":
                one.edit(memory, edit=Edit(text=text))
            elif verb == "tag":
                one.edit(memory, edit=Edit(tags=(f"tag{step}",)))
            elif verb == "stop":
                kept = chance.choice([(), memory.stops, memory.stops])
                one.edit(memory, edit=Edit(stops=(*kept, f"run{step}")))
            elif verb == "rewrite":
                one.rewrite(memory, Draft(text=text))
            elif verb == "copy":
                note(chance.choice([one, one.agent]), "the same everywhere")
            elif verb != "purge" or chance.random() < 0.5:
                getattr(one, verb)(memory)
    return ids


def state(machine):
    return machine.records("memory", "purged")


@pytest.mark.parametrize("seed", range(6))
def test_stores_that_have_exchanged_everything_agree(machine, clock, seed):
    machines = [machine(name) for name in "abc"[: 2 + seed % 2]]
    ids = live_apart(random.Random(seed), machines, clock, merges=0.25)
    purged = {it for each in machines for it in ids if each.get(it).status is Status.PURGED}
    hub, *others = machines

    for other in others:
        hub.take(other)
    everything = list(hub.upkeep.export())
    for other in others:
        other.take(everything)
        hub.take(other)
    for other in others[:-1]:
        other.take(hub)

    agreed = state(hub)
    assert [state(other) for other in others] == [agreed] * len(others)
    assert {it for it in ids if hub.get(it).status is Status.PURGED} == purged
    hub.take(everything)
    assert state(hub) == agreed


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_merging_does_not_matter_and_no_edit_is_lost(machine, clock, seed):
    sources = [machine(name) for name in "abc"]
    ids = live_apart(random.Random(seed), sources, clock, merges=0)
    exports = [list(each.upkeep.export()) for each in sources]

    outcomes = []
    for number, order in enumerate(itertools.permutations(exports)):
        target = machine(f"target{number}")
        for export in order:
            assert target.take(export).problems == ()
        kept = [memory for memory in map(target.get, ids) if memory.status is not Status.PURGED]
        in_use = sorted(memory.text for memory in target.at_rows(target.browse()))
        edits = {each.text for each in target.waiting() if each.text.startswith("text")}
        outcomes.append((kept, in_use, edits | {memory.text for memory in kept}))

    assert all(outcome == outcomes[0] for outcome in outcomes)
    for memory, source in itertools.product(kept, sources):
        earlier = [each.text for each in target.history(memory).revisions]
        assert source.own(memory).text in (memory.text, *edits, *earlier)
