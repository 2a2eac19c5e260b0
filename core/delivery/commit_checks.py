"""Checks a session's work before its commit or its turn's end: its lines, and required commands.

A tool's edit is noted as it happens. What was written through the shell is found by git, as the
files that have changed since the session began.
"""

import math
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from memdesk.core.delivery import checks
from memdesk.core.delivery.tool_calls import NOWHERE, Target
from memdesk.core.errors import InvalidInput
from memdesk.core.git import changed_lines
from memdesk.core.git.changed_lines import ChangedFile
from memdesk.core.model.triggers import Breach, BreachKind
from memdesk.core.store import delivery_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.delivery_rows import Mark, RuleTriggers
from memdesk.core.store.visibility import View
from memdesk.core.text import shell_parser
from memdesk.core.text.command_matching import ProgramCall, commands_in, matching_calls, operands

_CONTINUING = ("git merge --continue", "git rebase --continue", "git cherry-pick --continue")
_GLOB = re.compile(r"[*?{]|^:")
_RUNS_NOTHING = {"--version", "--collect-only", "--co", "--dry-run", "--list"}


def before_a_commit(
    db: Connection, target: Target, session: str
) -> list[tuple[RuleTriggers, Breach]]:
    """Find what a commit would break. Any other command line breaks nothing here."""
    committing = matching_calls("git commit", target.calls)
    found = []
    if committing:
        # A line may run a required command itself, if the commit waits for it to pass.
        before = target.calls[: target.calls.index(committing[0])]
        earlier = list(takewhile(lambda call: not call.may_fail, reversed(before)))
        written = [path for call in before for path in call.files if path in target.edits]
        due = [it for it in _requiring(target) if not checks.runs_any([it.requires or ""], earlier)]
        found = _not_run(db, due, session, target.top, about_to_change=written)
    elif not checks.runs_any(_CONTINUING, target.calls):
        return []
    rules = [rule for rule in target.rules if rule.forbids_commits and rule.is_vouched_for]
    began = _start_of(db, session)

    def is_wanted(path: str) -> bool:
        is_covered = any(checks.covers(rule, path) for rule in rules)
        return is_covered and changed_lines.changed_at(target.top / path) >= began

    with suppress(InvalidInput):  # If git cannot list the changes, it cannot commit them.
        files = _to_be_committed(target, committing, is_wanted) if rules else []
        found += [(rule, breach) for rule in rules for breach in checks.in_files(rule, files)]
    return found


def _to_be_committed(
    target: Target, committing: list[ProgramCall], is_wanted: Callable[[str], bool]
) -> list[ChangedFile]:
    """The changes that a line's commits will hold. What it stages is not in the index yet."""
    updating = [it for it in matching_calls("git add --update", target.calls) if not operands(it)]
    adding = [it for it in matching_calls("git add", target.calls) if it not in updating]
    named = [_paths_in(call, target.top) for call in committing]
    places = [place for call in adding for place in _staged_by(call)]
    places += [path for paths in named for path in paths]
    has_glob = any(_GLOB.search(word) for call in committing for word in operands(call))
    is_all = bool(updating) or has_glob or checks.runs_any(["git commit --all"], committing)

    def is_named(path: str) -> bool:
        return any(map(Path(path).is_relative_to, places))

    # A commit that names its paths leaves the rest of the index alone, unless told to include it.
    each_names_paths = bool(named) and all(named)
    includes = any({"-i", "--include"}.intersection(call.words) for call in committing)
    files: list[ChangedFile] = []
    if is_all or includes or not each_names_paths:
        tracked = changed_lines.in_git(
            target.top,
            staged=not is_all,
            new=False,
            is_wanted=lambda path: not is_named(path) and is_wanted(path),
        )
        files += _after_writes(target, tracked) if is_all else tracked
    if places:
        added = changed_lines.in_git(
            target.top, is_wanted=lambda path: is_named(path) and is_wanted(path)
        )
        files += _after_writes(target, added)
    return files


def _after_writes(target: Target, files: list[ChangedFile]) -> Iterator[ChangedFile]:
    """Leave out the lines that the command line itself overwrites, as when it mends a breach."""
    lost = {it.path: set(it.removed) - {text for _, text in it.added} for it in target.changes}
    for file in files:
        gone = lost.get(file.path, ())
        yield file._replace(added=[(at, text) for at, text in file.added if text not in gone])


def at_turn_end(
    db: Connection, here: list[Target], session: str
) -> list[tuple[RuleTriggers, Breach]]:
    """Find the required commands that a session owes, here and in each project that it edited."""
    if not delivery_rows.work_of(db, session).work:
        return []
    found = [it for each in here for it in _not_run(db, _requiring(each), session, each.top)]
    for project in delivery_rows.marks(db, session, Mark.WORKED_IN):
        rules = delivery_rows.with_checks(db, View(project=project))
        owed = {rule.id for rule, _ in found}
        due = [it for it in rules if it.requires and it.is_vouched_for and it.id not in owed]
        found += _not_run(db, due, session)
    return found


def _not_run(
    db: Connection,
    rules: list[RuleTriggers],
    session: str,
    top: Path | None = None,
    about_to_change: Collection[str] = (),
) -> list[tuple[RuleTriggers, Breach]]:
    """Find the rules whose required command has not passed since the session changed their files.

    Without a work tree's top, only its tools' edits count. A file that is about to change counts
    as newer than any pass.
    """
    times = changed_lines.change_times(top) if rules and top else {}
    times |= dict.fromkeys(about_to_change, math.inf)
    edited, passed = (delivery_rows.marks(db, session, it) for it in (Mark.CHANGED, Mark.PASSED))
    found = []
    for rule in rules:
        last_pass, last_edit = passed.get(rule.id, 0), edited.get(rule.id, 0)
        since = max(last_pass, _start_of(db, session))
        changed = (path for path, time in times.items() if time > since)
        path = next((it for it in changed if checks.is_within(rule, it)), "")
        if path or last_edit > last_pass:
            # A file's date may be another's doing, so only its own edit renews the breach.
            occasion = str(max(last_pass, last_edit))
            found.append((rule, Breach(BreachKind.NOT_RUN, path, occasion=occasion)))
    return found


def passed_by(target: Target, output: str) -> list[RuleTriggers]:
    """The rules whose required command a call has passed."""
    return [rule for rule in _requiring(target) if _has_passed(rule.requires or "", target, output)]


def required_for(target: Target, changed: Collection[str]) -> list[RuleTriggers]:
    """The rules that require a command once these files have changed."""
    return [it for it in _requiring(target) if any(checks.is_within(it, path) for path in changed)]


def _has_passed(required: str, target: Target, output: str) -> bool:
    """Whether a line that exited 0 has really run a command, and that has passed."""
    idle = _RUNS_NOTHING.difference(required.split())
    calls = matching_calls(required, target.calls)
    calls = [it for it in calls if idle.isdisjoint(it.spellings[0].arguments)]
    if not calls:
        return False
    commands = commands_in(target.command)[calls[-1].place :]
    return shell_parser.first_has_passed(commands, output, may_fail=calls[-1].may_fail)


def _paths_in(committing: ProgramCall, top: Path) -> list[str]:
    """The paths that a `git commit` names. Its `files` also hold a message that looks like one."""
    paths = (os.path.relpath(top / committing.folder / word, top) for word in operands(committing))
    return [path for path in paths if path in committing.files]


def _staged_by(adding: ProgramCall) -> list[str]:
    """The places that a `git add` names. With none, a glob or a variable, that is everywhere."""
    is_vague = any("$" in word or _GLOB.search(word) for word in adding.words)
    return ["."] if is_vague or not adding.files else adding.files


def _start_of(db: Connection, session: str) -> float:
    """When a session began. If no hook saw that, every uncommitted change counts as its own."""
    return delivery_rows.marks(db, session, Mark.STARTED).get("", 0)


def _requiring(target: Target) -> list[RuleTriggers]:
    """A file outside every project, such as the agent's own plan, calls for no command."""
    rules = [] if target.top == NOWHERE else target.rules
    return [rule for rule in rules if rule.requires and rule.is_vouched_for]
