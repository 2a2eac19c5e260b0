"""How far each project's sessions have been learned from, and the rules that lack triggers."""

import json
from dataclasses import asdict, dataclass

from memdesk.core.model import Project
from memdesk.core.store import meta
from memdesk.core.store.delivery_rows import IS_VOUCHED_FOR
from memdesk.core.store.sql import Connection
from memdesk.core.store.visibility import View


@dataclass(frozen=True)
class LearningState:
    """One project's latest run of `memdesk learn`. Times are in seconds."""

    open_until: float = 0
    since: float = 0
    """The time of the first prompt that this run gives."""
    read_until: float = 0
    """Agents have read the prompts before this time."""
    rules_since: int = 0
    """This run gives the rules that changed after this change number."""
    rules_read: int = 0


def get(db: Connection, project: Project | None) -> LearningState:
    stored = meta.get(db, _key(project))
    return LearningState(**json.loads(stored or "{}"))


def put(db: Connection, project: Project | None, state: LearningState) -> None:
    meta.put(db, _key(project), json.dumps(asdict(state)))


def without_triggers(db: Connection, view: View, since: int, after: int, most: int) -> list[int]:
    """The next rows of the approved rules that have no triggers, and none proposed.

    A rule file's own folder or globs do not count, until triggers have been proposed for it. A
    locked rule is left out, since no proposal can change it.
    """
    query = f"""SELECT m.row FROM memories m
                WHERE {view.rule} AND {IS_VOUCHED_FOR} AND m.change > :since AND m.row > :after
                    AND m.tier = 'durable' AND m.type NOT IN ('fact', 'handoff', 'task_state')
                    AND NOT is_passage
                    AND coalesce(commands, stops, forbids, requires) IS NULL
                    AND (m.paths IS NULL OR m.source IS NOT NULL)
                    AND NOT EXISTS (SELECT 1 FROM proposals p JOIN memories asking
                        ON asking.id = p.memory WHERE target = m.id
                            AND (asking.status = 'pending' OR m.paths IS NOT NULL))
                ORDER BY m.row LIMIT :most"""
    return db.column(query, since=since, after=after, most=most, **view.parameters)


def count_waiting_imports(db: Connection, view: View) -> int:
    """How many of the project's imported rules still wait for review."""
    query = """SELECT count(*) FROM memories
               WHERE status = 'pending' AND source IS NOT NULL AND NOT is_passage AND project = ?"""
    return db.number(query, view.project)


def _key(project: Project | None) -> str:
    return f"learning {project and project.id}"
