"""Rows of sessions: their handoffs and checkpoints, and the memories that they were shown.

The store knows a session by a hash of its id, so no log or export lets another resume it.

The schema calls a recall or a delivery a showing. The latest are kept one by one, and each is
counted as it is recorded, so folding an old one away only deletes its row.
"""

import json
import secrets
import sqlite3
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from memdesk.core.display import count
from memdesk.core.model import Actor, Memory, Project
from memdesk.core.model.activity import Action, AuditEvent, Delivered, Session, Usage
from memdesk.core.store import audit, memory_rows, meta, status_sql
from memdesk.core.store.audit import Transaction
from memdesk.core.store.sql import Connection, from_row
from memdesk.core.store.visibility import View
from memdesk.core.text.similarity import text_hash

KEPT_SHOWINGS = 2000
KEPT_SESSIONS = 200
"""How many of the latest sessions can be asked what they were shown."""
COUNTED_QUERIES = 16
"""A memory's different queries are counted up to this, far past what promotion asks for."""

_FOLDED_AT_ONCE = 100


def new_id() -> str:
    """A random id for a new session."""
    return secrets.token_hex(16)


def exists(db: Connection, actor: Actor) -> bool:
    """Whether the actor's session is recorded."""
    return db.has_row("SELECT 1 FROM sessions WHERE handle = ?", actor.session)


def insert(
    db: Connection, handle: str, agent: str, run: str, project: Project | None, at: datetime
) -> None:
    """Record a session, unless it is known already."""
    db.run(
        "INSERT OR IGNORE INTO sessions (handle, agent, run, project, started_at)"
        " VALUES (?, ?, ?, ?, ?)",
        handle,
        agent,
        run,
        project,
        at,
    )


def record_resumed(change: Transaction) -> None:
    """Record that a session goes on in another run of its client."""
    actor = change.actor
    change.db.run("UPDATE sessions SET run = ? WHERE handle = ?", actor.run, actor.session)
    change.log(Action.SESSION_RESUMED)


def get(db: Connection, handle: str) -> Session | None:
    """The session whose handle, which is the hash of its id, is this or starts so."""
    return next(iter(_select(db, "WHERE handle BETWEEN ?1 AND ?1 || 'g'", handle)), None)


def latest(db: Connection, limit: int) -> list[Session]:
    """The sessions that started last, newest first."""
    return _select(db, "ORDER BY started_at DESC, handle LIMIT ?", limit)


def earlier_notes(change: Transaction, new: Memory) -> list[Memory]:
    """The unreviewed checkpoints or handoffs of this session that a new one replaces."""
    where = """m.session IS :session AND m.project IS :project AND m.status = :status
               AND m.workplace IS :workplace AND m.type = :type AND m.tags = :tags
               AND m.tier = 'working' AND m.reviewed_by IS NULL AND m.source IS NULL
               AND m.id <> :id"""
    earlier = memory_rows.select(
        change.db,
        where,
        session=change.actor.session,
        project=new.project,
        status=new.status,
        workplace=new.workplace,
        type=new.type,
        tags=["checkpoint"] if new.tags else [],
        id=new.id,
    )
    return list(earlier)


def newest_written(db: Connection, view: View) -> list[int]:
    """The row of the newest memory in the view that the view's own session wrote, if any."""
    # With the plus, SQLite does not walk every memory in order of date to find the first.
    query = f"""SELECT m.row FROM memories m WHERE {view.rule} AND m.session = :session
                ORDER BY +m.created_at DESC, m.row DESC LIMIT 1"""
    return db.column(query, **view.parameters)


def handoffs(db: Connection, view: View, since: datetime) -> list[int]:
    """The rows of the handoffs that the view's next session may be given, newest first.

    A clock may have been fast. So a date in the future counts as that of the log's next entry with
    a true one, and no handoff is newer than one that was written in this store after it.
    """
    written = f"""CASE WHEN m.created_at <= :now THEN m.created_at ELSE coalesce(
        (SELECT at FROM {audit.ACTIVITY} WHERE number >= m.change AND at <= :now
         ORDER BY number LIMIT 1), :now) END"""
    is_merged = "EXISTS (SELECT 1 FROM events WHERE memory = m.id AND action = 'merged')"
    # A handoff written outside any project is not for every project.
    query = f"""SELECT row FROM (
            SELECT row, {written} AS written, {is_merged} AS is_merged
            FROM memories m INDEXED BY memories_handed_off
            WHERE m.type = 'handoff' AND m.project IS :project AND m.created_at >= :oldest
                AND {view.rule} AND ({status_sql.WAITING_HANDOFF} OR m.status = 'active'
                                AND (m.author_kind = 'person' OR m.reviewed_by IS NOT NULL)))
        WHERE written >= :oldest
        ORDER BY min(written, coalesce(min(written) FILTER (WHERE NOT is_merged)
                                       OVER (ORDER BY row DESC), written)) DESC, row DESC"""
    return db.column(query, oldest=since, **view.parameters)


def _select(db: Connection, rest: str, parameter: object) -> list[Session]:
    query = f"""SELECT handle, agent, run, started_at, project AS project_id,
                    coalesce(p.name, 'global') AS scope,
                    coalesce(nullif(max(coalesce(last_shown, 0), coalesce(
                        (SELECT max(at) FROM events WHERE session = handle), 0)), 0),
                        started_at) AS last_at,
                    showings + (SELECT count(*) FROM events WHERE session = handle) AS events
                FROM sessions LEFT JOIN projects p ON p.id = project {rest}"""
    return [from_row(Session, row) for row in db.run(query, parameter)]


@dataclass(frozen=True)
class ShownMemories:
    """The memories that one recall, briefing or hook showed to an agent."""

    action: Action
    at: datetime
    memories: Sequence[tuple[str, float | None]]
    """Each id, with its relevance if a query found it."""
    tokens: int
    query: bytes | None = None
    moment: str = ""
    """For what was shown unasked, as in "for a prompt"."""
    reasons: Sequence[str] = ()
    """For each memory. They are memdesk's own words, and never a prompt's or a command's."""


def query_hash(masked_query: str) -> bytes | None:
    """A short hash by which different queries are counted, or None for an empty one."""
    folded = " ".join(masked_query.casefold().split())
    return text_hash(folded)[:8] if folded else None


def record_shown(change: Transaction, showing: ShownMemories) -> None:
    """Count the memories that an agent was shown, and list that in the log."""
    ids = list(dict(showing.memories))
    amount = count(len(ids), "memory", "memories")
    runs = ((len(list(same)), why) for why, same in groupby(showing.reasons))
    detail = "; ".join([f"{amount} {showing.moment}".strip(), *(f"{n}: {why}" for n, why in runs)])
    event = AuditEvent(
        0, uuid.uuid4().hex, showing.at, change.actor, showing.action, None, None, detail
    )
    _count(change.db, event, ids, showing.tokens)
    if showing.query and ids:
        _count_recall(change.db, change.actor.session, showing, showing.query.hex())
    add_to_log(change.db, event, ids)


def import_showing(db: Connection, event: AuditEvent, ids: Sequence[str]) -> None:
    """Count and list what another store showed, unless this one has done so already.

    Its queries' hashes stay there, where a purge can reach them.
    """
    if is_new_showing(db, event):
        _count(db, event, ids)
        add_to_log(db, event, ids)


def is_new_showing(db: Connection, event: AuditEvent) -> bool:
    """Whether another store's showing has yet to be counted here.

    One as old as those that were folded may be among them, and must not count twice.
    """
    is_kept = db.has_row("SELECT 1 FROM showings WHERE id = ?", event.id)
    return not is_kept and event.at.timestamp() > _folded_until(db)


def add_to_log(db: Connection, event: AuditEvent, ids: Sequence[str]) -> None:
    """List a showing that is counted already, and fold away the oldest."""
    insert = f"""INSERT INTO showings VALUES
        ({audit.NEXT_NUMBER}, :id, :at, :kind, :name, :session, :action, :detail, json(:ids))"""
    db.run(insert, **vars(event), **vars(event.actor), ids=ids)
    if db.number("SELECT count(*) FROM showings") >= KEPT_SHOWINGS + _FOLDED_AT_ONCE:
        _fold(db)


def recall_counts(db: Connection, memory_id: str) -> Usage:
    """How often, and for how many different queries, a memory was recalled."""
    query = "SELECT recalls, queries, last_recall, relevance FROM usage WHERE memory = ?"
    recalls, queries, last, relevance = db.run(query, memory_id).fetchone() or (0,) * 4
    if not recalls:
        return Usage()
    return Usage(recalls, queries, datetime.fromtimestamp(last, UTC), round(relevance / recalls, 2))


def delivery_counts(db: Connection, memory_id: str) -> Delivered:
    """How often a memory was shown to an agent, asked or unasked, and when last."""
    query = "SELECT times_shown, last_shown FROM usage WHERE memory = ?"
    row = db.run(query, memory_id).fetchone()
    return Delivered(row[0], datetime.fromtimestamp(row[1], UTC)) if row else Delivered()


def delivery_period(db: Connection, project: str | None) -> tuple[float, float] | None:
    """From when to when agents were given memories, in one project or with None in any."""
    query = """SELECT min(started_at), max(last_shown) FROM sessions
               WHERE last_shown AND (:project IS NULL OR project = :project)
                   AND EXISTS (SELECT 1 FROM usage)"""
    first, last = db.run(query, project=project).fetchone()
    return (first, last) if last else None


def counts_of_the_week(
    db: Connection, project: str | None
) -> tuple[list[sqlite3.Row], list[sqlite3.Row]]:
    """What memory did in a project, or with "" outside any: by day, and by the ten busiest rules.

    A session counts on the day that it started, or if that was earlier, when it was last answered.
    A rule is suspect if, since its last change, three and at least half of its denials were
    overridden. Those come first, and the others by the denials that held, then by deliveries.
    """
    # A rule follows its repository, so it also counts for its own when the session is elsewhere.
    week = """
        WITH days AS (SELECT date(:now, 'unixepoch', 'localtime', value || ' days') AS day
                      FROM json_each('[-6, -5, -4, -3, -2, -1, 0]')),
        counts AS (
            SELECT c.* FROM daily_counts c LEFT JOIN memories m ON m.id = c.memory
            WHERE day IN days AND (:project IN (c.project, m.project)
                OR c.project IN (SELECT id FROM merged_projects WHERE project = :project))),
        started AS (
            SELECT CASE WHEN date(started_at, 'unixepoch', 'localtime') IN days
                        THEN date(started_at, 'unixepoch', 'localtime')
                        ELSE date(last_shown, 'unixepoch', 'localtime') END AS day,
                count(*) AS sessions
            FROM sessions WHERE coalesce(project, '') = :project GROUP BY 1)"""
    by_day = """
        SELECT day, coalesce(sessions, 0), coalesce(sum(delivered), 0),
            CAST(round(total(tokens)) AS INTEGER),
            coalesce(sum(denied), 0), coalesce(sum(overridden), 0)
        FROM days LEFT JOIN started USING (day) LEFT JOIN counts USING (day)
        GROUP BY day ORDER BY day"""
    by_rule = """
        SELECT memory, total(overridden) FILTER (WHERE c.change = m.change)
                >= max(3, total(denied) FILTER (WHERE c.change = m.change) / 2) AS is_suspect,
            json_object('denied', sum(denied), 'overridden', sum(overridden),
                        'delivered', sum(delivered))
        FROM counts c JOIN memories m ON m.id = memory
        WHERE m.status = 'active' AND m.tier IN ('durable', 'locked') AND m.type <> 'handoff'
        GROUP BY memory ORDER BY is_suspect DESC, sum(denied) - sum(overridden) DESC,
            sum(denied) DESC, sum(delivered) DESC, m.row LIMIT 10"""
    days = db.run(week + by_day, project=project).fetchall()
    return days, db.run(week + by_rule, project=project).fetchall()


def sessions_served(db: Connection, memory_ids: Sequence[str]) -> dict[str, int]:
    """In how many sessions each memory came first for a query. One agent cannot run this up."""
    rows = db.run(
        "SELECT memory, sessions_served FROM usage"
        " WHERE memory IN (SELECT value FROM json_each(?))",
        memory_ids,
    )
    return dict(rows.fetchall())


def ids_shown_by(db: Connection, event: AuditEvent) -> list[str]:
    """The ids of the memories that a showing held, in order."""
    stored = db.value("SELECT memories FROM showings WHERE id = ?", event.id)
    return json.loads(stored) if stored else []


def rows_shown_by(db: Connection, event: AuditEvent) -> list[int]:
    """The rows of the memories that a showing held, in order."""
    query = """SELECT row FROM showings s, json_each(s.memories) j JOIN memories m ON m.id = j.value
               WHERE s.id = ? ORDER BY j.key"""
    return db.column(query, event.id)


def texts_shown_in(db: Connection, session: str, most: int) -> dict[int, str]:
    """By row, the texts of the last memories that a session was shown."""
    query = """SELECT row, text FROM memories WHERE id IN
               (SELECT memory FROM shown_in_session WHERE session = ? ORDER BY at DESC LIMIT ?)"""
    return dict(db.run(query, session, most).fetchall())


def forget_queries(db: Connection, memory_id: str) -> None:
    """Drop the hashes of queries when a memory is erased: one may have been its text.

    A memory keeps only some of its queries' hashes, and its fellow hits may keep the rest. So all
    of them go, and the counts stay.
    """
    query = "SELECT 1 FROM usage WHERE memory = ? AND query_hashes <> ''"
    if db.has_row(query, memory_id):
        db.execute("UPDATE usage SET query_hashes = '' WHERE query_hashes <> ''")


def _count(db: Connection, event: AuditEvent, ids: Sequence[str], tokens: int = 0) -> None:
    session, at = event.actor.session, event.at
    db.run(
        """INSERT INTO daily_counts
           SELECT date(?1, 'unixepoch', 'localtime'),
               coalesce((SELECT project FROM sessions WHERE handle = ?2), ''), value,
               coalesce((SELECT change FROM memories WHERE id = value), 0),
               ?3 NOT IN ('stopped', 'overridden'), 1.0 * ?4 / json_array_length(?5),
               ?3 = 'stopped', ?3 = 'overridden'
           FROM json_each(?5) WHERE true
           ON CONFLICT (day, project, memory, change) DO UPDATE
           SET delivered = delivered + excluded.delivered, tokens = tokens + excluded.tokens,
               denied = denied + excluded.denied, overridden = overridden + excluded.overridden""",
        at,
        session,
        event.action,
        tokens,
        ids,
    )
    if event.action is Action.OVERRIDDEN:  # The agent was shown nothing.
        ids = ()
    count_use = """INSERT INTO usage (memory, times_shown, last_shown)
        SELECT value, 1, ? FROM json_each(?) WHERE true ON CONFLICT (memory) DO UPDATE
        SET times_shown = times_shown + 1, last_shown = max(last_shown, excluded.last_shown)"""
    db.run(count_use, at, ids)
    note_in_session = """INSERT INTO shown_in_session
        SELECT ?1, value, ?2, 0 FROM json_each(?3) WHERE ?1 <> ''
        ON CONFLICT (session, memory) DO UPDATE SET at = max(at, excluded.at)"""
    db.run(note_in_session, session, at, ids)
    db.run(
        "UPDATE sessions SET showings = showings + 1,"
        " last_shown = max(coalesce(last_shown, :at), :at) WHERE handle = :session",
        at=at,
        session=session,
    )


def _count_recall(db: Connection, session: str | None, showing: ShownMemories, query: str) -> None:
    count_recall = """UPDATE usage SET recalls = recalls + 1, relevance = relevance + ?1,
        last_recall = max(coalesce(last_recall, ?2), ?2) WHERE memory = ?3"""
    # After an erasure the hashes start again, and a query must not be counted a second time.
    count_query = """UPDATE usage SET query_hashes = query_hashes || ?1,
        queries = max(queries, length(query_hashes) / length(?1) + 1)
        WHERE memory = ?2 AND NOT instr(query_hashes, ?1)
            AND length(query_hashes) < ?3 * length(?1)"""
    for memory, score in showing.memories:
        db.run(count_recall, score or 0, showing.at, memory)
        db.run(count_query, f"{query} ", memory, COUNTED_QUERIES)
    best = showing.memories[0][0]
    mark = "UPDATE shown_in_session SET was_best = 1 WHERE session = ? AND memory = ?"
    if db.run(f"{mark} AND NOT was_best", session, best).rowcount:
        serve = "UPDATE usage SET sessions_served = sessions_served + 1 WHERE memory = ?"
        db.run(serve, best)


def _folded_until(db: Connection) -> float:
    return float(meta.get(db, meta.Key.FOLDED_UNTIL) or "-inf")


def _fold(db: Connection) -> None:
    # The highest number stays whatever its time, so that no number is given out twice.
    old = db.run(
        """SELECT number, at FROM showings WHERE number < (SELECT max(number) FROM showings)
           ORDER BY at DESC, number DESC LIMIT -1 OFFSET ?""",
        KEPT_SHOWINGS - 1,
    ).fetchall()
    for number, _ in old:
        db.run("DELETE FROM showings WHERE number = ?", number)
    meta.put(db, meta.Key.FOLDED_UNTIL, repr(max(old[0][1], _folded_until(db))))
    db.run("DELETE FROM daily_counts WHERE day < date(?, 'unixepoch', '-8 days')", old[0][1])
    db.run(
        """DELETE FROM shown_in_session WHERE session IN (
               SELECT session FROM shown_in_session GROUP BY session
               ORDER BY max(at) DESC LIMIT -1 OFFSET ?)""",
        KEPT_SESSIONS,
    )
