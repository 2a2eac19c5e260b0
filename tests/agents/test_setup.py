import json
import os
import re
import shlex
import subprocess
import time
import tomllib
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp_types import Implementation

from memdesk.agents.setup import installer, settings_files
from memdesk.agents.setup.settings_files import SetupError, locate, read
from memdesk.config import locations
from memdesk.core.clients import CLIENTS, Launch
from tests.support import PROGRAM, QUOTED_PROGRAM, files_holding, password, queued

LAUNCH = Launch(PROGRAM)
EVERY = list(CLIENTS.values())
JSON_FILES = {
    "empty": "",
    "bare": "{}",
    "compact": '{"theme":"dark","KEY":{"other":{"command":"x"}}}',
    "commented": '\ufeff// mine\r\n{\r\n\t"KEY": { // c\r\n\t\t"o": {},\r\n\t},\r\n/* } */}\r\n',
    "hooks": '{\n    "hooks": {\n        "SessionStart": [{}]\n    },\n    "KEY": {}\n}\n',
}
TOML_FILES = {
    "empty": "",
    "bare": 'model = "x" # mine',
    "commented": '# mine\r\n[mcp_servers.other]\r\ncommand = "x"\r\n\r\n[tui]\r\n',
}


def entries(client, launch=LAUNCH):
    return client.entries(launch)


def files_of(client):
    """The files that start memdesk."""
    return list(dict.fromkeys(it.file for it in entries(client) if "learn" not in it.name))


def everything(home):
    return {
        path: path.read_bytes() if path.is_file() else None
        for path in home.rglob("*")
        if not {".local", "store"} & set(path.relative_to(home).parts)
    }


def write_settings(client, content):
    servers = entries(client)[0]
    for file in files_of(client):
        if file.suffix == servers.file.suffix:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.replace("KEY", servers.path[0]).encode())


@pytest.mark.parametrize(
    ("client", "style"),
    [
        (client, style)
        for client in EVERY
        for style in (None, *(TOML_FILES if client is CLIENTS["codex"] else JSON_FILES))
    ],
)
def test_setup_keeps_what_was_there_repeats_safely_and_is_undone_to_the_byte(client, style, home):
    if style:
        write_settings(client, (TOML_FILES if client is CLIENTS["codex"] else JSON_FILES)[style])
    before = everything(home)
    assert all(file.is_relative_to(home) for file in files_of(client))

    steps = installer.install(client, LAUNCH)

    assert all(step.added and not step.removed for step in steps)
    assert [step.file for step in steps if PROGRAM in step.added] == files_of(client)
    installed = everything(home)
    repeated = installer.install(client, LAUNCH)
    assert ({step.remark for step in repeated}, everything(home)) == ({"already set up"}, installed)
    installer.install(client, Launch(PROGRAM, ("--store", "/elsewhere.db"), {"A": "b"}))
    assert all(
        file.read_text().count(PROGRAM) == file.read_text().count("elsewhere") > 0
        for file in files_of(client)
    )
    installer.uninstall(client)
    assert everything(home) == before


def test_remove_keeps_what_the_client_wrote_since(home):
    installer.install(CLIENTS["claude-code"], LAUNCH)
    servers, settings = files_of(CLIENTS["claude-code"])
    rewritten = json.loads(servers.read_text())
    rewritten["mcpServers"]["other"] = {"command": "x"}
    servers.write_text(json.dumps(rewritten | {"numStartups": 3}))
    hooks = json.loads(settings.read_text())["hooks"]
    hooks["SessionStart"][0]["hooks"].append("mine")
    settings.write_text(json.dumps({"hooks": hooks}))

    installer.uninstall(CLIENTS["claude-code"])

    assert json.loads(servers.read_text()) == {
        "mcpServers": {"other": {"command": "x"}},
        "numStartups": 3,
    }
    left = json.loads(settings.read_text())["hooks"]
    assert left == {event: [] for event in hooks} | {"SessionStart": [{"hooks": ["mine"]}]}


def test_an_entry_of_the_users_own_is_never_touched(home):
    write_settings(CLIENTS["codex"], '[mcp_servers.memdesk]\ncommand = "ssh"\nargs = ["box"]\n')
    before = everything(home)

    installer.install(CLIENTS["codex"], LAUNCH)
    step, *_ = installer.install(CLIENTS["codex"], LAUNCH)
    assert tomllib.loads(step.after)["mcp_servers"]["memdesk"]["command"] == "ssh"
    installer.uninstall(CLIENTS["codex"])

    assert ("of your own" in step.remark, everything(home)) == (True, before)


@pytest.mark.parametrize("content", ['{"hooks": ', "[]", '{"hooks": {"SessionStart": {}}}'])
def test_a_file_that_cannot_be_read_stops_every_change(home, content):
    settings = files_of(CLIENTS["claude-code"])[1]
    settings.parent.mkdir()
    settings.write_text(content)
    before = everything(home)

    with pytest.raises(SetupError, match="Correct it first"):
        installer.install(CLIENTS["claude-code"], LAUNCH)
    assert everything(home) == before


def test_servers_in_an_inline_table_are_left_alone_with_advice(home):
    write_settings(CLIENTS["codex"], 'mcp_servers = { other = { command = "x" } }\n')
    before = everything(home)

    with pytest.raises(SetupError, match="Give each a header"):
        installer.install(CLIENTS["codex"], LAUNCH)
    assert everything(home) == before


def test_a_linked_file_stays_linked_and_its_keys_go_nowhere_else(cli, home):
    real = home / "dotfiles.json"
    real.write_text(json.dumps({"mcpServers": {"x": {"env": {"KEY": password()}}}}, indent=1))
    real.chmod(0o640)
    (link,) = files_of(CLIENTS["gemini"])
    link.parent.mkdir()
    link.symlink_to(real)

    printed = cli.run("setup", "gemini", "--dry-run").stdout + cli.run("setup", "gemini").stdout

    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert '+   "memdesk": {' in printed
    assert password() not in printed
    assert files_holding(home, password()) == ["dotfiles.json"]


async def test_what_setup_writes_starts_a_working_server_and_hook(cli, home, person, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    assert "Would change" in cli.run("setup", "codex", "--dry-run").stdout
    assert not (home / ".codex").exists()
    cli.run("setup", "codex"), cli.run("setup", "claude-code")
    server = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["memdesk"]
    (hook,) = json.loads((home / "work/settings.json").read_text())["hooks"]["SessionStart"]
    # As Codex does, pass on next to nothing: the entry itself must name the store.
    bare = {name: os.environ[name] for name in ("HOME", "MEMDESK_CACHE")}

    async with McpClient(StdioServerParameters(**server, cwd=home)) as client:
        await client.call_tool("remember", {"text": "through codex"})
    started = subprocess.run(
        shlex.split(hook["hooks"][0]["command"]),
        input=b'{"hook_event_name": "SessionStart"}',
        env=bare,
        cwd=home,
        capture_output=True,
    )

    assert queued(person) == ["through codex"]
    assert b"additionalContext" in started.stdout


def test_the_server_is_told_where_the_settings_and_the_model_are(cli, home, shared_cache):
    cli.run("setup", "gemini", GEMINI_CLI_HOME=str(home / "work"), XDG_CONFIG_HOME=str(home / "c"))

    written = json.loads((home / "work/.gemini/settings.json").read_text())
    assert written["mcpServers"]["memdesk"]["env"] == {
        "XDG_CONFIG_HOME": str(home / "c"),
        "MEMDESK_CACHE": str(shared_cache),
    }


def test_setup_fetches_the_model_and_compiles_the_rules(cli, home, real_model, shared_cache):
    cache = home / "cache"

    cli.run("setup", "cursor", MEMDESK_CACHE=str(cache))

    assert list(cache.rglob("*.onnx")) and list((cache / "rules").iterdir())


def test_doctor_checks_each_client(cli, home):
    installer.install(CLIENTS["cursor"], LAUNCH)
    installer.install(CLIENTS["gemini"], Launch(str(home / "gone" / "memdesk")))
    installer.install(CLIENTS["vscode"], Launch(PROGRAM, ("--store", "/other.db")))
    write_settings(CLIENTS["codex"], "[")

    checks = {each["name"]: each for each in cli.json("doctor", expect=1)["checks"]}

    assert {str(client): checks[str(client)]["level"] for client in EVERY} == {
        "claude-code": "ok",
        "codex": "warning",
        "copilot": "ok",
        "cursor": "ok",
        "gemini": "failed",
        "opencode": "ok",
        "vscode": "warning",
    }
    assert checks["gemini"]["detail"].endswith("Run: memdesk setup gemini")


def verdict(client, home):
    store = home / "default.db"
    checks = installer.check(store, store, home / "api")
    return next(each for each in checks if each.name == str(client))


@pytest.mark.parametrize("client", EVERY, ids=str)
def test_doctor_accepts_what_setup_wrote_and_misses_any_file_of_it(client, home):
    installer.install(client, Launch(PROGRAM, variables={"MEMDESK_CACHE": "/my cache"}))
    assert ("trust" if client is CLIENTS["codex"] else "Set up.") in verdict(client, home).detail

    files_of(client)[-1].unlink()

    assert f"memdesk setup {client}" in verdict(client, home).detail


def amend(file, **settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(json.loads(read(file) or "{}") | settings))


@pytest.mark.parametrize(
    ("name", "file", "settings"),
    [
        ("claude-code", ".claude/settings.json", {"disableAllHooks": True}),
        ("claude-code", "api/.claude/settings.local.json", {"disableAllHooks": True}),
        ("claude-code", "managed/managed-settings.json", {"disableAllHooks": True}),
        ("claude-code", "managed/managed-settings.json", {"allowManagedHooksOnly": True}),
        ("claude-code", "managed/managed-settings.d/1.json", {"allowManagedHooksOnly": True}),
        ("copilot", ".copilot/hooks/memdesk.json", {"disableAllHooks": True}),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("gemini", "api/.gemini/settings.json", {"hooksConfig": {"disabled": ["memdesk"]}}),
        ("gemini", ".gemini/settings.json", {"mcp": {"allowed": ["github"]}}),
        ("gemini", ".gemini/settings.json", {"mcp": {"excluded": ["memdesk"]}}),
    ],
)
def test_doctor_names_the_file_that_turns_hooks_off(name, file, settings, home):
    installer.install(CLIENTS[name], LAUNCH)
    assert verdict(name, home).level == "ok"

    amend(home / file, **settings)

    assert (verdict(name, home).level, file in verdict(name, home).detail) == ("warning", True)


def test_a_project_can_turn_hooks_on_again(home):
    installer.install(CLIENTS["claude-code"], LAUNCH)
    amend(home / ".claude/settings.json", disableAllHooks=True)
    amend(home / "api/.claude/settings.json", disableAllHooks=False)

    assert verdict("claude-code", home).level == "ok"


@pytest.mark.parametrize("switch", ["disableAllHooks", "allowManagedHooksOnly"])
def test_the_last_managed_file_decides(switch, home):
    installer.install(CLIENTS["claude-code"], LAUNCH)
    amend(home / "managed/managed-settings.json", **{switch: True})
    amend(home / "api/.claude/settings.local.json", **{switch: False})
    assert switch in verdict("claude-code", home).detail

    for name, is_off in [("10", True), ("20", False), (".hidden", True)]:
        amend(home / f"managed/managed-settings.d/{name}.json", **{switch: is_off})

    assert verdict("claude-code", home).level == "ok"


def test_copilot_turns_one_hook_off_by_its_hash(home, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(PROGRAM).parent), prepend=":")
    installer.install(CLIENTS["copilot"], Launch())
    # As Copilot 1.0.102 gives it for this hook.
    stop = "99965ea6e9183f437e9f135dda0bde203e4346fb5e1b2f3a3cbbc7be949e13aa"
    amend(home / ".copilot/settings.json", disabledHooks=[stop[::-1]])
    assert verdict("copilot", home).level == "ok"

    amend(home / ".copilot/settings.json", disabledHooks=[stop])

    assert "Its Stop hook is turned off by disabledHooks" in verdict("copilot", home).detail


def test_codexs_trust_is_in_the_hooks_as_they_were(home):
    codex = CLIENTS["codex"]
    installer.install(codex, LAUNCH)
    config, hooks = files_of(codex)
    trusted = config.read_text()
    for name, (group,) in json.loads(hooks.read_text())["hooks"].items():
        event = "_".join(re.findall("[A-Z][a-z]+", name)).lower()
        group["hooks"][0]["async"] = False
        written = json.dumps({"event_name": event, **group}, separators=(",", ":"), sort_keys=True)
        trusted += f'[hooks.state."{hooks}:{event}:0:0"]\n'
        trusted += f'trusted_hash = "sha256:{sha256(written.encode()).hexdigest()}"\n'

    for ending, said in [
        ("enabled = false\n", "SessionStart hook is turned off"),
        ("[features]\nhooks = false\n", "features.hooks"),
        ("", "Set up."),
    ]:
        config.write_text(trusted + ending)
        assert said in verdict(codex, home).detail
    installer.install(codex, Launch(PROGRAM, variables={"A": "b"}))
    assert "until you trust them" in verdict(codex, home).detail


async def test_doctor_warns_of_a_server_that_runs_without_hooks(cli, home):
    installer.install(CLIENTS["claude-code"], LAUNCH)
    assert verdict("claude-code", home).detail == "Set up. It has sent no event yet."
    server = StdioServerParameters(command=PROGRAM, args=["mcp"], env=dict(os.environ), cwd=home)
    claude = Implementation(name="claude-code", version="1")

    async with McpClient(server, client_info=claude) as client:
        await client.list_tools()

    assert "has run no hook since" in verdict("claude-code", home).detail
    cli.run("hook", piped=b'{"hook_event_name": "SessionStart"}')
    assert verdict("claude-code", home).detail == "Set up. Its last event came just now."
    os.utime(locations.last_run("claude-code", "hooks"), (0, time.time() - 3 * 86400))
    assert verdict("claude-code", home).level == "warning"


@pytest.mark.parametrize("first", ["copilot", "vscode"])
def test_the_hooks_that_two_clients_share_stay_until_both_are_removed(first, home):
    (second,) = {"copilot", "vscode"} - {first}
    before = everything(home)
    installer.install(CLIENTS[first], LAUNCH)
    assert verdict(second, home).detail.startswith("Not set up.")
    installer.install(CLIENTS[second], LAUNCH)

    installer.uninstall(CLIENTS[first])

    assert installer.connected() == [CLIENTS[second]]
    assert verdict(second, home).detail.startswith("Set up.")
    installer.uninstall(CLIENTS[second])
    assert everything(home) == before


@pytest.mark.parametrize("words", [["--remove"], ["--store", "empty.db"]])
def test_an_agent_can_connect_a_client_and_cannot_take_its_hooks_away(words, cli, home):
    for _ in range(2):
        cli.run("setup", "claude-code", person=False)
    before = [file.read_text() for file in files_of(CLIENTS["claude-code"])]

    refused = cli.run("setup", "claude-code", *words, person=False, expect=3)

    assert "Only a person" in refused.stderr
    assert [file.read_text() for file in files_of(CLIENTS["claude-code"])] == before


def test_doctor_sees_hooks_and_a_plugin_of_another_version(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(CLIENTS["gemini"], "changing", ())
        installer.install(CLIENTS["gemini"], LAUNCH)
    installer.install(CLIENTS["opencode"], LAUNCH)
    plugin, written = entries(CLIENTS["opencode"])[1], installer.load_receipts()
    older = plugin.file.read_text() + "// older"
    plugin.file.write_text(older)
    written[plugin.place] |= {"value": older, "text": older}
    installer.save_receipts(written)

    assert "another version" in verdict(CLIENTS["gemini"], home).detail
    assert "another version" in verdict(CLIENTS["opencode"], home).detail
    installer.install(CLIENTS["opencode"], LAUNCH)
    assert verdict(CLIENTS["opencode"], home).level == "ok"


@pytest.mark.parametrize("client", [CLIENTS["claude-code"], CLIENTS["codex"], CLIENTS["gemini"]])
def test_a_set_up_of_the_first_release_is_upgraded_and_then_undone_to_the_byte(
    client, home, monkeypatch
):
    write_settings(client, (TOML_FILES if client is CLIENTS["codex"] else JSON_FILES)["commented"])
    before = everything(home)
    hook = {"hooks": [{"type": "command", "command": f"{QUOTED_PROGRAM} hook", "timeout": 20}]}
    server = entries(client)[0]._replace(value={"command": PROGRAM, "args": ["mcp"]})
    earlier = [server] + [
        each._replace(value=hook if "Start" in each.place else {"matcher": "Bash", **hook})
        for each in (entries(client)[1:4] if client is CLIENTS["claude-code"] else ())
    ]
    with monkeypatch.context() as patch:
        patch.setattr(type(client), "entries", lambda *_: earlier)
        installer.install(client, LAUNCH)
    assert "is missing" in verdict(client, home).detail

    installer.install(client, LAUNCH)

    for entry in entries(client, LAUNCH):
        assert locate(entry, read(entry.file)).value == entry.value
    installer.uninstall(client)
    assert everything(home) == before


def test_only_our_tools_are_allowed_and_the_users_hooks_keep_their_places(home):
    mine = {"hooks": [{"type": "command", "command": "lint"}]}
    settings = {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"Stop": [mine]}}
    write_settings(CLIENTS["claude-code"], json.dumps(settings))
    before = everything(home)

    installer.install(CLIENTS["claude-code"], LAUNCH)

    after = json.loads(files_of(CLIENTS["claude-code"])[1].read_text())
    assert after["permissions"] == {"allow": ["Bash(ls)", "mcp__memdesk"]}
    assert (after["hooks"]["Stop"][0], len(after["hooks"]["Stop"])) == (mine, 2)
    installer.uninstall(CLIENTS["claude-code"])
    assert everything(home) == before


def test_a_setting_that_the_user_chose_or_still_needs_stays(home):
    write_settings(CLIENTS["codex"], "mcp_optional_startup_grace_ms = 0\n")
    for client in (CLIENTS["codex"], CLIENTS["cursor"]):
        installer.install(client, LAUNCH)
    hooks = files_of(CLIENTS["cursor"])[1]
    hooks.write_text(
        settings_files.add_to_json(hooks.read_text(), ["hooks", "stop"], None, {"command": "mine"})
    )

    for client in (CLIENTS["codex"], CLIENTS["cursor"]):
        installer.uninstall(client)

    assert files_of(CLIENTS["codex"])[0].read_text() == "mcp_optional_startup_grace_ms = 0\n"
    assert json.loads(hooks.read_text())["version"] == 1
    assert "memdesk" not in hooks.read_text()


def test_with_no_argument_it_offers_the_clients_that_are_here(cli, home):
    for folder in (".codex", ".gemini"):
        (home / folder).mkdir()
    before, no_programs = everything(home), {"PATH": str(home)}

    assert cli.json("setup", **no_programs)["found"] == ["codex", "gemini"]
    assert "memdesk setup gemini" in cli.run("setup", person=False, **no_programs).stdout
    assert everything(home) == before
    os.write(cli.keyboard, b"y\nn\n")
    assert "trust the new hooks" in cli.run("setup", **no_programs).stdout
    assert installer.connected() == [CLIENTS["codex"]]
    os.write(cli.keyboard, b"y\n")
    cli.run("setup", "--remove")
    assert everything(home) == before


JSON = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,]}'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/"), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text("ab/"), JSON, min_size=1), st.sampled_from([None, 2]), st.data())
def test_removing_a_member_leaves_the_rest(document, indent, data):
    text = json.dumps(document, indent=indent).replace("\n", ' // "c", }\n')
    key = data.draw(st.sampled_from(sorted(document)))

    assert settings_files.parse_json(text) == document
    assert settings_files.parse_json(
        settings_files.add_to_json(text, ["x", "y"], "z", 1)
    ) == document | {"x": {"y": {"z": 1}}}
    del document[key]
    assert settings_files.parse_json(settings_files.remove_from_json(text, [key])) == document


def test_set_up_says_in_a_line_what_each_file_gained_and_lost(cli):
    added = cli.run("setup", "claude-code").stdout
    removed = cli.run("setup", "claude-code", "--remove").stdout

    assert added.splitlines()[:4] == [
        "Added the MCP server to ~/.claude.json",
        "Added 7 hooks and permission for memdesk's tools to ~/.claude/settings.json",
        "Added the command memdesk-learn to ~/.claude/skills/memdesk-learn/SKILL.md",
        "",
    ]
    assert removed.splitlines()[0] == "Removed the MCP server from ~/.claude.json"


def test_the_lines_that_a_list_gains_are_shown_whole(home):
    mine = {"hooks": {"Stop": [{"hooks": []}]}, "permissions": {"allow": ["Read"]}}
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps(mine, indent=2))

    *events, stop, allowed = re.split(
        r"(?<=\],)\n(?= {6}\{)|\n(?= +.mcp__)",
        installer.install(CLIENTS["claude-code"], LAUNCH)[1].added,
    )

    assert len(json.loads("{" + "".join(events).rstrip(",") + "}")) == 6
    assert json.loads(stop)["hooks"] and json.loads(allowed) == "mcp__memdesk"


@pytest.mark.parametrize("client", EVERY, ids=str)
def test_the_lines_of_a_new_file_are_shown_as_they_stand_in_it(client, home):
    for step in installer.install(client, LAUNCH):
        assert step.added == step.file.read_text().strip("\n")


@pytest.mark.parametrize("client", [CLIENTS["claude-code"], CLIENTS["codex"]])
def test_a_prompts_hook_that_calls_a_tool_is_reported_and_replaced(client, home, monkeypatch):
    tool = {"hooks": [{"type": "mcp_tool", "server": "memdesk", "tool": "prompt_hook"}]}
    earlier = [
        entry._replace(value=tool) if "UserPromptSubmit" in entry.path else entry
        for entry in entries(client, LAUNCH)
    ]
    with monkeypatch.context() as patch:
        patch.setattr(type(client), "entries", lambda *_: earlier)
        installer.install(client, LAUNCH)
    checks = {check.name: check.detail for check in installer.check(home, home)}
    assert checks[str(client)].endswith(f"earlier memdesk. Run: memdesk setup {client}")

    installer.install(client, LAUNCH)

    assert files_holding(home, "prompt_hook") == []


ELSEWHERE = Launch("/Users/m e/bin/memdesk", ("--store", "/m.db"), {"MEMDESK_CACHE": "/my cache"})


def sync_from_elsewhere(client):
    installer.install(client, ELSEWHERE)
    locations.setup_receipts().unlink()


@pytest.mark.parametrize("client", EVERY, ids=str)
def test_entries_from_another_machine_are_mended(client, home):
    sync_from_elsewhere(client)
    assert verdict(client, home).detail.endswith(f"gone. Run: memdesk setup {client}")

    installer.install(client, LAUNCH)

    assert all(locate(it, read(it.file)).value == it.value for it in entries(client))


@pytest.mark.parametrize("client", EVERY, ids=str)
def test_entries_from_another_machine_are_removed(client, home):
    sync_from_elsewhere(client)
    assert installer.connected() == [client]

    installer.uninstall(client)

    assert files_holding(home, "memdesk") == list(home.rglob("memdesk-learn*")) == []


def test_only_a_person_mends_entries_from_another_machine(cli, home):
    sync_from_elsewhere(CLIENTS["claude-code"])

    cli.run("setup", "claude-code", person=False, expect=3)

    assert "Updated 7 hooks" in cli.run("setup", "claude-code").stdout


@pytest.mark.parametrize(
    "own",
    [{}, {"command": "/gone/wrapper"}, {"args": ["mcp", "--project", "a"]}, {"env": {"A": "b"}}],
)
def test_an_entry_that_differs_in_more_than_its_paths_is_the_users_own(own, home):
    cursor = CLIENTS["cursor"]
    server = entries(cursor, Launch("/gone/memdesk"))[0]
    amend(server.file, mcpServers={"memdesk": server.value | own})

    installer.install(cursor, LAUNCH)

    advice = f"Correct your own entry in {server.file}."
    assert verdict(cursor, home).detail.endswith(advice) == bool(own)
    installer.uninstall(cursor)
    assert ("/gone/" in server.file.read_text()) == bool(own)


@pytest.mark.parametrize("rest", ['# my projects\n[projects."/x"]\na = 1\n', "  # the end"])
def test_remove_keeps_the_comments_in_and_below_our_tables(rest):
    codex = CLIENTS["codex"]
    write_settings(codex, 'model = "x"\n')
    installer.install(codex, LAUNCH)
    config = files_of(codex)[0]
    tool = '\n# mine\n[mcp_servers.memdesk.tools.recall]\napproval_mode = "approve"\n\n'
    config.write_text(config.read_text() + tool + rest)

    installer.uninstall(codex)

    assert config.read_text().replace("\n\n", "\n") == f'model = "x"\n# mine\n{rest}'


@pytest.mark.parametrize(
    ("event", "matcher", "level"),
    [
        ("PreToolUse", "Read", "warning"),
        ("SessionStart", "startup", "warning"),
        ("PreToolUse", "*", "ok"),
        ("PostToolUseFailure", "Grep|Bash", "ok"),
    ],
)
def test_doctor_sees_a_narrowed_matcher(event, matcher, level, home):
    installer.install(CLIENTS["claude-code"], LAUNCH)
    settings = home / ".claude/settings.json"
    hooks = json.loads(settings.read_text())["hooks"]
    hooks[event][0]["matcher"] = matcher

    amend(settings, hooks=hooks)

    assert verdict("claude-code", home).level == level
