"""OpenCode 1 and 2. They have no hooks, so a plugin sends their events in the usual shape."""

import glob
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.locations import moved
from memdesk.core.clients.base import (
    LEARN,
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
    parse_json,
    text,
    whole_output,
)
from memdesk.core.clients.transcripts import (
    Transcript,
    Turn,
    listed,
    seconds,
    typed_in,
)
from memdesk.core.errors import InvalidInput
from memdesk.core.store.other_databases import opened_database, rows


class OpenCode(Client):
    name = program = mcp_name = "opencode"
    title = "OpenCode"

    shell = ("bash", "shell")
    reading = ("read",)
    changing = ("edit", "write", "apply_patch", "patch")
    folder_argument = "workdir"
    takes_context_before_a_tool = False

    # Only version 1 falls back on CLAUDE.md.
    rule_files = LoadedFiles(("AGENTS.md",), ("AGENTS.md",), loads_nested=True)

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
            self.learn_entry(f"commands/{LEARN}.md"),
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

    def transcripts(self, session: str = "") -> Iterator[Transcript]:
        data = moved("XDG_DATA_HOME", ".local/share") / "opencode"
        for file in {
            *data.glob("opencode*.db"),
            data / os.environ.get("OPENCODE_DB", "opencode.db"),
        }:
            with suppress(InvalidInput, OSError), opened_database(file) as db:
                # Version 2 may have taken over a session of version 1.
                found = {
                    it["id"]: it for name in ("session", "session_v2") for it in rows(db, name)
                }
                # A write may reach only the log, so the file's own date says nothing.
                with_logs = file.parent.glob(f"{glob.escape(file.name)}*")
                modified = max(each.stat().st_mtime for each in with_logs)
                for key, row in found.items():
                    if not row.get("parent_id"):
                        folder = text(row, "directory")
                        turns = partial(self._turns, file, str(key), folder)
                        yield Transcript(str(key), folder, modified, turns, turns)

    def _turns(self, file: Path, session: str, folder: str) -> Iterator[Turn]:
        for at, is_users, part in _parts(file, session):
            turn, state = Turn(at, folder), field(part, "state")
            if is_users and not field(part, "synthetic"):
                yield turn._replace(typed=typed_in([part]))
            elif state:
                call = self.tool_call(text(part, "tool", "name"), field(state, "input"), folder)
                yield turn._replace(call=call)
                error = text(state, "error") or text(field(state, "error"), "message")
                if error.startswith(("The user rejected", "The user declined")):
                    yield turn._replace(typed=error.partition(" the following feedback: ")[2])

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


def _parts(file: Path, session: str) -> Iterator[tuple[float | None, bool, object]]:
    """Each part of a session's messages, with its time and whether the message is the user's."""
    with suppress(InvalidInput), opened_database(file) as db:
        for row in rows(db, "session_message", session_id=session):  # Version 2.
            data, is_users = parse_json(text(row, "data")), row.get("type") == "user"
            for part in [data] if is_users else listed(field(data, "content")):
                yield seconds(row.get("time_created")), is_users, part
        messages = rows(db, "message", session_id=session)
        users = {
            it["id"] for it in messages if field(parse_json(text(it, "data")), "role") == "user"
        }
        for row in rows(db, "part", session_id=session):
            part = parse_json(text(row, "data"))
            yield seconds(row.get("time_created")), row.get("message_id") in users, part
