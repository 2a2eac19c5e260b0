"""Checks a session's work before its commit or its turn's end: its lines, and required commands.

A tool's edit is noted as it happens. What was written through the shell is found by git, as the
files that have changed since the session began.
"""

import sqlite3
from contextlib import suppress

from memdesk.core.delivery import checks
from memdesk.core.delivery.tool_calls import Target
from memdesk.core.errors import InvalidInput
from memdesk.core.git import changed_lines
from memdesk.core.model.triggers import Breach, BreachKind
from memdesk.core.store import delivery_rows
from memdesk.core.store.delivery_rows import Mark, RuleTriggers
from memdesk.core.text import shell_commands


def before_a_commit(
    db: sqlite3.Connection, target: Target, session: str
) -> list[tuple[RuleTriggers, Breach]]:
    """Find what a commit would break. Any other command line breaks nothing here."""
    if not checks.runs_any(["git commit"], target.calls):
        return []
    found = not_run(db, target, session, is_committing=True)
    rules = [rule for rule in target.rules if rule.forbids_commits and rule.is_vouched_for]
    began = _start_of(db, session)

    def is_wanted(path: str) -> bool:
        is_covered = any(checks.covers(rule, path) for rule in rules)
        return is_covered and changed_lines.changed_at(target.top / path) >= began

    # The index cannot say what will be committed, since the same line may add to it first.
    is_adding = checks.runs_any(["git add"], target.calls)
    with suppress(InvalidInput):  # If git cannot list the changes, it cannot commit them.
        files = (
            changed_lines.in_git(target.top, new=is_adding, is_wanted=is_wanted) if rules else []
        )
        found += [(rule, breach) for rule in rules for breach in checks.in_files(rule, files)]
    return found


def not_run(
    db: sqlite3.Connection, target: Target, session: str, *, is_committing: bool = False
) -> list[tuple[RuleTriggers, Breach]]:
    """Find the rules whose required command has not passed since the session changed their files.

    A command line that runs that command itself is left to do so.
    """
    rules = [
        it for it in _requiring(target) if not checks.runs_any([it.requires or ""], target.calls)
    ]
    if not rules or not (is_committing or delivery_rows.work_of(db, session).work):
        return []
    times: dict[str, float] = {}
    with suppress(InvalidInput):
        for path in changed_lines.changed_paths(target.top, changed_lines.base_commit(target.top)):
            times[path] = changed_lines.changed_at(target.top / path)
    edited, passed = (delivery_rows.marks(db, session, it) for it in (Mark.CHANGED, Mark.PASSED))
    found = []
    for rule in rules:
        last_pass = passed.get(rule.id, 0)
        since = max(last_pass, _start_of(db, session))
        changed = (path for path, time in times.items() if time > since)
        if edited.get(rule.id, 0) > last_pass or any(checks.is_within(rule, it) for it in changed):
            found.append((rule, Breach(BreachKind.NOT_RUN, last_pass=last_pass)))
    return found


def affected_by(target: Target, output: str) -> list[RuleTriggers]:
    """The rules whose required command a call has passed, or else whose files it has changed."""
    rules = _requiring(target)
    if target.command:
        ran = [rule for rule in rules if checks.runs_any([rule.requires or ""], target.calls)]
        return ran if ran and shell_commands.has_passed(target.command, output) else []
    return [rule for rule in rules if any(checks.is_within(rule, path) for path in target.files)]


def _start_of(db: sqlite3.Connection, session: str) -> float:
    """When a session began. If no hook saw that, every uncommitted change counts as its own."""
    return delivery_rows.marks(db, session, Mark.STARTED).get("", 0)


def _requiring(target: Target) -> list[RuleTriggers]:
    return [rule for rule in target.rules if rule.requires and rule.is_vouched_for]
