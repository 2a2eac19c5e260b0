"""Gemini CLI."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from memdesk.config.locations import moved
from memdesk.config.private_files import SessionMarker
from memdesk.core.clients.base import (
    HOOK_SECONDS,
    LEARN,
    LEARN_DESCRIPTION,
    LEARN_PROMPT,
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
from memdesk.core.clients.events import CommandResult, HookEvent, Payload, Reply, field, text
from memdesk.core.clients.transcripts import (
    Transcript,
    Turn,
    listed,
    records,
    seconds,
    session_files,
    typed_in,
)

_DELEGATING = "invoke_agent"
_LEARN_COMMAND = f'description = "{LEARN_DESCRIPTION}"\nprompt = "{LEARN_PROMPT}"\n'


class Gemini(Client):
    name = program = "gemini"
    title = "Gemini CLI"
    mcp_name = "gemini-cli-mcp-client"
    trust_step = "It runs servers and hooks only in the folders that you have told it to trust."

    shell = ("run_shell_command",)
    reading = ("read_file",)
    changing = ("write_file", "replace")
    folder_argument = "dir_path"
    event_names = {
        "BeforeAgent": "UserPromptSubmit",
        "BeforeTool": "PreToolUse",
        "AfterTool": "PostToolUse",
        "AfterAgent": "Stop",
    }
    takes_context_before_a_tool = keeps_context_on_resume = False

    rule_files = LoadedFiles(
        ("GEMINI.md",), ("GEMINI.md",), loads_nested=True, follows_includes=True
    )
    off_switches = {("hooksConfig", "enabled"): False}

    def folder(self) -> Path:
        # Unlike other clients' variables, this one stands for the home folder.
        return moved("GEMINI_CLI_HOME") / ".gemini"

    def entries(self, launch: Launch) -> list[ClientEntry]:
        settings = self.folder() / "settings.json"
        # Without the ending, Gemini would refuse every prompt once memdesk is gone.
        hook = launch.hook("--client", self.name, ending=" || true")
        return [
            launch.server(settings, trust=True),
            *hook_entries(
                settings,
                {"hooks": [{"name": SERVER, **hook, "timeout": HOOK_SECONDS * 1000}]},
                SessionStart=None,
                BeforeAgent=None,
                BeforeTool=[*self.shell, *self.changing, _DELEGATING, f"mcp_{SERVER}_.*"],
                AfterTool=[*self.shell, *self.reading, *self.changing, _DELEGATING],
                AfterAgent=None,
            ),
            self.learn_entry(f"commands/{LEARN}.toml", _LEARN_COMMAND),
        ]

    def settings_files(self, project: Path) -> list[Path]:
        return [project / ".gemini/settings.json", self.folder() / "settings.json"]

    def what_is_off(self, hooks: Sequence[FoundEntry], settings: SettingsByFile) -> str:
        for file, values in settings.items():
            if SERVER in listed(field(values, "hooksConfig", "disabled")):
                return f"Its hooks are turned off by hooksConfig.disabled in {file}."
            if SERVER in listed(field(values, "mcp", "excluded")):
                return f"Its server is turned off by mcp.excluded in {file}."
            allowed = listed(field(values, "mcp", "allowed"))
            if allowed and SERVER not in allowed:
                return f"Its server is left out of mcp.allowed in {file}."
        return super().what_is_off(hooks, settings)

    def transcript_places(self) -> Mapping[Path, str]:
        return {self.folder() / "tmp": "*/chats */logs.json */tool-outputs */checkpoint*"}

    def transcripts(self, session: str = "") -> Iterator[Transcript]:
        for file, modified in session_files(self.folder(), "tmp/*/chats/{}.jsonl", session):
            with suppress(OSError):
                folder = os.fsdecode((file.parents[1] / ".project_root").read_bytes()).strip()
                session_id = text(next(records(file), {}), "sessionId")
                turns = partial(self._turns, file, folder)
                yield Transcript(session_id, folder, modified, turns, turns)

    def _turns(self, file: Path, folder: str) -> Iterator[Turn]:
        """A message is written again as it changes, so each is taken once."""
        seen: set[str] = set()
        for record in records(file):
            turn = Turn(seconds(record.get("timestamp")), folder)
            if record.get("type") == "user" and text(record, "id") not in seen:
                seen.add(text(record, "id"))
                # The later parts of its content are hooks' context and the files that it names.
                content = record.get("displayContent") or record.get("content")
                first = "".join(text(it, "text") for it in listed(content)[:1])
                yield turn._replace(
                    typed=typed_in(_without_context(first or text(record, "content")))
                )
            for each in listed(record.get("toolCalls")):
                if text(each, "id") not in seen:
                    seen.add(text(each, "id"))
                    yield turn._replace(
                        call=self.tool_call(text(each, "name"), field(each, "args"), folder)
                    )

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        return injected

    def read(self, payload: Payload, own_folder: str = "") -> HookEvent:
        arguments = payload.get("tool_input")
        payload = payload | {"prompt": _without_context(text(payload, "prompt"))}
        event = super().read(payload, own_folder)
        if event.name == "BeforeTool" and field(payload, "mcp_context", "server_name") == SERVER:
            return event._replace(own_arguments=arguments if isinstance(arguments, dict) else {})
        return event._replace(subagent=_running_subagents(event, payload) or event.subagent)

    def result(self, payload: Payload) -> CommandResult | None:
        content = text(payload.get("tool_response"), "llmContent")
        content = content.removeprefix("<untrusted_context>\n")
        content = content.removesuffix("\n</untrusted_context>")
        if not content.startswith("Output: "):
            return None
        lines, trailer = content.removeprefix("Output: ").split("\n"), {}
        for label in ("Process Group PGID", "Background PIDs", "Signal", "Exit Code"):
            if len(lines) > 1 and lines[-1].startswith(f"{label}: "):
                trailer[label] = lines.pop().partition(": ")[2]
        status = trailer.get("Exit Code", "" if "Signal" in trailer else "0")
        code = int(status) if re.fullmatch("[0-9]{1,3}", status) else None
        return CommandResult(code, "" if lines == ["(empty)"] else "\n".join(lines))

    def output(self, event: HookEvent, reply: Reply) -> Fields:
        output = super().output(event, reply._replace(denial=""))
        if reply.denial:
            output |= {"decision": "deny", "reason": reply.denial}
        return output


def _without_context(prompt: str) -> str:
    """A prompt without the hook's context that `gemini -p` puts before it."""
    if prompt.lstrip().startswith("<hook_context>"):
        # It escapes the angle brackets inside, so the first closing tag is the right one.
        return prompt.partition("</hook_context>")[2]
    return prompt


def _running_subagents(event: HookEvent, payload: Payload) -> str:
    """A name for the subagents that are at work, or an empty string if none is.

    Their events look like the main agent's, except that they come during its call to start them.
    """
    marker = SessionMarker("subagents", event.session_key)
    running = marker.read()
    if event.name not in ("BeforeTool", "AfterTool"):
        marker.take()  # A call that is cancelled has no event at its end.
        return ""
    if text(payload, "tool_name") != _DELEGATING:
        return running
    if event.name == "BeforeTool":
        marker.put(f"{running} {os.urandom(4).hex()}".strip())
    else:
        marker.put(running.rpartition(" ")[0])
    return ""
