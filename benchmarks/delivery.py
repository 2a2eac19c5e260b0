"""Whether the needed rule reaches an agent unasked, and whether quiet moments stay quiet.

Each case is a new session's first event, answered as a running server answers it. A rule counts
among the first five of a prompt's reply, or the first three of a command's. A quiet case is silent
if its reply holds only memories marked acceptable. The gates were chosen with all these in view.
"""

import gzip
import json
import re
import tomllib
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.bench import Bench
from benchmarks.figures import Figure, timed
from memdesk.agents.hooks import answers
from memdesk.core.clients import CLAUDE_CODE, HookEvent, Moment
from memdesk.core.desk import Desk
from memdesk.core.model import Draft
from memdesk.core.person import Person

_TARGETS = {
    "rules-dev: prompts that get their rule": 62,
    "rules-dev: quiet prompts that get nothing": 65,
    "rules-dev: commands that get their rule": 50,
    "rules-dev: quiet commands that get nothing": 76,
}
_Json = dict[str, Any]


def run(bench: Bench) -> Iterator[Figure]:
    corpora = json.loads(gzip.decompress(bench.data_file("rules-dev.json.gz").read_bytes()))
    for has_model in (True, False):
        results: dict[str, list[bool]] = defaultdict(list)
        milliseconds: list[float] = []
        for corpus in corpora:
            with _filled(bench, corpus, has_model) as (desk, labels):
                for origin, case in _cases(corpus):
                    moment = "command" if case["kind"].endswith("command") else "prompt"
                    if moment == "command" and not has_model:
                        continue
                    named: list[str] = []
                    took = timed(lambda: named.extend(_named(desk, moment, case["text"])))  # noqa: B023
                    given = {labels[each] for each in named[: 5 if moment == "prompt" else 3]}
                    if case["kind"] == moment:
                        what = f"{origin}: {moment}s that get their rule"
                        results[what].append(bool(given & set(case["relevant"])))
                    else:
                        what = f"{origin}: quiet {moment}s that get nothing"
                        results[what].append(given <= set(case.get("acceptable", ())))
                    milliseconds += [took] * (case["kind"] == "prompt")
        for what, values in sorted(results.items(), reverse=True):
            name = f"{what} ({len(values)})" + ("" if has_model else ", by keyword")
            yield Figure(
                name, 100 * mean(values), "%", least=_TARGETS.get(what) if has_model else None
            )
        if has_model:
            yield Figure("A prompt, with the model loaded", median(milliseconds), "ms", most=100)


@contextmanager
def _filled(bench: Bench, corpus: _Json, has_model: bool) -> Iterator[tuple[Desk, dict[str, str]]]:
    """A desk that holds the project's rules, and each rule's label by its short id."""
    store = bench.folder() / "memory.db"
    with bench.desk(store) as desk:
        person = Person(desk)
        labels = {
            person.remember(Draft(text=each["text"])).memory.short_id: each["id"]
            for each in corpus["memories"]
        }
        person.upkeep.prepare_search()
    settings = bench.settings(store).but(**{} if has_model else {"model": "none"})
    with Desk(settings, store.parent) as desk:
        yield desk, labels


def _cases(corpus: _Json) -> Iterator[tuple[str, _Json]]:
    own = tomllib.loads(Path(__file__).with_name("delivery_cases.toml").read_text())
    yield from (("rules-dev", case) for case in corpus["cases"])
    for kind, name in (("quiet", "quiet_prompts"), ("quiet-command", "quiet_commands")):
        yield from (("Model-labelled", {"kind": kind, "text": text}) for text in own[name])
    for text, relevant in own["commands"][corpus["name"]].items():
        yield "Model-labelled", {"kind": "command", "text": text, "relevant": relevant}


def _named(desk: Desk, moment: str, text: str) -> list[str]:
    event = HookEvent(CLAUDE_CODE, Moment.PROMPT, session=uuid.uuid4().hex, folder=str(desk.folder))
    if moment == "command":
        event = event._replace(moment=Moment.BEFORE_TOOL, command=text)
    reply = answers.reply_to(event._replace(prompt=text), desk)
    return re.findall(r"(?m)^- \[([0-9a-f]{8}) ", reply.context)
