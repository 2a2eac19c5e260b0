"""Codex, in its app and as `codex exec`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from memdesk.config.locations import moved
from memdesk.core.clients.base import (
    SERVER,
    Client,
    ClientEntry,
    Fields,
    FoundEntry,
    Launch,
    LoadedFiles,
    SettingsByFile,
    hook_entries,
)
from memdesk.core.clients.events import (
    CommandResult,
    Payload,
    end_of,
    field,
    parse_json,
    patch_edits,
    text,
)
from memdesk.core.clients.transcripts import (
    Transcript,
    Turn,
    listed,
    records,
    seconds,
    session_files,
    typed_in,
)
from memdesk.core.model.triggers import FileEdit, ToolCall

_RULE_FILES = ("AGENTS.override.md|AGENTS.md",)


class Codex(Client):
    name = program = "codex"
    title = "Codex"
    mcp_name = "codex-mcp-client"
    trust_step = "It then asks you to trust the new hooks. Until you do, it skips them."

    shell = ("Bash",)
    changing = ("apply_patch",)

    rule_files = LoadedFiles(_RULE_FILES, _RULE_FILES, most_bytes=32_768)
    off_switches = {("features", "hooks"): False, ("features", "codex_hooks"): False}

    def folder(self) -> Path:
        return moved("CODEX_HOME", ".codex")

    def entries(self, launch: Launch) -> list[ClientEntry]:
        config = self.folder() / "config.toml"
        tools = [*self.shell, *self.changing]
        # By default Codex waits a second for a server, which is about what ours takes to start.
        # Marking ours as required would stop Codex from starting whenever memdesk is broken.
        wait = "mcp_optional_startup_grace_ms"
        return [
            launch.server(config, "mcp_servers"),
            ClientEntry(config, (), wait, 10_000, f"the setting {wait}", is_shared=True),
            *hook_entries(
                self.folder() / "hooks.json",
                {"hooks": [launch.hook("--client", self.name)]},
                SessionStart=None,
                SubagentStart=None,
                UserPromptSubmit=None,
                PreToolUse=tools,
                PostToolUse=tools,
                Stop=None,
            ),
        ]

    def settings_files(self, project: Path) -> list[Path]:
        return [project / ".codex/config.toml", self.folder() / "config.toml"]

    def why_hooks_are_skipped(self, hooks: Sequence[FoundEntry], settings: SettingsByFile) -> str:
        if turned_off := super().why_hooks_are_skipped(hooks, settings):
            return turned_off
        config = self.folder() / "config.toml"
        for entry, place, group in hooks:
            event = re.sub(r"\B([A-Z])", r"_\1", entry.path[-1]).lower()
            for index, hook in enumerate(group.get("hooks", ())):
                if SERVER not in str(hook):
                    continue
                key = f"{entry.file}:{event}:{place}:{index}"
                state = field(settings[config], "hooks", "state", key)
                if field(state, "enabled") is False:
                    return f"Its {entry.path[-1]} hook is turned off in {config}."
                if field(state, "trusted_hash") != _trust_hash(event, group, hook):
                    return "It skips hooks until you trust them. Start codex, which asks."
        return ""

    def transcript_places(self) -> Mapping[Path, str]:
        databases = "thread_history_*.sqlite state_*.sqlite"
        return {self.folder(): f"sessions archived_sessions history.jsonl {databases}"}

    def transcripts(self, session: str = "") -> Iterator[Transcript]:
        for file, modified in session_files(self.folder(), "*sessions/**/{}.jsonl*", session):
            start = next(records(file), {}).get("payload")
            if field(start, "thread_source") != "subagent":
                turns = partial(_turns, file, is_scripted=field(start, "source") == "exec")
                yield Transcript(text(start, "id"), text(start, "cwd"), modified, turns)

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        # Its app has one server for all of a folder's threads. A subagent names its parent.
        return text(meta, "sessionId", "threadId")

    def result(self, payload: Payload) -> CommandResult | None:
        """Read the result from the transcript, which alone has the exit code."""
        call = text(payload, "tool_use_id")
        if not call:
            return None
        for line in reversed(end_of(text(payload, "transcript_path")).split("\n")):
            if call not in line:
                continue
            item = field(parse_json(line), "payload", "item")
            code = field(item, "exit_code")
            if field(item, "id") == call and isinstance(code, int):
                output = text(item, "aggregated_output") or text(payload, "tool_response")
                is_cut = re.search(r"\d+ (?:tokens|chars|bytes) (?:truncated|omitted)", output)
                return CommandResult(code, output, bool(is_cut))
        return None


def _turns(file: Path, *, is_scripted: bool) -> Iterator[Turn]:
    """Read a session's completed items. Its other records repeat them, among much else."""
    folder = ""
    for record in records(file):
        payload = record.get("payload")
        folder = text(payload, "cwd") or folder
        turn, item = Turn(seconds(record.get("timestamp")), folder), field(payload, "item")
        kind = field(item, "type") if field(payload, "type") == "item_completed" else None
        if kind == "UserMessage":
            yield turn._replace(typed=typed_in(field(item, "content")), is_scripted=is_scripted)
        elif kind == "CommandExecution" and field(item, "source") != "user_shell":
            place = unquote(text(item, "cwd").removeprefix("file://")) or folder
            line = "".join(map(str, listed(field(item, "command"))[-1:]))
            yield turn._replace(call=ToolCall(place, line))
        elif kind == "FileChange" and isinstance(changes := field(item, "changes"), dict):
            edits = tuple(edit for each in changes.items() for edit in _edits(*each))
            yield turn._replace(call=ToolCall(folder, "", tuple(changes), edits))


def _edits(path: str, change: object) -> list[FileEdit]:
    if diff := text(change, "unified_diff"):
        return patch_edits(f"*** Update File: {path}\n{diff}")
    return [FileEdit(path, text(change, "content") if field(change, "type") == "add" else "")]


def _trust_hash(event: str, group: Fields, hook: Fields) -> str:
    """What Codex saves when a person trusts a hook. Any change to the hook ends that trust."""
    trusted = group | {"event_name": event, "hooks": [{"async": False, "timeout": 600} | hook]}
    written = json.dumps(trusted, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return f"sha256:{sha256(written.encode(errors='replace')).hexdigest()}"
