"""Triggers, through writing, review, the guard and erasure."""

import pytest

from memdesk.core.display import agent_text
from memdesk.core.errors import InvalidInput, NeedsPerson, NotAllowed, SecretRefused
from memdesk.core.git.repository import globs_from_top
from memdesk.core.model import Draft, Edit, Outcome, Status, Tier
from memdesk.core.model.triggers import TRIGGER_LISTS, TRIGGERS
from tests.support import files_holding, note, password, queued

PNPM, STOP = "Install with pnpm", ("npm install",)
CHECKS = [{"stops": STOP}, {"forbids": "npm"}, {"requires": "pnpm lint"}]
EACH = [*CHECKS, {"paths": ("web/",)}, {"commands": STOP}, {"when": "adding a package"}]


def write(who, **fields):
    return who.remember(Draft(text=PNPM, **fields))


def test_they_are_stored_tidied_edited_and_taken_away(person):
    memory = note(person, PNPM, paths=(" web/ ", "web/"), stops=STOP, when="adding\na package")
    assert (memory.paths, memory.stops, memory.when) == (("web/",), STOP, "adding a package")
    assert agent_text.entry(memory).endswith('for "web/" when "adding a package"')

    edited = person.edit(memory, edit=Edit(paths=("app/",))).memory
    assert (edited.paths, edited.stops) == (("app/",), STOP)
    assert person.edit(edited, edit=Edit(paths=(), stops=("",), when="")).memory.triggers == {}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"paths": tuple(map(str, range(65)))}, "65 paths"),
        ({"paths": ("{a,b}" * 9,)}, "braces"),
        ({"paths": ("a\nb",)}, "one line"),
        ({"stops": ("echo 'open",)}, "quote open"),
        ({"stops": ("x" * 501,)}, "over the limit"),
        ({"when": "x" * 501}, "over the limit"),
        ({"commands": ("echo 'open",)}, "quote open"),
        ({"requires": "make\nmake test"}, "several lines"),
        ({"forbids": "print("}, r"not a regular expression: missing \)"),
        ({"forbids": "*.log"}, "nothing to repeat"),
        ({"forbids": "\bprint"}, "two backslashes"),
        ({"forbids": r"/console\.log/"}, "between slashes"),
        ({"forbids": "((a{999}){999}){999}"}, "repeats too often"),
        ({"forbids": "x" * 1025}, "over the limit"),
        ({"unless": "ok", "paths": ("web/",)}, "nothing is denied"),
        ({"forbids": "npm", "unless": ".*"}, "every line"),
    ],
)
def test_bad_input_is_refused(person, fields, said):
    with pytest.raises(InvalidInput, match=said):
        write(person, **fields)


@pytest.mark.parametrize("name", TRIGGERS)
def test_each_is_guarded(person, home, name):
    link = f"postgres://app:{password()}@db/main"
    fields = {"forbids": "x", name: (f"psql {link}",) if name in TRIGGER_LISTS else f"psql {link}"}
    with pytest.raises(SecretRefused):
        write(person, **fields)
    with pytest.raises(SecretRefused):
        person.edit(note(person, "Another"), edit=Edit(**fields))
    assert "[masked" in str(write(person, tier=Tier.WORKING, **fields).memory.triggers[name])
    assert files_holding(home, password()) == []


def test_purge_erases_them(person, home):
    words = {name: f"otter{name}" for name in TRIGGERS}
    memory = note(person, PNPM, **words | {name: (words[name],) for name in TRIGGER_LISTS})
    person.search("otterwhen")
    assert all(files_holding(home, it) for it in words.values())
    person.purge(memory)
    assert not any(files_holding(home, it) for it in words.values())


@pytest.mark.parametrize("pattern", ["AKIA[0-9A-Z]{16}", r"(?i)password\s*=\s*['\"]", r"ghp_\w+"])
def test_a_pattern_that_describes_a_secret_is_none(person, pattern):
    assert write(person, forbids=pattern).memory.forbids == pattern


@pytest.mark.parametrize("other", [{"forbids": "yarn"}, {"commands": STOP}])
def test_the_same_words_with_another_check_weaken_nothing(person, agent, other):
    stored = write(person, forbids="npm").memory
    approved = person.approve(write(agent, **other).memory).memory
    assert (approved.status, approved.triggers) == (Status.ACTIVE, other)
    assert person.get(stored.id).triggers == {"forbids": "npm"}


@pytest.mark.parametrize("check", CHECKS)
def test_a_check_is_never_approved_automatically_nor_written_as_scratch(person, agent, check):
    person.set_auto_approve(True)
    assert note(agent, "Lint first", paths=("web/",)).status is Status.ACTIVE
    assert write(agent, **check).outcome is Outcome.QUEUED
    with pytest.raises(NeedsPerson):
        write(agent, **check, tier=Tier.WORKING)


@pytest.mark.parametrize("fields", EACH)
def test_a_persons_write_approves_nothing_that_they_did_not_write(person, agent, fields):
    write(agent, **fields)
    own = write(person).memory
    assert (own.status, own.triggers) == (Status.ACTIVE, {})


@pytest.mark.parametrize("fields", EACH)
def test_a_stored_text_with_something_new_reaches_review(person, agent, fields):
    write(person)
    person.set_auto_approve(True)
    agent.recall("pnpm")
    assert write(agent).outcome is Outcome.DUPLICATE
    assert write(agent, **fields).outcome is Outcome.QUEUED
    assert write(agent, **fields).outcome is Outcome.DUPLICATE


def test_approving_a_stop_for_a_stored_text_gives_it_to_that_memory(person, agent):
    stored = write(person, stops=("yarn",), tags=("js",)).memory
    decision = person.approve(write(agent, stops=STOP).memory)
    (hit,) = person.search("pnpm").hits
    assert (hit.memory.id, hit.memory.stops) == (stored.id, ("yarn", *STOP))
    person.undo(decision)
    assert person.get(stored.id).stops == ("yarn",)


def test_a_locked_copy_is_not_given_a_stop(person, agent):
    locked = write(person, tier=Tier.LOCKED).memory
    with pytest.raises(NotAllowed, match="locked"):
        write(person, stops=STOP)
    approved = person.approve(write(agent, stops=STOP).memory).memory
    assert (approved.status, approved.stops) == (Status.ACTIVE, STOP)
    assert person.get(locked.id).stops == ()


def test_a_person_adds_a_stop_by_writing_again_and_other_paths_make_another_rule(person):
    first = write(person).memory
    assert write(person, stops=STOP).memory.id == first.id
    assert person.get(first.id).stops == STOP
    assert write(person, paths=("web/",)).outcome is Outcome.SAVED


def test_a_no_to_a_stop_is_remembered_and_bars_no_other(person, agent):
    write(person)
    person.reject(write(agent, stops=("npm",)).memory)
    assert write(agent, stops=("npm",)).outcome is Outcome.DECLINED
    assert write(agent, stops=STOP).outcome is Outcome.QUEUED


def test_a_rejected_text_does_not_come_back_with_paths(person, agent):
    person.reject(write(agent).memory)
    assert write(agent, paths=("web/",)).outcome is Outcome.DECLINED


def test_a_correction_keeps_them_and_holds_only_against_what_it_saw(person, agent):
    old = write(person, paths=("web/",), stops=STOP).memory
    new = agent.propose_replacement(old.id, Draft(text="Install with bun")).memory
    assert new.triggers == old.triggers
    person.edit(old, edit=Edit(stops=("yarn",)))
    with pytest.raises(NotAllowed, match="edited"):
        person.approve(new)
    agent.propose_replacement(old.id, Draft(text=PNPM, paths=("app/",)))
    assert queued(person).count(PNPM) == 1


@pytest.mark.parametrize(
    ("folder", "typed", "meant"),
    [
        ("", "*.ts", "*.ts"),
        ("", "web", "web/"),
        ("", "./Makefile", "./Makefile"),
        ("", "a/**,b/*.{c,h}", "a/** b/*.{c,h}"),
        ("web", "*.ts", "web/**/*.ts"),
        ("web", ".", "web/"),
        ("web", "src", "web/src/"),
        ("web", "!src/*.ts", "!web/src/*.ts"),
        ("web", "../docs/**", "docs/**"),
        ("web", "/web/*.ts", "web/*.ts"),
        ("", "/Rakefile", "./Rakefile"),
        ("web", "TOP/web/src/*.ts", "web/src/*.ts"),
    ],
)
def test_typed_globs_are_taken_from_the_top(tmp_path, folder, typed, meant):
    (tmp_path / "web/src").mkdir(parents=True)
    typed = typed.replace("TOP", str(tmp_path))
    assert globs_from_top([typed], tmp_path / folder, tmp_path) == tuple(meant.split())


@pytest.mark.parametrize("typed", ["../other/**", "/etc/hosts"])
def test_a_path_outside_the_repository_is_refused(tmp_path, typed):
    with pytest.raises(InvalidInput, match="outside"):
        globs_from_top([typed], tmp_path, tmp_path)
