import json
import subprocess
import sys

import pytest

from memdesk.agents.hooks import answers
from memdesk.core.clients import CLAUDE_CODE, HookEvent, Moment
from memdesk.core.model.triggers import FileEdit
from memdesk.core.text.times import system_clock
from tests.support import PROGRAM


class Client:
    """Sends events that have been read already."""

    def __init__(self, desk):
        self.desk = desk

    def send(self, moment, session="s1", client=CLAUDE_CODE, **fields):
        event = HookEvent(client, moment, session=session, folder=str(self.desk.folder), **fields)
        reply = answers.reply_to(event, self.desk)
        assert len(reply.context) + len(reply.denial) < 10_000
        return reply

    def start(self, source="startup", **fields):
        return self.send(Moment.SESSION_START, source=source, **fields)

    def prompt(self, prompt, **fields):
        return self.send(Moment.PROMPT, prompt=prompt, **fields)

    def command(self, command, **fields):
        return self.send(Moment.BEFORE_TOOL, command=command, **fields)

    def open(self, path, **fields):
        return self.send(Moment.BEFORE_TOOL, paths=(str(self.desk.folder / path),), **fields)

    def edit(self, path, new, old=None, **fields):
        edit = FileEdit(str(self.desk.folder / path), new, old)
        return self.send(Moment.BEFORE_TOOL, paths=(edit.path,), edits=(edit,), **fields)

    def ran(self, command, exit_code=0, **fields):
        return self.send(Moment.AFTER_COMMAND, command=command, exit_code=exit_code, **fields)


@pytest.fixture
def clock(clock):
    """A hook's own process reads the system's clock."""
    clock.now = system_clock()
    return clock


@pytest.fixture
def desk(open_desk, api):
    return open_desk(api)


@pytest.fixture
def client(desk):
    return Client(desk)


@pytest.fixture
def run_hook(cli, api):
    """Runs the program, and returns what it printed."""

    def run(name, *arguments, variables=None, **fields):
        event = {"hook_event_name": name, "session_id": "s1", "cwd": str(api), **fields}
        done = cli.run("hook", *arguments, piped=json.dumps(event).encode(), **variables or {})
        assert done.stderr == ""
        return done.stdout

    return run


def bash(command, **more):
    return {"tool_name": "Bash", "tool_input": {"command": command}, **more}


def modules_of_a_hook(event):
    command = [sys.executable, "-X", "importtime", PROGRAM, "hook"]
    done = subprocess.run(command, input=json.dumps(event), text=True, capture_output=True)
    return set(done.stderr.split())
