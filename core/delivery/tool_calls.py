"""Finds the repositories that a tool call is aimed at, and the rules that it triggers in each."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from memdesk.core.delivery import checks
from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.desk import Desk
from memdesk.core.git import changed_lines
from memdesk.core.git.projects import recognise
from memdesk.core.git.repository import known_repository, real_path, superprojects, work_tree_of
from memdesk.core.model.triggers import Breach, FileEdit, ToolCall, Triggers
from memdesk.core.store import delivery_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.delivery_rows import Candidate, RuleTriggers
from memdesk.core.store.visibility import View
from memdesk.core.text.command_matching import ProgramCall, calls_in
from memdesk.core.text.globs import applies_to
from memdesk.core.text.limits import valid_text
from memdesk.core.text.shell_writes import texts_written

ReasonsByRow = dict[int, str]
"""The chosen memories, best first. A reason is in memdesk's own words, since it is stored."""

NOWHERE = Path("/")
"""Stands for the top of whatever lies in no repository. Only global rules apply there."""


@dataclass
class Target:
    """What a tool call does in one repository. Paths are from `top`."""

    top: Path
    view: View
    rules: list[RuleTriggers]
    """Those with commands or checks."""
    command: str
    calls: list[ProgramCall] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    edits: dict[str, list[FileEdit]] = field(default_factory=dict)
    is_past: bool = False
    """Its files may have changed since, so an edit is judged by its own old and new text."""

    @cached_property
    def changes(self) -> list[changed_lines.ChangedFile]:
        """The edits of the files that some pattern is held against."""
        return [
            changed_lines.of_edits(path, edits, is_past=self.is_past)
            for path, edits in self.edits.items()
            if any(checks.covers(rule, path) for rule in self.rules)
        ]

    def breaches(self) -> Iterator[tuple[RuleTriggers, Breach]]:
        """Find what its command line and its edits would break."""
        for rule in self.rules:
            if rule.denies and rule.is_vouched_for:
                found = checks.in_files(rule, self.changes) if self.edits else []
                found += checks.in_command(rule, self.command, self.calls) if self.calls else []
                yield from ((rule, it) for it in found)

    def runs_within(self, memory: Candidate) -> bool:
        """Whether its command names or runs in a place where a memory applies."""
        places = (place for call in self.calls for place in (call.folder, *call.files))
        return not memory.paths or holds_any(json.loads(memory.paths), places)


def targets(desk: Desk, db: Connection, call: ToolCall) -> list[Target]:
    """Part a call by the repositories that it is aimed at, each with its approved rules."""
    own = desk.work_tree or real_path(desk.folder or NOWHERE)

    def rules_at(top: Path) -> tuple[View, list[RuleTriggers]]:
        view = desk.view(db) if top == own else _view(db, top)
        return view, delivery_rows.with_checks(db, view)

    return parted(call, own, rules_at)


def parted(
    call: ToolCall, own: Path, rules_at: Callable[[Path], tuple[View, list[RuleTriggers]]]
) -> list[Target]:
    """Part a call by repositories. A command that runs in none stays under the session's `own`."""
    found: dict[Path, Target] = {}
    line = _usable(call.command)

    def holding(path: Path, otherwise: Path = NOWHERE) -> dict[Path, Target]:
        top = work_tree_of(path) or (own if path.is_relative_to(own) else otherwise)
        tops = [top, *superprojects(top)]
        for each in tops:
            if each not in found:
                found[each] = Target(each, *rules_at(each), line)
        return {each: found[each] for each in tops}

    files = [_real(call.folder, name) for name in call.files]
    for program in calls_in(line, call.folder):
        folder = _real(program.folder)
        named = [_real(name) for name in program.files]
        files += filterfalse(os.path.isdir, named)
        aimed_at = holding(folder, own)
        for path in named:
            aimed_at |= holding(path)
        for top, target in aimed_at.items():
            first, *others = (os.path.relpath(each, top) for each in (folder, *named))
            target.calls.append(program._replace(folder=first, files=others))
    for file in dict.fromkeys(files):
        for top, target in holding(file).items():
            target.files.append(os.path.relpath(file, top))
    edits = list(call.edits)
    for written in texts_written(line, call.folder):
        # A file outside every repository is scratch, such as a pull request's body.
        if NOWHERE not in holding(_real(written.path)):
            edits.append(FileEdit(written.path, written.text, "" if written.is_appended else None))
    for edit in edits:
        file = _real(call.folder, edit.path)
        for top, target in holding(file).items():
            target.edits.setdefault(os.path.relpath(file, top), []).append(edit)
    return list(found.values())


def for_files(db: Connection, target: Target, rule_files: ClientRuleFiles) -> ReasonsByRow:
    """Find the rules for a call's files: the locked, a person's own, then the narrowest."""
    listed = delivery_rows.distinct_paths(db) if target.files else []
    matching = (globs for globs in listed if holds_any(json.loads(globs), target.files))
    found = [it for globs in matching for it in delivery_rows.with_paths(db, target.view, globs)]
    loaded = rule_files.already_loaded(db, (each.row for each in found), by_paths=True)
    found.sort(key=lambda each: (*precedence(each), -(each.paths or "").count("/"), each.row))
    return {each.row: "its paths hold the file" for each in found if each.row not in loaded}


def for_commands(target: Target) -> ReasonsByRow:
    """Find the rules that name a call's command, the locked first."""
    found = [it for it in target.rules if checks.is_recalled(it, target.command, target.calls)]
    found.sort(key=lambda rule: not rule.is_locked)
    return {rule.row: "it names the command" for rule in found}


def line_checks(desk: Desk) -> list[tuple[str, str, Triggers]] | None:
    """The approved rules of a desk's project that forbid lines, each with its id and its text.

    None if the store has no check and has never seen the project, as one that CI has just made.
    """
    with desk.database.read() as db:
        view = desk.view(db)
        rules = delivery_rows.with_checks(db, view)
        if not (rules or view.project):
            return None
        by_row = {rule.row: rule for rule in rules if rule.forbids_commits and rule.is_vouched_for}
        return [(it.id, it.text, by_row[it.row]) for it in desk.memories.at_rows(db, list(by_row))]


def precedence(memory: Candidate) -> tuple[bool, bool]:
    return not memory.is_locked, not memory.is_own


def _view(db: Connection, top: Path) -> View:
    """The memories that are seen in another work tree. Outside any, those are the global ones."""
    repository = known_repository(top)
    project = repository and recognise(db, repository)
    return View(project=project.id if project else None)


def _usable(text: str) -> str:
    return valid_text(text).replace("\0", "")


def _real(*parts: str) -> Path:
    return real_path(Path(*map(_usable, parts)))


def holds_any(globs: Sequence[str], paths: Iterable[str]) -> bool:
    return bool(globs) and any(applies_to(globs, path) for path in paths)
