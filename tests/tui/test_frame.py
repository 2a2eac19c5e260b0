"""What holds in every pane: help, the palette, themes, read-only mode, and text staying text."""

import re
from typing import get_args

import pytest

from memdesk.config import locations
from memdesk.config.settings import ThemeName
from memdesk.core.agent import Agent
from memdesk.core.model import Tier
from memdesk.core.person import Person
from memdesk.core.reader import Reader
from memdesk.tui.app import MemdeskApp
from memdesk.tui.keys import bindings_of, meaning
from memdesk.tui.terminal import Crash, lines_of
from tests.support import found, git, note, password, queued, repository


async def test_help(use, person, picture):
    async with use(person) as user:
        await user.type("?")
        assert user.screen == picture


async def test_help_lists_every_key_of_each_pane(use, person):
    async with use(person, (100, 60)) as user:
        for number in "01234567":
            await user.press(number, "escape", "?")
            pane = user.app.pane
            for binding in (*bindings_of(type(pane)), *bindings_of(MemdeskApp)):
                assert meaning(binding) in user.screen
            await user.press("escape")


async def test_the_palette_runs_a_panes_command(use, person, agent):
    note(agent, "otter")

    async with use(person) as user:
        await user.press("ctrl+k", *"Approve it")
        while "key: a" not in user.screen or "Go to" in user.screen:
            await user.wait()
        await user.press("enter")
        while queued(person):
            await user.wait()
    assert found(person.search("")) == ["otter"]


async def test_read_only(use, desk, agent, picture):
    note(agent, "otter")
    reader = Reader(desk, agent.actor)
    banner = "Read-only: CURSOR_AGENT is set, so this looks like an agent's shell."

    async with use(reader, banner=banner) as user:
        await user.type("rRetT@Dnua")
        assert user.screen == picture
    assert len(reader.log()) == 1


async def test_automatic_approval_shows_in_the_header(use, person):
    async with use(person) as user:
        person.set_auto_approve(True)
        await user.notice_changes()
        assert "auto-approve" in user.screen.split("\n")[0]


async def test_the_theme_switches(use, person):
    async with use(person, theme="nord") as user:
        assert set(get_args(ThemeName)) == user.app.available_themes.keys()
        dark = user.app.screen.styles.background
        await user.press("ctrl+t")
        assert user.app.screen.styles.background.brightness > 0.9 > dark.brightness


async def test_switching_the_theme_gives_the_colours_of_starting_in_it(use, team):
    def drawn(user):
        return [strip.render(user.app.console) for strip in lines_of(user.app.screen)]

    async with use(team, theme="light") as user:
        light = drawn(user)
    async with use(team) as user:
        assert drawn(user) != light
        await user.press("ctrl+t")
        assert drawn(user) == light


async def test_no_color(use, team, picture, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")

    async with use(team) as user:
        await user.type(" ")
        assert user.screen == picture
        strips = lines_of(user.app.screen)
        codes = re.findall(r"\x1b\[([\d;]*)m", "".join(s.render(user.app.console) for s in strips))
        assert {part for code in codes for part in code.split(";")} <= set("01247") | {"39", "49"}

        await user.type("t")
        menu = (piece for strip in lines_of(user.app.screen) for piece in strip)
        assert "".join(it.text for it in menu if it.style.underline).strip() == "7  constraint"


@pytest.mark.parametrize("hostile", ["ls [/", "[/bold] [@click=app.quit]x", "\x1b[2J\u202e\u200b"])
async def test_stored_text_stays_text_everywhere(use, desk, person, hostile):
    agent = Agent(desk, hostile)
    person.reject(note(agent, f"otter {hostile} once"), reason=hostile)
    note(agent, f"otter {hostile}", tags=(hostile,))
    note(agent, f"{hostile} DB_PASSWORD={password()}", tier=Tier.WORKING)
    drawn = hostile.replace("\x1b", "‹U+001B›").replace("\u202e\u200b", "‹U+202E›‹U+200B›")
    steps = [
        [],
        ["e"],
        ["escape", "h"],
        ["q", "D"],
        ["n", "a"],
        [*"2otter"],
        ["escape", "3"],
        ["5"],
    ]

    async with use(person) as user:
        for keys in steps:
            await user.press(*keys)
            assert drawn in user.screen
            assert not set(user.screen) & set("\x1b\u202e\u200b")
        await user.press("1", "f", *drawn, "enter")
        assert f"/ {drawn}" in user.screen


async def test_keys_work_while_another_process_holds_the_store(use, open_desk, person, agent):
    note(agent, "alpha"), note(agent, "beta")

    async with use(person) as user:
        with open_desk().database.write():
            user.send("a", "?")
            await user.wait(but_for=[user.app.store, user.app.upkeep])
            assert "Keys" in user.screen
            assert len(queued(person)) == 2
    assert queued(person) == ["beta"]


async def test_a_crash_prints_no_variable(use, person, agent, monkeypatch, capsys):
    def broken(*_, **__):
        secret = password()
        raise ValueError(secret)

    note(agent, "otter")
    monkeypatch.setattr(person, "approve", broken)

    with pytest.raises(Crash):
        async with use(person) as user:
            await user.type("a")

    printed = "".join(capsys.readouterr())
    assert "hit a bug (ValueError)" in printed
    assert password() not in printed + locations.crash_report().read_text()


async def test_a_teammates_proposal_bears_the_commits_author(use, open_desk, home, picture):
    folder = repository(home / "api")
    (folder / ".memdesk").mkdir()
    (folder / ".memdesk" / "shared.md").write_text("- Use pnpm, not npm.\n")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Share", "--author=[/b]Teammate <a@example.com>")

    async with use(Person(open_desk(folder))) as user:
        await user.notice_changes()
        await user.notice_changes()
        assert user.screen == picture
