"""Delivery where it meets the other features."""

import pytest

from memdesk.core.agent import Agent
from memdesk.core.delivery import briefing
from memdesk.core.display import descriptions
from memdesk.core.errors import ChangedMeanwhile
from memdesk.core.model import Draft, Edit, Quote, Tier
from memdesk.core.person import Person
from memdesk.core.reader import Reader
from tests.support import note

RULE = "Never run cargo clean"
STOP = ("cargo clean",)


@pytest.fixture
def owner(desk):
    return Person(desk)


@pytest.mark.parametrize(
    ("touch", "standing"),
    [
        (lambda owner, it: owner.edit(it, edit=Edit(tags=("rust",))), "accepted automatically"),
        (lambda owner, it: owner.edit(it, edit=Edit(text=f"{RULE} here")), "approved"),
        (lambda owner, it: owner.edit(it, edit=Edit(stops=STOP)), "approved"),
        (lambda owner, it: owner.edit(it, edit=Edit(tier=Tier.LOCKED)), "approved"),
        (lambda owner, _: note(owner, RULE), "approved"),
    ],
    ids=["retag", "reword", "add a stop", "lock", "write it too"],
)
def test_a_person_can_stand_behind_what_came_in_automatically(desk, owner, client, touch, standing):
    owner.set_auto_approve(True)
    memory = Agent(desk, "codex").remember(Draft(text=RULE)).memory

    touch(owner, memory)

    assert f"[{memory.short_id} {standing}" in client.start().context
    assert bool(client.command(STOP[0]).denial) == bool(owner.get(memory.id).stops)


def test_a_stop_for_a_folder_holds_when_the_command_names_the_folder(owner, client, desk):
    for name in ("web", "docs"):
        (desk.folder / name).mkdir()
    note(owner, "Install with pnpm", stops=("npm install",), paths=("web/",))

    assert not client.command("npm --prefix docs install").denial
    assert client.command("npm --prefix web install").denial


def test_a_heading_over_most_rules_is_no_topic(owner):
    rules = [
        owner.edit(note(owner, f"Migrations {number}"), edit=Edit(context="Api > Rules")).memory
        for number in range(4)
    ]

    assert briefing.left_out_topics(rules[:2], rules, 3) == ["migrations"]


def test_an_erased_value_does_not_widen_a_stop(owner, client):
    note(owner, "Never push there", stops=("git push zebrafishmoon",))
    assert client.command("git push zebrafishmoon main").denial

    erasure = owner.erase("zebrafishmoon")

    assert not client.command("git push origin main").denial
    assert "denies nothing" in descriptions.erased(erasure)


def test_only_a_person_is_shown_quotes(desk, owner):
    said = (Quote("use pnpm for that client", "2026-03-01T10:00:00Z", "0" * 32),)
    memory = Agent(desk, "codex").remember(Draft(text="Use pnpm", said=said)).memory
    reader = Reader(desk, Agent(desk, "codex").actor)

    assert owner.get(memory.id).said == owner.at_rows([memory.row])[0].said == said
    assert reader.get(memory.id).said == reader.at_rows([memory.row])[0].said == ()


@pytest.mark.parametrize("field", ["stops", "tags"])
@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_undo_does_not_bring_back_an_erased_trigger_or_tag(owner, field, is_elsewhere):
    memory = note(owner, RULE, **{field: ("zebrafishmoon",)})
    other = owner.mark_stale(note(owner, "Ship on Monday"))
    if is_elsewhere:
        note(owner, "The host is zebrafishmoon")
    edited = owner.edit(memory, edit=Edit(**{field: ("yarn",)}))

    owner.erase("zebrafishmoon")

    with pytest.raises(ChangedMeanwhile, match="erased since"):
        owner.undo(edited)
    assert owner.undo(other).memory.status == "active"
