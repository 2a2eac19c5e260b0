"""The agents' clients, each described by one module here. Front ends import only this one."""

import json
from contextlib import suppress
from pathlib import Path

from memdesk.core.clients.base import (
    SERVER,
    SESSION_ARGUMENT,
    Client,
    ClientEntry,
    FoundEntry,
    Launch,
    LoadedFiles,
)
from memdesk.core.clients.claude_code import ClaudeCode
from memdesk.core.clients.codex import Codex
from memdesk.core.clients.copilot import Copilot, VSCode
from memdesk.core.clients.cursor import Cursor
from memdesk.core.clients.events import HookEvent, Moment, Reply, parse_json
from memdesk.core.clients.gemini import Gemini
from memdesk.core.clients.opencode import OpenCode
from memdesk.core.errors import InvalidInput
from memdesk.core.model.triggers import ToolCall

__all__ = [
    "SERVER",
    "SESSION_ARGUMENT",
    "Client",
    "ClientEntry",
    "FoundEntry",
    "HookEvent",
    "Launch",
    "LoadedFiles",
    "Moment",
    "Reply",
    "ToolCall",
    "parse_json",
]

CLIENTS: dict[str, Client] = {
    client.name: client
    for client in (ClaudeCode(), Codex(), Copilot(), Cursor(), Gemini(), OpenCode(), VSCode())
}
CLAUDE_CODE = ClaudeCode.name
"""The client of a hook that names none."""


def client_named(word: str) -> Client:
    """Read a client's name as people spell it. Raises InvalidInput."""
    name = word.strip().lower().replace("_", "-").replace(" ", "-")
    if name not in CLIENTS:
        # The wrong word is not repeated: it has not passed the guard.
        raise InvalidInput(f"Unknown client. Use one of: {', '.join(CLIENTS)}.")
    return CLIENTS[name]


def render(event: HookEvent, reply: Reply) -> str:
    """What a hook prints, or nothing. Call it for an empty reply too."""
    is_stopping = event.moment is Moment.TURN_END
    reply = reply._replace(
        # Claude Code takes context at a turn's end for a request to go on.
        context=reply.context if event.takes_context and not is_stopping else "",
        denial=reply.denial if event.moment is Moment.BEFORE_TOOL else "",
        another_turn=reply.another_turn if is_stopping and not event.stop_hook_active else "",
    )
    output = CLIENTS[event.client].output(event, reply)
    return json.dumps(output) if output else ""


def transcripts() -> dict[Path, str]:
    """List the files and folders that hold what agents saw, each with its client's title."""
    found: dict[Path, str] = {}
    for client in CLIENTS.values():
        for place, globs in client.transcript_places().items():
            with suppress(OSError):
                paths = [path for each in globs.split() for path in sorted(place.glob(each))]
                for path in [place] if place.is_file() else paths:
                    found.setdefault(path, client.title)
    return found
