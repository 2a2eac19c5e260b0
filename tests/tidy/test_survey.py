import random
from datetime import timedelta

import pytest

from memdesk.core.agent import Agent
from memdesk.core.errors import ChangedMeanwhile, NotAllowed
from memdesk.core.model import Edit, Status, Tier
from memdesk.core.person import Person
from memdesk.core.search.embedding_model import NoModel
from memdesk.core.text import similarity
from tests.support import note

SHORT = "Run the database migrations before the seed script"
LONG = "Always run the database migrations before the seed script."
TEN, FORTY = "The connection pool size is 10", "The connection pool size is 40"


def items(person):
    person.sync(thorough=True)
    survey = person.survey()
    return survey.items(survey.entries())


def listed(person):
    return [(it.kind, it.memory.text, it.other and it.other.text) for it in items(person)]


@pytest.mark.parametrize("has_model", [True, False])
def test_pairs_are_found_with_the_one_to_go_first(open_desk, model, clock, has_model):
    person = Person(open_desk(model=model if has_model else NoModel()))
    for text in (LONG, TEN, "Deploy on weekdays only", SHORT, FORTY):
        note(person, text)
        clock.advance(minutes=1)
    assert listed(person) == [("conflict", TEN, FORTY), ("duplicate", SHORT, LONG)]
    assert items(person)[0].difference == "10 → 40"


def test_only_what_is_in_use_here_is_paired(repo, person, agent):
    note(repo.person, TEN)
    note(agent, FORTY)
    note(repo.person, FORTY.replace("40", "50"), tier=Tier.WORKING)
    assert listed(repo.person) == []
    note(person, FORTY.replace("40", "60"))
    assert (len(listed(repo.person)), listed(person)) == (1, [])


def test_a_kept_pair_returns_only_with_a_new_text(person):
    note(person, TEN)
    newer = note(person, FORTY)
    (item,) = items(person)
    person.keep(item)
    person.edit(newer, edit=Edit(tags=("db",)))
    assert listed(person) == []
    person.undo_keep(item)
    person.keep(*items(person))
    person.edit(person.get(newer.id), edit=Edit(text=FORTY.replace("40", "80")))
    assert len(listed(person)) == 1


def test_a_merge_loses_nothing_and_is_undone_whole(person):
    goes = note(person, SHORT, tags=("db",), paths=("db/**",), stops=("make seed",), type="lesson")
    stays = note(person, LONG, tags=("ci",), paths=("db/seeds/**",), ttl=timedelta(days=3))
    decision = person.merge(*items(person))
    merged = person.get(stays.id)
    assert (merged.tags, merged.stops, merged.expires_at) == (("ci", "db"), ("make seed",), None)
    assert (merged.paths, merged.type) == (("db/seeds/**", "db/**"), "lesson")
    assert (person.get(goes.id).superseded_by, listed(person)) == (stays.id, [])
    person.undo(decision)
    assert (person.get(goes.id), person.get(stays.id)) == (goes, stays)


def test_a_locked_memory_stays_and_takes_over_no_stop(person):
    note(person, SHORT, tier=Tier.LOCKED)
    note(person, LONG, stops=("make seed",))
    assert listed(person) == [("duplicate", LONG, SHORT)]
    with pytest.raises(NotAllowed, match="cannot take over"):
        person.merge(*items(person))


@pytest.mark.parametrize("paths", [(), ("src/**",)])
def test_a_merge_does_not_spread_a_pattern_to_other_files(person, paths):
    note(person, SHORT, paths=("src/gen/**",), forbids="^")
    note(person, LONG, paths=paths)
    with pytest.raises(NotAllowed, match="beyond its paths"):
        person.merge(*items(person))


def test_many_copies_merge_into_one(person):
    for ending in ("", ".", "!", ", please", ", always"):
        note(person, SHORT + ending)
    while found := items(person):
        assert len(found) < 5
        person.merge(*found)
    assert len(person.browse()) == 1


def test_a_decision_is_about_what_was_seen(person):
    note(person, TEN)
    newer = note(person, FORTY)
    (item,) = items(person)
    person.edit(newer, edit=Edit(text="Use tabs"))
    for decide in (person.keep, person.merge):
        with pytest.raises(ChangedMeanwhile):
            decide(item)


def test_unused_counts_only_the_time_that_agents_were_at_work(desk, person, clock):
    def work(query="otter"):
        Agent(desk, "codex").recall(query)

    note(person, "otter")
    note(person, "badger")
    note(person, "walrus", tier=Tier.LOCKED)
    note(person, "heron", stops=("rm -rf",))
    clock.advance(days=400)
    assert listed(person) == []
    work()
    clock.advance(days=29)
    note(person, "newt")
    work()
    assert listed(person) == []
    clock.advance(days=2)
    work()
    assert listed(person) == [("unused", "badger", None)]
    assert all(it.status is Status.ACTIVE for it in person.at_rows(person.browse()))

    person.keep(*items(person))
    assert listed(person) == []
    work("badger newt")
    clock.advance(days=91)
    work()
    assert [it.delivered.times for it in items(person)] == [1, 1]


def test_a_fix_answers_for_the_renamed_alone(repo):
    memory = note(repo.person, "Run scripts/deploy.sh, then make seed", paths=("scripts/*.sh",))
    repo.git("mv", "scripts", "tools")
    repo.git("rm", "Makefile")
    repo.commit()
    decision = repo.person.fix(*items(repo.person))
    fixed = decision.memory
    assert (fixed.text, fixed.paths) == ("Run tools/deploy.sh, then make seed", ("tools/*.sh",))
    assert repo.missing(memory) == ["make target seed is gone"]
    repo.person.undo(decision)
    assert len(repo.missing(memory)) == 3


def test_a_kept_memory_is_outdated_again_by_another_name_alone(repo):
    memory = note(repo.person, "Run scripts/deploy.sh, then make seed")
    repo.git("rm", "Makefile")
    repo.person.keep(*items(repo.person))
    repo.commit()
    assert (listed(repo.person), repo.missing(memory)) == ([], [])
    repo.git("rm", "scripts/deploy.sh")
    assert repo.missing(memory) == ["scripts/deploy.sh is gone"]


def test_near_copies_are_found_among_common_words_with_few_comparisons():
    draw, words = random.Random(0), [f"w{number}" for number in range(150)]
    texts = [frozenset(draw.sample(words, 12)) for _ in range(3000)]
    texts += [text - {min(text)} | {"other"} for text in texts[:100]]
    pairs = set(similarity.alike_pairs(texts))
    assert len(pairs) <= 3 * len(texts)
    assert sum((at, 3000 + at) in pairs for at in range(100)) >= 95
