"""The one rule that says which memories a reader may be shown.

A `View` says who is reading and what for. `condition` turns it into SQL, and every query that lists
or searches memories filters by that.
"""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from memdesk.core.model import ACTIVE, PENDING, Status
from memdesk.core.model.queries import Filters
from memdesk.core.store.database import Connection
from memdesk.core.store.sql import (
    first_column,
    one_number,
)
from memdesk.core.store.status_sql import NOT_IN_A_GROUP, STATUS

OLDEST_FIRST = "m.row"
NEWEST_FIRST = "m.created_at DESC, m.row DESC"

OWN_OR_GLOBAL = "(m.project IS NULL OR m.project = :project)"
_IN_PROJECT = f"({OWN_OR_GLOBAL} OR m.project IN (SELECT value FROM json_each(:superprojects)))"
_NOT_ANOTHERS_SCRATCH = """(m.tier IN ('durable', 'locked') OR m.author_kind = 'person'
                            OR m.reviewed_by IS NOT NULL OR m.session = :session)"""


def holds(clock: str, instant: str) -> str:
    """SQL for "the half-open interval on this clock contains the instant"."""
    return f"({clock}_from <= {instant} AND ({clock}_to IS NULL OR {instant} < {clock}_to))"


_TRUE_NOW = f"""(m.type <> 'fact' OR m.status <> 'active' OR NOT EXISTS
                 (SELECT 1 FROM facts WHERE memory = m.id AND NOT {holds("valid", ":now")}))"""


@dataclass(frozen=True, kw_only=True)
class View:
    """Which memories a reader may see. The defaults show the least.

    That is the active, global ones, and no agent's scratch.
    """

    statuses: tuple[Status, ...] = ACTIVE
    project: str | None = None
    superprojects: tuple[str, ...] = ()
    """Those that hold the project as a submodule, in the folder that it is read from."""
    all_projects: bool = False
    session: str | None = None
    all_scratch: bool = False
    all_times: bool = False
    """Also the facts that are believed but are not true at present."""
    filters: Filters = field(default_factory=Filters)


def condition(view: View, now: datetime) -> tuple[str, dict[str, object]]:
    """The rule as SQL over `memories m`, with its parameters."""
    within, parameters = scope(view)
    parameters["now"] = now.timestamp()
    # The first clause follows from the second. It lets SQLite use the index on status.
    clauses = [
        f"m.status IN ({stored_statuses(view)}) AND {STATUS} IN ({_listed(view.statuses)})",
        within,
    ]
    if Status.STALE in view.statuses and not view.all_scratch:
        # What a file proposed, and then took back, is retired without ever having been approved.
        clauses.append("(m.status <> 'stale' OR m.source IS NULL OR m.reviewed_by IS NOT NULL)")
    if view.statuses == PENDING:
        clauses.append(NOT_IN_A_GROUP)
    if not view.all_times:
        clauses.append(_TRUE_NOW)
    for name, clause, value in _narrowing(view.filters):
        clauses.append(clause)
        parameters[name] = value
    return " AND ".join(clauses), parameters


def stored_statuses(view: View) -> str:
    """The statuses that a row in this view may be stored with, as an SQL list."""
    return _listed(view.statuses + (ACTIVE + PENDING if Status.EXPIRED in view.statuses else ()))


def scope(view: View) -> tuple[str, dict[str, object]]:
    """The part of the rule that says whose memories these are, whatever their status."""
    within, parameters = project_rule(view)
    if not view.all_scratch:
        within += f" AND {_NOT_ANOTHERS_SCRATCH}"
    return within, parameters | {"session": view.session}


def project_rule(view: View) -> tuple[str, dict[str, object]]:
    """The part of the rule about projects, for any table `m` with one: memories and runs."""
    within = "1" if view.all_projects else _IN_PROJECT
    return within, {"project": view.project, "superprojects": json.dumps(view.superprojects)}


def rows(db: Connection, view: View, order: str = OLDEST_FIRST) -> list[int]:
    """The rows of the memories in a view, in an order that the store defines."""
    rule, parameters = condition(view, db.now)
    query = f"SELECT m.row FROM memories m WHERE {rule} ORDER BY {order}"
    return first_column(db, query, **parameters)


def count(db: Connection, view: View, most: int = -1) -> int:
    """How many memories a view holds, counting no further than `most`."""
    rule, parameters = condition(view, db.now)
    query = f"SELECT count(*) FROM (SELECT 1 FROM memories m WHERE {rule} LIMIT {most})"
    return one_number(db, query, **parameters)


def count_by(db: Connection, trait: str) -> dict[str, int]:
    """Count all memories by "status", or the active ones by "type", "tier" or "project"."""
    column = {"status": STATUS, "project": "coalesce(p.name, 'global')"}.get(trait, trait)
    where = "1" if trait == "status" else f"{STATUS} = 'active'"
    query = f"""SELECT {column}, count(*) FROM memories m LEFT JOIN projects p ON p.id = m.project
                WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1"""
    return dict(db.execute(query, {"now": db.now.timestamp()}).fetchall())


def count_unpurged(db: Connection) -> int:
    """How many memories the store holds, in use or not."""
    return one_number(db, "SELECT count(*) FROM memories WHERE status <> 'purged'")


def _listed(statuses: tuple[Status, ...]) -> str:
    return ", ".join(f"'{Status(status)}'" for status in statuses)


def _narrowing(filters: Filters) -> list[tuple[str, str, object]]:
    def listed(values: tuple[str, ...]) -> str | None:
        return json.dumps(values) if values else None

    def folded(*values: str) -> str | None:
        return listed(tuple(value.casefold() for value in values))

    clauses = {
        "types": ("m.type IN (SELECT value FROM json_each(:types))", listed(filters.types)),
        "tiers": ("m.tier IN (SELECT value FROM json_each(:tiers))", listed(filters.tiers)),
        "tags": (
            "m.tags <> '[]' AND NOT EXISTS (SELECT value FROM json_each(:tags)"
            " EXCEPT SELECT casefold(value) FROM json_each(m.tags))",
            folded(*filters.tags),
        ),
        "author": ("casefold(:author) IN (casefold(m.author_name), m.author_kind)", filters.author),
        "scope": (
            "(m.project IS NULL AND casefold(:scope) = 'global' OR m.project IN"
            " (SELECT id FROM projects WHERE instr(casefold(name), casefold(:scope))))",
            filters.project,
        ),
        "source": (
            "(m.source = :source OR instr(m.source, rtrim(:source, '/') || '/') = 1"
            " OR :source = '.' AND m.source NOT GLOB '[/~]*' AND m.source <> 'stdin')",
            filters.source,
        ),
        "since": ("m.created_at >= :since", filters.since and filters.since.timestamp()),
        "before": ("m.created_at < :before", filters.before and filters.before.timestamp()),
        "words": (
            "NOT EXISTS (SELECT 1 FROM json_each(:words) WHERE NOT instr(casefold(m.text), value))",
            folded(*filters.words),
        ),
    }
    return [(name, sql, value) for name, (sql, value) in clauses.items() if value is not None]


DEFAULT_RULE, _ = condition(View(), datetime.now(UTC))
"""The SQL for any view that names only its projects, for a query that binds its own parameters."""
