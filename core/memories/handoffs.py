"""Handoffs brief the next session, and checkpoints carry one past a restart."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from memdesk.core.desk import Change, Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.git.repository import branch_names
from memdesk.core.memories import edit_and_retire, new_memories
from memdesk.core.model import (
    ACTIVE,
    PENDING,
    Actor,
    Draft,
    Memory,
    MemoryType,
    Status,
    Tier,
    Written,
)
from memdesk.core.model.queries import Filters, Hit, Reason
from memdesk.core.secrets.masking import MARKER_START
from memdesk.core.store import session_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text import limits
from memdesk.core.text.words import content_words

HANDOFF_LIFE = timedelta(days=7)
LONGEST_WORKPLACE = 500
_ALL = Filters()


def checkpoint(desk: Desk, actor: Actor, state: str) -> Written:
    """Save a session's state as scratch, in the place of its last checkpoint."""
    draft = Draft(text=state, type=MemoryType.TASK_STATE, tier=Tier.WORKING, tags=("checkpoint",))
    memory = new_memories.from_draft(desk, actor, draft)
    return new_memories.write(desk, actor, memory, then=_retire_earlier)


def handoff(desk: Desk, actor: Actor, summary: str, tasks: Sequence[str]) -> Written:
    """Save a handoff for the next session.

    An agent's waits for review, and meanwhile reaches that session marked as unreviewed.
    """
    text = summary.strip()
    if not text:
        raise InvalidInput("The summary is empty. Say where the work stands.")
    listed = [f"- {task.strip()}" for task in tasks if task.strip()]
    if listed:
        text = "\n".join([text, "Open tasks:", *listed])
    advice = "Keep to where the work stands, and save lasting lessons as memories."
    limits.check_size("handoff", text, limits.HANDOFF_BYTES, advice)
    draft = Draft(text=text, type=MemoryType.HANDOFF, tier=Tier.WORKING, ttl=HANDOFF_LIFE)
    place = desk.guard.label(workplaces(desk)[0], LONGEST_WORKPLACE)
    memory = replace(new_memories.from_draft(desk, actor, draft), workplace=place)
    if not actor.is_person:
        memory = replace(memory, status=Status.PENDING)
    return new_memories.write(desk, actor, memory, then=_retire_earlier)


def _retire_earlier(change: Change, new: Memory) -> None:
    """A session's newer checkpoint or handoff replaces its own unreviewed one."""
    for old in session_rows.earlier_notes(change, new):
        edit_and_retire.mark_superseded(change, old, new)


def last_checkpoint(desk: Desk, db: Connection, view: View) -> Memory | None:
    """The newest checkpoint of the view's session."""
    own = replace(view, filters=Filters(types=(MemoryType.TASK_STATE,), tags=("checkpoint",)))
    rows = session_rows.newest_written(db, own)
    return next(iter(desk.memories.at_rows(db, rows)), None)


def handoffs_here(desk: Desk, db: Connection, filters: Filters = _ALL) -> list[Memory]:
    """The handoffs for this project and branch, newest first.

    They are the one exception to review: they may be waiting, and they may be another session's.
    """
    project = desk.project_id(db)
    if desk.repository and project is None:
        return []
    view = View(
        statuses=ACTIVE + PENDING,
        project=project,
        all_scratch=True,
        filters=filters,
    )
    handoffs = desk.memories.at_rows(db, session_rows.handoffs(db, view, db.now - HANDOFF_LIFE))
    if not handoffs:
        return []
    here = [name[:LONGEST_WORKPLACE] for name in workplaces(desk)]
    if any(MARKER_START in (each.workplace or "") for each in handoffs):
        here += [desk.guard.label(name, LONGEST_WORKPLACE) for name in workplaces(desk)]
    return [each for each in handoffs if each.workplace in (None, *here)]


def as_hits(desk: Desk, query: str, filters: Filters) -> list[Hit]:
    """This branch's handoffs, by how many of a query's words they hold, and then newest first."""
    with desk.database.read() as db:
        found = handoffs_here(desk, db, filters)
    asked, hits = set(content_words(query)), []
    for memory in found:
        shared = len(asked.intersection(content_words(memory.text)))
        hits.append(Hit(memory, (Reason("a handoff for this branch", 2 + shared, "this branch"),)))
    return sorted(hits, key=lambda hit: -hit.score)


def workplaces(desk: Desk) -> list[str]:
    """Name the branch that the desk is on, and then its earlier names. Without one, its folder."""
    if desk.work_tree and (names := branch_names(desk.work_tree)):
        return [f"branch {name}" for name in names]
    folder = desk.work_tree or (desk.folder and desk.folder.resolve())
    return [f"folder {folder or ''}".encode(errors="replace").decode()]
