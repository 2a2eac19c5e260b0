"""Whether the needed rule reaches an agent unasked, and whether quiet moments stay quiet.

Each case is a new session's first event, answered as a running server answers it. No rule has
triggers. A quiet case is silent if its reply holds only memories marked acceptable. The gates were
chosen with all these in view.
"""

import gzip
import json
import re
import subprocess
import tomllib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

from benchmarks.bench import Bench
from benchmarks.figures import Figure, timed
from memdesk.agents.hooks import answers
from memdesk.core.clients import CLAUDE_CODE, HookEvent, Moment
from memdesk.core.desk import Desk
from memdesk.core.model import Draft
from memdesk.core.model.triggers import FileEdit
from memdesk.core.person import Person

_TARGETS = {
    "rules-dev: prompts that get their rule": 50,
    "rules-dev: quiet prompts that get nothing": 65,
    "rules-dev: commands that get their rule": 50,
    "rules-dev: quiet commands that get nothing": 76,
}
_CONTENT = "The line that an edit replaces"
Json = dict[str, Any]


class Answer(NamedTuple):
    rules: set[str]
    """The labels of the rules that a hook's reply holds."""
    is_denial: bool


class Project:
    """Sends a client's events to a store of labelled rules."""

    def __init__(self, desk: Desk, labels: dict[str, str]) -> None:
        self._desk, self._labels = desk, labels
        self.start_session()

    def start_session(self) -> None:
        self._session = uuid.uuid4().hex

    def prompt(self, text: str) -> Answer:
        return self._send(Moment.PROMPT, prompt=text)

    def before(self, step: Json) -> Answer:
        """Announce a step: a command, or the reading, editing or writing of a file."""
        if "command" in step:
            return self._send(Moment.BEFORE_TOOL, command=step["command"])
        path = f"{self._desk.folder}/{step['path']}"
        edit = FileEdit(path, step.get("new", ""), _CONTENT if step["tool"] == "Edit" else None)
        edits = () if step["tool"] == "Read" else (edit,)
        return self._send(Moment.BEFORE_TOOL, paths=(path,), edits=edits)

    def _send(self, moment: Moment, **fields: Any) -> Answer:
        folder = str(self._desk.folder)
        event = HookEvent(CLAUDE_CODE, moment, session=self._session, folder=folder, **fields)
        reply = answers.reply_to(event, self._desk)
        ids = re.findall(r"(?m)^- \[([0-9a-f]{8}) ", f"{reply.context}\n{reply.denial}")
        return Answer({self._labels[each] for each in ids}, bool(reply.denial))


def run(bench: Bench) -> Iterator[Figure]:
    for has_model in (True, False):
        results: dict[str, list[bool]] = defaultdict(list)
        milliseconds: list[float] = []
        for corpus in read_set(bench, "rules-dev.json.gz"):
            with project_with(bench, corpus["memories"], has_model=has_model) as project:
                for origin, case in _cases(corpus):
                    moment = "command" if case["kind"].endswith("command") else "prompt"
                    if moment == "command" and not has_model:
                        continue
                    given = _first_reply(project, moment, case["text"])
                    if case["kind"] == moment:
                        what = f"{origin}: {moment}s that get their rule"
                        results[what].append(bool(given & set(case["relevant"])))
                    else:
                        what = f"{origin}: quiet {moment}s that get nothing"
                        results[what].append(given <= set(case.get("acceptable", ())))
                    if case["kind"] == "prompt":
                        again = partial(_first_reply, project, moment, f"{case['text']}.")
                        milliseconds.append(timed(again))
        for what, values in sorted(results.items(), reverse=True):
            name = f"{what} ({len(values)})" + ("" if has_model else ", by keyword")
            yield Figure(
                name, 100 * mean(values), "%", least=_TARGETS.get(what) if has_model else None
            )
        if has_model:
            yield Figure("A prompt, with the model loaded", median(milliseconds), "ms", most=100)


def read_set(bench: Bench, name: str) -> list[Json]:
    return list(json.loads(gzip.decompress(bench.data_file(name).read_bytes())))


@contextmanager
def project_with(
    bench: Bench, rules: list[Json], files: Iterable[str] = (), *, has_model: bool = True
) -> Iterator[Project]:
    """A new repository with these files committed, and these rules approved."""
    top = bench.folder()
    for name in files:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{_CONTENT}\n")
    git = ["git", "-C", str(top), "-c", "user.name=dev", "-c", "user.email=dev@test"]
    for arguments in ("init", "add .", "commit --allow-empty --message Start"):
        subprocess.run(git + arguments.split(), capture_output=True, check=True)
    store = bench.folder() / "memory.db"
    with bench.desk(store, top) as desk:
        person = Person(desk)
        labels = {}
        for rule in rules:
            triggers = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in rule.get("triggers", {}).items()
            }
            draft = Draft(text=rule["text"]).with_triggers(triggers)
            labels[person.remember(draft).memory.short_id] = rule["id"]
        person.upkeep.prepare_search()
    settings = bench.settings(store).but(**{} if has_model else {"model": "none"})
    with Desk(settings, top) as desk:
        yield Project(desk, labels)


def _cases(corpus: Json) -> Iterator[tuple[str, Json]]:
    own = tomllib.loads(Path(__file__).with_name("delivery_cases.toml").read_text())
    yield from (("rules-dev", case) for case in corpus["cases"])
    for kind, name in (("quiet", "quiet_prompts"), ("quiet-command", "quiet_commands")):
        yield from (("Model-labelled", {"kind": kind, "text": text}) for text in own[name])
    for text, relevant in own["commands"][corpus["name"]].items():
        yield "Model-labelled", {"kind": "command", "text": text, "relevant": relevant}


def _first_reply(project: Project, moment: str, text: str) -> set[str]:
    project.start_session()
    if moment == "command":
        return project.before({"command": text}).rules
    return project.prompt(text).rules
