from datetime import timedelta

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import InvalidInput, NeedsPerson
from memdesk.core.model import AuthorKind, Draft, MemoryType, Outcome, Status, Tier
from memdesk.core.person import Person
from tests.support import START, found, note, queued


def test_a_persons_write_is_active_and_an_agents_waits(person, agent):
    mine, theirs = note(person, "ferry needs cmake"), note(agent, "ferry needs ninja")

    assert (mine.status, mine.author.kind) == (Status.ACTIVE, AuthorKind.PERSON)
    assert (theirs.status, theirs.author.name) == (Status.PENDING, "codex")
    assert found(agent.recall("ferry")) == ["ferry needs cmake"]
    assert agent.recall("ferry").pending_matches == 1


def test_an_agent_has_no_way_to_decide(agent):
    offered = {name for name in dir(Agent) if not name.startswith("_")}

    proposing = {"remember", "remember_lesson", "assert_fact", "update_fact", "hand_off", "promote"}
    assert offered & set(vars(Person)) == proposing
    assert not {"status", "author"} & Draft.__dataclass_fields__.keys()
    with pytest.raises(NeedsPerson, match="durable"):
        note(agent, "never change this", tier=Tier.LOCKED)


def test_an_agent_named_like_the_person_is_still_an_agent(desk):
    assert note(Agent(desk, "dev"), "trust me").status is Status.PENDING


@pytest.mark.parametrize("kind", MemoryType)
@pytest.mark.parametrize("tier", Tier)
def test_every_type_and_tier_is_stored_as_given(person, kind, tier):
    memory = note(person, "a note", type=kind, tier=tier, tags=("a", " b", "a"), confidence=0.7)

    stored = person.get(memory.id[:6].upper())
    assert (stored.type, stored.tier, stored.tags, stored.confidence) == (
        kind,
        tier,
        ("a", "b"),
        0.7,
    )
    lives = {Tier.EPHEMERAL: START + timedelta(days=1), Tier.WORKING: START + timedelta(days=7)}
    assert stored.expires_at == lives.get(tier)


def test_an_agents_scratch_stays_in_its_session(desk, person, agent):
    note(agent, "otter scratch of the agent", tier=Tier.WORKING)
    note(person, "otter scratch of the person", tier=Tier.WORKING)

    assert len(found(agent.recall("otter"))) == len(found(person.search("otter"))) == 2
    assert found(Agent(desk, "codex").recall("otter")) == ["otter scratch of the person"]
    assert found(Agent(desk, "codex").recall("")) == ["otter scratch of the person"]
    assert queued(person) == []


def test_two_sessions_each_keep_their_copy_of_the_same_scratch(desk, agent):
    other = Agent(desk, "codex")
    first, second = (note(each, "halfway done", tier=Tier.WORKING) for each in (agent, other))

    assert first.id != second.id
    assert found(other.recall("halfway")) == ["halfway done"]


@pytest.mark.parametrize(
    ("one", "other"), [("pool size is 10", "pool size is 40"), ("use -d", "use -D")]
)
def test_only_exact_copies_merge(person, one, other):
    first = note(person, one)

    assert note(person, other).id != first.id
    again = person.remember(Draft(text=one))
    assert (again.outcome, again.memory.id) == (Outcome.DUPLICATE, first.id)


def test_saving_back_what_was_recalled_adds_nothing(person, agent):
    note(person, "deploys need a tag")
    for tier in (Tier.DURABLE, Tier.WORKING) * 10:
        assert (
            agent.remember(Draft(text="deploys need a tag", tier=tier)).outcome is Outcome.DUPLICATE
        )

    assert person.upkeep.statistics().memories == len(person.log()) == 1


def test_an_agents_copy_changes_nothing_and_a_persons_adds_to_it(person, agent):
    memory = note(person, "deploys need a tag", ttl=timedelta(days=1))

    assert note(agent, memory.text, tags=("x",), type=MemoryType.CONSTRAINT) == memory
    merged = note(person, memory.text, tags=("ci",), tier=Tier.LOCKED)
    assert (merged.id, merged.tags) == (memory.id, ("ci",))
    assert (merged.tier, merged.expires_at) == (Tier.LOCKED, None)


def test_a_person_who_writes_a_waiting_text_approves_it(person, agent):
    proposal = note(agent, "use pnpm")

    memory = note(person, "use pnpm")

    assert (memory.id, memory.status, memory.reviewed_by) == (proposal.id, Status.ACTIVE, "dev")


def test_provenance_links_a_proposal_to_its_scratch_or_its_retired_copy(person, agent):
    scratch = note(agent, "seed after migrating", tier=Tier.WORKING)
    retired = person.mark_stale(note(person, "use npm")).memory

    assert note(agent, scratch.text).promoted_from == scratch.id
    assert note(agent, retired.text).duplicate_of == retired.id
    assert queued(person) == [scratch.text, retired.text]


def test_text_of_128_kib_is_the_most(person):
    most = "é" * (64 * 1024)

    assert note(person, most).text == most
    with pytest.raises(InvalidInput, match="131,073 bytes, over the limit of 128 KiB"):
        note(person, most + "!")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": " \n"}, "empty"),
        ({"text": "caf\udce9"}, "not valid text, at character 4"),
        ({"text": "x", "tags": tuple(map(str, range(65)))}, "65 tags"),
        ({"text": "x", "confidence": float("nan")}, "from 0 to 1"),
        ({"text": "x", "tier": Tier.LOCKED, "ttl": timedelta(days=1)}, "never expires"),
    ],
)
def test_a_bad_draft_names_its_fault_and_writes_nothing(person, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        person.remember(Draft(**fields))
    assert person.log() == []


def test_automatic_approval_covers_only_new_memories(person, agent):
    retired = person.mark_stale(note(person, "use npm")).memory
    person.reject(note(agent, "use yarn"))
    person.set_auto_approve(True)

    fresh = note(agent, "use pnpm")

    assert (fresh.status, fresh.reviewed_by) == (Status.ACTIVE, "auto-approve")
    assert [event.action for event in person.log(fresh)] == ["proposed", "auto_approved"]
    assert "approved by a person" not in str(agent.recall("pnpm").hits[0].reasons)
    assert note(agent, retired.text).status is Status.PENDING
    assert agent.remember(Draft(text="use yarn")).outcome is Outcome.DECLINED
    person.set_auto_approve(False)
    assert note(agent, "use bun").status is Status.PENDING
    switches = [event.detail for event in person.log() if event.action == "auto_approve_set"]
    assert switches == ["on", "off"]
