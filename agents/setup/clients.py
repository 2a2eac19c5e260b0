"""The entries that memdesk needs in each client's settings."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from memdesk.agents.hooks.events import CLAUDE_CODE, CODEX, CURSOR, DIALECTS, GEMINI, SERVER
from memdesk.config import known_clients
from memdesk.core.display import count
from memdesk.core.model import Choice

Fields = dict[str, object]

_SECONDS = 20
_MOVE_THE_STORE = ("MEMDESK_STORE", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
_MOVE_OTHER_FILES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "MEMDESK_CACHE")


class Client(Choice):
    CLAUDE_CODE = "claude_code"
    CODEX = "codex"
    CURSOR = "cursor"
    GEMINI = "gemini"
    OPENCODE = "opencode"
    VSCODE = "vscode"

    def __str__(self) -> str:
        return self.value.replace("_", "-")


_TRUST_STEPS = {
    Client.CLAUDE_CODE: "It runs hooks only in the folders that you have told it to trust.",
    Client.CODEX: "It then asks you to trust the new hooks. Until you do, it skips them.",
    Client.GEMINI: "It runs servers and hooks only in the folders that you have told it to trust.",
    Client.CURSOR: "It asks before it first runs each of memdesk's tools.",
    Client.VSCODE: "It asks you to trust the server, and before it runs memdesk's tools.",
}
"""What is left for the person, since trust is theirs to give."""


def last_step(client: Client) -> str:
    """Say what the person still has to do after set-up."""
    return f"Restart {client} to connect. {_TRUST_STEPS.get(client, '')}".rstrip()


@dataclass(frozen=True)
class ClientEntry:
    """One thing that memdesk needs in a client's file: a server, a hook, a setting or a plugin."""

    file: Path
    path: tuple[str, ...]
    key: str | None
    """None for an item in a list, or with no path, for a whole file."""
    value: object
    name: str = ""
    """What a person is told that it is. Hooks have no name, and are counted."""
    is_shared: bool = False
    """A setting of the client's own, for which any value of the user's will do."""
    needed_by: str | None = None
    """In a file that set-up made, it stays as long as anything is under this key."""

    @property
    def is_whole_file(self) -> bool:
        return not self.path and self.key is None

    @property
    def place(self) -> str:
        return f"{self.file}:{'.'.join(self.path)}"


@dataclass(frozen=True)
class Launch:
    """How a client is to start memdesk."""

    program: str = "memdesk"
    options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def like_this_process(cls, program: str, store: Path, *, store_is_named: bool) -> Self:
        """Start memdesk with the store and the folders that this process uses.

        A client started from a desktop, and Codex anywhere, passes on none of our variables.
        """
        is_moved = store_is_named or any(map(os.environ.get, _MOVE_THE_STORE))
        moved = filter(os.environ.get, _MOVE_OTHER_FILES)
        return cls(
            program,
            ("--store", str(store.resolve())) if is_moved else (),
            {name: str(Path(os.environ[name]).expanduser().absolute()) for name in moved},
        )

    def hook(self, client: Client) -> list[str]:
        """Return the words of the command that a client's hooks run."""
        words = [self.program, "hook"]
        if client is not Client.CLAUDE_CODE:
            words += ["--client", str(client)]
        if self.variables:
            words = ["env", *map("=".join, self.variables.items()), *words]
        return [*words, *self.options]


def in_words(some: Sequence[ClientEntry]) -> str:
    """Describe entries to a person, as in "7 hooks and permission for memdesk's tools"."""
    names = [entry.name for entry in some if entry.name]
    if hooks := len(some) - len(names):
        names.insert(0, count(hooks, "hook"))
    return " and ".join(names)


def entries(client: Client, launch: Launch | None = None) -> list[ClientEntry]:
    """List all that memdesk needs in a client's settings.

    They are the user's settings and not a project's, so that nothing is written into a repository.
    """
    launch = launch or Launch()
    command = shlex.join(launch.hook(client))
    if client in (Client.GEMINI, Client.VSCODE):
        # Once memdesk is gone, Gemini would refuse every prompt. So would Copilot's command line
        # every tool, and it reads VS Code's file.
        command += " || true"
    return _ENTRIES[client](launch, {"type": "command", "command": command, "timeout": _SECONDS})


def found_here() -> list[Client]:
    """List the clients whose program is on the PATH, or whose settings folder exists."""
    signs = [
        (Client.CLAUDE_CODE, "claude", known_clients.claude_folder()),
        (Client.CODEX, "codex", known_clients.codex_folder()),
        (Client.CURSOR, "cursor", known_clients.cursor_servers().parent),
        (Client.GEMINI, "gemini", known_clients.gemini_folder()),
        (Client.OPENCODE, "opencode", known_clients.opencode_folder()),
        (Client.VSCODE, "code", known_clients.vscode_servers().parent),
    ]
    return [
        client
        for client, program, folder in signs
        # Unlike pathlib, os.path does not raise on a folder that is out of reach.
        if shutil.which(program) or os.path.isdir(folder)  # noqa: PTH112
    ]


def _claude_code(launch: Launch, hook: Fields) -> list[ClientEntry]:
    settings = known_clients.claude_folder() / "settings.json"
    tools = DIALECTS[CLAUDE_CODE]
    return [
        _server(launch, known_clients.claude_servers(), type="stdio"),
        *_hooks(
            settings,
            {"hooks": [hook]},
            SessionStart=None,
            PostToolUse=[tools.shell, *tools.changing],
            PostToolUseFailure=[tools.shell],
            PreToolUse=[tools.shell, *tools.reading, *tools.changing],
            UserPromptSubmit=None,
            SubagentStart=None,
            Stop=None,
        ),
        ClientEntry(
            settings,
            ("permissions", "allow"),
            None,
            f"mcp__{SERVER}",
            "permission for memdesk's tools",
        ),
    ]


def _codex(launch: Launch, hook: Fields) -> list[ClientEntry]:
    config = known_clients.codex_servers()
    tools = [DIALECTS[CODEX].shell, *DIALECTS[CODEX].changing]
    # By default Codex waits a second for a server, which is about what ours takes to start.
    # Marking ours as required would stop Codex from starting whenever memdesk is broken.
    wait = "mcp_optional_startup_grace_ms"
    return [
        _server(launch, config, "mcp_servers"),
        ClientEntry(config, (), wait, 10_000, f"the setting {wait}", is_shared=True),
        *_hooks(
            config.with_name("hooks.json"),
            {"hooks": [hook]},
            SessionStart=None,
            SubagentStart=None,
            UserPromptSubmit=None,
            PreToolUse=tools,
            PostToolUse=tools,
            Stop=None,
        ),
    ]


def _gemini(launch: Launch, hook: Fields) -> list[ClientEntry]:
    settings = known_clients.gemini_servers()
    tools = DIALECTS[GEMINI]
    return [
        _server(launch, settings, trust=True),
        *_hooks(
            settings,
            {"hooks": [{"name": SERVER, **hook, "timeout": _SECONDS * 1000}]},
            SessionStart=None,
            BeforeAgent=None,
            BeforeTool=[tools.shell, *tools.changing, f"mcp_{SERVER}_.*"],
            AfterTool=[tools.shell, *tools.reading, *tools.changing],
            AfterAgent=None,
        ),
    ]


def _opencode(launch: Launch, _hook: Fields) -> list[ClientEntry]:
    folder = known_clients.opencode_folder()
    server: Fields = {"type": "local", "command": [launch.program, "mcp", *launch.options]}
    if launch.variables:
        server["environment"] = launch.variables
    plugin = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
    plugin = plugin.replace('["memdesk", "hook"]', json.dumps(launch.hook(Client.OPENCODE)), 1)
    return [
        ClientEntry(folder / "opencode.json", ("mcp",), SERVER, server, "the MCP server"),
        ClientEntry(folder / "plugins/memdesk.js", (), None, plugin, "a plugin"),
    ]


def _cursor(launch: Launch, hook: Fields) -> list[ClientEntry]:
    servers = known_clients.cursor_servers()
    hooks = servers.with_name("hooks.json")
    tools = DIALECTS[CURSOR]
    del hook["type"]
    # Cursor starts a user's servers in the home folder, and expands this in arguments.
    in_workspace = replace(launch, options=(*launch.options, "--project", "${workspaceFolder}"))
    return [
        _server(in_workspace, servers),
        ClientEntry(
            hooks, (), "version", 1, "the setting version", is_shared=True, needed_by="hooks"
        ),
        *_hooks(
            hooks,
            hook,
            sessionStart=None,
            preToolUse=[tools.shell, *tools.changing],
            postToolUse=[tools.shell, *tools.reading, *tools.changing],
            postToolUseFailure=[tools.shell],
        ),
    ]


def _vscode(launch: Launch, hook: Fields) -> list[ClientEntry]:
    hooks = known_clients.copilot_folder() / "hooks/memdesk.json"
    return [
        # VS Code starts no server whose ${workspaceFolder} is not one folder, so the server asks.
        _server(launch, known_clients.vscode_servers(), "servers", type="stdio"),
        *_hooks(hooks, hook, SessionStart=None, SubagentStart=None, PreToolUse=None),
    ]


def _server(launch: Launch, file: Path, table: str = "mcpServers", **fields: object) -> ClientEntry:
    """Make the entry that starts the MCP server."""
    fields.update(command=launch.program, args=["mcp", *launch.options])
    if launch.variables:
        fields["env"] = launch.variables
    return ClientEntry(file, (table,), SERVER, fields, "the MCP server")


def _hooks(file: Path, hook: Fields, **events: list[str] | None) -> Iterator[ClientEntry]:
    """Make an entry for each event, limited to the tools that are listed for it."""
    for event, tools in events.items():
        value = {"matcher": "|".join(tools), **hook} if tools else hook
        yield ClientEntry(file, ("hooks", event), None, value)


_ENTRIES = {
    Client.CLAUDE_CODE: _claude_code,
    Client.CODEX: _codex,
    Client.CURSOR: _cursor,
    Client.GEMINI: _gemini,
    Client.OPENCODE: _opencode,
    Client.VSCODE: _vscode,
}
