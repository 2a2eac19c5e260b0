import threading

import pytest

from memdesk.core.errors import SecretRefused
from tests.support import files_holding, found, note, password, plant

LEAK = f"DB_PASSWORD={password()}"


async def test_empty(use, person, picture):
    async with use(person) as user:
        await user.type("3mDc!")
        assert user.screen == picture
    assert person.log() == []


async def test_filled(use, team, picture, colour_picture):
    async with use(team) as user:
        await user.type("3")
        await user.type("j")
        assert user.screen == picture
        assert user.app.export_screenshot(simplify=True) == colour_picture(name="colour")
        await user.type("c")
    assert [finding.state for finding in team.findings()] == ["found", "refused"]


async def test_refused(use, person, agent, picture):
    with pytest.raises(SecretRefused):
        note(agent, f"To reach staging:\nexport {LEAK}")

    async with use(person) as user:
        await user.type("3")
        assert user.screen == picture
        await user.type("m")
        assert "never stored" in user.screen
        await user.type("c")
    assert person.findings() == []


@pytest.mark.parametrize(
    ("keys", "left"), [("m", ["otter DB_PASSWORD=[masked password]"]), ("Dy", [])]
)
async def test_a_rescans_find_is_never_drawn_and_can_be_erased(use, desk, person, home, keys, left):
    plant(desk, person, f"otter {LEAK}")

    async with use(person) as user:
        await user.type("3S")
        assert "1 secret is stored" in user.screen
        for step in (["2", "escape"], ["v"], ["q", "h"], ["q", "e"], ["escape", "3"], ["D"], ["n"]):
            await user.press(*step)
            assert "otter" in user.screen
            assert password() not in user.screen
        assert files_holding(home, password()) != []
        await user.type(keys)

    assert (found(person.search("")), person.findings()) == (left, [])
    assert files_holding(home, password()) == []


async def test_a_find_can_be_declared_harmless(use, desk, person):
    plant(desk, person, LEAK)

    async with use(person) as user:
        await user.type("3S")
        await user.type("!")
        await user.type("u")
        assert [finding.state for finding in person.findings()] == ["found"]
        await user.type("!")

    assert (found(person.search("")), person.findings()) == ([LEAK], [])


async def test_a_rescan_shows_progress_and_blocks_no_key(use, person, agent, monkeypatch):
    note(agent, "otter")
    halfway, finish = threading.Event(), threading.Event()

    def slow(progress):
        progress("Scanning", 1, 2)
        halfway.set()
        finish.wait(60)

    monkeypatch.setattr(person.upkeep, "rescan", slow)
    async with use(person) as user:
        for keys in ("3S1", "a"):
            user.send(*keys)
            await user.wait(but_for=[user.app.scans])
        assert halfway.wait(60)
        user.app.poll()
        await user.wait(but_for=[user.app.scans])
        assert "Scanning ████░░░░ 50%" in user.screen
        assert found(person.search("")) == ["otter"]
        finish.set()


async def test_a_value_that_the_guard_missed_is_erased_and_never_drawn(use, person, home):
    memory = note(person, "the gate opens to marzipanotter on weekdays")

    async with use(person) as user:
        await user.type("3Xmarzipanotter")
        assert "marzipan" not in user.screen
        await user.press("enter")
        assert memory.short_id in user.screen and "marzipan" not in user.screen
        await user.type("y")
        assert "Erased it from 1 memory" in user.screen
    assert files_holding(home, "marzipanotter") == []


@pytest.mark.parametrize(("key", "is_kept"), [("m", False), ("c", True)])
async def test_a_doubt_is_marked_in_review_and_settled_by_one_key(use, person, agent, key, is_kept):
    value = password(3) + password(4)
    memory = note(agent, f"kiosk takes {value}")

    async with use(person) as user:
        assert f"‹doubt: {value}›" in user.screen
        await user.type("a")
        assert "Approved, with a possible secret" in user.screen
        await user.type("3")
        assert f"kiosk takes ‹doubt: {value}›" in user.screen
        await user.type(key)
    assert (value in person.get(memory.id).text) == is_kept and person.findings() == []
