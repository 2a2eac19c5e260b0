"""Provokes real failures again and again, with drift, and counts wrong merges and wrong splits.

A failure is provoked up to four times, changing the folder, line numbers, ids, ports, locale and
format. One with more than one key is a wrong split, and two with a key in common are a wrong merge.
The scenarios are model-labelled, and the rules were revised after each round. A plain run replays
the recorded output.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import combinations
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.figures import Figure
from memdesk.core.display import without_escapes
from memdesk.core.text.error_fingerprints import fingerprint, is_remnant
from memdesk.core.text.shell_parser import command_name

_HERE = Path(__file__).parents[1] / "tests" / "text" / "failures"
ROUNDS = {
    "Compilers, tests and scripts": (_HERE / "scenarios.toml", _HERE / "recorded.json"),
    "Build and package tools": (_HERE / "build_tools.toml", _HERE / "build_tools.json"),
    "More of those": (_HERE / "more_tools.toml", _HERE / "more_tools.json"),
    "A last round": (_HERE / "last_tools.toml", _HERE / "last_tools.json"),
}
"""The scenarios, and what the tools printed for them when they were last recorded."""
_CUTS = {
    "tail -20": slice(-20, None),
    "tail -5": slice(-5, None),
    "tail -1": slice(-1, None),
    "head -20": slice(20),
    "head -5": slice(5),
}
_FOLDERS = ("shop", "work/shop-2", "ci/builds/checkout")


@dataclass(frozen=True)
class Sighting:
    failure: str
    command: str
    output: str


@dataclass(frozen=True)
class Score:
    failures: int
    splits: list[str]
    """Failures that got more than one key."""
    merges: list[tuple[str, str]]
    """Pairs of different failures that share a key."""


def score(sightings: list[Sighting]) -> Score:
    keys: dict[str, set[str]] = defaultdict(set)
    for each in sightings:
        keys[each.failure].add(fingerprint(each.command, without_escapes(each.output)).key)
    return Score(
        len(keys),
        [name for name in keys if len(keys[name]) > 1],
        [(one, other) for one, other in combinations(keys, 2) if keys[one] & keys[other]],
    )


class _Status(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(int(self.path.split("/")[1]))

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def _server() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _Status) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _environment(root: Path) -> dict[str, str]:
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(root),
        "TMPDIR": str(root / "tmp"),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "RUSTUP_AUTO_INSTALL": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "npm_config_update_notifier": "false",
        "npm_config_registry": "http://127.0.0.1:1",
        "npm_config_audit": "false",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "DOCKER_HOST": "tcp://127.0.0.1:1",
        "CHECKPOINT_DISABLE": "1",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "MAVEN_OPTS": f"-XX:TieredStopAtLevel=1 -Duser.home={root}",
        "GRADLE_USER_HOME": str(root.parent / "gradle"),
        "GRADLE_OPTS": "-XX:TieredStopAtLevel=1 -Dorg.gradle.daemon.idletimeout=30000",
        "GIT_CEILING_DIRECTORIES": str(root),
        **{f"GIT_{who}_NAME": "dev" for who in ("AUTHOR", "COMMITTER")},
        "EMAIL": "dev@example.com",
    }


def _neutral(text: str, root: Path) -> str:
    places = {
        root / "tmp": "/tmp",
        root: "/home/dev",
        root.parent: "/home/dev",
        Path(sys.prefix): "/home/dev/.venv",
        Path(sys.base_prefix): "/usr",
        Path.home() / ".rustup": "/home/dev/.rustup",
    }
    for place, neutral in places.items():
        text = text.replace(str(place), neutral)
    text = re.sub(r"(?<=://)[a-z][a-z\d.-]*[a-z]", "example.org", text)
    return re.sub(r"pytest-of-\w+", "pytest-of-dev", text)


def _provoke(name: str, scenario: dict[str, Any], turn: int, shared: str) -> Sighting:
    """The second turn changes the locale, and with it gcc's quotes. The third runs under make."""
    chance = random.Random(f"{name} {turn}")
    with tempfile.TemporaryDirectory(dir=shared) as temporary, _server() as url:
        root = Path(temporary).resolve()
        folder = root / _FOLDERS[turn]
        folder.mkdir(parents=True)
        (root / "tmp").mkdir()
        drift = {
            "PAD": "\n" * (turn * 53),
            "ID": str(uuid.UUID(int=chance.getrandbits(128))),
            "N": str(chance.randrange(10 ** (turn + 1), 10 ** (turn + 2))),
            "URL": url,
        }
        environment = _environment(root) | {"LC_ALL": "C.UTF-8" if turn == 1 else "C"}

        def filled(text: str) -> str:
            return re.sub(r"@(PAD|ID|N|URL)@", lambda found: drift[found[1]], text)

        def shell(line: str) -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                ["bash", "-c", line],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )

        for path, text in scenario.get("files", {}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(filled(text) + "\n")
        shell(filled(scenario.get("before", "")))
        command = filled(scenario["run"])
        if turn == 2 and "paste" in scenario and shutil.which("make"):
            (root / "outer.mk").write_text(f"all:\n\t{command.replace('$', '$$')}\n")
            command = f"make -w -f {root / 'outer.mk'}"
        done = shell(command)
        if done.returncode == 0:
            raise SystemExit(f"{name} did not fail:\n{done.stdout}")
        return Sighting(name, _neutral(command, root), _neutral(done.stdout, root))


def provoke(scenarios: dict[str, Any], shared: str) -> Iterator[Sighting]:
    for name, scenario in scenarios.items():
        program = scenario["run"].split()[0]
        if not shutil.which(program, path=_environment(Path())["PATH"]):
            print(f"Skipped {name}: {program} is not installed.", file=sys.stderr)
            continue
        commands = [scenario["run"]] * scenario.get("turns", 3) + scenario.get("also", [])
        sightings = [
            _provoke(name, scenario | {"run": command}, turn % len(_FOLDERS), shared)
            for turn, command in enumerate(commands)
        ]
        yield from sightings
        if "paste" in scenario:
            lines = sightings[0].output.splitlines()
            pasted = [line for line in lines if re.search(scenario["paste"], line)]
            if not pasted:
                raise SystemExit(f"{name} failed in another way:\n{sightings[0].output}")
            yield Sighting(name, "", "\n".join(pasted))


def shortcut_tasks(path: Path) -> list[Sighting]:
    content = json.loads(path.read_text(encoding="utf-8"))
    tasks = content["tasks"] if isinstance(content, dict) else content
    return [
        Sighting(str(task.get("id", number)), "", task[field])
        for number, task in enumerate(tasks)
        for field in ("stored_error", "error_text")
    ]


def figures(title: str, sightings: list[Sighting]) -> Iterator[Figure]:
    result = score(sightings)
    pairs = result.failures * (result.failures - 1) // 2
    yield Figure(f"{title}: wrong splits of {result.failures} failures", len(result.splits))
    yield Figure(f"{title}: wrong merges of {pairs:,} pairs", len(result.merges))
    for wrong in (*result.splits, *map("=".join, result.merges)):
        print(f"Wrong: {wrong}", file=sys.stderr)


def piped_figures(sightings: list[Sighting]) -> Iterator[Figure]:
    """Each failure's last run is cut, and tried against the first run of each with that command."""
    ran = [replace(each, output=without_escapes(each.output)) for each in sightings if each.command]
    first = {each.failure: each for each in reversed(ran)}
    alike = [
        each
        for each in ran
        if command_name(each.command) == command_name(first[each.failure].command)
    ]
    last = {each.failure: each for each in alike}
    for name, kept in _CUTS.items():
        right = wrong = 0
        for again in last.values():
            seen = "\n".join(again.output.splitlines()[kept])
            key = fingerprint("-", seen).key
            for known in first.values():
                if command_name(known.command) == command_name(again.command) and (
                    key == fingerprint(known.command, known.output).key
                    or is_remnant(seen, known.output)
                ):
                    right += known.failure == again.failure
                    wrong += known.failure != again.failure
                    if known.failure != again.failure:
                        print(f"Wrong: {again.failure} | {name} = {known.failure}", file=sys.stderr)
        yield Figure(f"Through {name}: recognised, of {len(last)} failures", right)
        yield Figure(f"Through {name}: taken for another", wrong)


def recorded(file: Path) -> list[Sighting]:
    return [Sighting(**row) for row in json.loads(file.read_text(encoding="utf-8"))]


def run(bench: Bench) -> Iterator[Figure]:
    for title, (_, file) in ROUNDS.items():
        yield from figures(title, recorded(file))
    yield from piped_figures([each for _, file in ROUNDS.values() for each in recorded(file)])
    tasks = bench.data_file("memorywhale/shortcut_tasks.json")
    yield from figures("Shortcut tasks", shortcut_tasks(tasks))


def record(scenarios: Path, file: Path, prefix: str) -> None:
    """A scenario whose tool is not installed keeps the output that it has."""
    every = tomllib.loads(scenarios.read_text(encoding="utf-8"))
    chosen = {name: each for name, each in every.items() if name.startswith(prefix)}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as shared:
        fresh = list(provoke(chosen, shared))
    stale = {each.failure for each in fresh}
    kept = [each for each in recorded(file) if each.failure not in stale] if file.exists() else []
    ordered = [each for name in every for each in (*kept, *fresh) if each.failure == name]
    rows = ",\n".join(json.dumps(asdict(each), ensure_ascii=False) for each in ordered)
    file.write_text(f"[\n{rows}\n]\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the tools again, and renew their outputs.")
    parser.add_argument("prefix", nargs="?", default="", help="only scenarios that start with it")
    prefix = parser.parse_args().prefix
    for scenarios, file in ROUNDS.values():
        record(scenarios, file, prefix)


if __name__ == "__main__":
    main()
