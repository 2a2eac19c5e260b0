"""Saved vectors and kept visibility flags spare a search work, and never change an answer."""

import shutil
from datetime import timedelta

import pytest

from memdesk.core.agent import Agent
from memdesk.core.model import Claim, Edit, Statement, Tier
from memdesk.core.person import Person, restore_backup
from memdesk.core.search import vectors
from memdesk.core.store.store_files import StoreFiles
from tests.durability.children import held, index_lock
from tests.durability.stores import fill, filler, only, opened, searched, sql
from tests.support import FakeModel, found, note, repository

CAR = "car"
BY_MEANING = "automobile"


@pytest.fixture(autouse=True)
def small_stores_are_cached(monkeypatch):
    monkeypatch.setattr(vectors, "WORTH_SAVING", 10)


@pytest.fixture
def folder(open_desk, store):
    desk = open_desk()
    fill(Person(desk), [CAR, *filler(200)])
    Person(desk).upkeep.prepare_search()
    assert searched(Person(desk), BY_MEANING) == [CAR]
    desk.database.close()
    assert len([*StoreFiles(store).index.glob("*.cache")]) == 1
    return StoreFiles(store).index


@pytest.fixture
def slow_reads(monkeypatch):
    """Counts what a search reads from SQLite that a cache would have given it."""
    counts = {"vectors": 0}
    put = vectors.Vectors._put

    def counting_put(self, stored):
        counts["vectors"] += len(stored)
        put(self, stored)

    monkeypatch.setattr(vectors.Vectors, "_put", counting_put)
    return counts


def test_a_new_process_reads_no_vectors_from_sqlite(folder, open_desk, slow_reads):
    assert searched(Person(open_desk()), BY_MEANING) == [CAR]

    assert slow_reads == {"vectors": 0}
    assert {file.stat().st_mode & 0o777 for file in folder.glob("*.cache")} == {0o600}


def flip(at):
    def harm(content):
        content[at(len(content))] ^= 0x55
        return content

    return harm


HARM = {
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "a byte short": lambda content: content[:-1],
    "zeroed": lambda content: bytes(len(content)),
    "header altered": flip(lambda size: 30),
    "lengths altered": flip(lambda size: 12),
    "middle altered": flip(lambda size: size // 2),
    "end altered": flip(lambda size: size - 1),
}


@pytest.mark.parametrize("harm", HARM)
def test_a_damaged_cache_is_noticed_and_replaced(folder, open_desk, slow_reads, harm):
    for file in folder.glob("*.cache"):
        content = HARM[harm](bytearray(file.read_bytes()))
        file.unlink()
        file.write_bytes(content)

    for _ in ("mends", "uses what was mended"):
        assert searched(Person(open_desk()), BY_MEANING) == [CAR]
        assert slow_reads == {"vectors": 201}


def test_caches_catch_up_with_what_happened_since(folder, open_desk, clock, slow_reads):
    person = Person(open_desk())
    person.edit(only(person, BY_MEANING), edit=Edit(text="doctor"))
    note(person, "car one", ttl=timedelta(days=1))
    note(person, "car two", ttl=timedelta(days=3))
    person.upkeep.prepare_search()
    clock.advance(days=2)

    assert searched(Person(open_desk()), BY_MEANING) == ["car two"]
    assert searched(Person(open_desk()), "physician") == ["doctor"]
    assert slow_reads["vectors"] < 20


def test_kept_flags_follow_a_fact_s_dates(folder, open_desk, clock):
    running, day = Person(open_desk()), timedelta(days=1)
    statement = Statement.of("otter", "owner", "payments")
    start = clock.now + day
    running.assert_fact(Claim(statement=statement, valid_from=start, valid_to=start + day))

    for is_true in (False, True, False):
        for person in (running, Person(open_desk())):
            assert searched(person, "otter") == [statement.text] * is_true
        clock.advance(days=1)

    clock.advance(days=-2)
    for person in (running, Person(open_desk())):
        assert searched(person, "otter") == [statement.text]


def test_caches_from_before_a_restore_are_not_trusted(folder, open_desk, settings, home):
    running = Person(open_desk())
    backup = running.upkeep.backup(home / "copy.db")
    running.edit(only(running, BY_MEANING), edit=Edit(text="doctor"))
    fill(running, [f"more {n}" for n in range(40)])
    running.upkeep.prepare_search()
    assert searched(Person(open_desk()), "physician") == ["doctor"]
    outdated = {file: file.read_bytes() for file in folder.glob("*.cache")}

    restore_backup(settings, backup)
    for file, content in outdated.items():
        file.write_bytes(content)

    for person in (Person(open_desk()), running):
        assert (searched(person, BY_MEANING), searched(person, "physician")) == ([CAR], [])


def test_kept_flags_show_no_other_session_s_scratch_or_project_s_notes(folder, open_desk, home):
    api, web = repository(home / "api"), repository(home / "web")
    note(Agent(open_desk(api), "codex", "mine"), "otter scratch", tier=Tier.WORKING)
    note(Person(open_desk(api)), "otter note")

    desks = {project: open_desk(project) for project in (api, web)}

    def recalled(project, session):
        return sorted(found(Agent(desks[project], "codex", session).recall("otter")))

    for _ in ("works out", "reuses"):
        assert recalled(api, "mine") == ["otter note", "otter scratch"]
        assert recalled(api, "other") == ["otter note"]
        assert recalled(web, "other") == []


def test_another_store_s_caches_are_not_trusted(folder, open_desk, settings, home):
    other = StoreFiles(home / "other.db")
    with opened(settings.but(store=other.database)) as person:
        fill(person, [*filler(200), CAR])
        person.upkeep.prepare_search()
        person.mark_stale(*person.at_rows([1]))
        person.search(BY_MEANING)
    for file in other.index.glob("*.cache"):
        file.replace(folder / file.name)

    assert searched(Person(open_desk()), BY_MEANING) == [CAR]


def test_another_model_s_cache_is_not_used(folder, open_desk):
    results = Person(open_desk(model=FakeModel("another"))).search(CAR)

    assert [hit.closeness for hit in results.hits] == [None]


def test_a_cache_ahead_of_a_copy_that_lacks_its_vectors_is_not_used(folder, open_desk, store):
    sql(store, "DELETE FROM vectors")
    sql(store, "DELETE FROM sqlite_sequence WHERE name = 'vectors'")

    assert "only by keyword" in Person(open_desk()).search(CAR).notice


def test_a_purge_removes_the_caches_and_none_from_before_is_saved_after_it(folder, desk, person):
    before = vectors.load_cache(desk.database)
    assert before.present[:3].tolist() == [False, True, True]

    person.purge(only(person, BY_MEANING))

    assert [*folder.iterdir()] == []
    assert searched(person, BY_MEANING) == []
    vectors.save_cache(desk.database, before)
    assert vectors.load_cache(desk.database).present[:3].tolist() == [False, False, True]


def test_search_answers_where_no_cache_can_be_saved(folder, open_desk, store):
    for file in folder.glob("*.cache"):
        file.unlink()

    with held(index_lock, store):
        assert searched(Person(open_desk()), BY_MEANING) == [CAR]

    assert [*folder.glob("*.cache")] == []


def test_a_running_process_outlives_its_caches(folder, person):
    assert searched(person, BY_MEANING) == [CAR]
    shutil.rmtree(folder)

    note(person, "car two")

    assert searched(person, BY_MEANING) == [CAR, "car two"]


def test_an_unsynced_write_leaves_the_next_one_synced(desk):
    with desk.database.write(synced=False) as db:
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 1
    with pytest.raises(ZeroDivisionError), desk.database.write(synced=False):
        raise ZeroDivisionError

    with desk.database.write() as next_one:
        assert next_one is db
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 2
