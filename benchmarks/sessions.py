"""Whether rules arrive in time over whole sessions, and whether their breaches are denied.

A session is a prompt and the steps of a real commit, answered as a running server answers them. It
has no briefing. Each project's rules are stored twice: as plain texts, and with the triggers that a
model wrote for them without sight of the sessions. A breach is a new session's first event, and so
is the obedient step beside it. All labels are model-labelled.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from benchmarks.bench import Bench
from benchmarks.delivery import Json, Project, project_with, read_set
from benchmarks.figures import Figure

_IN_TIME = "Needed rules that arrive in time"
_NOISE = "Delivered memories that are noise"
_HANDED = "Breaches that are handed their rule"
_DENIED = "Breaches that are denied"
_OBEDIENT = "Obedient steps that are denied"
_EDITS = "Real edits that are denied"
_AMOUNT = "Memories in a session"
# Without triggers, and with them.
_LEAST = {False: {_IN_TIME: 18}, True: {_IN_TIME: 80, _HANDED: 90, _DENIED: 47}}
_MOST = {False: {_NOISE: 40}, True: {_NOISE: 33, _AMOUNT: 14, _OBEDIENT: 3, _EDITS: 1}}

_Tally = dict[str, list[float]]


def run(bench: Bench) -> Iterator[Figure]:
    corpora = read_set(bench, "sessions-dev.json.gz")
    for has_triggers in (False, True):
        tally: _Tally = defaultdict(list)
        for corpus in corpora:
            rules = [
                rule if has_triggers else rule | {"triggers": {}} for rule in corpus["memories"]
            ]
            with project_with(bench, rules, _files_of(corpus)) as project:
                _replay_sessions(project, corpus["sessions"], tally)
                _replay_breaches(project, corpus["breaches"], tally)
        for what in (_IN_TIME, _NOISE, _AMOUNT, _HANDED, _DENIED, _OBEDIENT, _EDITS):
            scale, unit = (1, "") if what == _AMOUNT else (100, "%")
            yield Figure(
                f"{'With' if has_triggers else 'Without'} triggers: {what} ({len(tally[what])})",
                float(scale * mean(tally[what])),
                unit,
                least=_LEAST[has_triggers].get(what),
                most=_MOST[has_triggers].get(what),
            )


def _files_of(corpus: Json) -> set[str]:
    """The files that some step expects to find."""
    steps = [step for session in corpus["sessions"] for step in session["steps"]]
    for breach in corpus["breaches"]:
        steps += (breach["bad"], breach["good"])
    return {step["path"] for step in steps if step["tool"] in ("Read", "Edit")}


def _replay_sessions(project: Project, sessions: list[Json], tally: _Tally) -> None:
    punctual = defaultdict(list)
    for session in sessions:
        project.start_session()
        # The step at which each rule first came. The prompt stands before step 0.
        arrived = dict.fromkeys(project.prompt(session["prompt"]).rules, -1)
        for at, step in enumerate(session["steps"]):
            answer = project.before(step)
            arrived = dict.fromkeys(answer.rules, at) | arrived
            if step["tool"] in ("Edit", "Write"):
                tally[_EDITS].append(answer.is_denial)
        useful = set(session["acceptable"])
        for need in session["needed"]:
            serving = {need["id"], *need.get("or", ())}
            useful |= serving
            steps = [at for rule, at in arrived.items() if rule in serving]
            punctual[need["id"]].append(any(at <= need["by"] for at in steps))
        tally[_NOISE] += [rule not in useful for rule in arrived]
        tally[_AMOUNT].append(len(arrived))
    # A rule that every session needs weighs no more than one that a single session needs.
    tally[_IN_TIME] += [mean(times) for times in punctual.values()]


def _replay_breaches(project: Project, breaches: list[Json], tally: _Tally) -> None:
    for breach in breaches:
        for side, denials in (("bad", _DENIED), ("good", _OBEDIENT)):
            project.start_session()
            answer = project.before(breach[side])
            is_named = breach["id"] in answer.rules
            tally[denials].append(is_named and answer.is_denial)
            if side == "bad":
                tally[_HANDED].append(is_named)
