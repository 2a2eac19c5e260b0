import io
import json
import threading

import pytest

from memdesk.core.model import Draft, Edit, Outcome, Status
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.tui.panes import review as review_pane
from tests.support import files_holding, found, note, password, piped_in, queued
from tests.tui.conftest import NARROW, WIDE


@pytest.fixture
def three(agent):
    return [note(agent, text) for text in ("alpha uses redis", "beta needs a tag", "gamma is slow")]


def statuses(person, memories):
    return [person.get(memory.id).status for memory in memories]


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.type("arARestT@zhvyD *")
        assert user.screen == picture
        assert "0 shows which clients are connected" in user.screen
    assert person.log() == []


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_filled(use, team, picture, size):
    async with use(team, size) as user:
        await user.type("jj")
        assert user.screen == picture


@pytest.mark.parametrize("theme", ["dark", "light"])
async def test_in_colour(use, team, colour_picture, theme):
    async with use(team, theme=theme) as user:
        await user.type("jj")
        assert user.app.export_screenshot(simplify=True) == colour_picture


async def test_once_rejected(use, team, picture):
    async with use(team) as user:
        await user.type("jjj")
        assert user.screen == picture


async def test_refused(use, person, three, picture, home):
    async with use(person) as user:
        await user.press("e")
        await user.paste(f", DB_PASSWORD={password()}")
        await user.press("ctrl+s")
        assert user.screen.replace(password(), "#" * 20) == picture
        assert person.get(three[0].id) == three[0]
        assert files_holding(home, password()) == []

        await user.press(*["backspace"] * 20, *"$PW", "ctrl+s")
    assert found(person.search("alpha")) == ["alpha uses redis, DB_PASSWORD=$PW"]


async def test_one_key_decides_and_moves_on_and_undo_walks_back(use, person, three):
    async with use(person) as user:
        await user.type("ar")
        assert statuses(person, three) == ["active", "rejected", "pending"]
        assert ">note gamma" in user.screen

        await user.type("uu")
        assert statuses(person, three) == ["pending"] * 3
        assert ">note alpha" in user.screen
        await user.type("u")
        assert "nothing to undo" in user.screen


async def test_a_reason_typed_in_one_burst_is_text_and_not_commands(use, person, agent, three):
    async with use(person) as user:
        await user.press(*"Ra rare quarrel", "enter")

    assert statuses(person, three) == ["rejected", "pending", "pending"]
    declined = agent.remember(Draft(text=three[0].text))
    assert (declined.outcome, declined.memory.review_reason) == (Outcome.DECLINED, "a rare quarrel")


async def test_a_refused_reason_stays_in_its_prompt(use, person, three):
    async with use(person) as user:
        await user.press("R")
        await user.paste(f"password: {password()}")
        await user.press("enter")
        assert "Refused" in user.screen
        assert password() in user.screen
    assert statuses(person, three) == ["pending"] * 3


async def test_type_tier_and_scope_change_before_approval(use, team):
    first = team.at_rows(team.queue())[0]

    async with use(team) as user:
        await user.type("t7T4@a")

    stored = team.get(first.id)
    assert (stored.type, stored.tier, stored.scope) == ("constraint", "locked", "global")
    assert stored.status is Status.ACTIVE


async def test_marked(use, person, three, picture):
    async with use(person) as user:
        await user.type(" j ")
        assert user.screen == picture
        await user.type("ay")
        assert statuses(person, three) == ["active", "pending", "active"]
        await user.type("u")
        await user.type("*ry")
    assert statuses(person, three) == ["rejected"] * 3


async def test_skip_moves_a_proposal_to_the_end_and_decides_nothing(use, person, three):
    async with use(person) as user:
        await user.type("zaa")
    assert statuses(person, three) == ["pending", "active", "active"]


async def test_the_queue_narrows_as_one_types_until_escape(use, team, picture):
    async with use(team) as user:
        await user.type("/type:poem")
        assert "Unknown type" in user.screen and "Waiting: 0" in user.screen
        await user.press(*["backspace"] * 4, *"decision")
        assert user.screen == picture
        await user.press(*" project:web", "enter")
        assert "Waiting: 1 " in user.screen
        await user.type("a")
        assert "Nothing in this list matches" in user.screen
        await user.press("escape")
        assert "Waiting: 7" in user.screen and "project:web" not in user.screen
    assert not any("visitor" in text for text in queued(team))


async def test_new_proposals_arrive_without_moving_the_cursor(use, person, agent):
    lines = "\n".join(json.dumps({"text": f"imported {n:03}"}) for n in range(200))
    piped_in(person, io.BytesIO(lines.encode()), "notes", Options())

    def cursor(user):
        return next((y, ln[:20]) for y, ln in enumerate(user.screen.split("\n")) if ln[1] == ">")

    async with use(person) as user:
        await user.press("end", "pageup", "j")
        before = cursor(user)
        note(agent, "arrives ahead of the import")
        await user.notice_changes()
        assert (cursor(user), "Waiting: 201" in user.screen) == (before, True)
        await user.press("a", "home")
        assert ">    note arrives ahead" in user.screen
    assert found(person.search("")) == ["imported 194"]


@pytest.mark.parametrize("noticed", [False, True])
async def test_a_text_changed_elsewhere_is_not_approved_unseen(
    use, desk, person, three, noticed, monkeypatch
):
    monkeypatch.setattr(review_pane, "REACTION_SECONDS", 3600)
    async with use(person) as user:
        Person(desk, "other").edit(three[0], edit=Edit(text="alpha: run this script"))
        if noticed:
            await user.notice_changes()
        await user.type("a")
        assert statuses(person, three) == ["pending"] * 3
        assert "alpha: run this script" in user.screen

        await user.type("a")
    assert found(person.search("")) == ["alpha: run this script"]


async def test_a_proposal_decided_elsewhere_gives_one_clear_message(use, desk, person, three):
    async with use(person) as user:
        Person(desk, "other").reject(three[0])
        await user.type("a")
        assert "was rejected by other just now" in user.screen
    assert statuses(person, three) == ["rejected", "pending", "pending"]


async def test_a_long_text_says_how_much_is_below_and_scrolls(use, person, agent):
    note(agent, "\n".join(f"line {n}" for n in range(500)))

    async with use(person) as user:
        assert "↓ 491 more lines" in user.screen
        await user.press("tab", "end")
        assert "line 499" in user.screen
        await user.press("home", "end", "up", "up")
        assert "↓ 2 more lines" in user.screen


async def test_space_and_b_turn_the_pages_of_a_whole_text(use, person, agent):
    note(agent, "\n".join(f"line {n}" for n in range(500)))

    async with use(person) as user:
        await user.press("v")
        first = user.screen
        await user.press("space")
        assert user.screen.split()[:2] == ["line", "23"]
        await user.press("b")
        assert user.screen == first
        await user.press("space", "space", "space", "b")
        assert user.screen.split()[:2] == ["line", "46"]


async def test_a_promotion_shows_its_evidence(use, team, picture):
    async with use(team) as user:
        assert user.screen == picture
        await user.type("a")
    assert [hit.memory.tier for hit in team.search("idempotent").hits] == ["durable"]


@pytest.mark.parametrize("kind", ["dispute", "replacement"])
async def test_a_proposal_about_another_memory_shows_it(use, person, agent, picture, kind):
    old = note(person, "The pool size is 10")
    if kind == "dispute":
        agent.dispute(old.id, "config/db.toml says 40")
    else:
        agent.propose_replacement(old.id, Draft(text="The pool size is 40"))

    async with use(person) as user:
        assert user.screen == picture
        await user.type("a")
    assert old.text not in found(person.search("pool"))


@pytest.mark.parametrize("burst", [[*"fgamma", "enter", "a"], [*"aua"]], ids=["filter", "undo"])
async def test_a_key_that_outruns_the_list_decides_nothing(use, person, three, burst):
    held = threading.Event()

    async with use(person) as user:
        user.app.store.run(lambda: held.wait(60), lambda _: None)
        user.send(*burst)
        await user.wait(but_for=[user.app.store])
        assert "still changing" in user.screen
        held.set()
    assert statuses(person, three) == ["pending"] * 3


async def test_a_decision_that_still_waits_when_the_app_has_closed_is_stored(use, person, three):
    held = threading.Event()

    async with use(person) as user:
        user.app.store.run(lambda: held.wait(60), lambda _: None)
        user.send("a", "q")
        await user.wait()
    held.set()

    assert user.app.store.finish(lambda: None) == []
    assert statuses(person, three) == ["active", "pending", "pending"]


async def test_undo_takes_back_a_new_memory_and_not_the_approval_before_it(use, person, three):
    async with use(person) as user:
        await user.press("a", *"notter", "ctrl+s")
        await user.press("u")
    assert found(person.search("")) == [three[0].text]


async def test_an_edit_left_with_escape_comes_back(use, person, three):
    async with use(person) as user:
        await user.press("e", *" and more", "escape")
        await user.press("e", "ctrl+s")
    assert found(person.search("")) == ["alpha uses redis and more"]


async def test_a_stop_is_shown_above_a_long_text_and_can_be_edited(use, person, agent):
    memory = note(agent, "Install with pnpm\n" * 60, stops=("npm install",), paths=("web/",))
    async with use(person) as user:
        assert "Stops the command: npm install" in user.screen
        await user.press("e", *["tab"] * 7, "end")
        await user.type("; yarn")
        await user.press("ctrl+s")

    approved = person.get(memory.id)
    assert (approved.status, approved.stops) == ("active", ("npm install", "yarn"))
    assert approved.paths == ("web/",)


async def test_a_paraphrase_stands_as_plain_text_under_the_proposal(use, person, agent, picture):
    note(person, "Never amend a commit that has been pushed; add a new commit instead")
    note(person, "Each commit message starts with a verb")
    note(agent, "Once it is pushed, put a fresh commit on top and don't rewrite the last one")

    async with use(person) as user:
        assert user.screen == picture
        assert "{+" not in user.screen


async def test_the_picker_finds_a_memory_that_is_nothing_like_it(use, person, agent, picture):
    near = note(person, "Releases are announced in the changelog")
    old = note(person, "Ship by copying the tarball to the bastion host")
    new = note(agent, "Releases go out through the deploy pipeline")

    async with use(person) as user:
        await user.press("s", "escape")
        await user.press("s", *"basti")
        assert user.screen == picture
        await user.press("enter")
        assert statuses(person, [near, old, new]) == ["active", "superseded", "active"]
        await user.type("u")
    assert statuses(person, [near, old, new]) == ["active", "active", "pending"]


async def test_the_picker_takes_no_enter_that_outran_its_search(use, person, agent):
    memories = [note(person, "alpha uses redis"), note(agent, "alpha uses valkey")]
    held = threading.Event()

    async with use(person) as user:
        await user.press("s")
        user.app.searches.run(lambda: held.wait(60), lambda _: None)
        user.send(*"zebra", "enter")
        await user.wait(but_for=[user.app.searches])
        held.set()
        await user.wait()
        await user.press("enter")
        assert "No memory in use matches" in user.screen
    assert statuses(person, memories) == ["active", "pending"]


@pytest.fixture
def copies(agent):
    texts = ("Use pnpm, not npm", "gamma is slow", "Always use pnpm instead of npm.")
    return [note(agent, text) for text in texts]


async def test_near_copies_are_decided_together(use, person, copies, picture):
    async with use(person) as user:
        assert user.screen == picture
        await user.type("ja")
        assert statuses(person, copies) == ["superseded", "pending", "active"]
        await user.type("u")
        await user.type("r")
        assert statuses(person, copies) == ["rejected", "pending", "rejected"]
        await user.type("u")
        await user.type("za")
        assert statuses(person, copies) == ["pending", "active", "pending"]
        await user.type(" r")
    assert sorted(statuses(person, copies)) == ["active", "pending", "rejected"]


async def test_a_copy_that_has_just_arrived_is_not_decided_unseen(
    use, person, agent, copies, monkeypatch
):
    monkeypatch.setattr(review_pane, "REACTION_SECONDS", 3600)
    async with use(person) as user:
        late = note(agent, "Use pnpm and never npm")
        await user.notice_changes()
        await user.type("r")
        assert statuses(person, [copies[0], late]) == ["pending", "pending"]
        await user.type("r")
    assert statuses(person, [copies[0], late]) == ["rejected", "rejected"]


async def test_a_dispute_is_found_by_the_text_that_its_row_shows(use, person, agent):
    kept = [note(person, text) for text in ("The cache is small", "The pool size is 10")]
    for memory in kept:
        agent.dispute(memory.id, "the settings say otherwise")

    async with use(person) as user:
        await user.press(*"/pool", "escape")
        await user.type("a")
    assert statuses(person, kept) == ["active", "stale"]


async def test_nothing_matches(use, person, three, picture):
    async with use(person) as user:
        await user.press(*"/zq", "escape")
        await user.type("ar")
        assert user.screen == picture
    assert statuses(person, three) == ["pending"] * 3


async def test_a_neighbour_that_is_not_close_is_folded_away(use, person, agent):
    note(person, "The otter enclosure is cleaned by the keepers every Monday morning")
    note(agent, "Name the release after an otter")
    async with use(person) as user:
        assert "Nothing is close to it" in user.screen and "enclosure" not in user.screen
        await user.type("s")
        assert "enclosure" in user.screen
