"""Triggers in exports, the shared file and the editor's sheet."""

import json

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
