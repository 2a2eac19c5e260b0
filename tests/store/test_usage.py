"""What agents were shown: kept apart from the log, listed while recent, and counted for good."""

import io
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from memdesk.core.agent import Agent
from memdesk.core.desk import Desk
from memdesk.core.model.activity import LogFilter
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.store import audit, run_rows, schema, session_rows
from memdesk.core.store.sql import Connection
from tests.support import FakeModel, note, piped_in


@pytest.fixture
def folding_early(monkeypatch):
    monkeypatch.setattr(session_rows, "KEPT_SHOWINGS", 4)
    monkeypatch.setattr(session_rows, "KEPT_SESSIONS", 2)
    monkeypatch.setattr(session_rows, "_FOLDED_AT_ONCE", 2)


def rows(desk, query):
    with desk.database.read() as db:
        return [tuple(row) for row in db.execute(query)]


def usage_of(desk, memory_id):
    with desk.database.read() as db:
        return session_rows.recall_counts(db, memory_id)


def test_a_recall_moves_what_the_app_watches_and_not_what_indexes_follow(desk, person, agent):
    note(person, "otter")
    watched = person.position()
    with desk.database.read() as db:
        followed = audit.position(db)

    agent.recall("otter")

    assert person.position() != watched
    with desk.database.read() as db:
        assert audit.position(db) == followed
    note(person, "heron")
    assert [(event.number, event.action) for event in person.log()] == [
        (1, "remembered"),
        (2, "recalled"),
        (3, "remembered"),
    ]


def test_old_recalls_leave_the_list_and_stay_in_the_counts(folding_early, desk, person, clock):
    otter = note(person, "otter")
    agents = [Agent(desk, "codex") for _ in range(5)]
    for agent in agents:
        for query in ("otter", "Otter ", "otter river", "otter"):
            clock.advance(seconds=1)
            agent.recall(query)

    counted = usage_of(desk, otter.id)
    assert (counted.recalls, counted.queries, counted.last_recall) == (20, 2, clock())
    assert rows(desk, "SELECT times_shown, sessions_served FROM usage") == [(20, 5)]
    assert person.event_numbers(LogFilter(memory=otter.id)) == [21, 20, 19, 18, 1]
    assert [event.number for event in person.events([2, 21])] == [21]
    assert [session.events for session in person.sessions()] == [4] * 5
    with desk.database.read() as db:
        known = [bool(session_rows.texts_shown_in(db, each.actor.session, 9)) for each in agents]
    assert known == [False, False, False, True, True]


def test_a_purge_drops_a_hash_that_only_a_fellow_hit_kept(monkeypatch, desk, person, agent):
    monkeypatch.setattr(session_rows, "COUNTED_QUERIES", 1)
    otter, heron = note(person, "otter"), note(person, "heron")
    agent.recall("otter"), agent.recall("otter heron")
    assert rows(desk, "SELECT count(DISTINCT query_hashes) FROM usage") == [(2,)]

    person.purge(otter)

    assert rows(desk, "SELECT DISTINCT query_hashes FROM usage") == [("",)]
    agent.recall("otter heron")
    assert usage_of(desk, heron.id).queries == 1


def test_merging_again_counts_no_folded_recall_twice(monkeypatch, person, agent, clock, settings):
    note(person, "otter")
    for _ in range(9):
        clock.advance(seconds=1.1)
        agent.recall("otter")
    export = "\n".join(person.upkeep.export()).encode()
    monkeypatch.setattr(session_rows, "KEPT_SHOWINGS", 2)
    monkeypatch.setattr(session_rows, "_FOLDED_AT_ONCE", 2)
    elsewhere = settings.but(store=settings.store.with_name("other.db"))

    with Desk(elsewhere, None, model=FakeModel()) as other:
        for _ in range(2):
            piped_in(Person(other), io.BytesIO(export), "stdin", Options())
            assert rows(other, "SELECT times_shown FROM usage") == [(9,)]
            assert rows(other, "SELECT count(*) FROM showings") == [(3,)]


def test_a_store_of_format_1_keeps_its_counts(settings):
    settings.store.parent.mkdir()
    first = mock.patch.object(schema, "migrations", return_value=schema.migrations()[:1])
    with first, closing(sqlite3.connect(settings.store, factory=Connection)) as db, db:
        schema.migrate(db)
        log = "INSERT INTO events VALUES (NULL, ?, ?, 'agent', 'codex', ?, ?, NULL, ?, '')"
        for n in range(2100):
            session, query = f"s{n % 3}", bytes([n % 20] * 8) if n % 2 else None
            db.execute("INSERT OR IGNORE INTO sessions VALUES (?, 'codex', '', NULL, 0)", [session])
            db.execute(log, (f"e{n}", n, session, "recalled" if query else "briefed", None))
            for position, memory in enumerate("ba", 1):
                shown = (memory, f"e{n}", position, session, n, query, query and 0.5)
                db.execute("INSERT INTO shown VALUES (?, ?, ?, ?, ?, ?, ?)", shown)
        db.execute(log, ("gone", 2100, None, "evidence_purged", "run"))

    with Desk(settings, None, model=FakeModel()) as desk, desk.database.read() as db:
        counted = session_rows.recall_counts(db, "a")
        assert (counted.recalls, counted.queries, counted.mean_relevance) == (1050, 10, 0.5)
        assert session_rows.sessions_served(db, ["a", "b"]) == {"a": 0, "b": 3}
        assert [session.events for session in Person(desk).sessions()] == [700] * 3
        assert (
            rows(desk, "SELECT times_shown, length(query_hashes) FROM usage") == [(2100, 170)] * 2
        )
        assert rows(desk, "SELECT action FROM events") == [("evidence_purged",)]
        assert run_rows.is_known(db, "run")
        oldest, *_ = listed = audit.events_between(db, 0, 2100)
        assert (len(listed), oldest.id, session_rows.ids_shown_by(db, oldest)) == (
            2000,
            "e100",
            ["b", "a"],
        )
        assert rows(desk, "SELECT value + 0 FROM meta WHERE key = 'folded_until'") == [(99,)]
