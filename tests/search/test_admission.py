"""Whether a query is on topic, what fills the list, and what may move a score."""

import json

import pytest

from memdesk.core.agent import Agent
from memdesk.core.display import json_shapes
from memdesk.core.model import MemoryType, Tier
from memdesk.core.person import Person
from memdesk.core.store.visibility import View
from tests.support import found, note, repository

NOTES = ("The ferry build needs cmake", "Lint before each build", "Money is kept in cents")


@pytest.fixture
def stocked(open_desk):
    desk = open_desk(model=None)
    for text in NOTES:
        note(Person(desk), text)
    return desk


def test_one_good_answer_opens_the_list_and_the_rest_are_marked_weak(stocked):
    hits = Person(stocked).search("ferry cmake build crashes today").hits

    assert [(hit.memory.text, hit.is_weak) for hit in hits] == [(NOTES[0], False), (NOTES[1], True)]
    assert ["weak" in json_shapes.of_hit(hit) for hit in hits] == [False, True]


def test_weak_matches_alone_are_nothing_but_are_still_the_nearest(stocked):
    query = "build a garden shed from old timber"

    assert found(Person(stocked).search(query)) == []
    assert set(found(stocked.engine.nearest(query, View(), 3))) == set(NOTES[:2])


def test_the_nearest_come_in_the_order_of_their_closeness(open_desk):
    desk = open_desk()
    for text in ("car wash", "automobile", "heron"):
        note(Person(desk), text)

    results = desk.engine.nearest("car", View(), 3)

    assert found(results) == ["automobile", "car wash", "heron"]


def test_a_search_can_do_without_a_model_that_is_there(open_desk, model):
    desk = open_desk(model=model)
    note(Person(desk), "otter")

    results = desk.engine.search("otter", View(), 1, by_meaning=False)

    assert (found(results), results.notice, model.embedded) == (["otter"], None, [])


def test_a_hits_raw_evidence_does_not_depend_on_a_better_hit(stocked):
    (alone,) = Person(stocked).search("lint").hits
    _, second = Person(stocked).search("lint ferry cmake").hits

    assert second.score < alone.score
    assert second.word_strength == alone.word_strength == pytest.approx(1, abs=0.15)
    assert (alone.coverage, second.coverage) == (1, pytest.approx(1 / 3))


@pytest.mark.parametrize("hidden", ["proposals", "scratch", "another project", "retired"])
def test_hidden_memories_move_no_score(open_desk, home, hidden):
    desk = open_desk(repository(home / "api"))
    person, elsewhere = Person(desk), Person(open_desk(repository(home / "web")))
    note(person, "Redis runs on port 6380")
    note(person, "Kafka runs on port 9093 behind the proxy of the staging cluster")
    write = {
        "proposals": lambda text: note(Agent(desk, "codex"), text),
        "scratch": lambda text: note(Agent(desk, "codex", "s"), text, tier=Tier.WORKING),
        "another project": lambda text: note(elsewhere, text),
        "retired": lambda text: person.mark_stale(note(person, text)),
    }[hidden]

    def scores():
        hits = Agent(desk, "claude", "mine").recall("redis kafka clustre").hits
        return [(hit.memory.text, hit.score) for hit in hits]

    before = scores()
    for number in range(5):
        write(f"kafka clustre {number} " + "padding " * 200)
    assert len(before) == 2 and scores() == before

    note(person, "Kafka again")
    assert not set(before) <= set(scores())


def test_an_id_finds_its_memory_if_that_is_visible(person, agent):
    kept, waiting = note(person, "otter"), note(agent, "heron")

    for query in (kept.short_id, kept.id.upper(), f"what does [{kept.short_id}] say"):
        assert found(agent.recall(query)) == ["otter"]
    assert found(agent.recall(waiting.short_id)) == []


def test_asking_what_is_left_finds_the_handoff(person):
    note(person, "Parser merged; exporter untested", type=MemoryType.HANDOFF)
    note(person, "Parser merged; importer untested")

    for query in ("What is left to do?", "where did we leave off", "what's next"):
        assert found(person.search(query)) == ["Parser merged; exporter untested"]
    assert found(person.search("what is left join")) == []


def test_a_recall_costs_less_than_twice_its_text(person, agent):
    for number in range(10):
        note(person, f"Rule {number} of the ferry build. " + "Keep the cache warm. " * 9)

    reply = json_shapes.of_recall(agent.recall("ferry build"))

    hits = reply["hits"]
    assert len(hits) == 10
    assert len(json.dumps(reply, separators=",:")) < 2 * sum(len(hit["text"]) for hit in hits)
    for hit in hits:
        assert hit["score"] == pytest.approx(sum(each["points"] for each in hit["reasons"]))
