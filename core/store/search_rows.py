"""The queries of search: what to index and embed, the stored vectors, and which rows a view holds.

The indexes know a memory by its row, and follow the store by the audit log's change numbers.
"""

import sqlite3
from collections.abc import Iterable

from memdesk.core.store import visibility
from memdesk.core.store.sql import Connection
from memdesk.core.store.visibility import View

_RUNS = 5
# Enough to name the program and its target. A script's worth would drown the lesson's own words.
_COMMAND_CHARACTERS = 200

# A failure's words are joined from its run each time. They are never copied into the memory, so
# they go when the run is purged, and are not shown or exported with it.
_WORDS = f"""m.text, m.tags, m.context, m.applies_when, (
    SELECT group_concat(said, char(10)) FROM (
        SELECT headline || char(10) || substr(command, 1, {_COMMAND_CHARACTERS}) AS said
        FROM lessons JOIN runs ON runs.id = evidence WHERE memory = m.id AND failure IS NOT NULL
        GROUP BY said ORDER BY max(at) DESC LIMIT {_RUNS}
    )) AS failures"""

_SEQUENCE = "CASE WHEN m.is_passage THEN m.source ELSE m.source || char(10) || m.session END"
"""Equal for the passages of a document, and for the imported records of one conversation.

It is NULL for the rest. What an agent writes in a row need have nothing in common.
"""

_EMBEDDED = "row, text, text_hash, context, applies_when"
_UNEMBEDDED = """FROM memories m WHERE m.status <> 'purged'
                 AND NOT EXISTS (SELECT 1 FROM vectors WHERE row = m.row AND model = ?)"""


def last_row(db: Connection) -> int:
    """The highest row that a memory has, or 0 in an empty store."""
    return db.number("SELECT max(row) FROM memories")


def count_changed(db: Connection, since: int) -> int:
    """How many memories have changed since a change number."""
    return db.number("SELECT count(*) FROM memories WHERE change > ?", since)


def has_active_changed(db: Connection, since: int) -> bool:
    """Whether any active memory has changed since a change number."""
    return db.has_row("SELECT 1 FROM memories WHERE change > ? AND +status = 'active'", since)


def to_index(db: Connection, since: int) -> Iterable[sqlite3.Row]:
    """The memories whose words may differ from what they were at a change number. With 0, all."""
    # A replacement inherits the runs of the memory that it supersedes, which alone is changed.
    changed = """m.row IN (
        SELECT row FROM memories WHERE change > :since
        UNION ALL SELECT heir.row FROM memories old JOIN memories heir
            ON heir.id = old.superseded_by WHERE old.change > :since)"""
    query = f"""SELECT row, type, tier, confidence, status, project, {_SEQUENCE} AS sequence,
                {_WORDS} FROM memories m WHERE {changed if since else 1}"""
    return db.run(query, since=since)


def words_of(db: Connection, row: int) -> sqlite3.Row:
    """The columns that a memory is found by, with the words of the failures that it answers."""
    query = f"SELECT {_WORDS} FROM memories m WHERE row = ?"
    memory: sqlite3.Row = db.run(query, row).fetchone()
    return memory


def failure_headlines(db: Connection, rows: list[int]) -> Iterable[tuple[int, str]]:
    """The headlines of the failures that some memories answer, each by its place in `rows`."""
    query = """SELECT DISTINCT key, headline FROM json_each(?) CROSS JOIN memories m ON row = value
               CROSS JOIN lessons ON memory = m.id CROSS JOIN runs ON runs.id = evidence
               WHERE failure IS NOT NULL"""
    return db.run(query, rows)


def paths_of(db: Connection, rows: list[int], project: str | None) -> Iterable[tuple[int, str]]:
    """The paths, as JSON, of the global and this project's memories, by their place in `rows`."""
    query = """SELECT key, paths FROM json_each(?) CROSS JOIN memories m ON m.row = value
               WHERE paths IS NOT NULL AND (project IS NULL OR project = ?)"""
    return db.run(query, rows, project)


def neighbours(db: Connection, reach: int, rows: list[int]) -> list[int]:
    """The rows within `reach` of these in the same document or imported conversation."""
    query = f"""WITH leaders AS (
                    SELECT m.row, {_SEQUENCE} AS sequence
                    FROM json_each(:rows) CROSS JOIN memories m ON m.row = value)
                SELECT m.row FROM leaders CROSS JOIN memories m NOT INDEXED
                    ON m.row BETWEEN leaders.row - :reach AND leaders.row + :reach
                WHERE sequence IS NOT NULL AND {_SEQUENCE} = sequence"""
    return db.column(query, rows=rows, reach=reach)


def handoffs_and_task_states(db: Connection) -> list[int]:
    """The rows of all handoffs and task states, newest first."""
    # The last clause lets SQLite use the index of what a briefing can hold.
    query = """SELECT row FROM memories WHERE type IN ('handoff', 'task_state')
               AND (type <> 'note' OR tier = 'locked') ORDER BY created_at DESC"""
    return db.column(query)


def rows_with_id(db: Connection, prefix: str) -> list[int]:
    """The rows of the memories whose id starts with a prefix."""
    query = "SELECT row FROM memories WHERE id BETWEEN :id AND :id || 'g'"
    return db.column(query, id=prefix)


def project_names(db: Connection) -> str | None:
    """A text that changes whenever a project is added or renamed."""
    return db.value("SELECT group_concat(id || name) FROM projects")


def visible_rows(db: Connection, view: View) -> str | None:
    """The rows that a view holds, joined by commas.

    One string crosses into Python several times faster than a tuple for each row.
    """
    return db.value(
        f"SELECT group_concat(m.row) FROM memories m WHERE {view.rule}", **view.parameters
    )


def rows_written_in(db: Connection, view: View, start: float, end: float) -> str | None:
    """The rows with a view's statuses that were written in a period, joined by commas."""
    query = f"""SELECT group_concat(row) FROM memories WHERE created_at >= ? AND created_at < ?
                AND status IN ({visibility.stored_statuses(view)})"""
    return db.value(query, start, end)


def visibility_since(
    db: Connection, view: View, change: int, then: float
) -> Iterable[tuple[int, int | None]]:
    """Whether a view holds each row that has changed, expired or become true or false since."""
    rows = """SELECT row FROM memories WHERE change > :change
              UNION ALL SELECT row FROM memories WHERE expires_at BETWEEN :then AND :now
              UNION ALL SELECT row FROM facts JOIN memories ON id = memory
                  WHERE valid_from BETWEEN :then AND :now OR valid_to BETWEEN :then AND :now"""
    return _visibility_of(db, view, rows, change=change, then=then)


def visibility_in_session(db: Connection, view: View) -> Iterable[tuple[int, int | None]]:
    """Whether a view holds each row that its own session wrote."""
    return _visibility_of(db, view, "SELECT row FROM memories WHERE session = :session")


def _visibility_of(db: Connection, view: View, rows: str, **named: object) -> sqlite3.Cursor:
    query = f"SELECT m.row, {view.rule} FROM memories m WHERE m.row IN ({rows})"
    return db.run(query, **view.parameters, **named)


def count_unembedded(db: Connection, model: str) -> int:
    """How many memories have no vector from a model."""
    return db.number(f"SELECT count(*) {_UNEMBEDDED}", model)


def unembedded(db: Connection, model: str, after: int) -> Iterable[sqlite3.Row]:
    """The memories after a row that have no vector from a model, as `to_embed` gives them."""
    return db.run(f"SELECT {_EMBEDDED} {_UNEMBEDDED} AND row > ? ORDER BY row", model, after)


def to_embed(db: Connection, row: int) -> sqlite3.Row:
    """The columns that a memory's vectors are made from, as `insert_vectors` needs them."""
    query = f"SELECT {_EMBEDDED} FROM memories WHERE row = ?"
    memory: sqlite3.Row = db.run(query, row).fetchone()
    return memory


def insert_vectors(db: Connection, model: str, memory: sqlite3.Row, vectors: bytes) -> None:
    """Store a memory's vectors, unless it was edited or purged since `to_embed` read it."""
    insert = """INSERT OR IGNORE INTO vectors (row, model, vector)
                SELECT row, :model, :vectors FROM memories WHERE row = :row
                AND text_hash = :text_hash AND context IS :context
                AND applies_when IS :applies_when"""
    db.run(insert, **memory, model=model, vectors=vectors)


def vectors_since(db: Connection, model: str, number: int, change: int) -> sqlite3.Cursor:
    """The row and bytes of the vectors after this number, and of the memories that have changed."""
    query = """SELECT row, vector FROM vectors WHERE number > :number AND model = :model
               UNION ALL SELECT m.row, vector FROM memories m CROSS JOIN vectors v ON v.row = m.row
               WHERE change > :change AND +number <= :number AND model = :model"""
    return db.run(query, model=model, number=number, change=change)


def changed_rows(db: Connection, since: int) -> list[int]:
    """The rows of the memories that have changed since a change number."""
    return db.column("SELECT row FROM memories WHERE change > ?", since)


def last_vector_number(db: Connection) -> int:
    """The highest number that a vector has ever had."""
    return db.number("SELECT max(seq) FROM sqlite_sequence WHERE name = 'vectors'")


def keep_vectors_of(db: Connection, model: str) -> None:
    """Delete the vectors of every other model."""
    db.run("DELETE FROM vectors WHERE model <> ?", model)
