"""Holds commands and changed files against what rules deny, and lists the breaches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path, PurePath

from memdesk.core.errors import NotAllowed
from memdesk.core.git import changed_lines
from memdesk.core.git.changed_lines import ChangedFile
from memdesk.core.imports.formats.known_rule_files import is_rule_file
from memdesk.core.model import SHARED_FILE, SHORT_ID
from memdesk.core.model.triggers import Breach, BreachKind, BrokenRule, CheckReport, Triggers
from memdesk.core.text.command_matching import ProgramCall, matching_calls
from memdesk.core.text.globs import applies_to

_GAP = "\0"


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
                yield Breach(BreachKind.STOPPED, text=" ".join(call.words), occasion=call.folder)
            if is_watched and found_in(rule.forbids, [line]):
                yield Breach(BreachKind.COMMAND_LINE, text=line)
    except TimeoutError:
        yield Breach(BreachKind.UNCHECKED)


def is_recalled(rule: Triggers, line: str, calls: Sequence[ProgramCall]) -> bool:
    """Whether a line runs one of a rule's commands. A mere reminder's `unless` can spare it."""
    if not runs_any(rule.commands, calls):
        return False
    with suppress(TimeoutError):
        return rule.denies or not found_in(rule.unless, [line])
    return True


def in_files(rule: Triggers, files: Iterable[ChangedFile]) -> list[Breach]:
    """The added lines that a rule forbids. Of a file that it protects, only the first."""
    files = [file for file in files if covers(rule, file.path)]
    try:
        if rule.forbids == "^":
            # A file that only loses lines is changed too.
            found = (_forbidden(rule, it.path, it.added or [(1, "")])[:1] for it in files)
            return [Breach(BreachKind.PROTECTED, it.path, it.line) for it in chain(*found)]
        new = [it for file in files for it in _forbidden(rule, file.path, file.added)]
        lost = ((file.path, list(enumerate(file.removed))) for file in files if new)
        old = [it for path, lines in lost for it in _forbidden(rule, path, lines)]
    except TimeoutError:
        return [Breach(BreachKind.UNCHECKED)]
    # An old breach that only moves, within its file or else to another, is no new one.
    for key in (attrgetter("path", "text"), attrgetter("text")):
        new, old = _without(new, old, key), _without(old, new, key)
    return new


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
    listed = sorted(dict.fromkeys(broken), key=lambda it: (it.path, it.line))
    return CheckReport(len(rules), len(files), listed)


def covers(rule: Triggers, path: str) -> bool:
    """Whether a rule's pattern is held against a file's lines."""
    # The shared file spells out the patterns themselves, and a rule file names what it forbids.
    if not rule.forbids_lines or path == SHARED_FILE or path.startswith(".git/"):
        return False
    return applies_to(rule.paths, path) if rule.paths else not _is_rule_file(path)


@lru_cache(maxsize=1024)
def _is_rule_file(path: str) -> bool:
    return is_rule_file(PurePath(path))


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


def _forbidden(rule: Triggers, path: str, lines: list[tuple[int, str]]) -> list[Breach]:
    """Find the matches among numbered lines. Their texts are without indentation."""
    from memdesk.core.text import patterns

    pattern = rule.forbids or ""
    if patterns.spans_lines(pattern):
        lines = _with_gaps(lines)
        found = patterns.matching_across(pattern, [text for _, text in lines])
    else:
        found = {at: lines[at][1] for at in found_in(pattern, [text for _, text in lines])}
    excepted = set(found_in(rule.unless, list(found.values())))
    return [
        Breach(BreachKind.LINE, path, lines[at][0], "\n".join(map(str.strip, text.split("\n"))))
        for nth, (at, text) in enumerate(found.items())
        if text != _GAP and nth not in excepted
    ]


def _with_gaps(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Follow each run of neighbouring lines with one that stands for the unchanged ones."""
    numbers = {number for number, _ in lines}
    parted = []
    for number, text in lines:
        parted.append((number, text))
        if number and number + 1 not in numbers:
            parted.append((number, _GAP))
    return parted


def _without(some: list[Breach], others: list[Breach], key: Callable[..., object]) -> list[Breach]:
    """Leave out one of some breaches for each of the others that has the same key."""
    left = Counter(map(key, others))
    kept = []
    for breach in some:
        left[key(breach)] -= 1
        if left[key(breach)] < 0:
            kept.append(breach)
    return kept
