"""One form for every client's saved sessions, and the reading of their JSON Lines."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from memdesk.core.clients.events import parse_json, text
from memdesk.core.errors import InvalidInput
from memdesk.core.model.triggers import ToolCall
from memdesk.core.text import text_files
from memdesk.core.text.times import parse_date, parse_epoch

_LONGEST_RECORD = 8 << 20
# What clients, editors and memdesk itself put where a person's words would be.
_NOT_TYPED = re.compile(
    r"""\s* (?: < (?: command- | local-command | bash- | ide_ | task-notification | system-reminder
                    | session_context | hook_context | subagent_notification )
              | \[Request\ interrupted | \[memdesk\b | $ )""",
    re.VERBOSE,
)


class Turn(NamedTuple):
    """Something that the person typed, or else a call that the agent made."""

    at: float | None
    folder: str
    """Empty if it is the session's."""
    typed: str = ""
    call: ToolCall | None = None
    is_scripted: bool = False
    """It was given on the client's command line, as a script or another agent would."""


class Transcript(NamedTuple):
    """One saved session of a person's. A subagent's is none."""

    session: str
    folder: str
    modified: float
    calls: Callable[[], Iterable[Turn]]
    """Streams the turns that have a call. Others may come with them."""
    prompts: Callable[[], Iterable[Turn]] = tuple
    """The same for the turns that were typed, which are a small part of a file."""
    remote: str = ""
    """The address of its folder's repository, if the client saved that."""


def session_files(folder: Path, pattern: str, session: str) -> Iterator[tuple[Path, float]]:
    """The files of a glob, each with its date. Its `{}` is a name that holds the id's start."""
    named = f"*{glob.escape(session[:8].replace('/', ''))}*".replace("**", "*")
    for file in folder.glob(pattern.format(named)):
        with suppress(OSError):
            if file.is_file():
                yield file, file.stat().st_mtime


def records(file: Path, is_wanted: Callable[[bytes], bool] = bool) -> Iterator[dict[str, Any]]:
    """The objects of a JSON Lines file, which may be packed, up to any damage.

    Only the lines that are wanted are parsed. A line that is no object is skipped, and
    so is a huge one, which only a tool's output is.
    """
    with suppress(InvalidInput, *text_files.DAMAGE), text_files.open_bytes(file) as opened:
        stream = text_files.unzipped(opened)
        while line := stream.readline(_LONGEST_RECORD):
            if is_wanted(line):
                record = parse_json(line.decode("utf-8-sig", errors="replace"))
                if isinstance(record, dict):
                    yield record


def typed_in(content: object) -> str:
    """What a person typed in a message, which is a text or a list of parts."""
    parts = [text(it, "text") for it in content] if isinstance(content, list) else [content]
    return "\n".join(it for it in parts if isinstance(it, str) and not _NOT_TYPED.match(it))


def seconds(moment: object) -> float | None:
    """A record's time, which is a date or a count of milliseconds."""
    with suppress(InvalidInput):
        if isinstance(moment, int | float):
            return parse_epoch(moment).timestamp()
        if isinstance(moment, str):
            return parse_date(moment).timestamp()
    return None


def listed(value: object) -> list[object]:
    return value if isinstance(value, list) else []
