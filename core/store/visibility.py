"""The one rule that says which memories a reader may be shown.

A `View` says who is reading and what for. Its `rule` is that in SQL, and every query that lists
or searches memories filters by it.
"""

from dataclasses import dataclass, field

from memdesk.core.model import ACTIVE, PENDING, Status
from memdesk.core.model.queries import Filters
from memdesk.core.store.sql import Connection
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


_NARROWING = {
    "types": "m.type IN (SELECT value FROM json_each(:types))",
    "tiers": "m.tier IN (SELECT value FROM json_each(:tiers))",
    "tags": """m.tags <> '[]' AND NOT EXISTS (SELECT value FROM json_each(:tags)
               EXCEPT SELECT casefold(value) FROM json_each(m.tags))""",
    "author": "casefold(:author) IN (casefold(m.author_name), m.author_kind)",
    "scope": """(m.project IS NULL AND casefold(:scope) = 'global' OR m.project IN
                 (SELECT id FROM projects WHERE instr(casefold(name), casefold(:scope))))""",
    "source": """(m.source = :source OR instr(m.source, rtrim(:source, '/') || '/') = 1
                  OR :source = '.' AND m.source NOT GLOB '[/~]*' AND m.source <> 'stdin')""",
    "since": "m.created_at >= :since",
    "before": "m.created_at < :before",
    "words": """NOT EXISTS (SELECT 1 FROM json_each(:words)
                WHERE NOT instr(casefold(m.text), value))""",
}
"""The clause for each filter, by the name of its parameter."""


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

    @property
    def rule(self) -> str:
        """The rule as SQL over `memories m`."""
        # The first clause follows from the second. It lets SQLite use the index on status.
        clauses = [
            f"m.status IN ({stored_statuses(self)}) AND {STATUS} IN ({_listed(self.statuses)})",
            self.scope_rule,
        ]
        if Status.STALE in self.statuses and not self.all_scratch:
            # What a file proposed, and then took back, is retired without having been approved.
            clauses.append("(m.status <> 'stale' OR m.source IS NULL OR m.reviewed_by IS NOT NULL)")
        if self.statuses == PENDING:
            clauses.append(NOT_IN_A_GROUP)
        if not self.all_times:
            clauses.append(_TRUE_NOW)
        clauses += [_NARROWING[name] for name in _filter_values(self.filters)]
        return " AND ".join(clauses)

    @property
    def scope_rule(self) -> str:
        """The part of the rule that says whose memories these are, whatever their status."""
        if self.all_scratch:
            return self.project_rule
        return f"{self.project_rule} AND {_NOT_ANOTHERS_SCRATCH}"

    @property
    def project_rule(self) -> str:
        """The part of the rule about projects, for any table `m` with one: memories and runs."""
        return "1" if self.all_projects else _IN_PROJECT

    @property
    def parameters(self) -> dict[str, object]:
        """What a query must bind for the rule, or for a part of it."""
        return {
            "project": self.project,
            "superprojects": self.superprojects,
            "session": self.session,
            **_filter_values(self.filters),
        }


def stored_statuses(view: View) -> str:
    """The statuses that a row in this view may be stored with, as an SQL list."""
    return _listed(view.statuses + (ACTIVE + PENDING if Status.EXPIRED in view.statuses else ()))


def rows(db: Connection, view: View, order: str = OLDEST_FIRST) -> list[int]:
    """The rows of the memories in a view, in an order that the store defines."""
    query = f"SELECT m.row FROM memories m WHERE {view.rule} ORDER BY {order}"
    return db.column(query, **view.parameters)


def count(db: Connection, view: View, most: int = -1) -> int:
    """How many memories a view holds, counting no further than `most`."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM memories m WHERE {view.rule} LIMIT {most})"
    return db.number(query, **view.parameters)


def count_by(db: Connection, trait: str) -> dict[str, int]:
    """Count all memories by "status", or the active ones by "type", "tier" or "project"."""
    column = {"status": STATUS, "project": "coalesce(p.name, 'global')"}.get(trait, trait)
    where = "1" if trait == "status" else f"{STATUS} = 'active'"
    query = f"""SELECT {column}, count(*) FROM memories m LEFT JOIN projects p ON p.id = m.project
                WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1"""
    return dict(db.run(query, now=db.now).fetchall())


def count_unpurged(db: Connection) -> int:
    """How many memories the store holds, in use or not."""
    return db.number("SELECT count(*) FROM memories WHERE status <> 'purged'")


def _listed(statuses: tuple[Status, ...]) -> str:
    return ", ".join(f"'{Status(status)}'" for status in statuses)


def _filter_values(filters: Filters) -> dict[str, object]:
    """The parameters of the filters that are set."""
    values = vars(filters) | {
        "tags": tuple(map(str.casefold, filters.tags)),
        "words": tuple(map(str.casefold, filters.words)),
        "scope": filters.project,
    }
    return {name: values[name] for name in _NARROWING if values[name] not in (None, ())}


DEFAULT_RULE = View().rule
"""The SQL for any view that names only its projects, for a query that binds its own parameters."""
