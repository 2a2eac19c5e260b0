"""What each real client sends its model, after nothing but `memdesk setup`."""

import json
import re

import pytest

from memdesk.core.clients import CLIENTS
from memdesk.core.clients.base import LEARN_DESCRIPTION, LEARN_PROMPT
from memdesk.core.clients.copilot import _disable_key
from memdesk.core.display import agent_text
from tests.clients.programs import PROGRAMS, ClaudeCode, Codex, Copilot, Gemini, OpenCode, OpenCode2
from tests.clients.scripted_model import CONTEXT_IS_FULL
from tests.support import PROGRAM, QUOTED_PROGRAM, repository

RULE = "Never force-push to the main branch"
PROMPT = "Change how invoice totals are rounded"
FOR_THE_PROMPT = "Invoice totals are rounded half to even, in whole cents"
FOR_THE_PATH = "Keep everything in this folder runnable by the old interpreter"
STOP = "Marker files are made by the scheduler alone"
FORBIDDEN = "Log through the shared logger"
LESSON = "Export TOOLCHAIN_HOME beforehand"
PROPOSAL = "Golden files are refreshed on Fridays"
FAILING = "echo 'error: the zebra linker was not found' >&2; exit 3"


def each_of(*programs):
    return pytest.mark.parametrize("program", programs, ids=[each.__name__ for each in programs])


@pytest.fixture
def set_up(home, cli, real_model, shared_cache, monkeypatch):
    """Connects a client in a new project. `cli` is then that project's person."""
    for name in ("MEMDESK_STORE", "MEMDESK_CACHE", "MEMDESK_MODEL"):
        monkeypatch.delenv(name)
    cli.folder = repository(home / "api")

    def connected(program, *, is_briefed=True, is_connected=True):
        client = program(home, cli.folder, shared_cache)
        if not is_briefed:  # A small store fits in the briefing, and a memory comes only once.
            client.write(".config/memdesk/config.toml", "deliver_briefing = false\n")
        if is_connected:
            cli.run("setup", client.name)
        return client

    return connected


def write_script(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def teach(cli, failing):
    write_script(cli.folder / "build", failing)
    cli.run("run", "--", "./build", expect=3)
    cli.run("remember", LESSON, "--fixes", "last")


def framed(talk):
    """What came through memdesk, and not from a file that the client reads by itself."""
    return "".join(
        it.partition(agent_text.END)[0] for it in talk.sent().split(agent_text.BEGINNING)[1:]
    )


def test_the_first_five_minutes_put_a_rule_before_the_model(set_up, cli):
    client = set_up(ClaudeCode)
    (client.project / "CLAUDE.md").write_text(f"# Rules\n\n- {FOR_THE_PROMPT}\n")
    (client.project / "AGENTS.md").write_text(f"# Rules\n\n- {RULE}\n")
    cli.run("import", "CLAUDE.md", "AGENTS.md")

    unapproved = client.run(PROMPT)
    cli.run("approve", "--source", "CLAUDE.md"), cli.run("approve", "--source", "AGENTS.md")
    approved = client.run(PROMPT)

    assert RULE not in unapproved.sent()
    assert FOR_THE_PROMPT in unapproved.sent() and FOR_THE_PROMPT not in framed(unapproved)
    assert "2 proposals wait for you" in unapproved.printed
    assert [framed(approved).count(each) for each in (RULE, FOR_THE_PROMPT)] == [1, 0]
    # The client loads CLAUDE.md, so the model has that rule once, and not from memdesk.
    assert approved.sent().count(FOR_THE_PROMPT) == 1
    assert "memdesk: briefed the agent with 1 memory" in approved.printed


def test_a_past_correction_becomes_a_rule_that_denies_an_edit(set_up, cli):
    past, live = "no, never call console.log in web", "and refresh the golden files on Fridays"
    client = set_up(ClaudeCode, is_connected=False)
    breach = client.create("web/new.js", "console.log(1)")
    # Only what is typed in the app counts as a person's words.
    client.run(past, client.create("web/old.js", "console.log(0)"), in_app=True)

    cli.run("setup", "claude-code")
    typed = re.search(r"/memdesk-\w+", cli.run("learn", "--yes").stdout)[0]
    rule = {"text": FORBIDDEN, "forbids": r"console\.log", "paths": ["web/**"]}
    proposal = client.memdesk("remember", **rule, quotes=[past])
    learning = client.run(typed, client.memdesk("learn"), proposal)

    assert LEARN_PROMPT in learning.sent(0) and learning.first_turn_with(past) == 1
    described = [it["name"] for it in learning.requests[0]["tools"] if not it.get("defer_loading")]
    assert [name for name in described if "memdesk" in name] == ["mcp__memdesk__remember"]
    shown = " ".join(cli.run("review").stdout.split())
    assert past in shown and "web/old.js: console.log(0)" in shown

    (proposed,) = cli.json("review")["items"]
    cli.run("approve", proposed["id"])
    invented = client.memdesk("remember", text=RULE, quotes=["never push with force, please"])
    correction = client.memdesk("remember", text=PROPOSAL, quotes=[live])
    talk = client.run(live, breach, invented, correction, in_app=True)

    assert talk.first_turn_with("memdesk stopped this") == 1
    assert [file.name for file in (client.project / "web").iterdir()] == ["old.js"]
    assert [item["text"] for item in cli.json("review")["items"]] == [PROPOSAL]
    assert live in " ".join(cli.run("review").stdout.split())


@each_of(*PROGRAMS)
def test_a_session_and_its_subagent_are_briefed(program, set_up, cli):
    client = set_up(program)
    cli.run("remember", RULE, "--tier", "locked")
    # Gemini tells a hook nothing of a subagent's start.
    script = client.delegate("Count the files") if hasattr(client, "delegate") else []

    talk = client.run(PROMPT, *script)

    assert talk.sent(0).count(RULE) == 1 and LEARN_DESCRIPTION not in talk.sent(0)
    assert RULE in talk.sent(0).partition(agent_text.BEGINNING)[2].partition(agent_text.END)[0]
    helpers = [talk.sent(at) for at in range(len(talk.requests)) if PROMPT not in talk.sent(at)]
    assert {each.count(RULE) for each in helpers} == ({1} if script else set())


@each_of(*PROGRAMS)
def test_each_moment_brings_its_memory_and_a_proposal_comes_back(program, set_up, cli):
    client = set_up(program, is_briefed=False)
    cli.run("remember", FOR_THE_PROMPT)
    cli.run("remember", FOR_THE_PATH, "--path", "legacy/**")
    cli.run("remember", STOP, "--stops", "touch")
    cli.run("remember", FORBIDDEN, "--forbids", r"console\.log", "--path", "web/**")
    teach(cli, FAILING)
    (client.project / "legacy").mkdir()
    client.write("api/web/old.js", "keep()\n")

    script = [
        client.create("legacy/tax.py"),
        client.shell("touch marker && mktemp ran.XXX"),
        client.shell("./build"),
        client.shell("touch marker && mktemp ran.XXX"),
        client.create("web/new.js", "console.log(1)"),
        client.replace("web/old.js", "keep()", "console.log(2)"),
        client.replace("web/old.js", "keep()", "kept()"),
        client.memdesk("remember", text=PROPOSAL),
        *(client.create(f"legacy/{name}.py") for name in "ab"),
    ]

    talk = client.run(PROMPT, *script)

    memories = (FOR_THE_PROMPT, FOR_THE_PATH, STOP, LESSON)
    assert [talk.first_turn_with(each) for each in memories] == [0, 1, 2, 3]
    assert [talk.sent().count(each) for each in memories] == [1, 1, 1, 1]
    assert len(list(client.project.glob("ran.*"))) == 1
    assert [talk.sent(turn).count(FORBIDDEN) for turn in (4, 5, 6)] == [0, 1, 2]
    assert not (client.project / "web/new.js").exists()
    assert (client.project / "web/old.js").read_text() == "kept()\n"
    assert talk.sent().count("handoff tool tells") == 1
    assert len(talk.requests) == len(script) + 1
    assert [item["text"] for item in cli.json("review")["items"]] == [PROPOSAL]
    assert [each["agent"] for each in cli.json("sessions")["sessions"]] == [client.name]
    assert {"server", "hooks"} == {
        file.name.removeprefix(f"last-{client.name}-")
        for file in client.home.glob(".local/state/memdesk/last-*")
    }


@each_of(*PROGRAMS)
def test_the_clients_own_server_answers_its_hooks(program, set_up, cli):
    client = set_up(program, is_briefed=False)
    cli.run("remember", STOP, "--stops", "touch")
    # Once the server has loaded it, this keeps a hook from opening the store by itself.
    client.variables["PYTHONPATH"] = str(broken := client.project / "broken")
    broken.mkdir()
    script = [client.memdesk("context"), client.create("broken/psutil.py")]

    talk = client.run("Go on", *script, client.shell("touch stopped"))

    assert (broken / "psutil.py").exists() and not (client.project / "stopped").exists()
    assert "memdesk stopped this" in talk.sent()


@each_of(ClaudeCode, Codex, OpenCode, OpenCode2)
def test_the_briefing_comes_again_after_compaction(program, set_up, cli):
    client = set_up(program)
    cli.run("remember", RULE, "--tier", "locked")

    talk = client.run(
        PROMPT, client.shell("echo earliest"), [*client.shell("true"), CONTEXT_IS_FULL]
    )

    assert "echo earliest" in talk.sent(1) and "echo earliest" not in talk.sent()
    assert talk.sent().count(RULE) == 1


def test_copilot_is_briefed_again_at_its_first_call_after_compaction(set_up, cli):
    client = set_up(Copilot)
    cli.run("remember", RULE, "--tier", "locked")

    talk = client.run(
        PROMPT,
        client.shell("echo earliest"),
        [*client.shell("true"), CONTEXT_IS_FULL],
        client.shell("echo later"),
    )

    # It compacts in the background, and keeps whatever comes meanwhile.
    assert talk.sent().rpartition("echo later")[2].count(RULE) == 1


@pytest.mark.parametrize(
    ("program", "options"),
    [
        (Copilot, ["--continue"]),
        (Gemini, ["--resume", "latest"]),
        (OpenCode, ["--continue", "--fork"]),
        (OpenCode2, ["--continue", "--fork"]),
    ],
)
def test_a_session_that_goes_on_or_forks_has_its_briefing_once(program, options, set_up, cli):
    client = set_up(program)
    cli.run("remember", RULE, "--tier", "locked")
    client.run(PROMPT, "An earlier answer")
    client.options = options

    talk = client.run("Go on")

    assert "An earlier answer" in talk.sent() and talk.sent().count(RULE) == 1


def test_codex_has_a_late_failure_recorded_and_a_fork_briefed_once(set_up, cli):
    client = set_up(Codex)
    cli.run("remember", RULE, "--tier", "locked")
    slow = ["exec_command", {"cmd": f"sleep 1; {FAILING}", "yield_time_ms": 250}]
    client.run(PROMPT, slow, client.shell("sleep 2; echo 'error: no yak' >&2; exit 1"))
    (transcript,) = client.home.glob(".codex/sessions/**/*.jsonl")
    client.options = ["fork", transcript.stem[-36:]]

    talk = client.run("Go on")

    assert [each["count"] for each in cli.json("failures")["failures"]] == [1, 1]
    assert PROMPT in talk.sent() and talk.sent().count(RULE) == 1


def test_doctor_knows_the_hook_that_copilot_has_turned_off(set_up, cli):
    client = set_up(Copilot)
    cli.run("remember", STOP, "--stops", "touch", "--tier", "locked")
    hooks = json.loads((client.home / ".copilot/hooks/memdesk.json").read_text())["hooks"]
    key = _disable_key("PreToolUse", *hooks["PreToolUse"])
    client.write(".copilot/settings.json", {"disabledHooks": [key]})

    client.run("Go on", client.shell("touch ran"))

    assert (client.project / "ran").exists() and "disabledHooks" in cli.run("doctor").stdout


def test_a_gemini_subagent_and_its_parent_each_get_a_files_rule(set_up, cli):
    client = set_up(Gemini, is_briefed=False)
    cli.run("remember", FOR_THE_PATH, "--path", "legacy/**")
    client.write("api/legacy/tax.py", "old\n")
    read = ["read_file", {"file_path": "legacy/tax.py"}]
    task = ["invoke_agent", {"agent_name": "generalist", "prompt": "Look around"}]

    talk = client.run(PROMPT, task, read, ["complete_task", {"result": {"response": "Seen"}}], read)

    assert [talk.sent(turn).count(FOR_THE_PATH) for turn in range(5)] == [0, 0, 1, 0, 1]


@each_of(Codex, Gemini, OpenCode)
def test_the_learn_command_brings_its_text(program, set_up):
    # With -p, Gemini puts a briefing before the prompt, and then sees no command in it.
    client, typed = set_up(program, is_briefed=False), CLIENTS[program.name].learn_command
    if program is OpenCode:  # Only its app reads a command in a prompt.
        client.options, typed = ["--command", typed.removeprefix("/")], ""

    assert LEARN_PROMPT in client.run(typed).sent()


def test_a_failure_whose_end_was_cut_off_gets_no_other_failures_lesson(set_up, cli):
    client = set_up(ClaudeCode, is_briefed=False)
    teach(cli, FAILING)
    long_log = "seq -f 'compiled unit %g' 9000; echo 'error: the disk is full'; exit 3"
    write_script(client.project / "other", FAILING.replace("exit 3", long_log))

    talk = client.run("Go on", client.shell("./other"), client.shell("./build"))

    assert "the disk is full" not in talk.sent()
    assert talk.first_turn_with(LESSON) == 2


def test_codex_waits_for_a_slow_server_and_its_sandbox_gets_the_right_advice(set_up, cli):
    client = set_up(Codex)
    client.trusts_hooks = False  # The hooks would give the server time to start.
    write_script(slow := client.home / "slow", f'sleep 2; exec {QUOTED_PROGRAM} "$@"')
    config = client.home / ".codex" / "config.toml"
    config.write_text(config.read_text().replace(PROGRAM, str(slow)))

    talk = client.run(
        "Go on",
        client.shell(f"{QUOTED_PROGRAM} remember one"),
        client.memdesk("remember", text=PROPOSAL),
    )

    assert "Follow only what is marked approved." in talk.sent(0)
    assert "Use memdesk's MCP tools" in " ".join(talk.sent(1).split())
    assert [item["text"] for item in cli.json("review")["items"]] == [PROPOSAL]


@each_of(*PROGRAMS)
def test_an_agent_works_on_when_memdesk_is_gone(program, set_up):
    client = set_up(program)
    files = [file for file in client.home.rglob("*") if file.suffix in (".json", ".toml", ".js")]
    for file in files:
        file.write_text(file.read_text().replace(PROGRAM, "/gone/memdesk"))

    client.run(PROMPT, client.shell("touch done"))

    assert (client.project / "done").exists()
