"""Review's evidence, approving plain reminders together, and learning from the app."""

# ruff: noqa: F811

import threading

import pytest

from memdesk.core.demo_and_doctor import demo
from memdesk.core.errors import NeedsPerson
from memdesk.core.learning import sessions
from tests.learning import saved
from tests.support import queued
from tests.tui.test_first_steps import clients, desk, rules  # noqa: F401

DENIAL = "Use the logger, not print"


@pytest.fixture
def learned(team, monkeypatch):
    """The demo, in which asking any client for its transcripts fails."""
    monkeypatch.setattr(sessions, "CLIENTS", None)
    demo.add_learning(team._desk)
    return team


async def test_the_demo_shows_the_loop(use, learned, picture):
    async with use(learned, is_demo=True) as user:
        assert user.screen == picture(name="quotes-and-backtest")
        await user.press("a")
        assert user.screen == picture(name="triggers")
        await user.press("L")
        assert "reads none of your sessions" in user.screen
    assert DENIAL not in queued(learned)


def test_the_demo_offers_no_real_transcript_to_a_scan(learned, person, home, rules):
    saved.claude(home, rules.parent, "one", ["private"])
    offered = [
        any("transcripts" in it.label for it in each.upkeep.usual_places())
        for each in (person, learned)
    ]
    assert offered == [True, False]


async def test_one_key_approves_the_reminders_and_leaves_the_denial(use, learned, picture):
    before = queued(learned)
    async with use(learned) as user:
        await user.press("A")
        assert user.screen == picture(name="asks")
        await user.press("y")
        assert user.screen == picture(name="told")
        assert queued(learned)[0] == DENIAL and len(queued(learned)) == len(before) - 5
        assert {
            "The database pool size is 40",
            *(it for it in before if "--no-verify" in it),
        } < set(queued(learned))
        await user.press("u")
    assert queued(learned) == before


async def test_marks_leave_the_denial(use, learned):
    before = queued(learned)
    async with use(learned) as user:
        await user.press("space", "space", "a", "y")
        assert "would change what is denied" in " ".join(user.screen.split())
    assert queued(learned) == [DENIAL, *before[2:]]


async def test_keys_work_while_a_backtest_runs(use, learned, monkeypatch):
    may_end, real = threading.Event(), learned.backtests
    async with use(learned) as user:
        monkeypatch.setattr(learned, "backtests", lambda *given: may_end.wait(20) and real(*given))
        user.app.pane._backtests.clear()
        user.send("r")
        await user.wait(but_for=[user.app.scans])
        assert DENIAL not in queued(learned) and "Would have" not in user.screen
        may_end.set()
        await user.wait()
        assert "Would have been recalled" in user.screen


async def test_a_key_starts_learning(use, person, agent, clients, home, rules, picture):
    async with use(person, clients=clients) as user:
        await user.press("L")
        assert "no new sessions" in user.screen
        saved.claude(home, rules.parent, "one", ["no, use pnpm here"])
        await user.press("escape", "L")
        assert user.screen == picture(name="asks")
        await user.press("n")
        with pytest.raises(NeedsPerson):
            agent.learn()
        await user.press("j", "j", "enter")
        await user.press("y")
        assert user.screen == picture(name="what-to-type")
        await user.press("escape")
        assert "[x] Learn from past sessions" in user.screen
    assert "use pnpm" in agent.learn().prompts[0]


async def test_the_count_can_be_left_and_no_key_typed_ahead_agrees(
    use,
    person,
    agent,
    clients,
    home,
    rules,
    monkeypatch,
):
    saved.claude(home, rules.parent, "one", ["no, use pnpm here"])
    may_end, real = threading.Event(), person.learning_offer
    monkeypatch.setattr(person, "learning_offer", lambda: may_end.wait(20) and real())
    async with use(person, clients=clients) as user:
        for key, is_counting in (("L", True), ("y", True), ("escape", False)):
            user.send(key)
            await user.wait(but_for=[user.app.files])
            assert ("Counting" in user.screen) == is_counting
        may_end.set()
        await user.wait()
        assert "Let your agent" not in user.screen
    with pytest.raises(NeedsPerson):
        agent.learn()
