"""A hook's event by way of a running server, and what happens when the server is no help."""

import ast
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from memdesk.agents.hooks import forwarder
from memdesk.config import runtime_folder
from memdesk.core.agent import Agent
from memdesk.core.clients import CLIENTS
from memdesk.core.model import Draft, Tier
from memdesk.core.person import Person
from memdesk.core.text.times import system_clock
from tests.delivery.conftest import bash, modules_of_a_hook
from tests.support import PROGRAM, eventually, found, git, note, repository

RULE = "Run the migrations before the seed script"
ERROR = "error: no heron in the pond"
PROMPT = "add the seed script migrations"


@pytest.fixture
def desk(open_desk, clock, api):
    clock.now = system_clock()
    return open_desk(api)


def sockets():
    return {
        file
        for file in Path(runtime_folder.find()).iterdir()
        if file.is_socket() and file.name[0] != "."
    }


class Server:
    def __init__(self, process, address):
        self.process, self.address = process, address

    def request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@pytest.fixture
def start_server(home, settings, forked_program):
    """In another folder than the hooks, and with few of their variables, as Codex starts one."""
    with ExitStack() as stack:

        def start(program=forked_program, **variables):
            before = sockets()
            kept = {name: os.environ[name] for name in ("HOME", "PATH", "MEMDESK_CACHE")}
            process = subprocess.Popen(
                [*program, "mcp", "--store", settings.store],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=home,
                env=kept | {"MEMDESK_MODEL": "none"} | variables,
            )
            stack.enter_context(process)
            server = Server(process, eventually(lambda: sockets() - before).pop())
            client = {"name": "claude-code", "version": "1"}
            server.request(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
            )
            return server

        yield start


@pytest.fixture
def send(cli, api, home):
    """Runs a hook. One that is `served` is kept from answering by itself."""
    (home / "broken").mkdir()
    (home / "broken/psutil.py").write_text("raise ImportError")

    def run(name, *options, served=False, variables=None, cwd=api, **fields):
        event = json.dumps({"hook_event_name": name, "session_id": "s1", **fields}).encode()
        variables = dict(variables or {})
        if served:
            variables["PYTHONPATH"] = str(home / "broken")
        return cli.run("hook", *options, piped=event, cwd=cwd, **variables).stdout

    return run


def session_of(client, transcript):
    """An event for each moment, in the client's words."""
    dialect = CLIENTS[client]
    before, after = ("PreToolUse", "PostToolUse")
    if client == "gemini":
        before, after = ("BeforeTool", "AfterTool")

    def shell(command):
        return {"tool_name": dialect.shell[0], "tool_input": {"command": command}}

    as_gemini_says = f"Output: {ERROR}\nExit Code: 2"
    item = {"id": "call", "exit_code": 2, "aggregated_output": ERROR}
    transcript.write_text(json.dumps({"payload": {"item": item}}))
    failure = shell("make pond") | {
        "error": f"Exit code 2\n{ERROR}",
        "tool_use_id": "call",
        "transcript_path": str(transcript),
        "tool_response": {
            "exit": 2,
            "output": ERROR,
            "llmContent": as_gemini_says,
        },
        "tool_result": {"text_result_for_llm": f"{ERROR}\n<shellId: 0 completed with exit code 2>"},
        "tool_output": json.dumps({"exitCode": 2, "output": ERROR}),
    }
    failed = "PostToolUseFailure" if client == "claude-code" else after
    edit = {"tool_name": dialect.changing[0], "tool_input": {"file_path": "legacy/a.py"}}
    return [
        ("SessionStart", {"session_id": "other", "source": "startup"}),
        ("SubagentStart", {"agent_id": "helper"}),
        ("UserPromptSubmit", {"prompt": PROMPT}),
        *[(before, shell("npm install"))] * 2,
        (before, edit),
        (failed, failure),
        *[(after, edit)] * 5,
        ("Stop", {}),
    ]


@pytest.mark.parametrize("client", CLIENTS)
def test_both_routes_give_one_answer(client, start_server, send, cli, home, person):
    note(person, RULE), note(person, "Use pnpm", stops=("npm install",))
    note(person, "Keep the old syntax", paths=("legacy/**",))
    send("PostToolUseFailure", **bash("make pond", error=f"Exit code 2\n{ERROR}"))
    person.remember_lesson(Draft(text="Fetch the heron"), person.run_history().named("last")[0])
    cli.run("backup", home / "copy.db")
    start_server()

    served, alone = [], []
    for name, fields in session_of(client, home / "transcript"):
        served.append(send(name, "--client", client, served=True, **fields))
        alone.append(send(name, "--client", client, "--store", "../copy.db", **fields))

    assert served == alone
    assert RULE in served[0] and RULE in served[2]
    assert ["deny" in each for each in served[3:5]] == [True, False]
    assert "old syntax" in "".join(served[5:])
    assert "Fetch the heron" in served[6]
    assert sum("handoff" in each for each in served) == 1 and not served[-1]


def test_the_server_uses_the_hooks_settings_variables_and_folder(
    start_server, send, open_desk, home, api, person
):
    note(person, RULE)
    note(Person(open_desk(web := repository(home / "web"))), "Use tabs")
    (home / "own/memdesk").mkdir(parents=True)
    (home / "own/memdesk/config.toml").write_text("deliver_briefing = false")
    (api / "private").mkdir()
    (api / "private/.memdesk.toml").write_text('capture = "off"')
    start_server()

    def briefing(**options):
        return send("SessionStart", served=True, **options)

    assert briefing(variables={"XDG_CONFIG_HOME": str(home / "own")}) == ""
    assert briefing(variables={"MEMDESK_DELIVER_BRIEFING": "no"}) == ""
    assert RULE in briefing() and "Use tabs" not in briefing()
    assert "Use tabs" in briefing(cwd=web)
    for place in ("private", "."):
        call = bash(f"cd $PLACE && make {place}", tool_response={})
        send("PostToolUse", served=True, variables={"PLACE": str(api / place)}, **call)
    assert [run.command for run in person.run_history().runs([], 9)] == ["cd $PLACE && make ."]


def test_the_server_finds_the_clients_folder_and_the_log_of_faults_as_the_hook_does(
    start_server, send, cli, home
):
    (home / "moved").mkdir()
    (home / "moved/CLAUDE.md").write_text(f"- {RULE}\n")
    moved = {"CLAUDE_CONFIG_DIR": str(home / "moved"), "XDG_STATE_HOME": str(home / "state")}
    cli.run("import", home / "moved/CLAUDE.md", "--approve", "--global", **moved)
    start_server()

    assert RULE in send("SessionStart", served=True)
    assert RULE not in send("SessionStart", served=True, variables=moved)
    send("SessionStart", "--unknown", served=True, variables=moved)
    assert "command line" in (home / "state/memdesk/last-hook-failure.txt").read_text()


def test_a_server_does_not_lend_a_hook_its_own_settings(start_server, send, home, person):
    note(person, RULE)
    (home / "own/memdesk").mkdir(parents=True)
    (home / "own/memdesk/config.toml").write_text("deliver_briefing = false")
    start_server(XDG_CONFIG_HOME=str(home / "own"))
    assert RULE in send("SessionStart")

    start_server(MEMDESK_DELIVER_BRIEFING="no")
    assert RULE in send("SessionStart", served=True)


def test_the_server_sees_a_repository_that_is_made_later(start_server, send, open_desk, home):
    (folder := home / "new").mkdir()
    start_server()
    send("SessionStart", served=True, cwd=folder)

    git(folder, "init")
    note(Person(open_desk(folder)), RULE)

    assert RULE in send("SessionStart", served=True, cwd=folder)


def test_the_server_indexes_new_memories_between_prompts(start_server, send, desk, person):
    note(person, RULE)
    start_server()
    send("UserPromptSubmit", served=True, prompt=PROMPT)
    note(person, "Use tabs")
    assert desk.engine.keywords.count_behind() == 1

    send("PreToolUse", served=True, **bash("ls"))

    eventually(lambda: desk.engine.keywords.count_behind() == 0)


def test_a_hook_cannot_choose_the_programs_that_the_server_runs(start_server, send, home, person):
    note(person, RULE)
    (home / "git").write_text(f"#!/bin/sh\n: > '{home}/ran'")
    (home / "git").chmod(0o700)
    start_server()

    assert RULE in send("SessionStart", served=True, variables={"PATH": str(home)})
    assert not (home / "ran").exists()


def test_a_served_hook_loads_nothing_of_core(start_server, api):
    start_server()

    loaded = modules_of_a_hook({"hook_event_name": "PreToolUse", "cwd": str(api), **bash("ls")})

    assert "memdesk.agents.hooks.forwarder" in loaded
    assert not [name for name in loaded if name.startswith(("memdesk.core", "sqlite3"))]


def test_the_socket_is_private_and_ends_with_its_client(start_server):
    server = start_server()
    for each in (server.address, *server.address.parents[:2]):
        assert not each.stat().st_mode & 0o077

    server.process.communicate()

    assert sockets() == set()


def test_a_folder_that_others_can_reach_is_not_used(start_server, send, cli, person):
    note(person, RULE)
    folder = start_server().address.parent
    assert RULE in send("SessionStart", served=True)

    folder.chmod(0o770)

    assert RULE not in send("SessionStart", served=True)
    assert RULE in send("SessionStart")
    assert "not private" in " ".join(cli.run("doctor").stdout.split())


def test_a_server_of_another_version_is_not_asked(start_server, send, person):
    note(person, RULE)
    address = start_server().address
    address.rename(address.with_name(f"0{address.name}"))

    assert RULE not in send("SessionStart", served=True)
    assert RULE in send("SessionStart")


def test_a_stopped_or_dead_server_is_passed_over_and_nothing_is_done_twice(
    start_server, send, person
):
    note(person, "Use pnpm", stops=("npm install",))
    server = start_server([PROGRAM])

    server.process.send_signal(signal.SIGSTOP)
    try:
        assert "deny" in send("PreToolUse", **bash("npm install"))
        send("PostToolUse", **bash("make one"))
    finally:
        server.process.send_signal(signal.SIGCONT)
    send("PostToolUse", served=True, **bash("make two"))
    server.process.kill(), server.process.wait()
    send("PostToolUse", **bash("make three"))
    assert sockets() == set()
    start_server()
    send("PostToolUse", served=True, **bash("make four"))

    commands = [run.command.split()[1] for run in person.run_history().runs([], 9)]
    assert commands == ["four", "three", "two", "one"]
    assert [event.action for event in person.log()].count("stopped") == 1


def test_a_reply_that_is_lost_neither_opens_a_stop_nor_doubles_a_record(start_server, send, person):
    note(person, "Use pnpm", stops=("npm install",))
    address = start_server().address
    hidden = address.rename(address.with_name("hidden"))
    lost = []

    def pass_on_all_but_the_reply(listener):
        for _ in range(2):
            with listener.accept()[0] as asking, socket.socket(socket.AF_UNIX) as server:
                server.connect(str(hidden))
                sent = asking.makefile("rb")
                server.sendall(header := sent.readline())
                asking.sendall(server.recv(1))
                server.sendall(sent.read(ast.literal_eval(header.decode())[1]))
                lost.append(server.makefile().readline())
                sent.close()

    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        threading.Thread(target=pass_on_all_but_the_reply, args=[listener], daemon=True).start()
        assert "deny" in send("PreToolUse", **bash("npm install"))
        send("PostToolUse", **bash("make docs"))

    assert "deny" in lost[0] and len(lost) == 2
    assert len(person.run_history().runs([], 9)) == 1
    assert send("PreToolUse", **bash("npm install")) == ""


def test_nonsense_on_the_socket_does_nothing_and_the_server_carries_on(start_server, send, person):
    note(person, "Never deploy", stops=("make deploy",), tier=Tier.LOCKED)
    server = start_server()
    too_long = [[{}, "/", dict(os.environ), "id"], forwarder.EVENT_BYTES + 2, False]

    for nonsense in (b"\xff\n", b"[]\n", b"[[1, 2, 3, 4], 5, 6]\n", ascii(too_long).encode()):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(server.address))
            connection.sendall(nonsense + b"\n")
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""

    assert "deny" in send("PreToolUse", served=True, **bash("make deploy"))


def test_a_deep_home_that_cannot_be_written_is_served(
    start_server, send, home, person, monkeypatch
):
    note(person, RULE)
    (home / "file").touch()
    monkeypatch.setenv("HOME", str(home / "file" / ("deep" * 50)))
    folder = runtime_folder.find(create=True)
    server = start_server()

    assert RULE in send("SessionStart", served=True)

    server.process.communicate()
    shutil.rmtree(folder)


def test_after_a_clear_only_the_clients_own_server_takes_the_new_session(
    start_server, send, open_desk
):
    servers = {"another's": start_server(), "own": start_server([PROGRAM])}

    send("SessionStart", served=True, session_id="cleared", source="clear")
    for name, server in servers.items():
        scratch = {"text": f"otter {name}", "tier": "working"}
        server.request("tools/call", name="remember", arguments=scratch)

    assert found(Agent(open_desk(), "hook", "cleared").recall("otter")) == ["otter own"]


def test_the_server_starts_with_a_bad_setting(start_server, send, home, person):
    note(person, RULE)
    (home / ".config/memdesk").mkdir(parents=True)
    (home / ".config/memdesk/config.toml").write_text('theme = "solarized"')
    start_server()

    reply = json.loads(send("SessionStart", served=True))

    assert RULE in str(reply["hookSpecificOutput"]) and "'theme'" in reply["systemMessage"]
