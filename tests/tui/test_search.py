import pytest

from memdesk.core.model import MemoryType, Status
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from tests.support import files_holding, found, note, password, repository
from tests.tui.conftest import NARROW, WIDE


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.press("2", "escape", *"eP#CxstT@hvyD *")
        assert user.screen == picture
    assert person.log() == []


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_filled(use, team, picture, size):
    async with use(team, size) as user:
        await user.search("arm64 linker err")
        assert user.screen == picture
        await user.press("P")
    assert team.search("linker").hits[0].memory.tier == "locked"


async def test_in_colour(use, team, colour_picture):
    async with use(team) as user:
        await user.search("production migrations")
        assert user.app.export_screenshot(simplify=True) == colour_picture


async def test_browsing(use, team, picture):
    async with use(team) as user:
        await user.press("2", "escape", "o")
        await user.press("j")
        assert user.screen == picture


async def test_only_in_review(use, team, picture):
    async with use(team) as user:
        await user.press("2")
        await user.paste("webhook retries")
        assert user.screen == picture


async def test_refused(use, person, picture, home):
    text = f"The fixture sets DB_PASSWORD={password()}"
    async with use(person) as user:
        await user.press("2", "escape", "n")
        await user.paste(text)
        await user.press("ctrl+s")
        assert user.screen.replace(password(), "#" * 20) == picture
        assert (person.browse(), files_holding(home, password())) == ([], [])

        await user.press("escape", "n")
        assert text in user.screen
        await user.press("ctrl+s")
        await user.press("ctrl+o")
    assert found(person.search("fixture")) == [text]


async def test_history(use, person, picture):
    memory = note(person, "pool is 10")
    async with use(person) as user:
        await user.press("2", "escape")
        await user.press("e", "backspace", "backspace", *"40", "ctrl+s")
        await user.type("h")
        assert user.screen == picture
    assert person.get(memory.id).text == "pool is 40"


async def test_results_follow_each_key_and_matches_are_highlighted(use, person):
    note(person, "the ferry needs cmake"), note(person, "a fern needs shade")

    async with use(person) as user:
        await user.type("2fer")
        assert "2 hits" in user.screen
        await user.type("r")
        assert "1 hit " in user.screen
        line = user.app.pane.table.lines[0]
        marked = [line.plain[s.start : s.end] for s in line.spans if "underline" in str(s.style)]
        assert marked == ["ferry"]
        await user.press("escape", "escape")
        assert "2 memories" in user.screen


async def test_a_pasted_error_is_searched_whole(use, person):
    note(person, "set OPENSSL_DIR for the linker")

    async with use(person) as user:
        await user.press("2")
        await user.paste("build of tag:latest failed\n  \x1b[31mmissing OPENSSL_DIR")
        assert "1 hit" in user.screen
        assert "\x1b" not in user.screen


async def test_stale_restore_and_the_retired_toggle(use, person):
    memory = note(person, "otter")

    async with use(person) as user:
        await user.press("2", "escape")
        await user.type("x")
        assert (person.get(memory.id).status, "0 memories" in user.screen) == (Status.STALE, True)
        await user.type("o")
        await user.type("x")
    assert person.get(memory.id).status is Status.ACTIVE


async def test_supersede_writes_the_replacement(use, person):
    old = note(person, "use npm")

    async with use(person) as user:
        await user.press("2", "escape")
        await user.press("s", *" ci", "ctrl+s")

    assert person.get(person.get(old.id).superseded_by).text == "use npm ci"


async def test_the_editor_sets_type_tier_and_tags(use, person):
    async with use(person) as user:
        await user.press(*"notter", "tab", "enter", "down", "enter")
        await user.press("tab", "enter", "up", "enter", "tab", "tab", *"a, b", "ctrl+s")

    (memory,) = person.at_rows(person.browse())
    assert (memory.type, memory.tier, memory.tags) == ("task_state", "working", ("a", "b"))


async def test_purge_asks_and_then_erases(use, person, home):
    note(person, "walrus at the pier")

    async with use(person) as user:
        await user.type("2walrus")
        await user.press("escape", "D", "n")
        assert files_holding(home, "walrus") != []
        await user.type("Dy")
        assert "pier" not in user.screen
    assert files_holding(home, "walrus") == []


async def test_other_projects_appear_on_request(use, open_desk, home):
    note(Person(open_desk(repository(home / "web"))), "otter of the web")

    async with use(Person(open_desk(repository(home / "api")))) as user:
        await user.press(*"2otter", "escape")
        assert "of the web" not in user.screen
        await user.type("p")
        assert "of the web" in user.screen


async def test_another_process_changes_the_open_results(use, person, open_desk):
    other = Person(open_desk())

    async with use(person) as user:
        await user.type("2otter")
        memory = note(other, "otter uses port 7310")
        await user.notice_changes()
        assert "7310" in user.screen
        other.purge(memory)
        await user.notice_changes()
        assert "7310" not in user.screen


async def test_copy_promises_nothing_and_offers_a_plain_view(use, person):
    note(person, "make dev\x1b")

    async with use(person) as user:
        await user.press("2", "escape")
        await user.type("y")
        assert user.app.clipboard == "make dev‹U+001B›"
        assert "If it ignores that, Enter shows" in user.screen
        await user.type("v")
        assert user.screen.startswith("make dev‹U+001B›\n")


async def test_a_passage_is_cited_without_scrolling(use, person, home):
    (talk := home / "talk.srt").write_text("1\n00:12:07,000 --> 00:12:09,000\nThe heron cache\n")
    person.add_documents([talk], Options(approve=True))

    async with use(person) as user:
        await user.type("2heron")

        assert "─ talk.srt at 00:12:07 · note" in user.screen


async def test_the_search_key_opens_the_box_and_every_key_is_then_text(use, person, picture):
    memory = note(person, "a 404 error: quit the relax proxy")

    async with use(person) as user:
        await user.type("24")
        assert user.screen == picture
        await user.type("04 relax q")
        assert "/ 404 relax q" in user.screen and "1 hit" in user.screen
        await user.press("escape", "3")
        assert "[3 Secrets]" in user.screen
        await user.type("2/proxy")
        assert "/ proxy\n" in user.screen
        await user.press("escape", "1")
        assert "[1 Review]" in user.screen
        await user.press("2", "escape", "q")
        assert user.app.return_code == 0
    assert person.get(memory.id) == memory


async def test_a_filter_in_the_query_is_applied_and_a_look_alike_is_text(use, person, picture):
    note(person, "the otter needs cmake", type=MemoryType.LESSON)
    note(person, "the otter logs type:error at noon")

    async with use(person) as user:
        await user.type("2otter type:lesson")
        assert user.screen == picture
        assert "cmake" in user.screen and "noon" not in user.screen
        await user.press("escape")
        await user.search("type:error")
        assert "noon" in user.screen and "cmake" not in user.screen
        await user.search("tier:zebra")
        assert "tier:zebra was searched as text. Unknown tier" in user.screen
