"""Triggers in exports, the shared file and the editor's sheet."""

import json

import pytest

from memdesk.core.errors import NotAllowed
from memdesk.core.model import Edit, Quote
from memdesk.core.model.imports import Options
from memdesk.core.sharing.shared_file_format import Content
from memdesk.core.text.similarity import text_hash
from memdesk.core.tidy import bulk_editing
from tests.sharing.machines import sync
from tests.sharing.test_sharing import exchange
from tests.support import note

ALL = {
    "paths": ("web/**",),
    "commands": ("pnpm add",),
    "stops": ("npm install --global",),
    "forbids": r'(?<!\w)"npm":  --> ',
    "unless": r"^\s*//",
    "requires": "pnpm lint",
    "when": "adding a <package>",
}


def test_an_export_carries_them_and_their_edits(machine):
    one, two = machine("one"), machine("two")
    memory = note(one, "Install with pnpm", **ALL)
    twin = note(two, "Install with pnpm")
    sync(one, two)
    assert two.own(memory).triggers == ALL
    assert (two.own(memory).status, one.own(twin).status) == ("active", "active")

    two.edit(two.own(memory), edit=Edit(stops=()))
    sync(one, two)
    assert (one.own(memory).stops, one.own(memory).paths) == ((), ALL["paths"])


def test_an_export_carries_quotes(machine):
    one, two = machine("one"), machine("two")
    said = (Quote("use pnpm", "2026-03-01T10:00:00Z", "0" * 32),)
    memory = note(one, "Install with pnpm", said=said)
    sync(one, two)
    assert two.own(memory).said == said


def test_a_teammates_stop_is_only_a_proposal(team):
    one, two = team
    memory = note(one, "Install with pnpm", paths=("web/**",))
    one.share([memory])
    exchange(one, two)
    theirs = two.approve(*two.waiting()).memory
    assert theirs.paths == ("web/**",)

    edited = one.edit(one.own(memory), edit=Edit(**ALL)).memory
    one.share([edited])
    exchange(one, two)
    (change,) = two.waiting()
    assert not two.own(theirs).denies
    two.approve(change)
    assert two.own(theirs).triggers == edited.triggers
    assert one.waiting() == two.waiting() == []


def test_an_item_without_them_has_the_digest_that_shared_files_were_linked_by():
    assert Content(text="a").digest == text_hash(json.dumps(["a", {}])).hex()


def test_the_sheet_shows_and_edits_them(person):
    memory = note(person, "Install with pnpm", **ALL)
    sheet = bulk_editing.editor_page([memory], is_global=True)
    assert not person.apply_page(sheet, sheet.text).counts
    edited = person.apply_page(sheet, sheet.text.replace("web/**", "app/**"))
    assert edited.counts == {"edited": 1}
    assert person.get(memory.id).triggers == memory.triggers | {"paths": ("app/**",)}


def test_a_shared_rule_arrives_without_its_stop_that_could_never_fire(api, machine):
    (api / ".memdesk").mkdir()
    item = '- Delete nothing <!-- memdesk 0123456789ab {"stops": ["^rm -rf", "shred *"]} -->\n'
    (api / ".memdesk/shared.md").write_text(item)
    person = machine("one", api)

    problem = person.share([]).problem

    assert [it.stops for it in person.waiting()] == [("shred",)]
    assert "line 1: The start of a command is a regular expression" in problem


def test_a_path_that_could_never_match_is_named_wherever_it_arrives(api, home, machine, cli):
    triggers = {"forbids": "eval", "paths": [r"^src/.*\.py$"]}
    (api / ".memdesk").mkdir()
    item = f"- No eval <!-- memdesk 0123456789ab {json.dumps(triggers)} -->\n"
    (api / ".memdesk/shared.md").write_text(item)
    (home / "rules.jsonl").write_text(json.dumps({"text": "No exec"} | triggers))
    person, cli.folder = machine("one", api), api

    assert "line 1: A path is a regular expression" in person.share([]).problem
    assert "A path is a regular expression" in cli.run("check", "--shared", expect=2).stderr
    (problem,) = person.import_all([home / "rules.jsonl"], Options()).problems
    assert "A path is a regular expression" in str(problem)
    assert [(it.text, it.paths) for it in person.waiting()] == [("No eval", (r"^src/.*\.py$",))]


class SharedRule:
    """A rule that stops yarn, which one machine has shared and the other has approved."""

    def __init__(self, one, two):
        self.one, self.two = one, two
        self.theirs = note(one, "Install with pnpm", stops=("yarn",))
        one.share([self.theirs])
        exchange(one, two)
        self.first = two.approve(*two.waiting()).memory

    @property
    def own(self):
        return self.two.own(self.first)

    def edit(self, **fields):
        return self.two.edit(self.own, edit=Edit(**fields))

    def arrives(self, **fields):
        """The teammate edits and shares it. Returns what then waits here."""
        self.one.share([self.one.edit(self.one.own(self.theirs), edit=Edit(**fields)).memory])
        exchange(self.one, self.two)
        return self.two.waiting()


@pytest.fixture
def rule(team):
    return SharedRule(*team)


@pytest.mark.parametrize("first", ["approve", "reject", "leave"])
def test_a_teammates_rewordings_keep_the_triggers_that_were_set_here(rule, first):
    rule.edit(stops=("npm",))
    waiting = rule.arrives(text="Install with pnpm 9")
    if first != "leave":
        getattr(rule.two, first)(*waiting)

    rule.two.approve(*rule.arrives(text="Install with pnpm 10"))

    assert (rule.own.text, rule.own.stops) == ("Install with pnpm 10", ("npm",))
    assert rule.two.waiting() == []


@pytest.mark.parametrize("is_reworded_next", [False, True])
@pytest.mark.parametrize(
    ("change", "result"),
    [
        ({"paths": ("web/",)}, {"paths": ("web/",), "stops": ("yarn", "npm"), "requires": "make"}),
        ({"stops": ("bun",)}, {"stops": ("npm", "bun"), "requires": "make"}),
        ({"requires": "just"}, {"stops": ("yarn", "npm"), "requires": "just"}),
    ],
)
def test_only_the_triggers_that_a_teammate_changed_change(rule, change, result, is_reworded_next):
    rule.edit(stops=("yarn", "npm"), requires="make")
    waiting = rule.arrives(**change)
    if is_reworded_next:
        waiting = rule.arrives(text="Install with pnpm 9")

    rule.two.approve(*waiting)

    assert rule.own.triggers == result


def test_a_stop_that_the_team_dropped_can_be_made_ones_own(rule):
    rule.two.approve(*rule.arrives(stops=()))
    rule.edit(stops=("yarn",))

    assert [it.stops for it in rule.arrives(text="Install with pnpm 9")] == [("yarn",)]


def test_a_teammates_change_that_was_made_here_too_asks_nothing(rule):
    rule.edit(stops=("yarn", "npm", "bun"))

    assert rule.arrives(stops=("yarn", "npm")) == []
    assert [it.stops for it in rule.two.share().changed] == [("yarn", "npm", "bun")]


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_waiting_rewording_takes_the_stop_that_is_added_meanwhile(rule, is_undone):
    rule.arrives(text="Install with pnpm 9")
    edited = rule.edit(stops=("npm",))
    if is_undone:
        rule.two.undo(edited)

    rule.two.approve(*rule.two.waiting())

    assert rule.own.text == "Install with pnpm 9"
    assert rule.own.stops == (("yarn",) if is_undone else ("npm",))


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_teammate_ends_a_denial_only_by_an_approval_of_its_own(team, is_removed):
    one, two = team
    memory = note(one, "Install with pnpm", stops=("npm",))
    one.share([memory])
    exchange(one, two)
    theirs = two.approve(*two.waiting()).memory
    one.share([one.edit(one.own(memory), edit=Edit(stops=())).memory], remove=is_removed)
    exchange(one, two)

    with pytest.raises(NotAllowed, match="would change what is denied"):
        two.approve(*two.waiting(), in_bulk=True)
    assert two.own(theirs).status == "active" and two.own(theirs).denies
    assert two.approve(*two.waiting()).lifted == ("npm",)


@pytest.mark.parametrize("at_once", [False, True])
def test_a_denial_for_a_rule_that_was_replaced_elsewhere_waits_for_its_successor(machine, at_once):
    one, two = machine("one"), machine("two")
    memory = note(one, "Install with pnpm")
    sync(one, two)
    one.edit(one.own(memory), edit=Edit(stops=("npm",)))
    successor = note(two, "Always install with pnpm", stops=("bun",))
    two.supersede(two.own(memory), successor)

    if at_once:
        exports = list(two.upkeep.export()), list(one.upkeep.export())
        assert [one.take(exports[0]).conflicts, two.take(exports[1]).conflicts] == [1, 1]
    sync(one, two)
    (question,) = one.waiting()
    one.approve(question)
    sync(one, two)

    assert (two.own(successor).text, two.own(successor).stops) == (successor.text, ("bun", "npm"))
    assert two.waiting() == []


def test_a_waiting_denial_follows_each_further_replacement(machine):
    one, two = machine("one"), machine("two")
    memory = note(one, "Install with pnpm")
    sync(one, two)
    one.edit(one.own(memory), edit=Edit(stops=("npm",)))
    for version in (9, 10, 11):
        successor = note(two, f"Install with pnpm {version}")
        two.supersede(two.own(memory), successor)
        one.take(two)
        memory = successor
    sync(one, two)

    assert [it.text for it in one.waiting() + two.waiting()] == ["Install with pnpm 11"] * 2
    one.approve(*one.waiting())
    sync(one, two)
    assert (two.own(memory).stops, two.waiting()) == (("npm",), [])


def test_a_denial_that_was_knowingly_replaced_raises_no_question(machine):
    one, two = machine("one"), machine("two")
    memory = note(one, "Install with pnpm", stops=("npm",))
    sync(one, two)

    assert two.supersede(two.own(memory), note(two, "Install with npm")).lifted == ("npm",)

    sync(one, two)
    assert one.waiting() == two.waiting() == []


def test_a_teammate_can_drop_a_stop_of_an_item_that_was_linked_before_the_upgrade(team):
    one, two = team
    memory = note(one, "Install with pnpm", stops=("npm", "yarn"))
    one.share([memory])
    exchange(one, two)
    theirs = two.edit(two.approve(*two.waiting()).memory, edit=Edit(tags=("mine",))).memory
    with two.desk.database.write() as db:
        db.execute("UPDATE source_items SET triggers = '', linked_at = 0")

    one.share([one.edit(one.own(memory), edit=Edit(stops=("npm",))).memory])
    exchange(one, two)

    assert two.approve(*two.waiting()).lifted == ("yarn",)
    assert two.own(theirs).stops == ("npm",)
