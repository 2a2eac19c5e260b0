"""Copilot's command line, and VS Code, which runs the same engine and reads the same hooks."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from platformdirs import user_config_path

from memdesk.config.locations import moved
from memdesk.core.clients.base import (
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
    Reply,
    field,
    text,
    whole_output,
)
from memdesk.core.clients.transcripts import listed

_ENDED = re.compile(r"\n?<shellId: [^\n<>]* completed with exit code (\d{1,3})>\s*\Z")
_SAVED = re.compile(r"Output too large to read at once .*? Saved to: (.+)")
_OWN_NAMES = {"UserPromptSubmit": "userPromptSubmitted", "Stop": "agentStop"}
"""Of events. For the others, it only puts the first letter in lower case."""


class Copilot(Client):
    name = program = "copilot"
    title = "Copilot CLI"
    mcp_name = "copilot-cli"
    trust_step = "It asks before it first runs one of memdesk's tools that propose."

    # The names in lower case are those of VS Code's older engine, which it calls Local.
    shell = ("Bash", "run_in_terminal")
    reading = ("Read", "read_file")
    changing = (
        "Edit",
        "Write",
        "apply_patch",
        "create_file",
        "edit_notebook_file",
        "insert_edit_into_file",
        "multi_replace_string_in_file",
        "replace_string_in_file",
    )
    keeps_context_on_resume = False

    rule_files = LoadedFiles(
        (
            "AGENTS.md",
            "CLAUDE.md",
            ".github/copilot-instructions.md",
            ".github/instructions/**/*.instructions.md",
        ),
        ("copilot-instructions.md",),
    )
    off_switches = {("disableAllHooks",): True}

    @property
    def hooks_name(self) -> str:
        return Copilot.name

    def folder(self) -> Path:
        return moved("COPILOT_HOME", ".copilot")

    def entries(self, launch: Launch) -> list[ClientEntry]:
        return [
            launch.server(self.folder() / "mcp-config.json", type="stdio", tools=["*"]),
            *hook_entries(
                self.folder() / "hooks/memdesk.json",
                # Without the ending, it would refuse every tool once memdesk is gone.
                launch.hook("--client", self.hooks_name, ending=" || true"),
                SessionStart=None,
                SubagentStart=None,
                UserPromptSubmit=None,
                PreToolUse=[*self.shell, *self.reading, *self.changing],
                PostToolUse=[*self.shell, *self.changing],
                PreCompact=None,
                Stop=None,
            ),
            self.learn_entry(),
        ]

    def settings_files(self, project: Path) -> list[Path]:
        own = [project / ".github/copilot" / it for it in ("settings.local.json", "settings.json")]
        return [self.folder() / "hooks/memdesk.json", *own, self.folder() / "settings.json"]

    def what_is_off(self, hooks: Sequence[FoundEntry], settings: SettingsByFile) -> str:
        file = self.folder() / "settings.json"
        for entry, _, hook in hooks:
            event = entry.path[-1]
            if _disable_key(event, hook) in listed(field(settings[file], "disabledHooks")):
                return f"Its {event} hook is turned off by disabledHooks in {file}."
        return super().what_is_off(hooks, settings)

    def transcript_places(self) -> Mapping[Path, str]:
        return {self.folder(): "session-state session-store.db command-history-state.json"}

    def loads_rule_files(self, subagent_kind: str) -> bool:
        return subagent_kind in ("", "general-purpose")

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        return os.environ.get("COPILOT_AGENT_SESSION_ID", "")

    def read(self, payload: Payload, own_folder: str = "") -> HookEvent:
        if "agentName" in payload:  # This is the one event that does not name itself.
            payload = {"hook_event_name": "SubagentStart"} | payload
        event = super().read(payload, own_folder)
        if event.name == "PreCompact":  # No event follows a compaction, and this one has no reply.
            event = event._replace(
                moment=Moment.SESSION_START, source="compact", takes_context=False
            )
        parent = text(payload, "parent_agent_id")
        if not parent:
            return event
        # A subagent is a session of its own, with its task as a prompt and with a turn's end.
        if event.moment in (Moment.PROMPT, Moment.TURN_END):
            return event._replace(moment=Moment.OTHER)
        return event._replace(session=parent)

    def result(self, payload: Payload) -> CommandResult | None:
        output = text(payload.get("tool_result"), "text_result_for_llm")
        ended = _ENDED.search(output)
        if not ended:
            return None
        saved = _SAVED.match(output)
        if saved and (whole := whole_output(saved[1])):
            return CommandResult(int(ended[1]), whole)
        return CommandResult(int(ended[1]), output[: ended.start()], bool(saved))

    def output(self, event: HookEvent, reply: Reply) -> Fields:
        """Give the context in both places: each of the two engines reads one of them."""
        output = super().output(event, reply)
        if reply.context:
            output["additionalContext"] = reply.context
        return output


class VSCode(Copilot):
    """It differs only in where it finds its servers. No test runs it."""

    name = "vscode"
    title = "VS Code"
    program = "code"
    mcp_name = "Visual Studio Code"
    trust_step = "It asks you to trust the server, and before it runs memdesk's tools."

    def own_folder(self) -> Path:
        # On macOS, VS Code pays no heed to XDG_CONFIG_HOME.
        is_mac = sys.platform == "darwin"
        settings = Path.home() / "Library/Application Support" if is_mac else user_config_path()
        desktop, remote = settings / "Code", Path.home() / ".vscode-server/data"
        return (remote if remote.is_dir() and not desktop.is_dir() else desktop) / "User"

    def entries(self, launch: Launch) -> list[ClientEntry]:
        _, *shared = super().entries(launch)
        # It starts no server whose ${workspaceFolder} is not one folder, so the server asks.
        return [launch.server(self.own_folder() / "mcp.json", "servers", type="stdio"), *shared]


def _disable_key(event: str, hook: Fields) -> str:
    """What Copilot saves when a person turns a hook off: a hash of its own form of the hook."""
    own = {
        "type": "command",
        "bash": hook.get("command"),
        "powershell": hook.get("command"),
        "timeoutSec": hook.get("timeout"),
        "matcher": hook.get("matcher"),
        "_vsCodeCompat": event,
    }
    given = {name: value for name, value in own.items() if value}
    written = json.dumps(given, ensure_ascii=False, separators=(",", ":"))
    name = _OWN_NAMES.get(event, event[0].lower() + event[1:])
    return sha256(f"{name}\0{written}".encode(errors="replace")).hexdigest()
