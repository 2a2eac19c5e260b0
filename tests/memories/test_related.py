"""What Review sets beside a proposal, what its writer is told, and what is decided together."""

from datetime import timedelta

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import ChangedMeanwhile, NotAllowed
from memdesk.core.model import Claim, Draft, Edit, Statement, Status, Tier
from memdesk.core.model.review import with_near_copies_together
from memdesk.core.person import Person
from memdesk.core.search import keyword_index
from tests.support import found, note, queued, repository

PNPM = (
    "Use pnpm, not npm, in this repo",
    "Always use pnpm instead of npm in this repo.",
    "In this repo use pnpm and never npm",
)


@pytest.fixture(params=["model", "words"])
def pair(request, open_desk, model):
    desk = open_desk(model=model if request.param == "model" else None)
    return Person(desk), Agent(desk, "codex")


def labels(related):
    return [(each.memory.text, each.label) for each in related]


def told(writer, text, **fields):
    return labels(writer.notices(writer.remember(Draft(text=text, **fields))))


def fact(subject, predicate, value, **dates):
    return Claim(statement=Statement.of(subject, predicate, value), **dates)


def test_three_are_shown_however_far_and_a_conflict_leads(pair):
    person, agent = pair
    for text in ("pool tables are heavy", "swim in the pool", "the pool size is 10", "a pool cue"):
        note(person, text)

    shown = labels(person.related(note(agent, "the pool size is 40")))

    assert shown[0] == ("the pool size is 10", "conflict: 10 → 40")
    assert [label for _, label in shown[1:]] == ["related", "related"]


def test_waiting_proposals_do_not_crowd_out_the_approved_memory(pair):
    person, agent = pair
    old = note(person, "each worker has a connection pool of size 10")
    waiting = [note(agent, f"the pool size is {size}") for size in range(20, 40)]

    related = person.related(waiting[0])

    assert related[0].memory == old
    assert [each.memory.status for each in related[1:]] == [Status.PENDING] * 3


def test_a_correction_is_not_set_beside_its_own_target(pair):
    person, agent = pair
    old, other = note(person, "the pool size is 10"), note(person, "the pool is in Leeds")

    asked = agent.propose_replacement(old.id, Draft(text="the pool size is 40")).memory

    assert [each.memory for each in person.related(asked)] == [other]
    assert person.related(agent.dispute(other.id, "the pool moved").memory) == []


def test_a_retired_memory_contradicts_nothing(person, agent):
    person.mark_stale(note(person, "the pool size is 10"))
    related = person.related(note(agent, "the pool size is 40"))
    assert labels(related) == [("the pool size is 10", "related")]


def test_a_writer_is_told_what_it_repeats_or_contradicts_and_nothing_else(pair):
    person, agent = pair
    old = note(person, "the pool size is 10")

    assert told(agent, "the pool size is 40") == [(old.text, "conflict: 10 → 40")]
    assert told(agent, "Pool size: 10") == [(old.text, "duplicate")]
    assert told(agent, "the pool is cleaned on Fridays") == []
    assert told(agent, "the pool size is 50", tier=Tier.WORKING) == []


def test_a_writer_is_told_only_of_what_it_could_recall(open_desk, tmp_path):
    desks = [open_desk(repository(tmp_path / name)) for name in ("api", "web")]
    note(Person(desks[1]), "the pool size is 10")
    note(Agent(desks[0], "cursor"), "the pool size is 20")
    Person(desks[0]).reject(note(Agent(desks[0], "cursor"), "the pool size is 30"))
    here = note(Person(desks[0]), "the pool size is 35")

    notices = told(Agent(desks[0], "codex"), "the pool size is 40", is_global=True)

    assert [text for text, _ in notices] == [here.text]


def test_a_notice_follows_approvals_without_indexing_each_proposal(desk, person, agent):
    note(person, "the pool size is 10")
    told(agent, "the cache size is 1")
    waiting = note(agent, "the retry limit is 3")
    assert told(agent, "the pool size is 40")
    assert desk.engine.keywords.count_behind() == 2

    person.approve(waiting)
    assert told(agent, "the retry limit is 5") == [(waiting.text, "conflict: 3 → 5")]


def test_a_notice_uses_the_model_only_once_a_search_has(open_desk, model):
    desk = open_desk(model=model)
    agent = Agent(desk, "codex")
    old = note(Person(desk), "the doctor parks the car outside")

    assert told(agent, "outside, the physician parks the car") == []
    assert model.embedded == []
    agent.recall("parks")
    assert told(agent, "outside, the doctor parks the automobile") == [(old.text, "duplicate")]


def test_a_write_stands_when_its_notice_cannot_be_had(person, agent, monkeypatch):
    note(person, "the pool size is 10")
    monkeypatch.setattr(keyword_index, "_MOST_TO_CATCH_UP", 1)
    assert told(agent, "the pool size is 40") == []
    assert queued(person) == ["the pool size is 40"]

    person.search("pool")
    assert told(agent, "the pool size is 50")


def test_a_second_current_value_of_a_fact_is_a_conflict(person, agent, clock):
    earlier = {"valid_from": clock.now - timedelta(9), "valid_to": clock.now - timedelta(5)}
    person.assert_fact(fact("api", "owner", "platform", **earlier))
    person.assert_fact(fact("api", "alias", "gateway"))
    person.assert_fact(fact("api", "reviewer", "security"))
    old = person.assert_fact(fact("api", "owner", "payments")).memory

    written = agent.assert_fact(fact("Gateway", "owner", "billing"))

    expected = [(old.text, "conflict: payments → billing")]
    assert labels(agent.notices(written)) == expected
    assert [each for each in labels(person.related(written.memory)) if ":" in each[1]] == expected
    assert labels(person.notices(person.assert_fact(fact("api", "owner", "billing")))) == expected
    assert agent.notices(agent.assert_fact(fact("api", "alias", "edge"))) == []


def test_near_copies_stand_together_and_rivals_do_not(person, agent):
    first, between = note(agent, PNPM[0]), note(agent, "Use npm, not pnpm, in this repo")
    second, narrower = note(agent, PNPM[1]), note(agent, PNPM[2], paths=("web/",))

    copies = person.near_copies(person.queue())

    assert copies == {first.row: (second.row,), second.row: (first.row,)}
    assert with_near_copies_together(person.queue(), copies) == [
        first.row,
        second.row,
        between.row,
        narrower.row,
    ]


def test_a_correction_is_never_settled_as_a_copy(person, agent):
    old, plain = note(person, "the pool size is 10"), note(agent, "the pool size is 40")
    asked = agent.propose_replacement(old.id, Draft(text=plain.text)).memory

    assert person.near_copies(person.queue()) == {}
    with pytest.raises(NotAllowed, match="Decide it alone"):
        person.approve_over(plain, asked)
    person.approve(asked, plain)
    assert (found(agent.recall("pool size")), queued(person)) == ([plain.text], [])


def test_one_wording_is_approved_and_one_undo_brings_all_back(person, agent):
    first, chosen, last = (note(agent, text) for text in PNPM)

    decision = person.approve_over(chosen, first, last)

    assert (found(agent.recall("pnpm")), queued(person)) == ([chosen.text], [])
    assert {each.superseded_by for each in decision.retired} == {chosen.id}
    person.undo(decision)
    assert (found(agent.recall("pnpm")), queued(person)) == ([], list(PNPM))


def test_a_copy_that_changed_since_it_was_seen_stops_the_decision(person, agent):
    chosen, seen = note(agent, PNPM[0]), note(agent, PNPM[1])
    edited = person.edit(seen, edit=Edit(text="Use yarn in this repo")).memory

    with pytest.raises(ChangedMeanwhile):
        person.approve_over(chosen, seen)
    with pytest.raises(NotAllowed):
        person.approve_over(chosen, edited)
    assert len(queued(person)) == 2
