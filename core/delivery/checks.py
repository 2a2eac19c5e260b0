"""Holds commands and changed files against what rules deny, and lists the breaches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from memdesk.core.errors import NotAllowed
from memdesk.core.git import changed_lines
from memdesk.core.git.changed_lines import ChangedFile, without_old
from memdesk.core.model import SHARED_FILE, SHORT_ID
from memdesk.core.model.triggers import Breach, BreachKind, BrokenRule, CheckReport, Triggers
from memdesk.core.text.command_matching import ProgramCall, matching_calls
from memdesk.core.text.globs import applies_to


def in_command(rule: Triggers, line: str, calls: Sequence[ProgramCall]) -> Iterator[Breach]:
    """The breaches of a rule's stops, and of its pattern among its commands.

    The calls' folders and files are given from the repository's top.
    """
    stopped = [
        call
        for stop in rule.stops
        for call in matching_calls(stop, calls, as_stop=True)
        if any(is_within(rule, place) for place in (call.folder, *call.files))
    ]
    is_watched = rule.forbids and runs_any(rule.commands, calls)
    try:
        if (stopped or is_watched) and not found_in(rule.unless, [line]):
            for call in stopped:
                yield Breach(BreachKind.STOPPED, text=" ".join(call.words))
            if is_watched and found_in(rule.forbids, [line]):
                yield Breach(BreachKind.COMMAND_LINE, text=line)
    except TimeoutError:
        yield Breach(BreachKind.UNCHECKED)


def in_files(rule: Triggers, files: Iterable[ChangedFile]) -> Iterator[Breach]:
    """The added lines that a rule forbids. Of a file that it protects, only the first."""
    try:
        for file in files:
            if covers(rule, file.path):
                yield from _in_file(rule, file)
    except TimeoutError:
        yield Breach(BreachKind.UNCHECKED)


def of_work_tree(
    top: Path, rules: Sequence[tuple[str, str, Triggers]], since: str | None, staged: bool
) -> CheckReport:
    """Hold git's changes against rules, each given with its id and its text."""
    files = changed_lines.in_git(
        top, since, staged=staged, is_wanted=lambda path: any(covers(it[2], path) for it in rules)
    )
    broken = []
    for rule_id, text, rule in rules:
        for breach in in_files(rule, files):
            if breach.kind is BreachKind.UNCHECKED:
                raise NotAllowed(
                    f"The pattern of {rule_id[:SHORT_ID]} is too slow for these changes, so they "
                    "are not checked. Simplify it, or narrow the rule's paths."
                )
            broken.append(BrokenRule(rule_id, text, breach.path, breach.line))
    return CheckReport(len(rules), len(files), sorted(broken, key=lambda it: (it.path, it.line)))


def covers(rule: Triggers, path: str) -> bool:
    """Whether a rule's pattern is held against a file's lines."""
    # The shared file spells out the patterns themselves.
    return rule.forbids_lines and is_within(rule, path) and path != SHARED_FILE


def is_within(rule: Triggers, path: str) -> bool:
    """Whether a rule's paths hold a path. A rule with none applies everywhere."""
    return not rule.paths or applies_to(rule.paths, path)


def runs_any(starts: Iterable[str], calls: Sequence[ProgramCall]) -> bool:
    return any(matching_calls(start, calls) for start in starts)


def found_in(pattern: str | None, texts: Sequence[str]) -> list[int]:
    """The places of the texts that match a pattern, if there is one."""
    if not pattern:
        return []
    from memdesk.core.text import patterns  # Most calls meet no pattern.

    return patterns.matching(pattern, texts)


def _in_file(rule: Triggers, file: ChangedFile) -> list[Breach]:
    from memdesk.core.text import patterns

    if patterns.matches_every_line(rule.forbids or ""):
        lines = _forbidden(rule, file.added)[:1] if file.added else [(1, "")]
        return [Breach(BreachKind.PROTECTED, file.path, number) for number, _ in lines]
    added, removed = file.added, list(enumerate(file.removed))
    if patterns.spans_lines(rule.forbids or ""):
        added, removed = _as_runs(added), _as_runs(removed)
    lines = _forbidden(rule, added)
    if lines:  # An old breach that is only moved or indented is no new one.
        lines = without_old(lines, (line for _, line in _forbidden(rule, removed)))
    return [Breach(BreachKind.LINE, file.path, number, line) for number, line in lines]


def _forbidden(rule: Triggers, lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    matching = [lines[at] for at in found_in(rule.forbids, [line for _, line in lines])]
    excepted = set(found_in(rule.unless, [line for _, line in matching]))
    return [each for at, each in enumerate(matching) if at not in excepted]


def _as_runs(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Join neighbouring lines, under the number of the first."""
    runs = groupby(enumerate(lines), lambda it: it[1][0] and it[1][0] - it[0])
    together = ([line for _, line in run] for _, run in runs)
    return [(run[0][0], "\n".join(text for _, text in run)) for run in together]
