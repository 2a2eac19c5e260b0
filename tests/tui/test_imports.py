import asyncio
import os
import threading
from pathlib import Path

from memdesk.core.model import Edit
from tests.imports.samples import bring, json_lines, saved
from tests.secrets.transcripts import claude
from tests.support import found, note, password, queued


async def test_one_key_approves_a_source_and_one_undoes_it(use, person, agent, home, picture):
    rules = saved(home / "CLAUDE.md", "# Build\n- Use pnpm\n- Run make\n- Ship on Monday")
    bring(person, rules, saved(home / "other.md", "Another source"))
    note(agent, "A proposal")
    async with use(person) as user:
        await user.press("A")
        assert "Approve 1 from agents?" in user.screen
        await user.press("n", "down", "down", "r", "A")
        assert "Approve 2 from ~/CLAUDE.md?" in user.screen and found(person.search("")) == []
        await user.press("y")

        assert user.screen == picture
        assert "Approved 2 from" in user.screen
        assert sorted(found(person.search(""))) == ["Run make", "Ship on Monday"]
        await user.press("u")
        assert queued(person) == ["A proposal", "Run make", "Ship on Monday", "Another source"]


async def test_a_group_shows_its_members_and_is_decided_by_one_key(use, person, home):
    file = saved(home / "CLAUDE.md", "# Build\n- Use pnpm\n- Run make")
    bring(person, file, approve=True)
    saved(file, "# Old build\n- Use pnpm\n- Run make")
    person.sync()
    async with use(person) as user:
        assert "Waiting: 1" in user.screen and "CLAUDE.md:2 · Old build" in user.screen
        await user.press("a")

        assert [hit.memory.context for hit in person.search("").hits] == ["Old build"] * 2
        await user.press("u")
        assert [hit.memory.context for hit in person.search("").hits] == ["Build"] * 2


async def test_what_arrived_after_the_list_was_drawn_is_not_approved(use, person, home):
    bring(person, saved(home / "n.md", "- seen"))
    async with use(person) as user:
        bring(person, saved(home / "n.md", "- seen\n- unseen"))
        await user.press("A", "y")

        assert queued(person) == ["unseen"]
        assert "Approved 1 from" in user.screen and "Waiting: 1" in user.screen


async def test_the_secrets_pane_scans_the_usual_places_or_a_path(use, person, home, picture):
    file = saved(home / ".claude/CLAUDE.md", f"# [/bold]\n- DB_PASSWORD={password()}\n")
    saved(home / "clean.md", "Nothing here")
    before = Path(file).read_bytes()
    os.utime(file, (0, person.now().timestamp() - 7200))
    async with use(person) as user:
        await user.press("3", "F", "enter")
        assert user.screen == picture
        await user.press("escape", "F", *"~/clean.m", "enter")
        assert "There is no file or folder" in user.screen
        await user.press("d", "enter")

        assert "No secrets found in 1 file" in user.screen
        assert file.read_bytes() == before


async def test_esc_stops_a_scan_of_transcripts_and_shows_what_it_found(
    use, person, desk, home, monkeypatch
):
    records = [claude(f"DB_PASSWORD={password()}"), claude("Slow to read"), *[claude("ok")] * 200]
    saved(home / ".claude/projects/-api/s.jsonl", json_lines(*records))
    find, has_reached, may_go_on = desk.guard.detector.find, threading.Event(), threading.Event()

    def slowly(text, **how):
        if text == "Slow to read":
            has_reached.set()
            may_go_on.wait(20)
        return find(text, **how)

    monkeypatch.setattr(desk.guard.detector, "find", slowly)
    async with use(person) as user:
        await user.press("3", "F")
        assert "Claude Code's" in user.screen
        await user.pilot.press("enter")
        await asyncio.to_thread(has_reached.wait, 20)
        await user.pilot.press("escape")
        await user.pilot.pause()
        may_go_on.set()
        await user.press()

        assert "Stopped early. 1 secret found so far" in user.screen


async def test_review_says_that_retiring_a_rule_ends_its_denial(use, person, home):
    file = saved(home / "CLAUDE.md", "- Use pnpm\n- Run make")
    bring(person, file, approve=True)
    person.edit(person.search("pnpm").hits[0].memory, edit=Edit(stops=("npm",)))
    saved(file, "- Run make")
    person.sync()
    async with use(person) as user:
        assert "Approving ends a denial: npm" in user.screen
