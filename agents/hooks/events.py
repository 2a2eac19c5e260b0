"""Reads each client's hook events into one form, and writes a reply in that client's form."""

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from memdesk.core.model.triggers import FileEdit

Payload = dict[str, Any]

INTERRUPTED = 130
_MOST_READ = 4 << 20
_CLAUDE_OUTPUT_LIMIT = 30_000

CLAUDE_CODE, CODEX, GEMINI, OPENCODE = "claude-code", "codex", "gemini", "opencode"
CURSOR, VSCODE = "cursor", "vscode"
_AFTER_TOOL = ("PostToolUse", "PostToolUseFailure", "AfterTool")
SERVER = "memdesk"
SESSION_ARGUMENT = "memdesk_session"
"""Added to a call of our tools in Gemini and OpenCode, which name no session to a server."""
# Gemini sends a request for another turn back as the next prompt.
_OUR_REQUEST = "[memdesk] "
_NOT_TYPED = ("<task-notification>", "<subagent_notification>", _OUR_REQUEST)
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path")
_PATCH_HEADING = re.compile(r"(?m)^\*\*\* ((?:Add|Update|Delete) File|Move to): (.+)\n?")


class CommandResult(NamedTuple):
    """How a command ended. A client's reader gives None for one that has not, or never began."""

    exit_code: int | None
    """None for a failure whose code is not known."""
    output: str
    is_output_cut: bool = False


def _claude_result(payload: Payload) -> CommandResult | None:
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
    if whole := _whole(text(response, "persistedOutputPath")):
        return CommandResult(code, whole)
    output = _printed(response)
    return CommandResult(code, output, len(output) >= _CLAUDE_OUTPUT_LIMIT)


def _codex_result(payload: Payload) -> CommandResult | None:
    """Read the result from Codex's transcript, which alone has the exit code."""
    call = text(payload, "tool_use_id")
    if not call:
        return None
    for line in reversed(_end_of(text(payload, "transcript_path")).split("\n")):
        if call not in line:
            continue
        item = field(field(parse_json(line), "payload"), "item")
        code = field(item, "exit_code")
        if field(item, "id") == call and isinstance(code, int):
            output = text(item, "aggregated_output") or text(payload, "tool_response")
            is_cut = re.search(r"\d+ (?:tokens|chars|bytes) (?:truncated|omitted)", output)
            return CommandResult(code, output, bool(is_cut))
    return None


def _gemini_result(payload: Payload) -> CommandResult | None:
    content = text(payload.get("tool_response"), "llmContent")
    content = content.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    if not content.startswith("Output: "):
        return None
    lines, trailer = content.removeprefix("Output: ").split("\n"), {}
    for label in ("Process Group PGID", "Background PIDs", "Signal", "Exit Code"):
        if len(lines) > 1 and lines[-1].startswith(f"{label}: "):
            trailer[label] = lines.pop().partition(": ")[2]
    status = trailer.get("Exit Code", "" if "Signal" in trailer else "0")
    code = int(status) if re.fullmatch("[0-9]{1,3}", status) else None
    return CommandResult(code, "" if lines == ["(empty)"] else "\n".join(lines))


def _opencode_result(payload: Payload) -> CommandResult | None:
    response = payload.get("tool_response")
    code = field(response, "exit")
    if not isinstance(code, int):
        code = INTERRUPTED
    if whole := _whole(text(response, "outputPath")):
        return CommandResult(code, whole)
    output = text(response, "output")
    is_cut = field(response, "truncated") is True
    return CommandResult(code, "" if output == "(no output)" else output, is_cut)


def _cursor_result(payload: Payload) -> CommandResult | None:
    if "error_message" in payload:
        if payload.get("failure_type") != "error" or payload.get("is_interrupt"):
            return None
        return CommandResult(None, text(payload, "error_message"))
    response = parse_json(text(payload, "tool_output"))
    code = field(response, "exitCode")
    output = _printed(response) or text(response, "output")
    return CommandResult(code, output) if isinstance(code, int) else None


def _duration(payload: Payload) -> float | None:
    milliseconds = payload.get("duration_ms", payload.get("duration"))
    if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e12:
        return milliseconds / 1000
    return None


def field(fields: object, name: str) -> object:
    return fields.get(name) if isinstance(fields, dict) else None


def text(fields: object, *names: str) -> str:
    """The first of these fields that holds text, or an empty string."""
    for name in names:
        value = field(fields, name)
        if value and isinstance(value, str):
            return value
    return ""


def _printed(response: object) -> str:
    return "\n".join(filter(None, (text(response, "stdout"), text(response, "stderr"))))


def parse_json(line: str | bytes) -> object:
    """The value, or None if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def _whole(path: str) -> str:
    """The file in which a client kept an output that it cut, unless that is very long."""
    with suppress(OSError, ValueError):
        if Path(path).stat().st_size <= _MOST_READ:
            return _end_of(path)
    return ""


def _end_of(path: str) -> str:
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_READ))
                return file.read().decode(errors="replace")
    return ""


class Moment(Enum):
    """The point in a session at which a hook runs."""

    SESSION_START = auto()
    SUBAGENT_START = auto()
    PROMPT = auto()
    BEFORE_TOOL = auto()
    AFTER_COMMAND = auto()
    AFTER_CHANGE = auto()
    AFTER_READ = auto()
    TURN_END = auto()
    OTHER = auto()


class HookEvent(NamedTuple):
    """What a client tells a hook, in one form for all clients."""

    client: str
    moment: Moment
    name: str = ""
    """The client's own name for the event, which its reply repeats."""
    session: str | None = None
    subagent: str | None = None
    subagent_kind: str = ""
    folder: str = ""
    """Empty if the client named none."""
    source: str = ""
    """Why a session starts: startup, resume, clear, compact or fork."""
    prompt: str = ""
    command: str = ""
    command_folder: str = ""
    """Where the command runs: the shell tool's own folder argument, or else `folder`."""
    paths: tuple[str, ...] = ()
    """The files that a tool reads or changes, absolute if the folder is known."""
    edits: tuple[FileEdit, ...] = ()
    """What a changing tool is about to do. Empty once it has run."""
    exit_code: int | None = None
    output: str = ""
    is_output_cut: bool = False
    """The client dropped a part of the output, perhaps the part that names the failure."""
    seconds: float | None = None
    stop_hook_active: bool = False
    takes_context: bool = True
    """If not, only a denial reaches the model. A later event will ask for the context."""
    is_catching_up: bool = False
    """This is that later event: the tool has run, and its command and paths still want memories."""
    own_arguments: dict[str, Any] | None = None
    """Of a call to one of memdesk's tools, from a client that must be made to name its session."""
    id: str | None = None
    is_repeat: bool = False
    """A server took it and gave no reply, so some of its work may have been done."""
    missed_start: str | None = None
    """The `source` of an earlier start whose briefing never reached the agent."""

    @property
    def session_key(self) -> str:
        """The session's id. Without one, a day's events in a folder share a key, so that a stop
        still knows a retry.
        """
        return self.session or f"{self.client} {self.folder} {time.strftime('%F', time.gmtime())}"


class Reply(NamedTuple):
    """What a hook answers, in one form for all clients."""

    context: str = ""
    """For the model."""
    notice: str = ""
    """A line for the person."""
    denial: str = ""
    """Why the tool must not run."""
    another_turn: str = ""
    """What the model is asked for before it stops."""


_MOMENTS = {
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SUBAGENT_START,
    "UserPromptSubmit": Moment.PROMPT,
    "BeforeAgent": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "BeforeTool": Moment.BEFORE_TOOL,
    "Stop": Moment.TURN_END,
    "AfterAgent": Moment.TURN_END,
}


class Dialect(NamedTuple):
    """A client's names for the tools that memory bears on, and how it differs from Claude Code."""

    shell: str
    reading: tuple[str, ...]
    changing: tuple[str, ...]
    result: Callable[[Payload], CommandResult | None]
    takes_context_before_a_tool: bool = True


DIALECTS = {
    CLAUDE_CODE: Dialect(
        "Bash", ("Read",), ("Edit", "MultiEdit", "Write", "NotebookEdit"), _claude_result
    ),
    CODEX: Dialect("Bash", (), ("apply_patch",), _codex_result),
    CURSOR: Dialect("Shell", ("Read",), ("Write", "Delete"), _cursor_result, False),
    GEMINI: Dialect(
        "run_shell_command",
        ("read_file",),
        ("write_file", "replace"),
        _gemini_result,
        False,
    ),
    OPENCODE: Dialect("bash", ("read",), ("edit", "write", "apply_patch"), _opencode_result, False),
    VSCODE: Dialect(
        "run_in_terminal",
        ("read_file",),
        (
            "create_file",
            "replace_string_in_file",
            "multi_replace_string_in_file",
            "insert_edit_into_file",
            "edit_notebook_file",
            "apply_patch",
        ),
        lambda _: None,  # It tells a hook no exit code.
    ),
}


def read(payload: Payload, client: str = CLAUDE_CODE, own_folder: str = "") -> HookEvent:
    """The event in a client's payload. A field that is missing or of the wrong type is empty."""
    name = text(payload, "hook_event_name", "hookEventName")
    folder = text(payload, "cwd")
    if client == CURSOR:
        name, roots = name[:1].upper() + name[1:], payload.get("workspace_roots")
        if not folder and roots and isinstance(roots, list):
            folder = str(roots[0])
    if own_folder:
        folder = str(Path(own_folder, folder))
    event = HookEvent(
        client,
        _MOMENTS.get(name, Moment.OTHER),
        name,
        session=text(payload, "conversation_id", "session_id", "sessionId") or None,
        subagent=text(payload, "agent_id") or None,
        subagent_kind=text(payload, "agent_type"),
        folder=folder,
        command_folder=folder,
        source=text(payload, "source"),
        stop_hook_active=payload.get("stop_hook_active") is True,
    )
    if event.moment is Moment.PROMPT:
        prompt = _typed(text(payload, "prompt"))
        return event._replace(prompt=prompt, moment=Moment.PROMPT if prompt else Moment.OTHER)
    if event.moment is Moment.BEFORE_TOOL or name in _AFTER_TOOL:
        return _of_tool(event, payload)
    return event


def render(event: HookEvent, reply: Reply) -> str:
    """What to print, or nothing. Call it for an empty reply too. It never grants a permission."""
    is_stopping = event.moment is Moment.TURN_END
    reply = reply._replace(
        # Claude Code takes context at a turn's end for a request to go on.
        context=reply.context if event.takes_context and not is_stopping else "",
        denial=reply.denial if event.moment is Moment.BEFORE_TOOL else "",
        another_turn=reply.another_turn if is_stopping and not event.stop_hook_active else "",
    )
    output = _for_cursor(reply) if event.client == CURSOR else _for_others(event, reply)
    return json.dumps(output) if output else ""


def _for_cursor(reply: Reply) -> dict[str, object]:
    if reply.denial:
        shown = reply.notice or reply.denial
        return {"permission": "deny", "agent_message": reply.denial, "user_message": shown}
    return {"additional_context": reply.context} if reply.context else {}


def _for_others(event: HookEvent, reply: Reply) -> dict[str, object]:
    output: dict[str, object] = {"systemMessage": reply.notice} if reply.notice else {}
    specific: dict[str, object] = {"additionalContext": reply.context} if reply.context else {}
    if event.own_arguments is not None and event.session:
        specific["tool_input"] = event.own_arguments | {SESSION_ARGUMENT: event.session}
    if reply.another_turn:
        output |= {"decision": "block", "reason": _OUR_REQUEST + reply.another_turn}
    elif reply.denial and event.client == GEMINI:
        output |= {"decision": "deny", "reason": reply.denial}
    elif reply.denial:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.denial}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": event.name, **specific}
    return output


def _typed(prompt: str) -> str:
    """What a person typed, without what the client put in its place or before it."""
    prompt = prompt.strip()
    if prompt.startswith("<hook_context>"):
        # Gemini escapes the angle brackets inside, so the first closing tag is the right one.
        prompt = prompt.partition("</hook_context>")[2].strip()
    return "" if prompt.startswith(_NOT_TYPED) else prompt


def _of_tool(event: HookEvent, payload: Payload) -> HookEvent:
    """The event with its tool's command, paths or result. Other tools make it `OTHER`."""
    tool, arguments = text(payload, "tool_name"), payload.get("tool_input")
    dialect, is_before = DIALECTS[event.client], event.moment is Moment.BEFORE_TOOL
    other = event._replace(moment=Moment.OTHER)
    if event.name == "BeforeTool" and text(field(payload, "mcp_context"), "server_name") == SERVER:
        return other._replace(own_arguments=arguments if isinstance(arguments, dict) else {})
    if not dialect.takes_context_before_a_tool:
        event = event._replace(takes_context=not is_before, is_catching_up=not is_before)
    if tool == dialect.shell:
        event = event._replace(command=text(arguments, "command"))
        if named := text(arguments, "dir_path", "workdir", "working_directory"):
            event = event._replace(command_folder=str(Path(event.folder, named)))
        if is_before:
            return event
        result = dialect.result(payload)
        if result is None:
            return other
        seconds = _duration(payload)
        return event._replace(moment=Moment.AFTER_COMMAND, seconds=seconds, **result._asdict())
    if tool not in dialect.reading + dialect.changing or event.name == "PostToolUseFailure":
        return other
    edits = [it._replace(path=str(Path(event.folder, it.path))) for it in _edits(arguments)]
    paths = tuple(dict.fromkeys(edit.path for edit in edits))
    if is_before and tool in dialect.changing:
        event = event._replace(edits=tuple(edits))
    after = Moment.AFTER_CHANGE if tool in dialect.changing else Moment.AFTER_READ
    return event._replace(paths=paths, moment=event.moment if is_before else after)


def _edits(arguments: object) -> list[FileEdit]:
    """What a changing tool's arguments ask for. The paths are as the agent gave them."""
    path = text(arguments, *_PATH_ARGUMENTS)
    several = field(arguments, "edits") or field(arguments, "replacements")
    if isinstance(several, list):
        edits = [_edit(text(each, *_PATH_ARGUMENTS) or path, each) for each in several]
        return [edit for edit in edits if edit.path]
    if path:
        return [_edit(path, arguments)]
    return _patch_edits(text(arguments, "command", "patchText", "input"))


def _edit(path: str, arguments: object) -> FileEdit:
    """One replacement, insertion or whole file."""
    for name in ("new_source", "newCode", "code"):
        inserted = field(arguments, name)
        if isinstance(inserted, list):
            inserted = "\n".join(map(str, inserted))
        if isinstance(inserted, str):
            return FileEdit(path, inserted, "")
    new = text(arguments, "content", "file_text", "new_string", "newString", "new_str")
    # To replace nothing is how these tools make a new file.
    old = text(arguments, "old_string", "oldString", "old_str") or None
    flags = ("replace_all", "replaceAll", "allow_multiple")
    return FileEdit(path, new, old, any(field(arguments, flag) is True for flag in flags))


def _patch_edits(patch: str) -> list[FileEdit]:
    """An edit for each hunk of an `apply_patch` text. A file that moves is deleted where it was."""
    edits = []
    _, *parts = _PATCH_HEADING.split(patch.replace("\r\n", "\n"))
    actions = parts[::3]
    for action, following, path, body in zip_longest(
        actions, actions[1:], map(str.strip, parts[1::3]), parts[2::3]
    ):
        if action == "Add File":
            edits.append(FileEdit(path, _side_of(body, "+")))
        elif action == "Delete File" or following == "Move to":
            edits.append(FileEdit(path, ""))
        else:
            hunks = [hunk for hunk in re.split(r"(?m)^@@.*\n?", body) if hunk.strip()] or [""]
            edits += [FileEdit(path, _side_of(it, "+"), _side_of(it, "-")) for it in hunks]
    return edits


def _side_of(hunk: str, sign: str) -> str:
    """A hunk's context with its added or its removed lines. An empty line is context too."""
    lines = hunk.rstrip("\n").split("\n")
    return "\n".join(line[1:] for line in lines if line[:1] in ("", " ", sign))
