"""Looking up captured runs, and the failures that they are grouped into by fingerprint."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from memdesk.config.capture_gate import Capture
from memdesk.core import model
from memdesk.core.desk import Desk
from memdesk.core.display import without_escapes
from memdesk.core.errors import NotFound, StoreError
from memdesk.core.failures import capture, compaction
from memdesk.core.failures.compaction import UNCLEAR, CompactedRun
from memdesk.core.failures.lessons import (
    LONGEST_EPISODE,
    episode_ended_by,
    is_retry,
    is_worth_a_lesson,
    remedies,
)
from memdesk.core.failures.output import mask_output
from memdesk.core.model import PENDING, Actor, Memory
from memdesk.core.model.activity import (
    SAME_ERROR,
    Action,
    CompactionLimits,
    Failure,
    ObservedRun,
    OutputBuffer,
    Remedy,
    Run,
)
from memdesk.core.store import run_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text import shell_parser

HIDDEN_ERROR = "the same error, though the rest of the command line hid its exit code"

_SECONDS_TO_REGROUP = 2.0
_LONGEST_ERROR = 80 * 1024
_ALIKE = 75
_MOST_QUOTING = 2


class RunHistory:
    """The captured runs and failures that one person or agent can see."""

    def __init__(self, desk: Desk, actor: Actor, all_projects: bool = False) -> None:
        self._desk, self._actor, self._all_projects = desk, actor, all_projects

    def capture(self, observed: ObservedRun, level: Capture) -> Run | None:
        """Store a command. `level` is the capture gate's answer, got before the store is opened."""
        return capture.capture_run(self._desk, self._actor, observed, level)

    def failure_ids(
        self, words: Sequence[str] = (), *, by_count: bool = True, dismissed: bool = False
    ) -> list[str]:
        """The fingerprints of the failures that have all the words."""
        self._catch_up()
        with self._read() as (db, view):
            return run_rows.failure_ids(db, view, words, by_count=by_count, dismissed=dismissed)

    def failures(self, ids: Sequence[str], why: str = "") -> list[Failure]:
        """The failures with these fingerprints. One with no run in view is left out."""
        found = []
        with self._read() as (db, view):
            pending = replace(view, statuses=PENDING, all_scratch=True)
            for failure in ids:
                for latest in run_rows.of_failure(db, view, failure, limit=1):
                    count, is_dismissed = run_rows.count_failure(db, view, failure)
                    lessons = self._lessons(db, view, failure)
                    waiting = len(run_rows.lessons_for(db, pending, failure))
                    found.append(
                        Failure(failure, count, latest, lessons, waiting, why, is_dismissed)
                    )
        return found

    def like(self, command: str, error: str) -> list[Failure]:
        """The failure with this error if it is known, or else those that are worded like it."""
        from rapidfuzz import fuzz, process, utils

        from memdesk.core.text.error_fingerprints import fingerprint

        self._catch_up()
        with self._read() as (db, view):
            clean, _ = mask_output(
                db, self._desk.guard, OutputBuffer.of(error), {"command": command[:4096]}
            )
        seen = fingerprint(clean["command"], clean["output"])
        for same in self.failures([seen.key], SAME_ERROR):
            quoting = () if same.lessons else self.quoting_text(clean["output"])
            return [replace(same, quoting=quoting)]
        with self._read() as (db, view):
            headlines = run_rows.headlines(db, view)
        near = process.extract(
            seen.headline or clean["output"][-300:],
            headlines,
            scorer=fuzz.token_set_ratio,
            processor=utils.default_process,
            score_cutoff=_ALIKE,
            limit=3,
        )
        found = []
        for _, score, key in near:
            found += self.failures([key], f"not the same error, but {score:.0f}% alike in wording")
        return found

    def recurrence(self, run: Run) -> Failure | None:
        """The failure of a run that was just captured, if there is anything to say about it."""
        if run.failure is None:
            return None
        why = SAME_ERROR if run.output.strip() else "the same command"
        if run.has_hidden_failure:
            why = HIDDEN_ERROR
        with self._read() as (db, view):
            # With no earlier run here, a global lesson may have been written in another project.
            known = Failure(run.failure, 1, run, self._lessons(db, view, run.failure), 0, why)
            earlier = [
                it for it in run_rows.of_failure(db, view, run.failure, 2) if it.id != run.id
            ]
        if earlier:
            for stored in self.failures([run.failure], why):
                known = replace(stored, latest=earlier[0])
            if self.whole(run.id) is None:  # It waits in the spool.
                known = replace(known, count=known.count + 1)
        if known.lessons:
            return known
        quoting = self.quoting(known) if run.has_hidden_failure else self.quoting_text(run.output)
        if not earlier:
            known = replace(known, why="an error that a memory quotes")
        is_news = quoting or (earlier and not known.is_dismissed)
        return replace(known, quoting=quoting) if is_news else None

    def quoting(self, failure: Failure) -> tuple[Memory, ...]:
        """The approved memories that quote a failure's error."""
        whole = [run for run in self.runs_of(failure, 5) if not run.has_hidden_failure]
        return self.quoting_text(whole[0].output) if whole else ()

    def quoting_text(self, output: str) -> tuple[Memory, ...]:
        """The approved memories that quote the error in an output. No index or model is opened."""
        from memdesk.core.text import error_fingerprints
        from memdesk.core.text.error_fingerprints import fingerprint

        error = fingerprint("-", without_escapes(output[-_LONGEST_ERROR:])).message
        clues = list(error_fingerprints.clues(error))
        if len(clues) < 2:
            return ()
        with self._read() as (db, view):
            texts = run_rows.texts_with_clues(db, replace(view, all_scratch=False), clues)
            rows = [row for row, text in texts if error_fingerprints.quotes(text, error)]
            approved = [it for it in self._desk.memories.at_rows(db, rows) if it.is_vouched_for]
            return tuple(approved[:_MOST_QUOTING])

    def remedies(self, failure: Failure) -> list[Remedy]:
        """The commands after which a failure has repeatedly gone away."""
        with self._read() as (db, view):
            history = run_rows.following(db, view, failure.id, LONGEST_EPISODE)
            return remedies(failure.id, history, partial(_has_passed, db))

    def runs_of(self, failure: Failure, limit: int) -> list[Run]:
        with self._read() as (db, view):
            return run_rows.of_failure(db, view, failure.id, limit, with_output=True)

    def runs(self, words: Sequence[str], limit: int) -> list[Run]:
        self._catch_up()
        with self._read() as (db, view):
            return run_rows.with_words(db, view, words, limit)

    def named(self, id_or_prefix: str) -> list[Run]:
        """The run with an id, a failure's runs, or with "last" the latest failed run."""
        self._catch_up()
        with self._read() as (db, view):
            if id_or_prefix.lower() == "last":
                if found := run_rows.last_failed(db, view):
                    return found
                raise NotFound(
                    "No failure is recorded here yet. Capture one with: memdesk run -- COMMAND"
                )
            prefix = model.id_prefix(id_or_prefix, "failure or a run")
            found = run_rows.with_prefix(db, view, prefix)
        if not found:
            raise NotFound(f"No run or failure has the id {id_or_prefix}. See: memdesk failures")
        if len({run.id if run.id.startswith(prefix) else run.failure for run in found}) > 1:
            raise NotFound(f"Several runs or failures start with {prefix}. Give more of the id.")
        return found

    def whole(self, run_id: str) -> Run | None:
        """A run with its output, from any project."""
        with self._desk.database.read() as db:
            return run_rows.find(db, run_id)

    def lesson_to_ask_for(self, passed: Run) -> Failure | None:
        """The failure that this run has mended, if it is owed a lesson. Once in a session."""
        with self._read() as (db, view):
            if not _has_passed(db, passed):
                return None
            # A piped retry that showed neither a pass nor a known failure ends nothing.
            telling = (
                run
                for run in run_rows.leading_up_to(db, view, passed, LONGEST_EPISODE)
                if run.exit_code != 0
                or run.failure
                or not is_retry(run, passed)
                or _has_passed(db, run)
            )
            episode = episode_ended_by(passed, telling)
        if episode is None:
            return None
        for mended in self.failures([episode.failure]):
            is_settled = mended.lessons or mended.waiting or mended.is_dismissed
            if is_settled or not is_worth_a_lesson(episode, mended.count) or self.quoting(mended):
                return None
            with suppress(StoreError), self._desk.change(self._actor, wait=False) as change:
                if run_rows.request_lesson(change.db, self._actor.session, mended.latest):
                    change.log(Action.LESSON_ASKED, other=mended.latest.id)
                    return mended
        return None

    def compactable(self, limits: CompactionLimits) -> list[CompactedRun]:
        return compaction.compact(self._desk, limits, applied_by=None)

    def _catch_up(self) -> None:
        capture.catch_up(self._desk)
        capture.regroup(self._desk, self._actor, _SECONDS_TO_REGROUP)

    def _lessons(self, db: Connection, view: View, failure: str) -> tuple[Memory, ...]:
        # A person can see any session's scratch, but it is nobody else's lesson.
        rows = run_rows.lessons_for(db, replace(view, all_scratch=False), failure)
        return tuple(self._desk.memories.at_rows(db, rows))

    @contextmanager
    def _read(self) -> Iterator[tuple[Connection, View]]:
        with self._desk.database.read() as db:
            yield db, replace(self._desk.view_of(db, self._actor), all_projects=self._all_projects)


def _has_passed(db: Connection, run: Run) -> bool:
    """Whether a run passed. Where a pipe hid its exit code, its output must show that."""
    if run.exit_code != 0 or run.failure or run.compacted_by == UNCLEAR:
        return False
    if not run.output and shell_parser.piped_command(run.command):
        run = run_rows.find(db, run.id) or run
    return shell_parser.has_passed(run.command, run.output)
