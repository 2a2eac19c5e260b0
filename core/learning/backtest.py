"""Tries proposed triggers on the project's past sessions and its present files. It stores nothing.

The matching is the hooks' own. The sessions are read once for all proposals, newest first and as a
stream, so only the counts and a few samples are held in memory.
"""

import heapq
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from memdesk.core.clients.transcripts import Transcript
from memdesk.core.delivery import checks, commit_checks, tool_calls
from memdesk.core.delivery.tool_calls import Target
from memdesk.core.desk import Desk
from memdesk.core.display import BACKTESTING, Progress, count
from memdesk.core.git import changed_lines
from memdesk.core.git.repository import real_path
from memdesk.core.learning import sessions
from memdesk.core.model import Memory
from memdesk.core.model.review import Backtest
from memdesk.core.model.triggers import Breach, BreachKind
from memdesk.core.store.delivery_rows import RuleTriggers
from memdesk.core.store.visibility import View
from memdesk.core.text.limits import valid_text

MOST_SESSIONS = 200
SECONDS = 3.0
"""Of the processor's time, for the sessions and again for the files."""
_SAMPLES = 3
_LONGEST_SAMPLE = 20_000
"""Far more than is shown, so that the guard sees a secret whole."""
_MANY_LINES = 10
_SHARE_OF_FILES = 0.05


def run(
    desk: Desk, proposals: Sequence[Memory], progress: Progress, *, with_samples: bool
) -> dict[int, Backtest]:
    """Backtest, by row, those proposals that have exact triggers and apply in this project."""
    with desk.database.read() as db:
        view = desk.view(db)
    rules = [
        RuleTriggers(row=it.row, id=it.id, is_locked=False, is_vouched_for=True, **it.triggers)
        for it in proposals
        if it.triggers.keys() - {"when"} and it.project_id in (None, view.project)
    ]
    if not rules:
        return {}
    trial = _Trial(desk, view, rules, progress)
    trial.on_sessions()
    if desk.work_tree:
        trial.on_files(desk.work_tree)
    with desk.database.read() as db:
        for result in trial.results.values():
            shown = result.samples if with_samples else []
            result.samples = [desk.guard.mask(db, sample) for sample in shown]
    return trial.results


class _Trial:
    def __init__(
        self, desk: Desk, view: View, rules: list[RuleTriggers], progress: Progress
    ) -> None:
        self._desk, self._view, self._rules, self._progress = desk, view, rules, progress
        self._is_here = sessions.in_project(desk)
        self._calls_seen: set[int] = set()
        self._parted = partial(tool_calls.parted, rules_at=lambda _: (view, rules))
        self._parted_once = lru_cache(maxsize=4096)(self._parted)
        self.results = {rule.row: Backtest() for rule in rules}

    def on_sessions(self) -> None:
        found = (transcript for _, transcript in sessions.of_project(self._desk))
        newest = heapq.nlargest(MOST_SESSIONS, found, key=lambda it: it.modified)
        has_time = self._timer()
        for transcript in newest:
            if not has_time():
                return
            recalled = self._replay(transcript, has_time)
            for row, result in self.results.items():
                result.sessions += 1
                result.recalled += row in recalled

    def on_files(self, top: Path) -> None:
        """Warn of paths that match no file, and of a pattern that much of the code matches."""
        has_time = self._timer()
        # In no order, so that the files which there is time for are a fair sample.
        paths = sorted(changed_lines.all_paths(top), key=lambda it: zlib.crc32(it.encode()))
        for rule in self._rules:
            if rule.paths and has_time() and not tool_calls.holds_any(rule.paths, paths):
                self.results[rule.row].warnings.append("Its paths match no file here.")
        matches: dict[RuleTriggers, list[int]] = defaultdict(list)  # A count for each file read.
        for path in paths:
            if not has_time():
                break
            rules = [rule for rule in self._rules if checks.covers(rule, path)]
            whole = [changed_lines.as_new(top, path)] if rules else []
            for rule in rules:
                found = self._checked(rule, checks.in_files(rule, whole))
                matches[rule].append(sum(breach.kind is BreachKind.LINE for breach in found))
        for rule, counts in matches.items():
            lines, files = sum(counts), len(counts) - counts.count(0)
            if lines >= _MANY_LINES and files >= _SHARE_OF_FILES * len(counts):
                self.results[rule.row].warnings.append(
                    f"Its pattern matches much of today's code: {lines:,} lines, "
                    f"in {files:,} of {count(len(counts), 'file')} read."
                )

    def _replay(self, transcript: Transcript, has_time: Callable[[], bool]) -> set[int]:
        """Count one session's denials, and return the rows of the rules that it would recall."""
        recalled: set[int] = set()
        # Their files have changed since their required command ran.
        owing: set[RuleTriggers] = set()
        for target in self._targets(transcript, has_time):
            recalled.update(tool_calls.for_commands(target))
            for rule in self._rules:
                if rule.row not in recalled and tool_calls.holds_any(rule.paths, target.files):
                    recalled.add(rule.row)
            breaches: dict[RuleTriggers, list[Breach]] = defaultdict(list)
            for rule, breach in target.breaches():
                breaches[rule].append(breach)
            owing.update(commit_checks.required_for(target, target.edits))
            owing.difference_update(commit_checks.passed_by(target, ""))
            if checks.runs_any(["git commit"], target.calls):
                breaches |= {it: [Breach(BreachKind.NOT_RUN, text=target.command)] for it in owing}
                owing.clear()
            for rule, found in breaches.items():
                if self._checked(rule, found):
                    self._count_denial(self.results[rule.row], found[0])
        return recalled

    def _targets(self, transcript: Transcript, has_time: Callable[[], bool]) -> Iterator[Target]:
        """What each of a session's calls did in this project."""
        # It stands for the top where no work tree is found, as when that has been removed.
        own = real_path(Path(transcript.folder))
        for turn in transcript.calls():
            if not has_time():
                return
            key = hash((turn.at, turn.call))
            # A fork repeats its parent's records.
            if turn.call is None or (turn.at and key in self._calls_seen):
                continue
            self._calls_seen.add(key)
            call = turn.call._replace(folder=turn.call.folder or transcript.folder)
            # An edit is seldom repeated, and may be large.
            parted = self._parted if call.edits else self._parted_once
            for target in parted(call, own):
                if target.top == own or self._is_here(str(target.top)):
                    target.is_past = True
                    yield target

    def _checked(self, rule: RuleTriggers, found: list[Breach]) -> list[Breach]:
        """The breaches, unless the pattern was too slow. Such a rule is not tried again."""
        if Breach(BreachKind.UNCHECKED) not in found:
            return found
        self._rules.remove(rule)
        self.results[rule.row].warnings.append("Its pattern is too slow, and would be skipped.")
        return []

    @staticmethod
    def _count_denial(result: Backtest, breach: Breach) -> None:
        result.denied += 1
        sample = ": ".join(filter(None, (breach.path, breach.text.strip())))
        sample = valid_text(sample[:_LONGEST_SAMPLE])
        if len(result.samples) < _SAMPLES and sample not in result.samples:
            result.samples.append(sample)

    def _timer(self) -> Callable[[], bool]:
        """Start a stage, and return the test of whether it may go on."""
        end = time.thread_time() + SECONDS

        def has_time() -> bool:
            self._progress(BACKTESTING, 0, 0)
            return time.thread_time() < end

        return has_time
