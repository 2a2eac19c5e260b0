"""Stand-ins and helpers that tests share. Every secret here is made up at run time."""

import json
import os
import random
import re
import shlex
import string
import subprocess
import sys
import time
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.programs import DEADLINE
from memdesk.core.agent import Agent
from memdesk.core.memories import new_memories
from memdesk.core.model import Draft
from memdesk.core.model.imports import Piped

PROGRAM = str(Path(sys.executable).with_name("memdesk"))
QUOTED_PROGRAM = shlex.quote(PROGRAM)
"""For a shell's line. The checkout's path may hold a space."""
START = datetime(2026, 3, 2, 12, 0, tzinfo=UTC)


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


class FakeModel:
    """Embeds a text as the sum of one fixed random direction for each of its words."""

    SYNONYMS = (("automobile", "car"), ("physician", "doctor"))

    def __init__(self, name="fake", width=256):
        self.name, self.width = name, width
        self.embedded = []

    def identity(self):
        return self.name

    def load(self):
        return _FakeEmbedder(self)

    def fetch(self, progress):
        pass


class _FakeEmbedder:
    baseline, is_multilingual = 0.0, False

    def __init__(self, model):
        self.model, self.identity = model, model.name

    def embed(self, texts):
        self.model.embedded += texts
        vectors = np.array([sum(map(self._direction, self._words(text))) for text in texts])
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    def embed_query(self, text):
        return self.embed([text])[0]

    def _words(self, text):
        synonyms = dict(self.model.SYNONYMS)
        return {synonyms.get(word, word) for word in re.findall(r"\w+", text.lower())[:200]} or {""}

    def _direction(self, word):
        seed = zlib.crc32(f"{self.identity} {word}".encode())
        return np.random.default_rng(seed).standard_normal(self.model.width)


def password(seed=0):
    """A value that only its context gives away, as in f"DB_PASSWORD={password()}"."""
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=18)) + "7Q"


def note(who, text, **fields):
    """Write a memory as a person or an agent, and return it."""
    return who.remember(Draft(text=text, **fields)).memory


def plant(desk, person, text, **fields):
    """Store a text the way an older guard did: one whose rules found nothing in it."""
    detector = desk.guard.detector
    desk.guard.detector = _Blind()
    try:
        return new_memories.remember(desk, person.actor, Draft(text=text, **fields)).memory
    finally:
        desk.guard.detector = detector


class _Blind:
    def find(self, text, doubts=False):
        return []


def piped_in(who, file, name, options):
    run = who.propose_all if isinstance(who, Agent) else who.import_all
    return run([Piped(file, name)], options)


def eventually(condition):
    """What the condition returns, once that is true."""
    deadline = time.monotonic() + DEADLINE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def found(results):
    return [hit.memory.text for hit in results.hits]


def in_use(person):
    return sorted(found(person.search("", 200)))


def queued(reader):
    """What a front end would list: it syncs the followed files first."""
    reader.sync()
    return [memory.text for memory in reader.at_rows(reader.queue())]


def files_holding(folder, text):
    """The files under a folder that hold a text, in any letter case.

    grep does the reading: closing a store's file in this process would drop its SQLite locks.
    """
    command = ["grep", "-rlaiF", "--", text, str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return sorted(str(Path(line).relative_to(folder)) for line in done.stdout.splitlines())


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    # Or each commit would start one more process, which may outlive the test.
    command = ["git", *identity, "-c", "maintenance.auto=false", "-C", folder, *arguments]
    subprocess.run(command, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Change")


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", f"Start {folder}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


class Cli:
    """Runs the program. A person has a terminal on stdin, and an agent has none."""

    def __init__(self, folder, forked_program):
        self.folder, self._forked_program = folder, forked_program
        self.keyboard, self._terminal = os.openpty()

    def close(self):
        os.close(self.keyboard)
        os.close(self._terminal)

    def run(self, *arguments, person=True, piped=None, cwd=None, expect=0, **variables):
        stdin = {"stdin": self._terminal if person else subprocess.DEVNULL}
        # Python reads these only as it starts.
        needs_start = any(name.startswith(("PYTHON", "LANG", "LC_")) for name in variables)
        done = subprocess.run(
            [*([PROGRAM] if needs_start else self._forked_program), *arguments],
            **(stdin if piped is None else {"input": piped}),
            capture_output=True,
            cwd=cwd or self.folder,
            env=os.environ | variables,
            check=False,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        # A traceback of memdesk's own would pass through that folder. One that it relays would not.
        assert "memdesk/cli" not in done.stderr and "hit a bug" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        return done

    def json(self, command, *arguments, **options):
        at = 1 + (command in ("fact", "project"))
        words = [command, *arguments]
        return json.loads(self.run(*words[:at], "--json", *words[at:], **options).stdout)

    def exported(self, **options):
        lines = map(json.loads, self.run("export", **options).stdout.splitlines())
        return [line for line in lines if line["record"] == "memory"]
