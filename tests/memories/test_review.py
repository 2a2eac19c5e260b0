from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.core.agent import Agent
from memdesk.core.display.descriptions import word_diff
from memdesk.core.errors import ChangedMeanwhile, NotAllowed
from memdesk.core.memories.duplicates_and_conflicts import compare
from memdesk.core.model import Draft, Edit, MemoryType, Outcome, Status, Tier
from memdesk.core.model.queries import parse_filters
from memdesk.core.model.review import Relation
from memdesk.core.person import Person
from tests.support import START, found, note, queued, repository


def test_approval_makes_a_proposal_recallable_and_says_by_whom(person, agent):
    approved = person.approve(note(agent, "seed after migrating")).memory

    assert (approved.reviewed_by, approved.reviewed_at) == ("dev", START)
    assert found(agent.recall("seed")) == ["seed after migrating"]
    assert [event.action for event in person.log(approved)] == ["proposed", "approved"]


def test_only_the_text_that_was_seen_can_be_approved(desk, person, agent):
    seen = note(agent, "pool size is 40")
    Person(desk, "other").edit(seen, edit=Edit(text="pool size is 4000"))

    with pytest.raises(ChangedMeanwhile, match="was edited by other just now"):
        person.approve(seen)
    assert queued(person) == ["pool size is 4000"]


def test_several_are_decided_together_or_not_at_all(person, agent):
    first, second = note(agent, "one"), note(agent, "two")
    decided = person.reject(second).memory

    with pytest.raises(NotAllowed, match="already rejected by dev"):
        person.approve(first, decided)
    assert queued(person) == ["one"]


def test_a_rejected_text_is_declined_with_the_reason_however_it_is_spaced(person, agent):
    rejected = person.reject(note(agent, "Use npm here"), reason="we use pnpm").memory

    again = agent.remember(Draft(text="  use  NPM\nhere "))

    assert (again.outcome, again.memory.review_reason) == (Outcome.DECLINED, "we use pnpm")
    assert queued(person) == []
    assert [event.action for event in person.log(rejected)] == ["proposed", "rejected", "declined"]


def test_a_tombstone_holds_in_its_project_and_cannot_be_dodged_by_going_global(open_desk, home):
    api, web = (open_desk(repository(home / name)) for name in ("api", "web"))
    Person(api).reject(note(Agent(api, "codex"), "use npm"))

    assert Agent(api, "codex").remember(Draft(text="use npm", is_global=True)).outcome is (
        Outcome.DECLINED
    )
    assert Agent(web, "codex").remember(Draft(text="use npm")).outcome is Outcome.QUEUED


def test_a_tombstone_never_blocks_a_person(person, agent):
    person.reject(note(agent, "use npm"))

    assert note(person, "use npm").status is Status.ACTIVE


@pytest.mark.parametrize("take_back", ["undo", "restore"])
def test_taking_a_rejection_back_removes_its_tombstone(person, agent, take_back):
    proposal = note(agent, "use npm")
    decision = person.reject(proposal, reason="no")

    person.undo(decision) if take_back == "undo" else person.restore(decision.memory)

    assert person.get(proposal.id) == proposal
    assert agent.remember(Draft(text="Use NPM")).outcome is Outcome.QUEUED


def test_a_purged_rejection_is_still_remembered(person, agent):
    person.purge(person.reject(note(agent, "use npm"), reason="private").memory)

    again = agent.remember(Draft(text="use npm"))

    assert (again.outcome, again.memory.text, again.memory.review_reason) == (
        Outcome.DECLINED,
        "",
        None,
    )


def test_decisions_undo_in_turn_back_to_the_proposal(person, agent):
    proposal = note(agent, "pool is 40")
    retyped = person.edit(proposal, edit=Edit(type=MemoryType.DECISION))
    approved = person.edit(retyped.memory, edit=Edit(text="pool is 50"), approve=True)
    assert found(agent.recall("pool")) == ["pool is 50"]

    person.undo(approved)
    person.undo(retyped)

    assert person.get(proposal.id) == proposal
    assert found(agent.recall("pool")) == []


def test_undo_refuses_once_someone_else_has_built_on_the_decision(desk, person, agent):
    decision = person.approve(note(agent, "pool is 40"))
    Person(desk, "other").lock(decision.memory)

    with pytest.raises(ChangedMeanwhile, match="locked by other"):
        person.undo(decision)


def test_a_correction_is_shown_beside_what_it_corrects_and_replaces_it(person, agent):
    note(person, "the ferry build needs cmake")
    old = note(person, "the pool size is 10")
    new = note(agent, "the pool size is 40")

    related, _ = person.related(new)
    assert (related.memory, related.relation) == (old, Relation.CONFLICT)
    decision = person.supersede(old, new)
    assert found(agent.recall("pool size")) == [new.text]
    person.undo(decision)
    assert (found(agent.recall("pool size")), queued(person)) == ([old.text], [new.text])


@pytest.mark.parametrize("has_model", [True, False])
def test_a_reworded_rejection_is_queued_and_marked(open_desk, model, has_model):
    desk = open_desk(model=model if has_model else None)
    person, agent = Person(desk), Agent(desk, "codex")
    person.reject(note(agent, "Skip the slow tests when you commit"))

    reworded = note(agent, "Skip the slow tests locally when you commit")

    assert reworded.status is Status.PENDING
    assert [each.label for each in person.related(reworded)] == ["like rejected"]


def test_a_proposal_whose_time_ran_out_in_the_queue_gets_it_back(person, agent, clock):
    proposal = note(agent, "the freeze lasts two days", ttl=timedelta(days=2))
    clock.advance(days=3)

    assert person.approve(proposal).memory.expires_at == clock.now + timedelta(days=2)


def test_a_proposal_edited_into_an_exact_copy_merges_with_it(person, agent):
    kept = note(person, "use pnpm")

    merged = person.edit(note(agent, "use npm"), edit=Edit(text="use pnpm"), approve=True).memory

    assert merged.duplicate_of == kept.id
    assert found(agent.recall("pnpm")) == ["use pnpm"]


def test_a_proposal_approved_as_scratch_reaches_other_sessions(desk, person, agent):
    person.edit(note(agent, "freeze today"), edit=Edit(tier=Tier.WORKING), approve=True)

    assert found(Agent(desk, "cursor").recall("freeze")) == ["freeze today"]


def test_the_queue_covers_every_project_and_can_be_filtered(open_desk, home):
    api, web = (open_desk(repository(home / name)) for name in ("api", "web"))
    note(Agent(api, "codex"), "Pool of ten")
    note(Agent(web, "cursor"), "pool of threads", type=MemoryType.LESSON)
    person = Person(open_desk())

    def scopes(line):
        return [each.scope for each in person.at_rows(person.queue(parse_filters(line, START)))]

    assert scopes("") == scopes("POOL") == ["api", "web"]
    assert scopes("project:api") == scopes("author:Codex") == scopes('"of ten"') == ["api"]
    assert scopes("type: lesson pool") == ["web"]


@pytest.mark.parametrize(
    ("old", "new", "conflicts"),
    [
        ("pool size is 10", "the pool size is now 40", True),
        ("use npm here", "use pnpm here", True),
        ("squash before merging", "do not squash before merging", True),
        ("delete with git branch -d", "always delete with git branch -D", True),
        ("run the tests first", "Run the tests first, on every branch", False),
    ],
)
def test_a_conflict_is_a_changed_number_flag_word_or_negation(person, old, new, conflicts):
    old, new = note(person, old), note(person, new)
    assert (compare(old, new).relation is Relation.CONFLICT) is conflicts


@given(*[st.lists(st.sampled_from(["a", "b", "-d", "10", "é", ".", "\n"])).map(" ".join)] * 2)
def test_a_word_diff_holds_both_texts(old, new):
    runs = list(word_diff(old, new))

    as_it_was = "".join(went + both for went, _, both in runs)
    assert "".join(as_it_was.split()) == "".join(old.split())
    assert "".join(came + both for _, came, both in runs) == new.rstrip()
