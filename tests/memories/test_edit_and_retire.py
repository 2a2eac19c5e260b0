import sqlite3
from datetime import timedelta

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import NotAllowed, NotFound
from memdesk.core.model import Draft, Edit, Status, Tier
from memdesk.core.person import Person
from memdesk.core.store import audit
from tests.support import found, note, repository


def test_expiry_holds_at_the_moment_of_reading(person, clock):
    brief = note(person, "otter expires", ttl=timedelta(hours=1))
    note(person, "otter stays")
    clock.advance(minutes=59)
    assert len(found(person.search("otter"))) == 2

    clock.advance(minutes=1)

    assert found(person.search("otter")) == found(person.search("")) == ["otter stays"]
    assert person.get(brief.id).status is Status.EXPIRED
    assert len(found(person.search("otter", retired=True))) == 2


@pytest.mark.parametrize(("verb", "status"), [("mark_stale", "stale"), ("expire", "expired")])
def test_a_retired_memory_keeps_its_row_and_can_be_restored(person, verb, status):
    note(person, "otter stays")
    retired = getattr(person, verb)(note(person, "otter goes")).memory
    assert (retired.status, found(person.search("otter"))) == (status, ["otter stays"])

    assert person.restore(retired).memory.expires_at is None
    assert len(found(person.search("otter"))) == 2


def test_restored_scratch_gets_a_new_life(person, clock):
    scratch = note(person, "otter", tier=Tier.EPHEMERAL)
    clock.advance(days=2)

    assert person.restore(person.get(scratch.id)).memory.expires_at == clock.now + timedelta(days=1)


def test_an_edit_keeps_the_earlier_text_and_search_follows(person):
    memory = note(person, "walrus")
    assert found(person.search("walrus")) == ["walrus"]

    edited = person.edit(memory, edit=Edit(text="heron")).memory

    assert (found(person.search("walrus")), found(person.search("heron"))) == ([], ["heron"])
    assert [revision.text for revision in person.history(edited).revisions] == ["walrus"]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda person, it: person.edit(it, edit=Edit(text="changed")),
        lambda person, it: person.edit(it, edit=Edit(tier=Tier.WORKING)),
        lambda person, it: person.expire(it),
        lambda person, it: person.mark_stale(it),
        lambda person, it: person.rewrite(it, Draft(text="replacement")),
        lambda person, it: person.purge(it),
    ],
)
def test_nothing_touches_a_locked_memory_until_it_is_unlocked(person, attempt):
    locked = person.lock(note(person, "never force-push", ttl=timedelta(days=1))).memory

    with pytest.raises(NotAllowed, match="Unlock it first"):
        attempt(person, locked)

    assert person.at_rows(person.browse()) == [locked]
    assert locked.expires_at is None
    attempt(person, person.unlock(locked).memory)


def test_promoting_an_agents_scratch_shares_it_and_ends_its_expiry(desk, person, agent):
    scratch = note(agent, "seed last", tier=Tier.WORKING)

    kept = person.edit(scratch, edit=Edit(tier=Tier.DURABLE)).memory

    assert (kept.expires_at, kept.reviewed_by) == (None, "dev")
    assert found(Agent(desk, "cursor").recall("seed")) == ["seed last"]


def test_a_superseded_memory_names_its_replacement(person):
    old, new = note(person, "use npm"), note(person, "use pnpm")

    retired = person.supersede(old, new).memory

    assert (retired.status, retired.superseded_by) == (Status.SUPERSEDED, new.id)
    assert person.log(old)[-1].other == new.id
    assert person.restore(retired).memory.superseded_by is None


def test_supersede_checks_both_memories(open_desk, home):
    person = Person(open_desk(repository(home / "api")))
    old, new = note(person, "old"), note(person, "new")
    everywhere = note(person, "everywhere", is_global=True)
    elsewhere = note(Person(open_desk(repository(home / "web"))), "elsewhere")
    scratch = note(person, "scratch", tier=Tier.WORKING)

    for pair, cause in [
        ((old, old), "cannot replace itself"),
        ((old, elsewhere), "only for web"),
        ((everywhere, new), "is global"),
        ((old, scratch), "will expire"),
    ]:
        with pytest.raises(NotAllowed, match=cause):
            person.supersede(*pair)
    retired = person.supersede(old, new).memory
    with pytest.raises(NotAllowed, match="superseded, so it cannot be a replacement"):
        person.supersede(new, retired)
    assert person.supersede(new, everywhere).memory.status is Status.SUPERSEDED


def test_a_rewrite_is_one_undoable_step(person):
    old = note(person, "use npm")

    decision = person.rewrite(old, Draft(text="use pnpm"))
    assert found(person.search("")) == ["use pnpm"]

    person.undo(decision)
    assert found(person.search("")) == ["use npm"]


def test_a_purge_keeps_only_the_id_and_names_other_copies(person, agent):
    memory = note(person, "walrus lives at the pier", tags=("zoo",))
    copy = person.edit(note(agent, "a walrus"), edit=Edit(text=memory.text)).memory

    assert person.purge(memory).copies == (copy.id,)

    purged = person.get(memory.id)
    assert (purged.status, purged.text, purged.tags) == (Status.PURGED, "", ())
    assert found(person.search("walrus", retired=True)) == []
    assert person.purge(copy).copies == ()


def test_an_id_must_be_known_and_unambiguous(desk, person):
    desk.new_id = iter(["abcd" + "0" * 28, "abcd" + "1" * 28]).__next__
    note(person, "one"), note(person, "two")

    assert person.get("abcd1").text == "two"
    for typed, cause in [("abcd", "Several"), ("ffff", "No memory"), ("%", "not the id")]:
        with pytest.raises(NotFound, match=cause):
            person.get(typed)


@pytest.mark.parametrize("statement", ["UPDATE events SET action = 'x'", "DELETE FROM events"])
def test_the_log_is_append_only(desk, person, statement):
    note(person, "one")

    with pytest.raises(sqlite3.IntegrityError, match="append-only"), desk.database.write() as db:
        db.execute(statement)


def test_a_change_whose_event_fails_does_not_happen(person, agent, monkeypatch):
    proposal = note(agent, "one")

    def fail(*_):
        raise RuntimeError

    monkeypatch.setattr(audit.Transaction, "log", fail)
    with pytest.raises(RuntimeError):
        person.reject(proposal)
    monkeypatch.undo()

    assert person.get(proposal.id) == proposal
    assert agent.remember(Draft(text="ONE")).memory.status is Status.PENDING


def test_the_log_holds_no_text(person, agent):
    person.reject(note(agent, "walrus", tags=("walrus",)), reason="walrus")
    person.edit(note(person, "a walrus"), edit=Edit(text="the walrus", tags=("walrus",)))

    assert len(person.log()) == 4
    assert "walrus" not in repr(person.log())
