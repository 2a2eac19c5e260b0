"""Codex, in its app and as `codex exec`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from memdesk.config.locations import moved
from memdesk.config.private_files import SessionMarker
from memdesk.core.clients.base import (
    LEARN,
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
    HookEvent,
    Moment,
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
_ONLY_BY_NAME = "policy:\n  allow_implicit_invocation: false\n"


class Codex(Client):
    name = program = "codex"
    title = "Codex"
    mcp_name = "codex-mcp-client"
    trust_step = "It then asks you to trust the new hooks. Until you do, it skips them."
    learn_command = f"${LEARN}"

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
        policy = self.folder() / f"skills/{LEARN}/agents/openai.yaml"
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
            self.learn_entry(),
            ClientEntry(policy, (), None, _ONLY_BY_NAME, f"the rule that only you start {LEARN}"),
        ]

    def settings_files(self, project: Path) -> list[Path]:
        return [project / ".codex/config.toml", self.folder() / "config.toml"]

    def what_is_off(self, hooks: Sequence[FoundEntry], settings: SettingsByFile) -> str:
        if turned_off := super().what_is_off(hooks, settings):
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
                prompts = partial(turns, _may_be_typed)
                folder, remote = text(start, "cwd"), text(field(start, "git"), "repository_url")
                yield Transcript(text(start, "id"), folder, modified, turns, prompts, remote)

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        # Its app has one server for all of a folder's threads. A subagent names its parent.
        return text(meta, "sessionId", "threadId")

    def read(self, payload: Payload, own_folder: str = "") -> HookEvent:
        event, transcript = super().read(payload, own_folder), text(payload, "transcript_path")
        if event.source == "fork":
            start = next(records(Path(transcript)), {}).get("payload")
            return event._replace(forked_from=text(start, "forked_from_id"))
        if event.moment is Moment.AFTER_COMMAND and event.exit_code:
            SessionMarker("reported", text(payload, "tool_use_id")).put()
        if event.moment is Moment.TURN_END:
            return event._replace(unreported=tuple(_unreported(event, transcript)))
        return event

    def result(self, payload: Payload) -> CommandResult | None:
        """Read the result from the transcript, which alone has the exit code."""
        call = text(payload, "tool_use_id")
        if not call:
            return None
        for item in _items(end_of(text(payload, "transcript_path")), call):
            if field(item, "id") == call and (result := _result(item, payload)):
                return result
        return None


def _items(transcript: str, word: str) -> Iterator[object]:
    """The items on the lines that have this word, the newest first."""
    for line in reversed(transcript.split("\n")):
        if word in line:
            yield field(parse_json(line), "payload", "item")


def _result(item: object, payload: object = None) -> CommandResult | None:
    code = field(item, "exit_code")
    output = text(item, "aggregated_output") or text(payload, "tool_response")
    is_cut = re.search(r"\d+ (?:tokens|chars|bytes) (?:truncated|omitted)", output)
    return CommandResult(code, output, bool(is_cut)) if isinstance(code, int) else None


def _unreported(turn_end: HookEvent, transcript: str) -> Iterator[HookEvent]:
    """This turn's failures that had no event: a command has none if the agent stops waiting."""
    this_turn = end_of(transcript).rpartition('"type":"task_complete"')[2]
    for item in _items(this_turn, '"source":"unified_exec'):
        call, result = _command_call(item, turn_end.folder), _result(item)
        reported = SessionMarker("reported", text(item, "id"))
        if call.command and result and result.exit_code and not reported.exists():
            reported.put()
            yield turn_end._replace(
                id=text(item, "id"),
                command=call.command,
                command_folder=call.folder,
                **result._asdict(),
            )


def _may_be_typed(line: bytes) -> bool:
    """Whether a line may hold a prompt, or the folder of the prompts that follow."""
    return b'"UserMessage"' in line or b'"turn_context"' in line


def _turns(
    file: Path, is_wanted: Callable[[bytes], bool] = bool, *, is_scripted: bool
) -> Iterator[Turn]:
    """Read a session's completed items. Its other records repeat them, among much else."""
    folder = ""
    for record in records(file, is_wanted):
        payload = record.get("payload")
        folder = text(payload, "cwd") or folder
        turn, item = Turn(seconds(record.get("timestamp")), folder), field(payload, "item")
        kind = field(item, "type") if field(payload, "type") == "item_completed" else None
        if kind == "UserMessage":
            yield turn._replace(typed=typed_in(field(item, "content")), is_scripted=is_scripted)
        elif kind == "CommandExecution" and field(item, "source") != "user_shell":
            yield turn._replace(call=_command_call(item, folder))
        elif kind == "FileChange" and isinstance(changes := field(item, "changes"), dict):
            edits = tuple(edit for each in changes.items() for edit in _edits(*each))
            yield turn._replace(call=ToolCall(folder, "", tuple(changes), edits))


def _command_call(item: object, folder: str) -> ToolCall:
    place = unquote(text(item, "cwd").removeprefix("file://")) or folder
    return ToolCall(place, "".join(map(str, listed(field(item, "command"))[-1:])))


def _edits(path: str, change: object) -> list[FileEdit]:
    if diff := text(change, "unified_diff"):
        return patch_edits(f"*** Update File: {path}\n{diff}")
    return [FileEdit(path, text(change, "content") if field(change, "type") == "add" else "")]


def _trust_hash(event: str, group: Fields, hook: Fields) -> str:
    """What Codex saves when a person trusts a hook. Any change to the hook ends that trust."""
    trusted = group | {"event_name": event, "hooks": [{"async": False, "timeout": 600} | hook]}
    written = json.dumps(trusted, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return f"sha256:{sha256(written.encode(errors='replace')).hexdigest()}"
