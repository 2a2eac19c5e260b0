"""The first run: a checklist that knows its state, on real settings files and a real repository."""

import asyncio
import json
import shutil
import sys
import threading

import pytest

from memdesk.agents.setup import installer
from memdesk.cli.caller_and_errors import Invocation, OwnClients
from memdesk.core.agent import Agent
from memdesk.core.clients import CLIENTS
from memdesk.core.imports.follow_files import Sync
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.reader import Reader
from tests.support import PROGRAM, files_holding, found, note, password, queued, repository

RULES = ["Run the linter before a commit.", "Never edit generated files.", "Use pnpm, not npm."]
READ_ONLY = "Read-only: CURSOR_AGENT is set, so this looks like an agent's shell."


@pytest.fixture
def clients(home, monkeypatch):
    """On a machine that has git, and of the clients only Claude Code's folder."""
    (home / "bin").mkdir()
    (home / "bin" / "git").symlink_to(shutil.which("git"))
    (home / ".claude").mkdir()
    (home / "bin" / "grep").symlink_to(shutil.which("grep"))
    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.setattr(sys, "argv", [str(PROGRAM)])
    return OwnClients(Invocation(None))


@pytest.fixture
def rules(home):
    file = repository(home / "api", "https://example.org/acme/api.git") / "CLAUDE.md"
    file.write_text("".join(f"- {text}\n" for text in RULES))
    return file


@pytest.fixture
def desk(open_desk, rules):
    return open_desk(rules.parent)


def settings_of_clients(home):
    return {it: it.read_bytes() for it in home.glob(".c*/**/*.json") if it.is_file()} | {
        it: it.read_bytes() for it in home.glob(".claude.json")
    }


async def test_from_nothing_to_a_delivery(use, person, agent, clients, home, picture):
    async with use(person, clients=clients) as user:
        assert user.screen == picture(name="nothing-done")
        await user.press("enter")
        assert user.screen == picture(name="asks-to-connect")
        assert settings_of_clients(home) == {}

        await user.press("y")
        assert user.screen == picture(name="connected")
        server = json.loads((home / ".claude.json").read_text())["mcpServers"]["memdesk"]
        assert (server["command"], installer.connected()) == (
            str(PROGRAM),
            [CLIENTS["claude-code"]],
        )
        assert person.log() == []

        await user.press("enter", "y")
        assert user.screen == picture(name="imported")
        assert (queued(person), found(agent.recall("", 10))) == (RULES, [])

        await user.press("j", "enter")
        assert user.screen == picture(name="review-or-approve")
        await user.press("2")
        assert user.screen == picture(name="asks-to-approve")
        await user.press("y")
        assert user.screen == picture(name="approved")
        assert queued(person) == []

        assert found(agent.recall("pnpm", 10)) == [RULES[2]]
        await user.notice_changes()
        assert user.screen == picture(name="delivered")


async def test_it_writes_what_the_command_writes(use, person, clients, home, cli):
    async with use(person, clients=clients) as user:
        await user.press("enter", "y")
    written = settings_of_clients(home)
    installer.uninstall(CLIENTS["claude-code"])
    assert settings_of_clients(home) == {}

    cli.run("setup", "claude-code")

    assert settings_of_clients(home) == written and len(written) == 2


async def test_no_is_no_at_each_question_and_undo_takes_the_approval_back(
    use, person, clients, home
):
    async with use(person, clients=clients) as user:
        await user.press("enter", "enter", "n", "j", "enter", "escape")
        assert (settings_of_clients(home), person.log()) == ({}, [])
        await user.press("enter", "y")
        await user.press("j", "enter", "2", "n")
        assert queued(person) == RULES
        await user.press("G", "enter", "2", "y")
        assert queued(person) == []
        await user.press("u")
        assert queued(person) == RULES
        await user.press("G", "enter", "1")
        assert "Waiting: 3" in user.screen


async def test_what_the_commands_did_is_not_asked_for(use, person, clients, rules, picture):
    clients.connect("claude-code")
    person.import_all([rules], Options(approve=True))

    async with use(person, clients=clients) as user:
        assert "Nothing is waiting" in user.screen
        await user.press("0")
        assert user.screen == picture
        await user.press("k", "enter")
        assert "nothing to do for this step" in user.screen


async def test_secrets_are_named_by_place_and_left_out(use, person, clients, rules, home, picture):
    rules.write_text(f"{rules.read_text()}- Log in with DB_PASSWORD={password()}\n")
    (rules.parent / "web").mkdir()
    (rules.parent / "web" / "AGENTS.md").write_text("- Keep components small.\n")

    async with use(person, clients=clients) as user:
        await user.press("j")
        assert user.screen == picture
        await user.press("enter", "y")
        assert "Imported 4 rules. 1 secret is left out" in user.screen
        await user.press("k")
        assert "CLAUDE.md line 4" in user.screen
    assert len(queued(person)) == 4
    assert not files_holding(home / "store", password())


async def test_the_apps_own_sync_keeps_out_of_an_import(use, person, clients, rules, monkeypatch):
    def polled_meanwhile(*arguments):
        loop.call_soon_threadsafe(user.app.poll)
        is_syncing.wait(1)
        return real_finish(*arguments)

    rules.write_text(f"{rules.read_text()}- Log in with DB_PASSWORD={password()}\n")
    loop, is_syncing, real_finish = asyncio.get_running_loop(), threading.Event(), Sync.finish
    real_sync = person.sync
    monkeypatch.setattr(person, "sync", lambda: real_sync() | bool(is_syncing.set()))

    async with use(person, clients=clients) as user:
        monkeypatch.setattr(Sync, "finish", polled_meanwhile)
        await user.press("j", "enter", "y")
    assert [each.author for each in person.findings()] == ["dev"]


async def test_approving_all_takes_only_new_rules_that_were_counted(
    use, person, agent, clients, rules
):
    person.import_all([rules], Options(approve=True))
    rules.write_text(f"- {RULES[0]}\n- {RULES[1]}\n- Tag each release.\n- Squash all fixups.\n")
    person.sync(), note(agent, "an agent's idea")

    async with use(person, clients=clients) as user:
        await user.press("0")
        await user.press("G", "enter", "2")
        assert "Approve 2 rules?" in user.screen
        rules.write_text(f"{rules.read_text()}- Slipped in meanwhile.\n")
        await user.notice_changes()
        await user.press("y")

    left = sorted(text.partition(" ")[2] for text in queued(person))
    assert left == ["agent's idea", "in meanwhile.", "was taken out of CLAUDE.md."]


async def test_several_clients_are_picked_from(use, person, clients, home, picture):
    (home / ".codex").mkdir()

    async with use(person, clients=clients) as user:
        await user.press("enter")
        assert user.screen == picture(name="which")
        await user.press("2", "y")
        await user.press("g")
        assert user.screen == picture(name="codex-is-to-trust-its-hooks")
    assert installer.connected() == [CLIENTS["codex"]]


async def test_a_broken_settings_file_is_explained_and_left(use, person, clients, home):
    (home / ".claude.json").write_text("{ broken")

    async with use(person, clients=clients) as user:
        assert "claude-code: " in user.screen
        await user.press("enter")
        assert "Connect claude-code?" not in user.screen and user.app.said_at
    assert settings_of_clients(home) == {home / ".claude.json": b"{ broken"}


async def test_outside_a_repository_with_nothing_found(use, open_desk, clients, home, picture):
    (home / ".claude").rmdir()
    (home / "CLAUDE.md").write_text("- A stray file is nobody's rules.\n")

    async with use(Person(open_desk(home)), clients=clients) as user:
        assert user.screen == picture(name="no-client")
        await user.press("j")
        assert user.screen == picture(name="no-rules")


async def test_outside_a_repository_ones_own_rules_are_offered(use, open_desk, clients, home):
    (home / ".claude" / "CLAUDE.md").write_text("- Answer briefly.\n")
    person = Person(open_desk(home))

    async with use(person, clients=clients) as user:
        await user.press("j", "enter", "y")
        await user.press("enter", "2", "y")
    assert [(it.memory.text, it.memory.scope) for it in person.search("").hits] == [
        ("Answer briefly.", "global")
    ]


async def test_read_only(use, desk, agent, clients, home, picture):
    reader = Reader(desk, agent.actor)

    async with use(reader, banner=READ_ONLY, clients=clients) as user:
        await user.press("enter", "y", "j", "enter", "y", "k", "j")
        assert user.screen == picture
    assert (settings_of_clients(home), reader.log()) == ({}, [])


async def test_the_preview_counts_as_it_reads(use, person, clients, monkeypatch):
    screen, has_reached, may_go_on = Sync.screen, threading.Event(), threading.Event()

    def slowly(run, db, entry, *rest):
        if entry.draft.text == RULES[2]:
            has_reached.set()
            may_go_on.wait(20)
        return screen(run, db, entry, *rest)

    monkeypatch.setattr(Sync, "screen", slowly)
    note(person, "So that the app opens on Review")
    async with use(person, clients=clients) as user:
        user.send("0")
        await asyncio.to_thread(has_reached.wait, 20)
        user.app.poll()
        await user.wait(but_for=[user.app.scans])
        assert "Reading… 2 · " in user.screen
        for key in ("g", "j", "enter"):
            user.send(key)
            await user.wait(but_for=[user.app.scans])
        assert "still being read" in user.screen
        may_go_on.set()
        await user.wait()
        assert "3 rules in CLAUDE.md" in user.screen


async def test_the_demo_leaves_clients_and_files_alone(use, team, clients, home, picture):
    (home / ".claude" / "CLAUDE.md").write_text("- Answer briefly.\n")

    async with use(team, is_demo=True) as user:
        await user.press("0")
        await user.press("g", "enter", "y", "j", "enter", "y", "k")
        assert user.screen == picture
    assert settings_of_clients(home) == {} and "Answer briefly." not in queued(team)


@pytest.mark.parametrize(("keys", "shown"), [([], "Waiting: 1"), (["G"], "1 proposal waits")])
async def test_a_first_proposal_shows_at_once(use, desk, person, clients, keys, shown):
    async with use(person, clients=clients) as user:
        await user.press(*keys)
        note(Agent(desk, "codex"), "otter")
        await user.notice_changes()
        assert shown in user.screen


@pytest.mark.parametrize("size", [(40, 10), (160, 40)], ids=["tiny", "wide"])
async def test_other_sizes(use, person, clients, size, picture):
    async with use(person, size, clients=clients) as user:
        assert user.screen == picture
