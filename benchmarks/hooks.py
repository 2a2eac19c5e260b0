"""Hooks, from launch to exit, in a store with rules for paths and commands among its notes.

They are timed as in a session, with the client's server running and warm, and then with none. The
store is found through the settings file. A command's processor time is that of both of its hooks,
the server, and any program that they start. Last, the served hooks are timed again with 500 more
rules that have triggers of every kind, none of which fires.
"""

import itertools
import json
import resource
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from statistics import median

import psutil

from benchmarks.bench import Bench
from benchmarks.figures import Figure, timed
from benchmarks.programs import Install, Server
from memdesk.core.delivery.session import REAL_WORK

_RUNS = 11
_RULES = (
    ("Install with `pnpm`, never with npm", "--stops", "npm install"),
    ("Keep the old syntax", "--path", "legacy/**"),
    ("Extract a tar archive into an empty directory first",),
)
_TRIGGERED = 500
_PROMPT = "how do I extract a tar archive into another directory"
_TRACEBACK = (
    'Exit code 1\nTraceback (most recent call last):\n  File "app/pool.py", line 3, in <module>\n'
    "    import psycopg\nModuleNotFoundError: No module named 'psycopg'"
)


def _tool(event: str, tool: str = "Bash", **arguments: str) -> dict[str, object]:
    return {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}


_BEFORE = _tool("PreToolUse", command="make docs")
_AFTER = _tool("PostToolUse", command="make docs") | {"tool_response": {"stdout": "12 pages"}}
_SILENT: dict[str, dict[str, object]] = {
    "before `git status`": _tool("PreToolUse", command="git status"),
    "before a test run": _tool("PreToolUse", command="python -m pytest tests/test_pool.py"),
    "before a file": _tool("PreToolUse", "Read", file_path="app/pool.py"),
    "before an edit": _tool(
        "PreToolUse", "Write", file_path="app/pool.py", content="size = limit + 1\n" * 40
    ),
    "before a commit": _tool("PreToolUse", command="git commit --all --quiet"),
    "after a passing command": _AFTER,
    '"yes, go on"': {"hook_event_name": "UserPromptSubmit", "prompt": "yes, go on"},
    "a turn's end": {"hook_event_name": "Stop", "session_id": "idle"},
}
_SPEAKING: dict[str, dict[str, object]] = {
    "a stop": _tool("PreToolUse", command="npm install"),
    "a path's rule": _tool("PreToolUse", "Edit", file_path="legacy/a.py"),
    "a prompt": {"hook_event_name": "UserPromptSubmit", "prompt": _PROMPT},
    "a briefing": {"hook_event_name": "SessionStart"},
    "a known failure": _tool("PostToolUseFailure", command="make test") | {"error": _TRACEBACK},
}
_TARGETS = {"a prompt": 4, "a briefing": 5, "a known failure": 5}
_OTHER_TARGETS, _TARGET_FOR_A_COMMAND, _TARGET_WITH_NO_SERVER = 3, 8, 16
_sessions = map(str, itertools.count())


def run(bench: Bench) -> Iterator[Figure]:
    for size in bench.sizes:
        yield from _figures(bench.install_in_project(bench.store(size)), size)


def _figures(install: Install, size: int) -> Iterator[Figure]:
    for rule in _RULES:
        assert install.as_person("remember", *rule)[0] == 0
    _hook(install, _SPEAKING["a known failure"], "first")
    assert install.as_person("remember", "Install the extras first", "--fixes", "last")[0] == 0
    for _ in range(REAL_WORK):  # A session is asked for a handoff once, and is silent after that.
        _hook(install, _AFTER, "one")
    variables = dict(install.variables)
    store = variables.pop("MEMDESK_STORE")
    (folder := install.home / ".config/memdesk").mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(f"store = {json.dumps(store)}\n")
    install = replace(install, variables=variables)

    yield from _served(install, f"at {size:,}")
    alone, baseline = _medians(install, _SILENT | _SPEAKING)
    for name, took in alone.items():
        target = _TARGET_WITH_NO_SERVER if name in _SILENT else None
        yield Figure(f"With no server, {name}, at {size:,}", took, "ms", baseline, target)
    _add_triggered_rules(install)
    yield from _served(install, f"at {size:,} with {_TRIGGERED} triggered rules")
    assert not list(install.home.rglob("last-hook-failure.txt"))
    failure = json.loads(install.output("failures", "--json"))["failures"][0]
    assert failure["count"] == 1 + 3 * (_RUNS + 1)


def _served(install: Install, store: str) -> Iterator[Figure]:
    with Server(install) as server:
        server.recalled(_PROMPT)
        served, baseline = _medians(install, _SILENT | _SPEAKING)
        for name, took in served.items():
            what = f"{'Silent' if name in _SILENT else 'Replying'}, {name}, {store}"
            yield Figure(what, took, "ms", baseline, _TARGETS.get(name, _OTHER_TARGETS))
        yield _cost_of_a_command(install, psutil.Process(server.process.pid), store)


def _add_triggered_rules(install: Install) -> None:
    """Add rules whose triggers all differ, so that no work on one serves for another."""
    rules = []
    for n in range(_TRIGGERED):
        paths = [f"services/part{n}/**/*.py", f"!services/part{n}/vendor/**"]
        kinds = (
            {"paths": paths},
            {"commands": [f"make part{n}", f"git push mirror{n}"]},
            {"stops": [f"deploy part{n} --force"]},
            {"forbids": rf"\bold_call{n}\(", "unless": "# allowed"},
            {"paths": paths, "requires": f"make check{n}"},
        )
        rules.append({"text": f"Part {n} has a convention of its own"} | kinds[n % len(kinds)])
    file = install.home / "rules.jsonl"
    file.write_text("".join(f"{json.dumps(rule)}\n" for rule in rules))
    assert install.as_person("import", str(file), "--approve")[0] == 0
    # Whatever denies waits for review even so.
    while waiting := json.loads(install.as_person("review", "--json")[1])["items"]:
        assert install.as_person("approve", *(each["id"] for each in waiting))[0] == 0
    assert install.as_person("reindex")[0] == 0
    assert "denied" in install.as_person("context", "--command", "deploy part497 --force")[1]


def _medians(
    install: Install, events: Mapping[str, dict[str, object]]
) -> tuple[dict[str, float], tuple[str, float]]:
    """Each event's milliseconds, and the baseline's. The first round only warms up."""
    samples: dict[str, list[float]] = {name: [] for name in events}
    bare = []
    for is_warm in map(bool, range(_RUNS + 1)):
        for name, event in events.items():
            printed: list[str] = []
            session = next(_sessions) if name in _SPEAKING else "one"
            samples[name].append(timed(lambda: printed.append(_hook(install, event, session))))  # noqa: B023
            # A hook exits 0 whatever happens, so its work is checked.
            assert bool(printed[0]) == (name in _SPEAKING) or not is_warm, (name, printed)
        bare.append(timed(_python(install).output))
    medians = {name: median(each[1:]) for name, each in samples.items()}
    return medians, ("`python -c pass`", median(bare[1:]))


def _cost_of_a_command(install: Install, server: psutil.Process, store: str) -> Figure:
    def used() -> float:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (ended.ru_utime + ended.ru_stime + sum(server.cpu_times()[:4]))

    start = used()
    for _, event in itertools.product(range(_RUNS), (_BEFORE, _AFTER)):
        _hook(install, event, "one")
    between = used()
    for _ in range(_RUNS):
        _python(install).output()
    baseline = ("`python -c pass`", (used() - between) / _RUNS)
    what = f"Processor time for one command, {store}"
    return Figure(what, (between - start) / _RUNS, "ms", baseline, _TARGET_FOR_A_COMMAND)


def _hook(install: Install, event: dict[str, object], session: str) -> str:
    fields = {"session_id": session, "cwd": str(install.home)} | event
    return install.output("hook", piped=json.dumps(fields).encode())


def _python(install: Install) -> Install:
    return replace(install, command=[sys.executable, "-c", "pass"])
