"""MCP servers, the command line and the app on one new store, killed at random and checked."""

import json
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from benchmarks.programs import DEADLINE, App, Died, Install, Server

_LEAST_COMMAND_ROUNDS = 3


class Fate(Enum):
    """What was acknowledged about the note that holds a word."""

    UNKNOWN = auto()
    """A change is under way, or its process was killed: either outcome is right."""
    PROPOSED = auto()
    ACTIVE = auto()
    EDITED_AWAY = auto()
    PURGED = auto()


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    write_seconds: list[float] = field(default_factory=list)
    recall_seconds: list[float] = field(default_factory=list)


def note_about(rng: random.Random) -> tuple[str, str]:
    """A word that no other note holds and that no stemmer shortens, and a note with it."""
    word = "".join(rng.choices("bcfhjkmpqvwxz", k=12))
    return word, f"crowd note about {word}"


class Crowd:
    def __init__(self, install: Install, servers: int, rounds: int, kills: int, seed: int) -> None:
        """Each server writes and recalls `rounds` times, and is killed in `kills` of those."""
        self._install = install
        self._servers, self._rounds, self._kills, self._seed = servers, rounds, kills, seed
        self._fates: dict[str, Fate] = {}
        self._latest_by_command: list[str] = []
        self._report = Report()
        self._mutex = threading.Lock()
        self._servers_done = threading.Event()

    def run(self) -> Report:
        with ThreadPoolExecutor(self._servers + 2) as pool:
            people = [pool.submit(self._commands), pool.submit(self._app)]
            try:
                list(pool.map(self._server, range(self._servers)))
            finally:
                self._servers_done.set()
            # An app that is just starting needs a proposal to show, even if it kept up until now.
            with Server(self._install) as server:
                self._round(server, random.Random(self._seed))
            for person in people:
                person.result()
        self._audit()
        return self._report

    def _server(self, number: int) -> None:
        rng = random.Random(f"{self._seed} server {number}")
        fatal = set(rng.sample(range(self._rounds), self._kills))
        server = Server(self._install)
        try:
            for turn in range(self._rounds):
                if turn not in fatal:
                    self._round(server, rng)
                    continue
                threading.Timer(rng.uniform(0, 0.1), server.process.kill).start()
                with suppress(Died):
                    doomed = random.Random(rng.random())
                    while True:
                        self._round(server, doomed)
                server.kill()
                self._count("servers killed")
                server = Server(self._install)
        finally:
            server.kill()

    def _round(self, server: Server, rng: random.Random) -> None:
        word, text = note_about(rng)
        self._settle(word, Fate.UNKNOWN)
        started = time.perf_counter()
        reply = server.call("remember", text=text)
        self._report.write_seconds.append(time.perf_counter() - started)
        if "error" in reply:
            self._fault(f"refused: {reply['error']}")
        else:
            self._settle(word, Fate.PROPOSED)
            self._count("writes acknowledged")
        with self._mutex:
            recent = self._latest_by_command[-4:] if rng.random() < 0.5 else []
            asked = rng.choice(recent or list(self._fates)[-20:])
        started = time.perf_counter()
        self._check(server, asked)
        self._report.recall_seconds.append(time.perf_counter() - started)

    def _check(self, server: Server, word: str) -> None:
        fate = self._fates[word]
        reply = server.call("recall", query=word)
        if "error" in reply:
            self._fault(f"refused: {reply['error']}")
        elif fate is not Fate.UNKNOWN and fate is self._fates[word]:
            hits = sum(word in hit["text"] for hit in reply["hits"])
            self._count("recalls checked")
            if hits > (fate in (Fate.PROPOSED, Fate.ACTIVE)) or self._has_stranger(reply, hits):
                self._fault(f"ghost: {word} is {fate.name}, and gave {reply}")
            is_queued = fate is Fate.PROPOSED and reply["pending_matches"]
            if fate in (Fate.PROPOSED, Fate.ACTIVE) and not hits and not is_queued:
                self._fault(f"unseen: {word} is {fate.name}, and gave {reply}")

    def _has_stranger(self, reply: dict[str, Any], hits: int) -> bool:
        # With a model, a note that lacks the word may rightly be found by its meaning.
        return self._install.variables.get("MEMDESK_MODEL") == "none" and len(reply["hits"]) > hits

    def _commands(self) -> None:
        """A person who writes a note, edits it, and purges every other one."""
        rng = random.Random(f"{self._seed} commands")
        turn = 0
        while (turn := turn + 1) <= _LEAST_COMMAND_ROUNDS or not self._servers_done.is_set():
            # Every third round, each command is killed unless it is quick enough.
            limits = [DEADLINE if turn % 3 else rng.uniform(0.2, 2) for _ in range(3)]
            (first, text), (second, edited) = note_about(rng), note_about(rng)
            if saved := self._command(limits[0], {first: Fate.ACTIVE}, "remember", text):
                moved = {first: Fate.EDITED_AWAY, second: Fate.ACTIVE}
                if self._command(limits[1], moved, "edit", saved["id"], edited) and turn % 2:
                    erased = dict.fromkeys(moved, Fate.PURGED)
                    self._command(limits[2], erased, "purge", saved["id"], "--yes")

    def _command(self, limit: float, fates: dict[str, Fate], *arguments: str) -> Any:
        for word in fates:
            self._settle(word, Fate.UNKNOWN)
        code, out, err = self._install.as_person(*arguments, "--json", kill_after=limit)
        if code == -signal.SIGKILL and limit != DEADLINE:
            self._count("commands killed")
            return None
        if code:
            self._fault(f"refused: {arguments[0]} ended with {code}: {err}")
            return None
        for word, fate in fates.items():
            self._settle(word, fate)
        self._latest_by_command += fates
        self._count("purges" if arguments[0] == "purge" else "writes acknowledged")
        return json.loads(out)

    def _app(self) -> None:
        """A person who approves what the servers propose, until the app is killed under them."""
        rng = random.Random(f"{self._seed} app")
        while not self._servers_done.is_set() or not self._report.counts["apps killed"]:
            with App(self._install) as app:
                if not app.shows("crowd note"):
                    self._fault("unseen: the app showed no proposal")
                    return
                app.type(b"a")
                if not app.shows("Approved"):
                    self._fault("refused: the app approved nothing")
                    return
                for _ in range(rng.randrange(5, 60)):
                    if self._servers_done.wait(rng.uniform(0.1, 0.4)):
                        break
                    app.type(b"a")
                if app.process.poll() is not None:
                    self._fault(f"crashed: the app ended with {app.process.returncode}")
            self._count("apps killed")

    def _audit(self) -> None:
        """Hold the store, its log, its index and its files to everything that was acknowledged."""
        lines = map(json.loads, self._install.as_person("export")[1].splitlines())
        stored = [line for line in lines if line["record"] == "memory"]
        copies = Counter(memory["text"].split()[-1] for memory in stored)
        log = json.loads(self._install.as_person("log", "--limit", "0", "--json")[1])["events"]
        logged = {(event["memory"], event["action"]) for event in log}
        for memory in stored:
            due = ["proposed", "approved"][: 1 + (memory["status"] == "active")]
            if (memory["id"], "remembered") not in logged and any(
                (memory["id"], action) not in logged for action in due
            ):
                self._fault(f"unlogged: {memory}")
        self._report.counts["approvals"] = sum(action == "approved" for _, action in logged)
        self._report.counts["memories at the end"] = len(stored)

        store = Path(self._install.variables["MEMDESK_STORE"])
        on_disk = b"".join(file.read_bytes() for file in store.parent.rglob("*") if file.is_file())
        with Server(self._install) as server:
            for word, fate in self._fates.items():
                is_kept = fate in (Fate.PROPOSED, Fate.ACTIVE)
                if fate is not Fate.UNKNOWN and copies[word] != is_kept:
                    self._fault(f"lost: {word} is {fate.name}, and stored {copies[word]} times")
                if fate is Fate.PURGED and word.encode() in on_disk:
                    self._fault(f"remains: {word} was purged")
                self._check(server, word)
        code, out, _ = self._install.as_person("doctor")
        if code:
            self._fault(f"unsound: {out}")

    def _settle(self, word: str, fate: Fate) -> None:
        with self._mutex:
            self._fates[word] = fate

    def _count(self, name: str) -> None:
        with self._mutex:
            self._report.counts[name] += 1

    def _fault(self, what: str) -> None:
        self._report.faults.append(what)
