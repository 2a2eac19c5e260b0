"""Claude Code, whose hooks are the pattern that most other clients follow."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

from memdesk.config.locations import moved
from memdesk.core.clients.base import (
    SERVER,
    Client,
    ClientEntry,
    Launch,
    LoadedFiles,
    hook_entries,
)
from memdesk.core.clients.events import (
    INTERRUPTED,
    CommandResult,
    Payload,
    field,
    printed,
    text,
    whole_output,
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

_OUTPUT_LIMIT = 30_000
# A custom slash command with arguments. The client's own, such as /model, have the name first.
_COMMAND = re.compile(
    r"""<command-message> [^<]* </command-message> \s* <command-name> ([^<]*) </command-name> \s*
        <command-args> (.+) </command-args> \s*""",
    re.VERBOSE | re.DOTALL,
)
_MANAGED = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)


class ClaudeCode(Client):
    name = mcp_name = "claude-code"
    title = "Claude Code"
    program = "claude"
    trust_step = "It runs hooks only in the folders that you have told it to trust."

    shell = ("Bash",)
    reading = ("Read",)
    changing = ("Edit", "MultiEdit", "Write", "NotebookEdit")

    # It reads AGENTS.md only in some versions and plans.
    rule_files = LoadedFiles(
        ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/**/*.md", "CLAUDE.local.md"),
        ("CLAUDE.md", "rules/**/*.md"),
        loads_nested=True,
        follows_includes=True,
    )
    # The second has effect only in a managed file, and so is seldom found in another.
    off_switches = {("disableAllHooks",): True, ("allowManagedHooksOnly",): True}

    def folder(self) -> Path:
        return moved("CLAUDE_CONFIG_DIR", ".claude")

    def entries(self, launch: Launch) -> list[ClientEntry]:
        settings = self.folder() / "settings.json"
        permission = "permission for memdesk's tools"
        return [
            launch.server(moved("CLAUDE_CONFIG_DIR") / ".claude.json", type="stdio"),
            *hook_entries(
                settings,
                {"hooks": [launch.hook()]},
                SessionStart=None,
                PostToolUse=[*self.shell, *self.changing],
                PostToolUseFailure=[*self.shell],
                PreToolUse=[*self.shell, *self.reading, *self.changing],
                UserPromptSubmit=None,
                SubagentStart=None,
                Stop=None,
            ),
            ClientEntry(settings, ("permissions", "allow"), None, f"mcp__{SERVER}", permission),
            self.learn_entry(),
        ]

    def settings_files(self, project: Path) -> list[Path]:
        managed = Path(os.environ.get("MEMDESK_CLAUDE_MANAGED", _MANAGED))  # Tests move it.
        return [
            *sorted(managed.glob("managed-settings.d/[!.]*.json"), reverse=True),
            managed / "managed-settings.json",
            project / ".claude/settings.local.json",
            project / ".claude/settings.json",
            self.folder() / "settings.json",
        ]

    def transcript_places(self) -> Mapping[Path, str]:
        # Subagents' transcripts and long tool results lie under the projects too.
        return {self.folder(): "projects history.jsonl paste-cache"}

    def transcripts(self, session: str = "") -> Iterator[Transcript]:
        for file, modified in session_files(self.folder(), "projects/*/{}.jsonl", session):
            folders = (text(record, "cwd") for record in islice(records(file), 100))
            folder = next(filter(None, folders), "")
            calls, prompts = partial(self._calls, file), partial(_prompts, file)
            yield Transcript(file.stem, folder, modified, calls, prompts)

    def _calls(self, file: Path) -> Iterator[Turn]:
        for record in records(file, lambda line: b'"tool_use"' in line):
            if record.get("type") == "assistant":
                turn = _turn(record)
                for part in listed(field(record, "message", "content")):
                    call = self.tool_call(text(part, "name"), field(part, "input"), turn.folder)
                    yield turn._replace(call=call)

    def loads_rule_files(self, subagent_kind: str) -> bool:
        return subagent_kind not in ("Explore", "Plan")

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        # After /clear, the variable that the server was started with is stale.
        return announced

    def result(self, payload: Payload) -> CommandResult | None:
        if payload.get("hook_event_name") == "PostToolUseFailure":
            output, code = text(payload, "error"), None
            if status := re.match(r"Exit code (\d{1,3})\s?", output):
                output, code = output[status.end() :], int(status[1])
            if payload.get("is_interrupt"):
                code = INTERRUPTED
            is_cut = re.search(r"\[\d+ (?:characters|lines) truncated\]", output)
            return CommandResult(code, output, bool(is_cut))
        response = payload.get("tool_response")
        if text(response, "backgroundTaskId"):
            return None
        code = INTERRUPTED if field(response, "interrupted") else 0
        if whole := whole_output(text(response, "persistedOutputPath")):
            return CommandResult(code, whole)
        output = printed(response)
        return CommandResult(code, output, len(output) >= _OUTPUT_LIMIT)


def _turn(record: Payload) -> Turn:
    return Turn(seconds(record.get("timestamp")), text(record, "cwd"))


def _may_be_typed(line: bytes) -> bool:
    """Rule out replies and tools' results unparsed. In a prompt, these quotes would be escaped."""
    is_agents = b'"tool_use_id":' in line or b'"role":"assistant"' in line
    return not is_agents or b'"userFeedback"' in line


def _prompts(file: Path) -> Iterator[Turn]:
    for record in records(file, _may_be_typed):
        if typed := _typed(record):
            # A slash command names no source.
            is_scripted = text(record, "promptSource", "entrypoint").startswith("sdk")
            yield _turn(record)._replace(typed=typed, is_scripted=is_scripted)


def _typed(record: Payload) -> str:
    """The person's words in a record: a prompt, one typed meanwhile, or why they denied a call."""
    if any(record.get(mark) for mark in ("isSidechain", "isMeta", "isCompactSummary")):
        return ""
    queued = record.get("attachment")
    if field(queued, "type") == "queued_command" and field(queued, "origin", "kind") == "human":
        return typed_in(field(queued, "prompt"))
    if record.get("type") != "user" or field(record, "origin", "kind") not in (None, "human"):
        return ""
    content = field(record, "message", "content")
    if any(field(part, "type") == "tool_result" for part in listed(content)):
        return text(record, "userFeedback")
    command = _COMMAND.fullmatch(text(record.get("message"), "content"))
    return command.expand(r"\1 \2") if command else typed_in(content)
