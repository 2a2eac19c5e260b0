"""What memdesk must know of a client. The defaults are the shapes that most clients share."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from memdesk.core.clients.events import (
    CommandResult,
    HookEvent,
    Moment,
    Payload,
    Reply,
    edits_in,
    field,
    text,
)
from memdesk.core.clients.transcripts import Transcript
from memdesk.core.model.triggers import ToolCall

Fields = dict[str, object]
SettingsByFile = Mapping[Path, object]

SERVER = "memdesk"
SESSION_ARGUMENT = "memdesk_session"
"""Added to a call of our tools in the clients that name no session to a server."""
HOOK_SECONDS = 20
LEARN = "memdesk-learn"
LEARN_PROMPT = (
    "Call memdesk's learn tool, and do what it says, page by page, until it gives no next."
)
LEARN_DESCRIPTION = "Propose rules from your past sessions"
_SKILL_FILE = f"skills/{LEARN}/SKILL.md"
# The last field keeps it out of the model's context until a person types its name.
_LEARN_SKILL = f"""---
name: {LEARN}
description: {LEARN_DESCRIPTION}
disable-model-invocation: true
---
{LEARN_PROMPT}
"""

# Some clients send a request for another turn back as the next prompt.
_OUR_REQUEST = "[memdesk] "
_NOT_TYPED = ("<task-notification>", "<subagent_notification>", _OUR_REQUEST)
_MOMENTS = {
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SUBAGENT_START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "Stop": Moment.TURN_END,
}
_AFTER_TOOL = ("PostToolUse", "PostToolUseFailure")
_MOVE_THE_STORE = ("MEMDESK_STORE", "XDG_DATA_HOME", "XDG_CONFIG_HOME")
_MOVE_OTHER_FILES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "MEMDESK_CACHE")


class LoadedFiles(NamedTuple):
    """The rule files that a client loads, as globs. Of those that a bar separates, the first found.

    A repeat costs less than a loss, so list a file only if the client is known to load it.
    """

    in_the_project: Sequence[str] = ()
    of_the_user: Sequence[str] = ()
    """In the client's `folder`."""
    loads_nested: bool = False
    """It loads a folder's files too, when it comes to that folder."""
    follows_includes: bool = False
    most_bytes: int | None = None


class ClientEntry(NamedTuple):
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


class FoundEntry(NamedTuple):
    """An entry as it stands in its file."""

    entry: ClientEntry
    key: str | int
    """Its name in an object, or its index in a list."""
    value: Any


class Launch(NamedTuple):
    """How a client is to start memdesk."""

    program: str = "memdesk"
    options: tuple[str, ...] = ()
    variables: Mapping[str, str] = {}

    @classmethod
    def like_this_process(cls, program: str, store: Path, *, store_is_named: bool) -> "Launch":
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

    @classmethod
    def read_from(cls, words: list[str], variables: Mapping[str, str]) -> "Launch":
        """Read an entry's command back. Whatever set-up would never write is left out."""
        options: tuple[str, ...] = ()
        if "--store" in words[:-1]:
            options = ("--store", words[words.index("--store") + 1])
        known = {name: value for name, value in variables.items() if name in _MOVE_OTHER_FILES}
        return cls(words[0], options, known)

    def hook_words(self, *options: str) -> list[str]:
        """Return the words of the command that a client's hooks run."""
        words = [self.program, "hook", *options, *self.options]
        if self.variables:
            return ["env", *map("=".join, self.variables.items()), *words]
        return words

    def hook(self, *options: str, ending: str = "") -> Fields:
        """Make a hook that runs memdesk. The `ending` is for the shell, after the command."""
        command = shlex.join(self.hook_words(*options)) + ending
        return {"type": "command", "command": command, "timeout": HOOK_SECONDS}

    def server(self, file: Path, table: str = "mcpServers", **fields: object) -> ClientEntry:
        """Make the entry that starts the MCP server."""
        fields.update(command=self.program, args=["mcp", *self.options])
        if self.variables:
            fields["env"] = self.variables
        return ClientEntry(file, (table,), SERVER, fields, "the MCP server")


def hook_entries(file: Path, hook: Fields, **events: list[str] | None) -> Iterator[ClientEntry]:
    """Make an entry for each event, limited to the tools that are listed for it."""
    for event, tools in events.items():
        value = {"matcher": "|".join(tools), **hook} if tools else hook
        yield ClientEntry(file, ("hooks", event), None, value)


class Client(ABC):
    """An agent's client: its files, its settings, its hooks' events and what can turn them off."""

    name: str
    """As `setup` and `hook --client` take it."""
    title: str
    program: str
    mcp_name: str
    """What it calls itself to a server."""
    trust_step = ""
    """What is left for the person after set-up, since trust is theirs to give."""

    learn_command = f"/{LEARN}"
    """What a person types in it to run its `learn_entry`."""

    shell: tuple[str, ...]
    """Its tools that run a command. Those that read a file, and those that change one, follow."""
    reading: tuple[str, ...] = ()
    changing: tuple[str, ...]
    folder_argument = ""
    """The argument with which a command is run somewhere else than in the event's folder."""
    event_names: Mapping[str, str] = {}
    """The usual name for each event that it names in its own way."""
    sends_prompts = True
    takes_context_before_a_tool = True
    keeps_context_on_resume = True

    rule_files: LoadedFiles
    off_switches: Mapping[tuple[str, ...], bool] = {}
    """The settings that turn all hooks off, each with the value that does so."""

    def __str__(self) -> str:
        return self.name

    @property
    def hooks_name(self) -> str:
        """The name under which its hooks' events arrive."""
        return self.name

    @abstractmethod
    def folder(self) -> Path:
        """Where it keeps the user's own settings."""

    def own_folder(self) -> Path:
        """A folder that shows it to be on this machine, since no other client uses it."""
        return self.folder()

    @abstractmethod
    def entries(self, launch: Launch) -> list[ClientEntry]:
        """List all that memdesk needs in its settings, the server first.

        They are the user's settings and not a project's, so nothing is written into a repository.
        """

    def learn_entry(self, name: str = _SKILL_FILE, content: str = _LEARN_SKILL) -> ClientEntry:
        """Make the skill or the command with which a person starts the learn tool."""
        return ClientEntry(self.folder() / name, (), None, content, f"the command {LEARN}")

    def last_step(self) -> str:
        """Say what the person still has to do after set-up."""
        return f"Restart {self} to connect. {self.trust_step}".rstrip()

    def settings_files(self, project: Path) -> list[Path]:
        """List the files that can turn its hooks off. An earlier one overrides a later one."""
        return []

    def what_is_off(self, hooks: Sequence[FoundEntry], settings: SettingsByFile) -> str:
        """Say which setting keeps its hooks or its server from running. Empty if none does."""
        for path, off in self.off_switches.items():
            file = next((it for it in settings if field(settings[it], *path) is not None), None)
            if file and field(settings[file], *path) is off:
                return f"All hooks are turned off by {'.'.join(path)} in {file}."
        for entry, _, value in hooks:
            needed, given = text(entry.value, "matcher") or "*", text(value, "matcher") or "*"
            if given not in ("*", ".*") and set(needed.split("|")) - set(given.split("|")):
                return f'Its {entry.path[-1]} hook in {entry.file} needs the matcher "{needed}".'
        return ""

    def transcript_places(self) -> Mapping[Path, str]:
        """Where it keeps what agents saw: files, and folders with globs that spaces separate."""
        return {}

    def transcripts(self, session: str = "") -> Iterator[Transcript]:
        """List its saved sessions, where their format is known. `session` may narrow the list."""
        return iter(())

    def tool_call(self, tool: str, arguments: object, folder: str) -> ToolCall | None:
        """A saved call of one of its tools, if that runs a command, or reads or changes a file."""
        before = HookEvent(self.name, Moment.BEFORE_TOOL, folder=folder, command_folder=folder)
        payload = {"tool_name": tool, "tool_input": arguments}
        event = self._of_tool(before, payload, has_failed=False)
        return None if event.moment is Moment.OTHER else event.call

    def loads_rule_files(self, subagent_kind: str) -> bool:
        """Whether that kind of subagent gets the `rule_files`. The main agent's kind is empty."""
        return True

    def session_of_call(self, meta: object, injected: str, announced: str) -> str:
        """The session of an MCP call. Empty if it is the one that the server was started for.

        It may be in the call's `meta`, `injected` as an argument, or `announced` by the last hook.
        """
        return ""

    def read(self, payload: Payload, own_folder: str = "") -> HookEvent:
        """The event in a hook's payload. A field that is missing or of the wrong type is empty."""
        name = text(payload, "hook_event_name", "hookEventName")
        usual_name = self.event_names.get(name, name)
        folder = str(Path(own_folder, text(payload, "cwd")))
        event = HookEvent(
            self.name,
            _MOMENTS.get(usual_name, Moment.OTHER),
            name,
            session=text(payload, "conversation_id", "session_id", "sessionId") or None,
            subagent=text(payload, "agent_id") or None,
            subagent_kind=text(payload, "agent_type"),
            folder=folder,
            command_folder=folder,
            source=text(payload, "source"),
            forked_from=text(payload, "forked_from_id"),
            stop_hook_active=payload.get("stop_hook_active") is True,
        )
        if event.source == "resume" and not self.keeps_context_on_resume:
            return event._replace(source="startup")
        if event.moment is Moment.PROMPT:
            prompt = text(payload, "prompt").strip()
            if not prompt or prompt.startswith(_NOT_TYPED):
                return event._replace(moment=Moment.OTHER)
            return event._replace(prompt=prompt)
        if event.moment is Moment.BEFORE_TOOL or usual_name in _AFTER_TOOL:
            return self._of_tool(event, payload, has_failed=usual_name == "PostToolUseFailure")
        return event

    def _of_tool(self, event: HookEvent, payload: Payload, *, has_failed: bool) -> HookEvent:
        """The event with its tool's command, paths or result. Other tools make it `OTHER`."""
        tool, arguments = text(payload, "tool_name"), payload.get("tool_input")
        is_before, other = event.moment is Moment.BEFORE_TOOL, event._replace(moment=Moment.OTHER)
        if not self.takes_context_before_a_tool:
            event = event._replace(takes_context=not is_before, is_catching_up=not is_before)
        if tool in self.shell:
            folder = str(Path(event.folder, text(arguments, self.folder_argument)))
            event = event._replace(command=text(arguments, "command"), command_folder=folder)
            if is_before:
                return event
            result = self.result(payload)
            if result is None:
                return other
            seconds = _duration(payload)
            return event._replace(moment=Moment.AFTER_COMMAND, seconds=seconds, **result._asdict())
        if tool not in self.reading + self.changing or has_failed:
            return other
        edits = [it._replace(path=str(Path(event.folder, it.path))) for it in edits_in(arguments)]
        event = event._replace(paths=tuple(dict.fromkeys(edit.path for edit in edits)))
        if tool in self.reading:
            return event if is_before else event._replace(moment=Moment.AFTER_READ)
        if is_before:
            return event._replace(edits=tuple(edits))
        return event._replace(moment=Moment.AFTER_CHANGE)

    @abstractmethod
    def result(self, payload: Payload) -> CommandResult | None:
        """Read how a command ended from the event that follows it."""

    def output(self, event: HookEvent, reply: Reply) -> Fields:
        """A reply as the client takes it. It never grants a permission."""
        output: Fields = {"systemMessage": reply.notice} if reply.notice else {}
        specific: Fields = {"additionalContext": reply.context} if reply.context else {}
        if event.own_arguments is not None and event.session:
            specific["tool_input"] = event.own_arguments | {SESSION_ARGUMENT: event.session}
        if reply.another_turn:
            output |= {"decision": "block", "reason": _OUR_REQUEST + reply.another_turn}
        elif reply.denial:
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
        return output


def _duration(payload: Payload) -> float | None:
    milliseconds = payload.get("duration_ms", payload.get("duration"))
    if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e12:
        return milliseconds / 1000
    return None
