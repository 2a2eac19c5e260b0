"""The hook as its own process: what it loads, and that no fault reaches the agent."""

import json
import os
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from benchmarks.programs import DEADLINE
from memdesk.agents.hooks import answers, forwarder
from memdesk.agents.hooks.forwarder import HookCall
from memdesk.config.settings import DEFAULT_MODEL
from memdesk.core.agent import Agent
from memdesk.core.clients import Moment
from memdesk.core.delivery.session import SessionDelivery
from memdesk.core.errors import InvalidInput
from memdesk.core.model import Draft, Tier
from memdesk.core.person import Person
from tests.delivery.conftest import Client, bash, modules_of_a_hook
from tests.support import files_holding, note, password

RULE = "Run the migrations before the seed script"
PROMPT = "add the seed script migrations"


def test_a_passing_command_is_recorded_and_masked(run_hook, home, person):
    note(person, RULE)

    for number in range(3):
        output = {"stdout": f"DB_PASSWORD={password()}"}
        assert run_hook("PostToolUse", **bash(f"make {number}", tool_response=output)) == ""

    assert [run.command for run in person.run_history().runs([], 9)] == [
        "make 2",
        "make 1",
        "make 0",
    ]
    assert files_holding(home, password()) == []


def test_a_stop_is_a_denial_and_nothing_is_ever_allowed(run_hook, person):
    note(person, "Install with pnpm", stops=("npm install",))

    first, retry = (run_hook("PreToolUse", **bash("npm install")) for _ in range(2))

    assert json.loads(first)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert retry == ""


def test_tools_that_run_side_by_side_get_a_rule_once(open_desk, api, person, monkeypatch):
    note(person, "Tabs", paths=("*.py",))
    clients = {f"{name}.py": Client(open_desk(api)) for name in "abc"}
    have_looked, write = (
        threading.Barrier(len(clients), timeout=DEADLINE),
        SessionDelivery._try_to_write,
    )

    def write_once_all_have_looked(*arguments):
        have_looked.wait()
        return write(*arguments)

    monkeypatch.setattr(SessionDelivery, "_try_to_write", write_once_all_have_looked)
    monkeypatch.setattr("memdesk.core.delivery.session._PATIENCE", DEADLINE)

    with ThreadPoolExecutor(len(clients)) as pool:
        replies = pool.map(lambda file: clients[file].open(file), clients)
        assert sum("Tabs" in reply.context for reply in replies) == 1


def test_a_clients_own_notice_is_not_searched_and_a_question_about_one_is(run_hook, person):
    note(person, RULE)

    assert run_hook("UserPromptSubmit", prompt=f"<task-notification>{PROMPT}") == ""
    assert person.log()[-1].action == "remembered"
    assert RULE in run_hook("UserPromptSubmit", prompt=f"{PROMPT} <task-notification>")


def test_what_was_delivered_is_never_stored_again(run_hook, home, person, agent, client):
    note(person, RULE)
    printed = run_hook("SessionStart")

    for echo in (printed, json.loads(printed)["hookSpecificOutput"]["additionalContext"]):
        for write in (lambda text: agent.remember(Draft(text=text)), agent.hand_off):
            with pytest.raises(InvalidInput, match="stored already"):
                write(f"I was told: {echo}")
        client.send(Moment.AFTER_COMMAND, command="cat log", exit_code=1, output=f"a\n{echo}\nb")

    assert len(person.run_history().runs(["memories left out"], 9)) == 2
    assert files_holding(home, "each one JSON string") == []
    assert note(agent, "A frame starts with [memdesk:begin]").text


def test_without_the_model_it_answers_by_keyword_and_asks_no_hub(run_hook, home, person):
    note(person, RULE)
    with socket.create_server(("127.0.0.1", 0)) as hub:
        variables = {"MEMDESK_MODEL": DEFAULT_MODEL, "MEMDESK_CACHE": str(home / "empty")}
        variables["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"

        assert RULE in run_hook("UserPromptSubmit", prompt=PROMPT, variables=variables)

        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


def test_a_locked_store_is_not_waited_for(run_hook, cli, desk, person):
    note(person, RULE)
    desk.database.close()
    with closing(sqlite3.connect(desk.database.path)) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("BEGIN EXCLUSIVE")

        assert run_hook("UserPromptSubmit", prompt=PROMPT) == ""

    assert "locked" in cli.run("doctor").stdout


@pytest.mark.parametrize("fault", ["damaged", "could not load psutil", "command line"])
def test_a_fault_exits_0_and_doctor_names_it(run_hook, cli, home, person, fault):
    note(person, RULE)
    (home / "psutil.py").write_text("raise ImportError(name='psutil')")
    (home / "bad.db").write_bytes(b"not a store" * 500)
    arguments = {"damaged": ["--store", "bad.db"], "command line": ["--unknown"]}.get(fault, [])
    variables = {} if arguments else {"PYTHONPATH": str(home)}

    assert run_hook("UserPromptSubmit", *arguments, prompt=PROMPT, variables=variables) == ""

    assert fault in " ".join(cli.run("doctor").stdout.split())


def answered(name, **fields):
    event = json.dumps({"hook_event_name": name, "session_id": "s1", **fields})
    request = HookCall({}, os.environ["HOME"], dict(os.environ), os.urandom(16).hex())
    return answers.answer(request, event.encode())


def test_a_briefing_that_missed_its_deadline_comes_with_the_next_event(open_desk, cli, monkeypatch):
    note(person := Person(open_desk()), RULE), note(person, "No", stops=("make deploy",))
    released = threading.Event()
    with monkeypatch.context() as slow:
        slow.setattr(forwarder, "DEADLINE", 0)
        slow.setattr(Agent, "sync", lambda _: released.wait())
        late = answered("SessionStart")
    released.set()

    others = answered("PreToolUse", session_id="s2", **bash("ls"))
    following = [answered("PreToolUse", **bash(it)) for it in ("make deploy", "ls", "ls")]

    assert RULE not in late and "memdesk doctor" in late
    assert [RULE in each for each in (others, *following)] == [False, False, True, False]
    assert '"deny"' in following[0]
    assert "1 event was not fully answered" in " ".join(cli.run("doctor").stdout.split())


def test_copilot_is_briefed_at_the_event_after_its_compaction(open_desk, cli):
    note(Person(open_desk()), RULE)

    def reply(name):
        event = json.dumps({"hook_event_name": name, "session_id": "s1", **bash("ls")})
        return cli.run("hook", "--client", "copilot", piped=event.encode()).stdout

    events = ["SessionStart", "PreToolUse", "PreCompact", "PreToolUse", "PreToolUse"]
    assert [RULE in reply(name) for name in events] == [True, False, False, True, False]


@pytest.mark.parametrize("mistake", ['theme = "solarized"', "theme =", "colour = 1"])
def test_a_bad_setting_is_told_once_and_leaves_stops_on(run_hook, cli, home, person, mistake):
    note(person, "Never deploy", stops=("make deploy",), tier=Tier.LOCKED)
    (home / ".config/memdesk").mkdir(parents=True)
    (home / ".config/memdesk/config.toml").write_text(mistake)

    replies = [run_hook("PreToolUse", **bash("make deploy")) for _ in range(2)]

    assert all('"deny"' in reply for reply in replies)
    assert ["config.toml" in reply for reply in replies] == [True, False]


def test_stops_hold_in_a_store_that_is_locked_against_readers(run_hook, desk, person):
    note(person, "Never deploy", stops=("make deploy",), tier=Tier.LOCKED)
    desk.database.close()
    with closing(sqlite3.connect(desk.database.path)) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("BEGIN EXCLUSIVE")

        assert '"deny"' in run_hook("PreToolUse", **bash("make deploy"))


def test_the_person_is_told_once_that_commands_go_unchecked(run_hook, home):
    (home / "bad.db").write_bytes(b"not a store" * 500)

    replies = [run_hook("PreToolUse", "--store", "bad.db", **bash("ls")) for _ in range(2)]

    assert "could not check" in replies[0] and replies[1] == ""


def test_doctor_counts_lost_events_even_where_the_home_cannot_hold_them(run_hook, cli, home):
    (home / ".local").write_text("not a folder")

    for _ in range(3):
        run_hook("PostToolUse", **bash(""))

    assert "3 events were not fully" in " ".join(cli.run("doctor").stdout.split())


def test_a_reply_that_comes_too_late_is_not_counted_as_had(person, agent):
    note(person, RULE)
    agent.delivery(is_heard=lambda: False).for_prompt(PROMPT)

    assert agent.delivery().for_prompt(PROMPT)


def test_a_moment_that_is_off_stays_off_after_setup(run_hook, cli, home, person):
    note(person, RULE)
    (home / ".config/memdesk").mkdir(parents=True)
    (home / ".config/memdesk/config.toml").write_text("deliver_prompts = false\n")

    cli.run("setup", "claude-code")

    assert run_hook("UserPromptSubmit", prompt=PROMPT) == ""
    assert RULE in run_hook("SessionStart")


def test_a_silent_event_loads_no_heavy_library(api, person, monkeypatch):
    note(person, "Use pnpm", stops=("npm install",))
    monkeypatch.delenv("MEMDESK_NAME"), monkeypatch.delenv("MEMDESK_MODEL")

    for fields in (
        {"hook_event_name": "PreToolUse", **bash("make docs")},
        {"hook_event_name": "UserPromptSubmit", "prompt": "yes, go on"},
    ):
        loaded = modules_of_a_hook({"session_id": "s1", "cwd": str(api), **fields})

        assert "memdesk.core.agent" in loaded
        assert not loaded & {"pydantic", "numpy", "tantivy", "kingfisher_sdk", "mcp", "typer"}
