"""Claude Code's hook. It loads no model, and whatever goes wrong, it lets the agent carry on."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from memdesk.config import locations
from memdesk.config.settings import Settings, SettingsError
from memdesk.core import crashes, times
from memdesk.core.agent import Agent
from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.health import Check, Level
from memdesk.core.store.files import PRIVATE_FOLDER

_MOST_BYTES = 16 * 1024 * 1024


def answer(stdin: IO[bytes], load_settings: Callable[[], Settings]) -> str | None:
    """The reply to the event on stdin, if it needs one. A failure is kept for `doctor`."""
    file = locations.hook_failure()
    try:
        event = _read(stdin)
        if event.get("hook_event_name") != "SessionStart":
            return None
        reply = _session_start(event, load_settings())
        file.unlink(missing_ok=True)
        return reply
    except (MemdeskError, SettingsError) as error:
        failure = str(error)
    except Exception as error:
        failure = crashes.report(error)
    with suppress(OSError):
        file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        file.write_text(f"{times.local(times.system_clock())}: {failure}", errors="replace")
    return None


def check() -> list[Check]:
    with suppress(OSError):
        failure = locations.hook_failure().read_text(errors="replace")
        return [Check("hook", Level.WARNING, f"It last failed at {failure}")]
    return []


def _read(stdin: IO[bytes]) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(stdin.read(_MOST_BYTES)), dict):
            return event
    raise InvalidInput("Its input was not a hook event. Run again: memdesk setup claude-code")


def _session_start(event: dict[str, object], settings: Settings) -> str:
    folder, session_id = event.get("cwd"), event.get("session_id")
    with Desk(settings, Path(folder) if isinstance(folder, str) else Path.cwd()) as desk:
        agent = Agent(desk, "claude-code", session_id if isinstance(session_id, str) else None)
        briefing = agent.context()
    output = {"hookEventName": "SessionStart", "additionalContext": briefing.text}
    return json.dumps({"hookSpecificOutput": output})
