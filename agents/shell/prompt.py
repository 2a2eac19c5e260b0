"""The scripts that hook a shell's prompt, and the recorder that they start in the background."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import IO

from memdesk.config import capture_gate
from memdesk.config.agent_shells import agent_shell
from memdesk.config.capture_gate import Capture
from memdesk.config.settings import Settings
from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.model import Actor, AuthorKind, Choice, Origin, session_handle
from memdesk.core.model.activity import ObservedRun
from memdesk.core.reader import Reader

_MOST_BYTES = 1024 * 1024


class Shell(Choice):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def script(shell: Shell, recorder: Sequence[str]) -> str:
    """The script for a shell's start-up file, which starts `recorder` after each command."""
    template = (files("memdesk.agents.shell") / f"init.{shell}").read_text(encoding="utf-8")
    words = [shlex.quote(word) for word in recorder]
    if shell is Shell.FISH:  # Its single quotes know two escapes.
        words = ["'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'" for word in recorder]
    return template.replace("@PROGRAM@", " ".join(words))


def record(stdin: IO[bytes], settings: Settings) -> None:
    """Record the command that a shell's prompt sent, if it may be captured."""
    with suppress(OSError):  # Away from the terminal's signals.
        os.setsid()
    try:
        shell, time, code, folder, final_folder, command, expanded = (
            os.fsdecode(field) for field in stdin.read(_MOST_BYTES).split(b"\0")[:7]
        )
        observed = ObservedRun(
            origin=Origin.SHELL,
            command=command,
            folder=Path(folder),
            exit_code=int(code),
            at=datetime.fromtimestamp(_seconds(time), UTC),
            session=session_handle(shell),
            expanded=expanded,
        )
    except (ValueError, OverflowError):
        raise InvalidInput("The shell's hook sent nothing usable. Open a new shell.") from None
    level = capture_gate.allowed_for(settings.capture, command, observed.folder, Path(final_folder))
    if level is not Capture.OFF and not observed.runs_memdesk:
        with Desk(settings, observed.folder) as desk:
            agent = agent_shell(os.environ, has_terminal=True)
            kind = AuthorKind.AGENT if agent else AuthorKind.PERSON
            name = agent.name if agent else settings.name
            Reader(desk, Actor(kind, desk.guard.label(name))).run_history().capture(observed, level)


def _seconds(sent: str) -> float:
    """The time that a shell sent, in seconds since 1970."""
    if not sent.startswith("+"):
        return float(sent.replace(",", "."))
    # fish has no clock of its own, and sends a count. Recorders start in the order of their
    # commands, and the count orders those that start within one tick.
    import psutil

    return psutil.Process().create_time() + int(sent) % 5000 / 1e6
