import io
import json
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memdesk.core.agent import Agent
from memdesk.core.errors import InvalidInput
from memdesk.core.model import MemoryType, Tier
from memdesk.core.model.imports import Options
from memdesk.core.model.queries import Filters
from memdesk.core.person import Person
from memdesk.core.search import tokenizer
from tests.support import START, found, git, note, piped_in, repository

NOTES = {
    "linker": "ld: symbol(s) not found for architecture arm64: set OPENSSL_DIR before building",
    "camel": "getUserById returns None for deleted accounts",
    "snake": "test_checkout_total is flaky unless the clock is frozen",
    "lease": "Push with --force-with-lease on shared branches",
    "soft": "git branch -d refuses unmerged work",
    "hard": "git branch -D drops unmerged work",
    "path": "Retries are configured in src/billing/settings.py",
    "cpp": "The C++ client needs the vendored toolchain",
    "sharp": "The C# client needs the vendored toolchain",
    "japanese": "本番環境ではデータベースの移行を手動で実行しない",
    "accent": "Le café ferme à midi pendant le déploiement",
    "migrate": "Run the migrations before the seed script",
    "code": "rustc E0308 in the cache loop means a missing borrow",
}


def load(person, records, approve=True):
    lines = "\n".join(map(json.dumps, records)).encode()
    piped_in(person, io.BytesIO(lines), "notes.jsonl", Options(approve=approve))
    person.upkeep.prepare_search()


@pytest.fixture(params=["keywords alone", "the real model"])
def library(request, open_desk):
    has_model = request.param == "the real model"
    person = Person(open_desk(model=request.getfixturevalue("real_model") if has_model else None))
    load(person, ({"text": text} for text in NOTES.values()))
    return person


def test_what_developers_type_finds_its_note_first(library):
    queries = {
        "Undefined symbols:\n  _SSL_new\nld: symbol(s) not found for architecture arm64": "linker",
        "openssl_dir": "linker",
        "getUserById": "camel",
        "user by id": "camel",
        "checkout total": "snake",
        "tests/test_cart.py::test_checkout_total FAILED": "snake",
        "--force-with-lease": "lease",
        "branch -d": "soft",
        "branch -D": "hard",
        "settings.py": "path",
        "/home/ci/app/src/billing/settings.py:42": "path",
        "c++": "cpp",
        "C# client": "sharp",
        "データベース": "japanese",
        "cafe deploiement": "accent",
        "migrating": "migrate",
        "run the migrati": "migrate",
        "mig": "migrate",
        "error[E0308]: mismatched types": "code",
    }

    firsts = {query: found(library.search(query))[:1] for query in queries}

    assert firsts == {query: [NOTES[key]] for query, key in queries.items()}


def test_an_unrelated_query_finds_nothing(library):
    for query in (
        "how do I bake sourdough bread",
        "zzzqqq",
        "the weather in Lisbon tomorrow",
        "?!",
    ):
        assert found(library.search(query)) == []


def test_the_real_model_finds_a_paraphrase_with_no_word_in_common(open_desk, real_model):
    person = Person(open_desk(model=real_model))
    for text in ("Money is stored as integer cents", "The physician visits on Fridays"):
        note(person, text)

    (hit,) = person.search("which weekday does a doctor come").strong

    assert hit.memory.text == "The physician visits on Fridays"
    assert hit.reasons[0].label.startswith("close in meaning")


def test_without_a_model_search_says_so(open_desk):
    person = Person(open_desk(model=None))
    note(person, "otter")

    assert "keyword only" in person.search("otter").notice


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*'"()[]{}*^~:\\+-', "AND", "text:", "git", " "]) | st.text()))
def test_any_query_is_plain_text_and_each_score_is_the_sum_of_its_reasons(person, parts):
    if not person.browse():
        load(person, ({"text": text, "session": "s"} for text in NOTES.values()))

    hits = person.search("".join(parts) + " git").hits

    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert hit.score == pytest.approx(sum(reason.points for reason in hit.reasons))
        assert all(reason.label and reason.points for reason in hit.reasons)


def test_each_adjustment_is_a_named_reason(open_desk, home, clock):
    desk = open_desk(repository(home / "api"))
    person = Person(desk)
    note(person, "otter one", is_global=True, tier=Tier.WORKING)
    proposal = note(Agent(desk, "codex"), "otter two", type=MemoryType.LESSON, confidence=1)
    person.lock(person.approve(proposal).memory)
    clock.advance(days=3)

    first, second = ([r.label for r in hit.reasons[2:]] for hit in person.search("otter").hits)

    assert first == [
        *("same project", "locked tier", "approved by a person", "confidence 1.00"),
        *("a lesson", "written 3d ago"),
    ]
    assert second == ["written by a person", "written 3d ago", "working tier"]


def test_a_handoff_fades_within_days_and_a_note_does_not(person, clock):
    note(person, "otter handoff", type=MemoryType.HANDOFF)
    note(person, "otter remark")
    assert found(person.search("otter"))[0] == "otter handoff"

    clock.advance(days=14)

    assert found(person.search("otter"))[0] == "otter remark"


def test_a_neighbour_gains_on_a_stronger_hit_and_never_passes_it(open_desk):
    person = Person(open_desk(model=None))
    texts = {"ferry cmake build": "a", "ferry build blue": "a", "ferry build green": "b"}
    load(person, ({"text": text, "session": session} for text, session in texts.items()))
    load(person, ({"text": f"filler {n}"} for n in range(20)))

    hits = person.search("ferry build cmake").hits

    assert [hit.memory.text for hit in hits] == list(texts)
    assert "next to a stronger hit in its source" in [reason.label for reason in hits[1].reasons]


def test_hidden_memories_do_not_use_up_the_candidates(person, agent):
    load(person, ({"text": f"otter {n}"} for n in range(900)), approve=False)
    load(person, ({"text": f"heron number {n}"} for n in range(300)))
    note(person, "a long remark that mentions an otter once, among many other words")

    results = agent.recall("otter")

    assert [hit.memory.text[:13] for hit in results.strong] == ["a long remark"]
    assert results.pending_matches >= 200


@pytest.mark.parametrize(
    "filters",
    [
        Filters(types=(MemoryType.LESSON, MemoryType.FACT)),
        Filters(tiers=(Tier.LOCKED,)),
        Filters(tags=("ÉTÉ", "db")),
        Filters(author="Codex"),
        Filters(author="agent"),
        Filters(since=START + timedelta(days=1)),
    ],
)
def test_each_filter_keeps_only_what_fits(person, agent, clock, filters):
    note(person, "otter out", tags=("db",))
    clock.advance(days=1)
    proposal = note(agent, "otter in", type=MemoryType.LESSON, tags=("db", "été"))
    person.lock(person.approve(proposal).memory)

    assert len(found(person.search("otter"))) == 2
    assert found(person.search("otter", filters=filters)) == ["otter in"]
    assert found(person.search("", filters=filters)) == ["otter in"]
    assert found(person.search("otter", filters=Filters(before=clock.now))) == ["otter out"]


def test_a_tag_is_searched_like_a_word(person):
    note(person, "Restart the worker", tags=("deploy",))

    assert found(person.search("deploy")) == ["Restart the worker"]


def test_a_backlog_of_vectors_is_announced_until_it_is_done(person):
    lines = "\n".join(json.dumps({"text": f"car number {n}"}) for n in range(300))
    piped_in(person, io.BytesIO(lines.encode()), "notes", Options(approve=True))

    assert "296 memories can be found only by keyword" in person.search("car").notice
    person.upkeep.prepare_search()
    assert person.search("automobile").notice is None
    assert len(person.search("automobile", 300).hits) == 300


def test_limits_are_refused_clearly(person):
    with pytest.raises(InvalidInput, match="from 1 to 1000"):
        person.search("otter", 0)
    with pytest.raises(InvalidInput, match="128 KiB"):
        person.search("otter " * 30_000)


def test_the_highlights_are_the_words_that_matched(person):
    note(person, "Migrations run in getUserById")

    (hit,) = person.search("migrating user").hits

    spans = tokenizer.highlights(hit.memory.text, hit.terms)
    assert [hit.memory.text[start:end] for start, end in spans] == ["Migrations", "User"]


def test_a_filter_by_project_follows_a_rename(open_desk, home):
    folder = repository(home / "draft")
    person = Person(open_desk(folder))
    note(person, "otter")
    assert found(person.search("otter", filters=Filters(project="acme"))) == []

    git(folder, "remote", "add", "origin", "https://example.org/acme/api.git")
    note(Person(open_desk(folder)), "something else")

    assert found(person.search("otter", filters=Filters(project="acme"))) == ["otter"]
