"""One form for every client's hook events and replies, and what it takes to read a payload."""

import json
import os
import re
import time
from contextlib import suppress
from enum import Enum, auto
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from memdesk.core.model.triggers import FileEdit, ToolCall

Payload = dict[str, Any]

INTERRUPTED = 130
_MOST_READ = 4 << 20
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path")
_PATCH_HEADING = re.compile(r"(?m)^\*\*\* ((?:Add|Update|Delete) File|Move to): (.+)\n?")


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
    forked_from: str = ""
    """The session whose context this one starts with."""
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
    unreported: tuple["HookEvent", ...] = ()
    """At a turn's end, the failed commands for which the client sent no event."""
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
    def call(self) -> ToolCall:
        return ToolCall(self.command_folder or self.folder, self.command, self.paths, self.edits)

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


class CommandResult(NamedTuple):
    """How a command ended. A client's reader gives None for one that has not, or never began."""

    exit_code: int | None
    """None for a failure whose code is not known."""
    output: str
    is_output_cut: bool = False


def field(fields: object, *path: str) -> object:
    """What lies under these keys, one inside the other. None if any is missing."""
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return fields


def text(fields: object, *names: str) -> str:
    """The first of these fields that holds text, or an empty string."""
    for name in names:
        value = field(fields, name)
        if value and isinstance(value, str):
            return value
    return ""


def printed(response: object) -> str:
    return "\n".join(filter(None, (text(response, "stdout"), text(response, "stderr"))))


def parse_json(line: str | bytes) -> object:
    """The value, or None if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return None


def whole_output(path: str) -> str:
    """The file in which a client kept an output that it cut, unless that is very long."""
    with suppress(OSError, ValueError):
        if Path(path).stat().st_size <= _MOST_READ:
            return end_of(path)
    return ""


def end_of(path: str) -> str:
    """The last few megabytes of a file, or nothing if it cannot be read."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_READ))
                return file.read().decode(errors="replace")
    return ""


def edits_in(arguments: object) -> list[FileEdit]:
    """What a changing tool's arguments ask for. The paths are as the agent gave them."""
    if isinstance(arguments, str):
        return patch_edits(arguments)
    path = text(arguments, *_PATH_ARGUMENTS)
    several = field(arguments, "edits") or field(arguments, "replacements")
    if isinstance(several, list):
        edits = [_edit(text(each, *_PATH_ARGUMENTS) or path, each) for each in several]
        return [edit for edit in edits if edit.path]
    if path:
        return [_edit(path, arguments)]
    return patch_edits(text(arguments, "command", "patchText", "input"))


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


def patch_edits(patch: str) -> list[FileEdit]:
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
