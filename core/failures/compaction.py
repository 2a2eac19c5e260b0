"""Compacting the output of stored runs, and rescanning or purging them."""

import signal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum

from memdesk.core.desk import Change, Desk
from memdesk.core.display import Progress
from memdesk.core.model import Actor, Origin
from memdesk.core.model.activity import Action, CompactionLimits, Run
from memdesk.core.secrets import report
from memdesk.core.secrets.guard import Screening
from memdesk.core.store import run_rows, scrubbing
from memdesk.core.store.database import Connection
from memdesk.core.text import shell_parser

# Being stopped by the person, or by a reader that has seen enough, is not failing.
_STOPPED = (signal.SIGINT, signal.SIGPIPE, signal.SIGTSTP, signal.SIGHUP)
NO_FAILURE = (0, *(128 + each for each in _STOPPED))
UNCLEAR = "output dropped, which did not show a pass"

_BATCH = 50


class CompactionRule(StrEnum):
    """Why a run's output is shortened or dropped."""

    AGENTS_SUCCESS = "an agent's successful output"
    OLD_SUCCESS = "old successful output"
    LARGE_SUCCESS = "large successful output"
    STALE_TRANSCRIPT = "stale transcript"
    DISTILLED = "transcript distilled into a lesson"


def rule_for(
    run: Run,
    age: timedelta,
    limits: CompactionLimits,
    *,
    has_lesson: bool,
    keeps_agents_output: bool,
) -> CompactionRule | None:
    """The rule that shrinks a run's output, or None to leave it. No failure is ever shrunk."""
    if run.origin is Origin.TRANSCRIPT:
        if run.compacted_by or len(run.output) <= limits.kept:
            return None
        if has_lesson and age >= limits.distilled_after:
            return CompactionRule.DISTILLED
        return CompactionRule.STALE_TRANSCRIPT if age >= limits.stale_after else None
    if run.failure or run.exit_code not in NO_FAILURE or not run.output:
        return None
    if run.origin is Origin.HOOK and not keeps_agents_output:
        return CompactionRule.AGENTS_SUCCESS
    if age >= limits.old_after:
        return CompactionRule.OLD_SUCCESS
    is_large = len(run.output) > max(limits.large_output, limits.kept)
    return CompactionRule.LARGE_SUCCESS if is_large else None


def shrunk(run: Run, rule: CompactionRule, limits: CompactionLimits) -> Run:
    """The run with its output shortened or dropped by a rule."""
    if rule in (CompactionRule.AGENTS_SUCCESS, CompactionRule.OLD_SUCCESS):
        return without_output(replace(run, compacted_by=rule))
    marker = f"\n[… compacted: {rule} …]\n"
    half = max(0, limits.kept - len(marker)) // 2
    output = run.output[:half] + marker + run.output[len(run.output) - half :]
    return replace(run, output=output, compacted_by=rule)


def without_output(run: Run) -> Run:
    """Drop a run's output, and note if it was all that told `make | tail` from a pass."""
    if run.output and not shell_parser.has_passed(run.command, run.output):
        return replace(run, output="", compacted_by=UNCLEAR)
    return replace(run, output="")


@dataclass(frozen=True)
class CompactedRun:
    """A run whose output is shortened, with its length before and after."""

    id: str
    command: str
    rule: CompactionRule
    before: int
    after: int


def compact(desk: Desk, limits: CompactionLimits, applied_by: Actor | None) -> list[CompactedRun]:
    """Shorten or drop the outputs that a rule picks. With nobody to apply it, only list them."""
    now, done = desk.clock(), []
    keeps_all = desk.settings.capture == "full"
    with desk.database.read() as db:
        taught = run_rows.with_approved_lessons(db)
    for batch in _batches(desk):
        changed = []
        for run in batch:
            rule = rule_for(
                run,
                now - run.at,
                limits,
                has_lesson=run.id in taught,
                keeps_agents_output=keeps_all,
            )
            if rule:
                after = shrunk(run, rule, limits)
                changed.append((run, after))
                done.append(
                    CompactedRun(run.id, run.command, rule, len(run.output), len(after.output))
                )
        if applied_by and changed:
            _store_shrunk(desk, applied_by, changed)
    if applied_by:
        scrubbing.finish_scrub(desk.database)
    return done


def _store_shrunk(desk: Desk, actor: Actor, changed: list[tuple[Run, Run]]) -> None:
    with desk.change(actor) as change:
        for before, after in changed:
            if run_rows.compact(change.db, before, after):
                change.log(Action.COMPACTED, other=after.id, detail=str(after.compacted_by))
        scrubbing.schedule_scrub(change.db)


def rescan_runs(desk: Desk, actor: Actor, progress: Progress) -> None:
    """Mask the secrets that today's rules find in stored runs. Nobody is asked, as in capturing."""
    with desk.database.read() as db:
        total, done = run_rows.count(db), 0
    for batch in _batches(desk):
        for run in batch:
            with desk.database.read() as db:
                screening = screen_run(desk, db, run)
            if screening.kinds:
                with desk.change(actor) as change:
                    _store_masked(change, run, screening)
        done += len(batch)
        progress("Scanning captured output", min(done, total), total)
    scrubbing.finish_scrub(desk.database)


def screen_run(desk: Desk, db: Connection, run: Run) -> Screening:
    """Look for secrets in each of a run's texts."""
    fields = {name: getattr(run, name) for name in ("folder", "command", "output", "headline")}
    return desk.guard.screen(db, fields, doubts=True)


def _store_masked(change: Change, run: Run, screening: Screening) -> None:
    db, clean = change.db, screening.masked
    if run_rows.mask(db, run.id, clean):
        change.log(Action.SECRET_MASKED, other=run.id)
        program = shell_parser.command_name(clean["command"])
        report.record_captured(change, run.id, program, run.project, screening.finds)
        scrubbing.schedule_scrub(db)


def purge_runs(change: Change, run_ids: Iterable[str]) -> int:
    """Delete runs for good, and return how many of them were in the store."""
    purged = [each for each in run_ids if run_rows.purge(change.db, each)]
    for run_id in purged:
        change.log(Action.EVIDENCE_PURGED, other=run_id)
    if purged:
        scrubbing.schedule_scrub(change.db)
    return len(purged)


def _batches(desk: Desk) -> Iterator[list[Run]]:
    """Every run with its output, a few for each short transaction."""
    with desk.database.read() as db:
        numbers = run_rows.numbers(db)
    for start in range(0, len(numbers), _BATCH):
        some = numbers[start : start + _BATCH]
        with desk.database.read() as db:
            batch = run_rows.between(db, some[0], some[-1])
        yield batch
