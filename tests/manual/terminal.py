"""The terminal in which a page's examples run: a throwaway home, with a repository named api.

memdesk runs in this process, which spares each command its start. bash runs everything else.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import pytest

from memdesk.cli.help_and_parsing import app
from tests.support import PROGRAM, Clock, password

PROMPTS = {
    "": ("dev", {}),
    "agent": ("dev", {"AI_AGENT": "1", "CLAUDE_CODE_SESSION_ID": "session-1"}),
    "laptop": ("laptop", {"MEMDESK_NAME": "dev"}),
    "teammate": ("teammate", {}),
}
"""What may stand before the $, with its home and its variables. Each home has its own clone."""

_MEMDESK = re.compile(r"(?:(?P<feed>.*) \| )?memdesk (?P<words>.*?)(?P<onward> [|>] .*)?", re.S)


class Terminal:
    def __init__(self, root, model, monkeypatch):
        self.root, self.clock, self.code = root.resolve(), Clock(), 0
        self._origin = self.root / "srv/git/api.git"
        self._folders = {}
        clock, drawn = self.clock, Counter()

        class Now(datetime):
            @classmethod
            def now(cls, tz=None):
                return clock.now

        def next_id():
            # Each module counts apart, so that one more audit event changes no memory's id.
            module = sys._getframe(1).f_globals["__name__"].rpartition(".")[2]
            drawn[module] += 1
            return uuid.UUID(sha256(f"{module} {drawn[module]}".encode()).hexdigest()[:32])

        monkeypatch.setattr("memdesk.core.text.times.datetime", Now)
        monkeypatch.setattr("memdesk.core.desk.configured_model", lambda _: model)
        monkeypatch.setattr(uuid, "uuid4", next_id)

    def write(self, name, text):
        file = self._folder("dev") / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def run(self, prompt, line):
        """What the line prints, on both streams."""
        user, variables = PROMPTS[prompt]
        self.clock.advance(seconds=1)
        with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryFile() as screen:
            patch.chdir(self._folder(user))
            patch.delenv("MEMDESK_STORE")
            for name, value in (self._variables(user) | variables).items():
                patch.setenv(name, str(value))
            if parts := _MEMDESK.fullmatch(line):
                self.code = self._memdesk(parts, screen, patch)
            else:
                script = f"(exit {self.code}); {line}"
                self.code = subprocess.call(
                    ["bash", "-c", script], stdin=subprocess.DEVNULL, stdout=screen, stderr=screen
                )
            screen.seek(0)
            return screen.read().decode().replace(str(self.root), "")

    def _memdesk(self, parts, screen, patch):
        words = _bash(f"printf '%s\\0' {parts['words']}").decode().split("\0")[:-1]
        program = Path.home() / ".local/bin/memdesk"
        patch.setattr(sys, "argv", [str(program), *words])
        patch.setattr("memdesk.agents.shell.process.end_like", sys.exit)
        # Only stderr passes for a terminal: that makes a person, and no command asks a question.
        patch.setattr(os, "isatty", lambda number: number == 2)
        patch.setattr(os, "get_terminal_size", lambda *_: os.terminal_size((80, 24)))
        with tempfile.TemporaryFile() as fed, tempfile.TemporaryFile() as piped:
            fed.write(_bash(parts["feed"]) if parts["feed"] else b"")
            fed.seek(0)
            with (
                _as_stream(0, fed),
                _as_stream(1, piped if parts["onward"] else screen),
                _as_stream(2, screen),
                pytest.raises(SystemExit) as end,
            ):
                app(words, prog_name="memdesk")
            if parts["onward"]:
                piped.seek(0)
                screen.write(_bash(f"cat {parts['onward']}", stdin=piped))
        return end.value.code or 0

    def _variables(self, user):
        variables = {
            "HOME": self.root / "home" / user,
            "MEMDESK_NAME": user,
            "NO_COLOR": "1",
            "LC_ALL": "C",
            "DB_PASSWORD": password(),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for role in ("GIT_AUTHOR", "GIT_COMMITTER"):
            variables[f"{role}_NAME"] = user
            variables[f"{role}_EMAIL"] = f"{user}@example.org"
            variables[f"{role}_DATE"] = self.clock.now.isoformat()
        return variables

    def _folder(self, user):
        if user not in self._folders:
            origin = shlex.quote(str(self._origin))
            script = f"mkdir -p .local/bin && ln -s {shlex.quote(PROGRAM)} .local/bin && "
            if self._folders:
                script += f"git clone -q {origin} api"
            else:
                script += (
                    f"git init -q --bare -b main {origin} && git init -q -b main api && cd api && "
                    f"git commit -q --allow-empty -m Start && git remote add origin {origin} && "
                    "git push -qu origin main"
                )
            variables = {name: str(value) for name, value in self._variables(user).items()}
            home = Path(variables["HOME"])
            home.mkdir(parents=True)
            _bash(script, cwd=home, env=os.environ | variables)
            self._folders[user] = home / "api"
        return self._folders[user]


def _bash(script, **options):
    return subprocess.check_output(["bash", "-c", script], **options)


@contextmanager
def _as_stream(number, file):
    """By its number too, since `memdesk run` hands the streams to its command."""
    name = ("stdin", "stdout", "stderr")[number]
    kept_number, kept = os.dup(number), getattr(sys, name)
    os.dup2(file.fileno(), number)
    try:
        with open(number, "w" if number else "r", 1, encoding="utf-8", closefd=False) as stream:
            setattr(sys, name, stream)
            yield
    finally:
        setattr(sys, name, kept)
        os.dup2(kept_number, number)
        os.close(kept_number)
