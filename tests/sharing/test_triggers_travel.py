"""Triggers in exports, the shared file and the editor's sheet."""

import json

import pytest

from memdesk.core.errors import NotAllowed
from memdesk.core.model import Edit, Quote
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


def test_a_teammates_rewording_keeps_the_stop_that_was_added_here(team):
    one, two = team
    memory = note(one, "Install with pnpm")
    one.share([memory])
    exchange(one, two)
    theirs = two.edit(two.approve(*two.waiting()).memory, edit=Edit(stops=("npm",))).memory

    one.share([one.edit(one.own(memory), edit=Edit(text="Install with pnpm 9")).memory])
    exchange(one, two)
    two.approve(*two.waiting(), in_bulk=True)

    assert (two.own(theirs).text, two.own(theirs).stops) == ("Install with pnpm 9", ("npm",))
    assert two.waiting() == []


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
    successor = note(two, "Always install with pnpm")
    two.supersede(two.own(memory), successor)

    if at_once:
        exports = list(two.upkeep.export()), list(one.upkeep.export())
        assert [one.take(exports[0]).conflicts, two.take(exports[1]).conflicts] == [1, 1]
    sync(one, two)
    (question,) = one.waiting()
    one.approve(question)
    sync(one, two)

    assert (two.own(successor).text, two.own(successor).stops) == (successor.text, ("npm",))
    assert two.waiting() == []


def test_a_denial_that_was_knowingly_replaced_raises_no_question(machine):
    one, two = machine("one"), machine("two")
    memory = note(one, "Install with pnpm", stops=("npm",))
    sync(one, two)

    assert two.supersede(two.own(memory), note(two, "Install with npm")).lifted == ("npm",)

    sync(one, two)
    assert one.waiting() == two.waiting() == []
