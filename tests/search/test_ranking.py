"""What comes first, and what does not come at all."""

import random

import pytest

from benchmarks import notes, precision
from memdesk.core.agent import Agent
from memdesk.core.model import MemoryType, Tier
from memdesk.core.model.queries import Filters
from memdesk.core.person import Person
from memdesk.core.search import ranking
from tests.search.test_search import load
from tests.support import found, note, repository


@pytest.fixture
def by_keyword(open_desk):
    return Person(open_desk(model=None))


def briefs(hit):
    return [reason.brief for reason in hit.reasons]


@pytest.mark.parametrize(
    ("has_model", "others"),
    [(False, 0), (False, 1500), (True, 0), pytest.param(True, 1500, marks=pytest.mark.slow)],
)
def test_model_labelled_queries(request, open_desk, has_model, others):
    person = Person(open_desk(model=request.getfixturevalue("real_model") if has_model else None))
    own = [each["text"] for each in precision.LABELLED["notes"]]
    load(person, ({"text": text} for text in [*own, *notes.notes(None, others)]))
    unrelated = precision.LABELLED["everyday"]

    assert precision.missed(person, precision.asked("error"), within=1) == []
    assert precision.missed(person, precision.asked("identifier"), within=1) == []
    assert len(precision.answered(person, unrelated)) <= len(unrelated) // 10


def test_a_fact_at_the_end_of_a_long_note_is_found_by_meaning(open_desk, real_model):
    person = Person(open_desk(model=real_model))
    padding = " ".join(precision.LABELLED["padding"] * 4)
    note(person, padding)
    note(person, f"{padding}\nThe physician visits on Fridays")

    (hit,) = person.search("which weekday does a doctor come").strong

    assert hit.memory.text.endswith("Fridays") and briefs(hit)[0] == "meaning"


def test_one_rare_word_outweighs_two_common_ones(by_keyword):
    load(by_keyword, ({"text": f"build cache {n}"} for n in range(8)))
    load(by_keyword, [{"text": "quokka noticed"}, *({"text": f"other {n}"} for n in range(40))])

    assert found(by_keyword.search("build cache quokka"))[0] == "quokka noticed"


def test_a_lone_shared_word_does_not_outrank_meaning(person):
    meant = note(person, "car doctor")
    by_chance = note(person, "Quokka seen near an old ferry pier")

    assert found(person.search("automobile physician quokka")) == [meant.text, by_chance.text]


def test_an_irregular_form_finds_its_verb(by_keyword):
    note(by_keyword, "The upgrade breaks exports")

    assert found(by_keyword.search("what broke")) == ["The upgrade breaks exports"]


def test_opening_with_a_word_earns_no_more_than_a_mention(by_keyword):
    note(by_keyword, "mobile: ask backend about releases")
    note(by_keyword, "backend: ask mobile about releases")

    first, second = by_keyword.search("mobile releases").hits

    assert first.score == second.score


def test_a_note_that_quotes_a_paste_passes_one_with_the_same_words(by_keyword):
    note(by_keyword, "lock file cannot be created")
    note(by_keyword, "created file cannot be lock")

    first, second = by_keyword.search("error: lock file cannot be created").hits

    assert first.memory.text == "lock file cannot be created"
    assert "quotes 5 words of the query in a row" in [reason.label for reason in first.reasons]
    assert "quoted" not in briefs(second)


def test_a_neighbour_in_a_transcript_is_lifted_but_a_hidden_or_unrelated_one_never(by_keyword):
    session = ["otter hidden", "otter beside", "otter heron walrus puffin", "nothing in common"]
    load(by_keyword, ({"text": text, "session": "a"} for text in session))
    load(by_keyword, [{"text": "otter elsewhere", "session": "b"}])
    assert "otter hidden" in found(by_keyword.search("otter heron walrus"))
    by_keyword.mark_stale(*by_keyword.at_rows([1]))

    results = by_keyword.search("otter heron walrus")

    assert found(results) == [session[2], session[1], "otter elsewhere"]
    assert ["context" in briefs(hit) for hit in results.hits] == [False, True, False]


def test_what_an_agent_wrote_in_a_row_is_no_sequence(open_desk):
    desk = open_desk(model=None)
    agent = Agent(desk, "codex", "one session")
    for text in ("otter heron walrus", "otter beside"):
        Person(desk).approve(note(agent, text))

    hits = agent.recall("otter heron walrus").hits

    assert ["context" in briefs(hit) for hit in hits] == [False, False]


def test_a_few_visible_rows_are_found_behind_many_better_hidden_ones(by_keyword):
    load(by_keyword, ({"text": f"otter {n}"} for n in range(1200)))
    wanted = ({"text": f"otter {n} and many other words", "tags": ["x"]} for n in range(300))
    load(by_keyword, wanted)

    assert len(by_keyword.search("otter", 300, filters=Filters(tags=("x",))).hits) == 300


def test_reading_only_those_that_could_make_the_cut_changes_nothing(open_desk, home, clock):
    rng, desk = random.Random(0), open_desk(repository(home / "api"))
    person = Person(desk)
    for number in range(45):
        words = rng.choices(["heron", "walrus", "puffin", "ferry"], k=rng.randint(0, 4))
        memory = note(
            person,
            " ".join(["otter", str(number), *words]),
            type=rng.choice([kind for kind in MemoryType if kind is not MemoryType.FACT]),
            tier=rng.choice([Tier.DURABLE, Tier.LOCKED, Tier.WORKING]),
            confidence=rng.choice([None, 0, 1]),
            is_global=rng.random() < 0.5,
        )
        most = sum(r.points for r in ranking.adjustments(memory, memory.project_id, 99, clock.now))
        kind = ranking.KINDS.index((memory.type, memory.tier, memory.confidence is not None))
        assert most <= ranking._CEILINGS[kind] + 0.05 * bool(memory.project) + 1e-9
        clock.advance(hours=1)
    for session in "abc":
        Agent(desk, "codex", session).recall("otter 7")

    for query in ("otter", "otter heron", "walrus ferry otter"):
        every = person.search(query, 50).hits
        assert len(every) > 20
        for limit in (1, 3, 10):
            assert person.search(query, limit).hits == every[:limit]


def test_hidden_words_do_not_take_the_place_of_a_visible_completion(by_keyword):
    hidden = " ".join(f"conf{letter}ed" for letter in "abcdeghijkmnopq")
    by_keyword.mark_stale(*(note(by_keyword, f"{hidden} {n}") for n in range(2)))
    note(by_keyword, "See confluence")

    assert found(by_keyword.search("conf")) == ["See confluence"]
