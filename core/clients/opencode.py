"""OpenCode 1 and 2. They have no hooks, so a plugin sends their events in the usual shape."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from memdesk.config.locations import moved
from memdesk.core.clients.base import (
    SERVER,
    Client,
    ClientEntry,
    Fields,
    Launch,
    LoadedFiles,
)
from memdesk.core.clients.events import (
    INTERRUPTED,
    CommandResult,
    Payload,
    field,
    text,
    whole_output,
)


class OpenCode(Client):
    name = program = mcp_name = "opencode"
    title = "OpenCode"

    shell = ("bash", "shell")
    reading = ("read",)
    changing = ("edit", "write", "apply_patch", "patch")
    folder_argument = "workdir"
    takes_context_before_a_tool = False

    rule_files = LoadedFiles(("AGENTS.md|CLAUDE.md",), ("AGENTS.md",), loads_nested=True)

    def folder(self) -> Path:
        return moved("XDG_CONFIG_HOME", ".config") / "opencode"

    def entries(self, launch: Launch) -> list[ClientEntry]:
        server: Fields = {"type": "local", "command": [launch.program, "mcp", *launch.options]}
        if launch.variables:
            server["environment"] = launch.variables
        plugin = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
        hook = json.dumps(launch.hook_words("--client", self.name))
        plugin = plugin.replace('["memdesk", "hook"]', hook, 1)
        folder = self.folder()
        return [
            ClientEntry(folder / "opencode.json", ("mcp",), SERVER, server, "the MCP server"),
            ClientEntry(folder / "plugins/memdesk.js", (), None, plugin, "a plugin"),
        ]

    def transcript_places(self) -> Mapping[Path, str]:
        data = moved("XDG_DATA_HOME", ".local/share") / "opencode"
        places = {
            data: "opencode*.db tool-output shell storage/message storage/part",
            moved("XDG_STATE_HOME", ".local/state") / "opencode": "prompt-history.jsonl",
        }
        # An absolute path, or a name in its own folder.
        if named := os.environ.get("OPENCODE_DB"):
            places[data / named] = ""
        return places

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        return injected

    def result(self, payload: Payload) -> CommandResult | None:
        response = payload.get("tool_response")
        code = field(response, "exit")
        if not isinstance(code, int):
            code = INTERRUPTED
        if whole := whole_output(text(response, "outputPath")):
            return CommandResult(code, whole)
        output = text(response, "output")
        is_cut = field(response, "truncated") is True
        return CommandResult(code, "" if output == "(no output)" else output, is_cut)
