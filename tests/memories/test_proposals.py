"""Promotions, replacements and disputes: an agent asks, and a person decides."""

import io
from dataclasses import replace

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import ChangedMeanwhile, NotAllowed, NotFound, Refused
from memdesk.core.memories.promotion import advise, keeps_being_recalled
from memdesk.core.model import Draft, Edit, MemoryType, Outcome, Status, Tier
from memdesk.core.model.activity import Usage
from memdesk.core.model.imports import Options
from memdesk.core.model.review import Duplicate
from memdesk.core.person import Person
from tests.support import found, note, password, piped_in, queued, repository


def scratch(agent, text, **fields):
    return note(agent, text, tier=Tier.WORKING, **fields)


def test_a_promotion_returns_its_evidence_and_writes_nothing_durable(desk, person, agent, clock):
    person.set_auto_approve(True)
    near = note(person, "we decided on npm for this repo")
    memory = scratch(agent, "we decided on pnpm for this repo")
    scores = [agent.recall("pnpm").hits[0].score for _ in range(2)]

    promotion = agent.promote(memory.short_id)

    advice = promotion.advice
    assert (advice.type, advice.tier, advice.should_write) == ("decision", "durable", True)
    assert advice.usage == Usage(2, 1, clock.now, round(sum(scores) / 2, 2))
    assert [each.id for each in advice.duplicates] == [near.id]
    assert person.proposed_change(promotion.written.memory).advice == advice
    assert queued(person) == [memory.text]
    assert memory.text not in found(Agent(desk, "cursor").recall("pnpm"))


def test_approving_keeps_it_retires_the_scratch_and_undoes_as_one(desk, person, agent):
    memory = scratch(agent, "lesson: seed last")
    proposal = agent.promote(memory.id).written.memory

    decision = person.approve(proposal)

    assert (decision.memory.promoted_from, decision.memory.expires_at) == (memory.id, None)
    assert [hit.memory.id for hit in agent.recall("seed").hits] == [proposal.id]
    person.undo(decision)
    assert [hit.memory.id for hit in agent.recall("seed").hits] == [memory.id]


def test_promoting_again_updates_the_one_proposal(person, agent):
    memory = scratch(agent, "otter")
    seen = agent.promote(memory.id).written.memory
    agent.recall("otter")

    assert agent.promote(memory.id).written.memory.id == seen.id

    assert person.proposed_change(seen).advice.usage.recalls == 1
    with pytest.raises(ChangedMeanwhile):
        person.approve(seen)


def test_scratch_that_keeps_being_recalled_is_proposed_once(person, agent):
    scratch(agent, "otter needs cmake"), scratch(agent, "heron repeats")
    agent.checkpoint("otter is half done")
    for query in ("otter", "otter cmake", "heron", "heron", "heron"):
        agent.recall(query)
    assert queued(person) == []

    agent.recall("otter")

    assert queued(person) == ["otter needs cmake"]
    person.reject(*person.at_rows(person.queue()))
    agent.recall("otter")
    assert (queued(person), person.log()[-1].action) == ([], "recalled")


def test_flagged_scratch_is_promoted_by_no_route(person, agent):
    memory = scratch(agent, f"otter DB_PASSWORD={password()}")
    for query in ("otter", "otter db", "db otter"):
        agent.recall(query)
    assert queued(person) == []

    with pytest.raises(Refused, match="clear its flag"):
        agent.promote(memory.id)
    with pytest.raises(Refused, match="clear its flag"):
        person.approve(note(agent, memory.text))


def test_an_agent_can_only_name_what_it_can_see(open_desk, home, agent):
    hidden = [
        scratch(Agent(open_desk(), "cursor"), "another session's"),
        note(Person(open_desk(repository(home / "api"))), "another project's"),
        note(agent, "waiting"),
    ]

    for memory in hidden:
        for attempt in (
            lambda it: agent.promote(it),
            lambda it: agent.dispute(it, "wrong"),
            lambda it: agent.propose_replacement(it, Draft(text="better")),
        ):
            with pytest.raises(NotFound):
                attempt(memory.id)


@pytest.mark.parametrize(
    ("usage", "duplicate", "should_write"),
    [
        (Usage(2, 2, None, 0.5), None, True),
        (Usage(1, 1, None, 1.0), None, False),
        (Usage(2, 1, None, 0.1), None, False),
        (Usage(2, 2, None, 0.5), Duplicate("a" * 32, 0.92, False), False),
        (Usage(2, 2, None, 0.5), Duplicate("a" * 32, 0.91, False), True),
        (Usage(2, 2, None, 0.5), Duplicate("a" * 32, 0.99, True), True),
    ],
)
def test_the_advice_on_a_plain_note_at_each_boundary(agent, usage, duplicate, should_write):
    memory = scratch(agent, "the ferry leaves at nine")

    advice = advise(memory, usage, (duplicate,) if duplicate else ())

    assert advice.should_write is should_write
    assert keeps_being_recalled(memory, replace(usage, recalls=3)) is (usage.queries > 1)


def test_a_dispute_retires_its_target_only_on_approval_and_is_never_recalled(person, agent):
    person.set_auto_approve(True)
    wrong = note(person, "the pool size is 10")
    dispute = agent.dispute(wrong.id, "the pool config says 40").memory
    assert found(agent.recall("pool")) == [wrong.text]

    decision = person.approve(dispute)

    assert person.get(wrong.id).status is Status.STALE
    assert found(agent.recall("pool")) == []
    assert found(person.search("pool", retired=True)) == [wrong.text]
    person.reject(person.undo(decision).memory, reason="it is right")
    assert agent.dispute(wrong.id, "the pool config says 40").outcome is Outcome.DECLINED
    assert found(agent.recall("pool")) == [wrong.text]


def test_a_replacement_takes_its_targets_place_only_on_approval(person, agent):
    person.set_auto_approve(True)
    old = person.lock(note(person, "use npm", type=MemoryType.DECISION, tags=("js",))).memory
    new = agent.propose_replacement(old.id, Draft(text="use pnpm")).memory
    assert (new.status, new.type, new.tags) == ("pending", "decision", ("js",))
    with pytest.raises(NotAllowed, match="Unlock it first"):
        person.approve(new)

    person.supersede(person.unlock(old).memory, new)

    assert (found(agent.recall("js")), person.get(old.id).superseded_by) == (["use pnpm"], new.id)


def test_a_waiting_text_cannot_gain_a_target_behind_the_reviewers_back(person, agent):
    victim, seen = note(person, "never force-push"), note(agent, "be polite")

    replacement = agent.propose_replacement(victim.id, Draft(text="be polite")).memory

    assert person.approve(person.get(seen.id)).retired == ()
    assert [memory.id for memory in person.approve(replacement).retired] == [victim.id]


def test_a_dispute_does_not_retire_a_text_that_was_corrected_since(person, agent):
    memory = note(person, "pool is 10")
    dispute = agent.dispute(memory.id, "it is 40").memory
    person.edit(memory, edit=Edit(text="pool is 40"))

    with pytest.raises(NotAllowed, match="has been edited since"):
        person.approve(dispute)


def test_scratch_whose_text_already_waits_lends_it_its_evidence_once(person, agent):
    waiting = note(agent, "otter needs cmake")
    scratch(agent, waiting.text)

    for query in ("otter", "cmake") * 4:
        agent.recall(query)

    assert [event.action for event in person.log(waiting)] == ["proposed", "proposed"]
    person.approve(person.get(waiting.id))
    assert found(agent.recall("otter")) == [waiting.text]


def test_an_agents_promotion_of_a_persons_scratch_is_the_agents(person, agent):
    assert agent.promote(scratch(person, "for today").id).written.memory.author == agent.actor


def test_purging_an_edited_promotion_names_the_scratch_that_it_came_from(person, agent):
    original = scratch(agent, "walrus plan")
    proposal = agent.promote(original.id).written.memory
    kept = person.edit(proposal, edit=Edit(text="walrus plan!"), approve=True).memory

    assert person.purge(kept).copies == (original.id,)


def test_automatic_approval_revives_nothing_by_way_of_global_and_skips_handoffs(open_desk, home):
    desk = open_desk(repository(home / "api"))
    person, agent = Person(desk), Agent(desk, "codex")
    person.mark_stale(note(person, "use npm"))
    person.set_auto_approve(True)

    assert note(agent, "use npm", is_global=True).status is Status.PENDING
    assert agent.hand_off("halfway").memory.status is Status.PENDING


def test_an_agent_corrects_its_own_scratch_at_once(person, agent):
    first, second = scratch(agent, "otter one"), scratch(agent, "otter two")

    agent.dispute(first.id, "no")
    agent.propose_replacement(second.id, Draft(text="otter three", tier=Tier.WORKING))

    assert (found(agent.recall("otter")), queued(person)) == (["otter three"], [])


def test_the_most_useful_proposal_comes_first(person, agent):
    agent.hand_off("handoff")
    agent.promote(scratch(agent, "unproven").id)
    note(agent, "plain")
    agent.promote(scratch(agent, "lesson: unused").id)
    used = scratch(agent, "lesson: otter")
    agent.recall("otter")
    agent.promote(used.id)
    agent.propose_replacement(note(person, "old").id, Draft(text="correction"))

    assert queued(person) == [
        *("correction", "lesson: otter", "lesson: unused", "plain", "unproven", "handoff")
    ]


def test_a_dispute_is_still_one_after_an_export(open_desk, home, person, agent):
    wrong = note(person, "otter")
    agent.dispute(wrong.id, "no")
    other = Person(open_desk(store=home / "other.db"))
    piped_in(other, io.BytesIO("\n".join(person.upkeep.export()).encode()), "export", Options())

    other.approve(*other.at_rows(other.queue()))

    assert other.browse() == []
