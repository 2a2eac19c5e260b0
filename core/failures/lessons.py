"""Lessons from failures: writing one, tying it to a run, when to ask for one, and what helped."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from memdesk.core.desk import Change, Desk
from memdesk.core.errors import NotAllowed, NotFound
from memdesk.core.memories import new_memories, write_path
from memdesk.core.model import Actor, Draft, Memory, MemoryType, Status, Written
from memdesk.core.model.activity import Action, Remedy, Run
from memdesk.core.store import memory_rows, run_rows
from memdesk.core.store.visibility import View
from memdesk.core.text import shell_parser
from memdesk.core.text.shell_parser import unpiped

LONGEST_EPISODE = timedelta(hours=12)

_MANY_TRIES = 3
_MANY_STEPS = 4
_LONG = timedelta(minutes=10)


def tie(change: Change, memory: Memory, run_id: str) -> None:
    """Tie a new memory to a stored run and to its failure."""
    run_rows.link_lesson(change.db, memory.id, [run_id])


def set_tie(change: Change, memory: Memory, run: Run, *, is_tied: bool) -> bool:
    """Make a stored memory a lesson for the run's failure, or no longer. False if it was so."""
    memory = memory_rows.get(change.db, memory.id)
    stored = run_rows.find(change.db, run.id)
    if not (stored and stored.failure):
        raise NotFound(f"{run.short_id} is not a failure. See: memdesk failures")
    if is_tied == (stored.failure in run_rows.lesson_evidence(change.db, memory.id)):
        return False
    if is_tied and memory.project and memory.project != stored.project:
        raise NotAllowed(
            f"{memory.short_id} belongs to {memory.project.name}, so it would never be shown for "
            "this failure. Make it global first."
        )
    write_path.apply(change, Action.LINKED if is_tied else Action.UNLINKED, memory, other=run.id)
    if is_tied:
        tie(change, memory, run.id)
    else:
        run_rows.unlink_lesson(change.db, memory.id, stored.failure)
    return True


def set_dismissed(change: Change, run: Run, *, is_dismissed: bool, everywhere: bool) -> bool:
    """Stop listing a failure and asking for its lesson, or undo that. False if it was so."""
    if run.failure is None:
        raise NotFound(f"{run.short_id} is not a failure. See: memdesk failures")
    view = View(project=run.project.id if run.project else None, all_projects=everywhere)
    if has_changed := run_rows.dismiss(change.db, view, run.failure, is_dismissed):
        action = Action.FAILURE_DISMISSED if is_dismissed else Action.FAILURE_RESTORED
        change.log(action, other=run.id)
    return has_changed


def write(
    desk: Desk, actor: Actor, draft: Draft, run: Run, harmless: Sequence[int] = ()
) -> Written:
    """Write a lesson and tie it to a run. Unless it is global, it goes to the run's project."""
    draft = replace(draft, type=MemoryType.LESSON) if draft.type is MemoryType.NOTE else draft
    new = new_memories.from_draft(desk, actor, draft)
    new = replace(new, project=None if draft.is_global else run.project)

    def link(change: Change, memory: Memory) -> None:
        if (run.failure or run.id) in run_rows.lesson_evidence(change.db, memory.id):
            return
        if memory.id != new.id:
            if not actor.is_person and memory.status is Status.ACTIVE and not memory.is_private:
                raise NotAllowed(
                    f"That text is already stored, as {memory.short_id}, and only a person can tie "
                    "it to this failure. Propose a lesson that is worded for this failure."
                )
            write_path.apply(change, Action.LINKED, memory, other=run.id)
        tie(change, memory, run.id)

    keeps_scope = draft.is_global or run.project is not None
    return new_memories.write(
        desk, actor, new, keeps_scope=keeps_scope, harmless=harmless, then=link
    )


def is_retry(run: Run, earlier: Run) -> bool:
    """Whether two runs are the same command in the same folder, whatever it was piped into."""
    return run.folder == earlier.folder and (
        run.command == earlier.command or unpiped(run.command) == unpiped(earlier.command)
    )


def changes_things(run: Run) -> bool:
    return run.exit_code == 0 and not run.failure and not shell_parser.is_read_only(run.command)


def remedies(
    failure: str, history: Sequence[Run], has_passed: Callable[[Run], bool]
) -> list[Remedy]:
    """The commands that have repeatedly come between a failure and its passing.

    Most such commands had nothing to do with it, so once is not enough. `history` is in order of
    time, and holds the failure's runs and whatever followed them.
    """
    worked: Counter[str] = Counter()
    disproved: set[str] = set()
    recoveries = 0
    open_attempts: dict[tuple[str | None, str], tuple[Run, set[str]]] = {}
    for run in history:
        place = (run.session, run.scope)
        failed, tried = open_attempts.get(place, (None, set()))
        if failed and run.at - failed.at > LONGEST_EPISODE:
            failed = None
        if failed and is_retry(run, failed):
            if has_passed(run):
                recoveries += 1
                worked.update(tried)
            elif run.failure == failure:
                disproved |= tried
            failed = None
        elif failed and changes_things(run):
            tried.add(run.command)
        if run.failure == failure:
            open_attempts[place] = run, set()
        elif failed is None:
            open_attempts.pop(place, None)
    # If it usually passes without the command, the command is not why.
    return [
        Remedy(command, times)
        for command, times in worked.most_common()
        if times > 1 and 2 * times > recoveries and command not in disproved
    ][:3]


@dataclass(frozen=True)
class Episode:
    """The runs from a failure to the passing of its command."""

    failure: str
    tries: int
    """The runs that ended in this failure."""
    steps: int
    """The other commands that changed something."""
    took: timedelta


def episode_ended_by(passed: Run, earlier: Iterable[Run]) -> Episode | None:
    """The episode that a passing run ends. `earlier` holds the session's runs, newest first."""
    tries: list[Run] = []
    steps = pending = 0
    for run in earlier:
        is_same = is_retry(run, passed)
        if run.failure and (run.failure == tries[0].failure if tries else is_same):
            tries.append(run)
            steps, pending = steps + pending, 0
        elif is_same:
            break
        elif changes_things(run):
            pending += 1
    if not tries:
        return None
    return Episode(str(tries[0].failure), len(tries), steps, passed.at - tries[-1].at)


def is_worth_a_lesson(episode: Episode, times_seen: int) -> bool:
    """Whether a failure recurred or took effort. A test going red, then green, is routine."""
    has_recurred = times_seen > episode.tries
    was_slow = episode.took >= _LONG and episode.tries + episode.steps > 1
    return has_recurred or was_slow or episode.tries >= _MANY_TRIES or episode.steps >= _MANY_STEPS
