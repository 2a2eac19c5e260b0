import pytest

from memdesk.core.agent import Agent
from memdesk.core.demo_and_doctor import demo
from memdesk.core.errors import SecretRefused
from memdesk.core.model.triggers import ToolCall
from tests.support import in_use, note, password
from tests.tui.conftest import NARROW, WIDE


async def open_the_log(user):
    await user.press("5")
    await user.press("enter")


@pytest.fixture
def busy(person, desk, clock):
    """One rule holds, one is overridden every time, and one is only delivered."""
    note(person, "Install with pnpm", stops=("npm install",))
    note(person, "Never run the whole suite", stops=("pytest",))
    note(person, "Money is stored as integer cents")
    for number, hours in enumerate((24, 1, 1, 48, 24)):
        clock.advance(hours=hours)
        session = Agent(desk, "claude-code", f"session {number}", "run").delivery()
        session.at_start()
        for command in ("npm install", "pytest", "pytest")[: 1 + number]:
            session.denial(ToolCall("/", command))
    return person


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["narrow", "wide"])
async def test_week(use, busy, picture, size):
    async with use(busy, size) as user:
        await user.press("5")
        assert user.screen == picture


async def test_the_demo_has_a_week(use, team, colour_picture):
    demo.add_learning(team._desk)
    demo.add_a_week(team._desk)
    async with use(team) as user:
        await user.press("5")
        assert "wrong?" in user.screen
        assert user.app.export_screenshot(simplify=True) == colour_picture


async def test_a_rule_leads_to_its_events_and_they_to_its_edit(use, busy, picture):
    async with use(busy) as user:
        await user.press("5")
        await user.press("j")
        assert user.screen == picture
        await user.press("enter")
        assert "overridden" in user.screen and "events" in user.screen
        await user.press("enter")
        await user.paste(" at once")
        await user.press("ctrl+s")
        await user.press("escape")
        assert "The last 7 days" in user.screen and "wrong?" not in user.screen
    assert "Never run the whole suite at once" in in_use(busy)


async def test_a_key_says_why_the_agent_does_not_get_a_memory(use, busy, agent, picture):
    note(agent, "Deploy on Mondays")
    async with use(busy) as user:
        await user.press("W")
        assert "It is waiting for a person" in user.screen
        await user.press("5")
        await user.press("G", "W")
        assert user.screen == picture


async def test_triggers_are_tried_as_they_are_typed(use, person, picture):
    async with use(person) as user:
        await user.press("n")
        await user.paste("Use the logger")
        await user.press(*["tab"] * 8)
        await user.paste("print(")
        assert "is not a regular expression" in user.screen
        await user.press("backspace", "tab")
        await user.paste("^#")
        await user.press(*["tab"] * 3)
        await user.paste("print(1)")
        assert user.screen == picture
        await user.press("home", "#")
        assert "let through by unless" in user.screen
    assert in_use(person) == []


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.press("5")
        await user.press(">")
        assert user.screen == picture
        await user.press("enter")
        assert "Nothing has happened yet" in user.screen


async def test_filled(use, team, picture):
    before = team.log()
    async with use(team) as user:
        await open_the_log(user)
        await user.type("jjj")
        assert user.screen == picture
    assert team.log() == before


async def test_refused(use, person, agent, picture):
    with pytest.raises(SecretRefused):
        note(agent, f"DB_PASSWORD={password()}")

    async with use(person) as user:
        await open_the_log(user)
        assert user.screen == picture


async def test_the_log_is_followed_by_session_author_or_memory(use, person, agent):
    shown = note(person, "otter")
    note(agent, "heron"), agent.recall("otter")

    async with use(person) as user:
        await open_the_log(user)
        for choice, title in [
            ("1", "/ session:"),
            ("2", "/ author:codex"),
        ]:
            await user.press(">", choice)
            assert title in user.screen and "─ 2 events ·" in user.screen
        await user.press(">", "3")
        assert f"/ memory:{shown.short_id}" in user.screen and "─ 2 events ·" in user.screen
        assert "heron" not in user.screen
        await user.press("escape", *"/co", "enter")
        assert "─ 2 events ·" in user.screen
        await user.press(*"fdev", "enter")
        assert "─ 1 event ·" in user.screen

        person.purge(shown)
        await user.notice_changes()
        assert ("(purged)" in user.screen, "otter" in user.screen) == (True, False)
