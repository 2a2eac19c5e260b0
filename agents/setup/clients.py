"""Where each client keeps its settings, and the entries that memdesk needs in them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_config_path

from memdesk.core.model import Choice

_BASH = {"matcher": "Bash"}


class Client(Choice):
    CLAUDE_CODE = "claude_code"
    CODEX = "codex"
    CURSOR = "cursor"
    GEMINI = "gemini"
    VSCODE = "vscode"

    def __str__(self) -> str:
        return self.value.replace("_", "-")


@dataclass(frozen=True)
class Entry:
    file: Path
    path: tuple[str, ...]
    key: str | None
    """None for an item in a list."""
    value: dict[str, object]

    @property
    def place(self) -> str:
        return f"{self.file}:{'.'.join(self.path)}"


def entries(client: Client, program: str, options: Sequence[str] = ()) -> list[Entry]:
    """For the user and not for one project, so that nothing is written into a repository."""
    home = Path.home()

    def server(file: Path, table: str, *more: str, **fields: object) -> Entry:
        value = {**fields, "command": program, "args": ["mcp", *options, *more]}
        return Entry(file, (table,), "memdesk", value)

    match client:
        case Client.CLAUDE_CODE:
            moved = os.environ.get("CLAUDE_CONFIG_DIR")
            folder = Path(moved).expanduser() if moved else home / ".claude"
            command = shlex.join([program, "hook", *options])
            hook = {"hooks": [{"type": "command", "command": command, "timeout": 20}]}
            events = {"SessionStart": {}, "PostToolUse": _BASH, "PostToolUseFailure": _BASH}
            return [
                server((folder if moved else home) / ".claude.json", "mcpServers", type="stdio"),
                *(
                    Entry(folder / "settings.json", ("hooks", event), None, {**matcher, **hook})
                    for event, matcher in events.items()
                ),
            ]
        case Client.CODEX:
            folder = Path(os.environ.get("CODEX_HOME") or home / ".codex").expanduser()
            return [server(folder / "config.toml", "mcp_servers")]
        case Client.CURSOR:
            # Cursor starts a user's servers in the home folder, and expands this in arguments.
            project = ("--project", "${workspaceFolder}")
            return [server(home / ".cursor" / "mcp.json", "mcpServers", *project)]
        case Client.GEMINI:
            return [server(home / ".gemini" / "settings.json", "mcpServers")]
        case Client.VSCODE:
            desktop, remote = user_config_path("Code"), home / ".vscode-server" / "data"
            folder = remote if remote.is_dir() and not desktop.is_dir() else desktop
            return [server(folder / "User" / "mcp.json", "servers", type="stdio")]
