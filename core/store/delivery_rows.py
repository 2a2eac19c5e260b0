"""Queries for the memories that may be delivered unasked, and the record of those that were.

An audience is one context window: a session, or one of its subagents.
"""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from memdesk.core.model import ON_REQUEST
from memdesk.core.model.triggers import Triggers
from memdesk.core.store.sql import Connection, from_row
from memdesk.core.store.visibility import DEFAULT_RULE, OWN_OR_GLOBAL, View
from memdesk.core.text.similarity import paths_hash, text_hash

MOST_CANDIDATES = 1000
_KEPT_AUDIENCES = 1000
_CHARACTERS_READ = 1500

# A superproject's paths start elsewhere.
_IN_FORCE = f"{DEFAULT_RULE} AND (m.paths IS NULL OR {OWN_OR_GLOBAL})"
# A handoff is for one branch: only a briefing knows which.
_DELIVERABLE = f"{_IN_FORCE} AND m.type <> 'handoff'"
_IN_ONE_PROJECT = """memories m INDEXED BY memories_to_deliver
                     WHERE m.status = 'active' AND NOT is_passage AND m.project IS :home"""
IS_VOUCHED_FOR = "(m.author_kind = 'person' OR coalesce(m.reviewed_by <> 'auto-approve', 0))"
_IS_OWN = f"""(m.tier = 'locked' OR {IS_VOUCHED_FOR} AND (m.source IS NULL
                  OR m.id IN (SELECT memory FROM revisions UNION
                              SELECT key FROM source_items WHERE digest = 'removed')))"""
# The index memories_to_deliver spells this the same, or SQLite would not use it for the order.
_IS_LIKELY_A_RULE = """(m.type <> 'note' OR m.text LIKE '%never%' OR m.text LIKE '%always%'
                        OR m.text LIKE '%must%' OR m.text LIKE '% not %' OR m.text LIKE '%n''t%'
                        OR m.text LIKE '%before%')"""
_HAS_CHECKS = "coalesce(commands, stops, forbids, requires) IS NOT NULL"
_COLUMNS = f"""m.row, m.tier = 'locked', {_IS_OWN}, m.paths,
               coalesce(m.context || ': ', '') || substr(m.text, 1, {_CHARACTERS_READ})
                   || coalesce(' ' || m.applies_when, '')"""


class Candidate(NamedTuple):
    """As much of a memory as it takes to choose it."""

    row: int
    is_locked: bool
    is_own: bool
    """A person wrote, locked, corrected or kept it, as opposed to having imported it."""
    paths: str | None
    """As JSON."""
    text: str
    """Its start, with its heading and its when line."""


@dataclass(frozen=True, kw_only=True)
class RuleTriggers(Triggers):
    """A memory's commands and checks, without its text."""

    row: int
    id: str
    is_locked: bool
    is_vouched_for: bool


class Mark(StrEnum):
    """What has passed between an audience and a memory. A denial's mark is `denial_mark`."""

    HAD = "had"
    """It was delivered, as of this change."""
    BRIEFED = "briefed"
    """It was in the briefing, as of this change, and comes again for its commands."""
    STARTED = "started"
    """The session began at this time. The mark is on no memory."""
    CHANGED = "changed"
    """A tool changed a file within its paths, at this time."""
    PASSED = "passed"
    """The command that it requires passed, at this time."""
    WORKED_IN = "worked in"
    """A tool was used in a project. The mark is on its id, and on no memory."""


class RuleInFile(NamedTuple):
    """Where a memory stands, word for word, in a rule file."""

    row: int
    file: Path
    included_under: str | None
    last_line: int
    has_paths: bool
    has_its_files_paths: bool
    shared_as: str | None
    """For the shared file, what it must hold. Its rows do not tell whether a text is current."""


class SessionWork(NamedTuple):
    """How much a session has done, and whether it was asked for a handoff."""

    work: int
    was_asked: bool


def to_brief(db: Connection, view: View, but: Collection[int]) -> dict[int, bool]:
    """Pick the rows that a briefing chooses among, each with whether it is a person's own.

    The locked come first, then likely rules, then the oldest, so that new notes hide no rule.
    """
    query = f"""SELECT m.row FROM {_IN_ONE_PROJECT} AND {_IS_OWN} = :is_own
                    AND {_DELIVERABLE} AND m.paths IS NULL
                    AND m.row NOT IN (SELECT value FROM json_each(:but))
                    AND (m.tier = 'locked' OR NOT instr(m.tags, json_quote('{ON_REQUEST}')))
                ORDER BY m.tier <> 'locked', NOT {_IS_LIKELY_A_RULE}, m.row
                LIMIT {MOST_CANDIDATES // 2}"""
    asked = _parameters(view) | {"but": list(but)}
    return {
        row: is_own
        for is_own in (True, False)
        for home in _homes(view)
        for row in db.column(query, is_own=is_own, home=home, **asked)
    }


def with_words(db: Connection, view: View, words: Sequence[str]) -> list[Candidate]:
    """Find the memories with no commands or checks that hold any of the words, also as a part.

    Of too many, it takes those with the most words, a person's own, likely rules and the oldest.
    It reads every text, since a hook cannot wait for the keyword index's library to load.
    """
    patterns = {f"word{at}": f"%{word}%" for at, word in enumerate(words)}
    holds_any = " OR ".join(
        f"{column} NOTNULL AND ({' OR '.join(f'{column} LIKE :{name}' for name in patterns)})"
        for column in ("m.text", "m.context", "m.applies_when")
    )
    words_held = " + ".join(f"(m.text LIKE :{name})" for name in patterns)
    query = f"""SELECT {_COLUMNS} FROM {_IN_ONE_PROJECT} AND ({holds_any})
                    AND {_DELIVERABLE} AND NOT {_HAS_CHECKS}
                ORDER BY {words_held} + {_IS_OWN} DESC, NOT {_IS_LIKELY_A_RULE}, m.row
                LIMIT {MOST_CANDIDATES}"""
    asked = _parameters(view) | patterns
    return [Candidate(*row) for home in _homes(view) for row in db.run(query, home=home, **asked)]


def count(db: Connection, view: View) -> int:
    """Count roughly how many may be delivered, up to `MOST_CANDIDATES` in each project."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM {_IN_ONE_PROJECT} LIMIT {MOST_CANDIDATES})"
    return sum(db.number(query, home=home) for home in _homes(view))


def in_rule_files(
    db: Connection, top: Path | None, rows: Iterable[int] | None
) -> Iterator[RuleInFile]:
    """Find those of the rows, or of all, that a followed file here held when it was last read."""
    among = "" if rows is None else "m.row IN (SELECT value FROM json_each(:rows)) AND"
    query = f"""SELECT m.row, m.paths, i.digest, c.top, s.path, s.included_under, NULL,
                    coalesce(CAST(m.place AS INTEGER), 0)
                        + length(m.text) - length(replace(m.text, char(10), '')) AS last_line
                FROM memories m JOIN source_items i ON i.memory = m.id
                    JOIN held_items ON item = i.id JOIN source_copies c ON c.id = copy
                    JOIN sources s ON s.id = i.source
                WHERE {among} s.role = 'rules' AND c.top IN (:top, x'') AND NOT c.has_ended
                    AND +m.status = 'active' AND lower(hex(m.text_hash)) IN (+i.key, +i.agreed)
                UNION ALL
                SELECT m.row, m.paths, '', :top, s.path, NULL,
                    iif(m.context IS NULL, '- ', ':** ') || replace(m.text, char(10), '<br>')
                        || ' <!-- memdesk ', 0
                FROM memories m JOIN source_items i ON i.memory = m.id
                    JOIN sources s ON s.id = i.source
                WHERE {among} s.role = 'shared' AND +m.status = 'active'"""
    found = db.run(query, top=top or b"", rows=list(rows or ()))
    for row, paths, digest, folder, path, under, shared_as, last_line in found:
        file = Path(os.fsdecode(folder), os.fsdecode(path))
        is_as_filed = digest.partition(" ")[2] == paths_hash(json.loads(paths or "[]"))
        yield RuleInFile(row, file, under, last_line, bool(paths), is_as_filed, shared_as)


def distinct_paths(db: Connection) -> list[str]:
    """List each set of paths that some memory has. Many rules share one."""
    query = """SELECT DISTINCT paths FROM memories INDEXED BY memories_with_paths
               WHERE status = 'active' AND paths IS NOT NULL"""
    return db.column(query)


def with_paths(db: Connection, view: View, paths: str) -> list[Candidate]:
    query = f"""SELECT {_COLUMNS} FROM memories m INDEXED BY memories_with_paths
                WHERE m.paths = :paths AND NOT is_passage AND {_DELIVERABLE}"""
    return [Candidate(*row) for row in db.run(query, paths=paths, **_parameters(view))]


def with_checks(db: Connection, view: View) -> list[RuleTriggers]:
    """Find the memories that name commands, or that deny something."""
    query = f"""SELECT m.row, m.id, m.tier = 'locked' AS is_locked,
                    {IS_VOUCHED_FOR} AS is_vouched_for, NULL AS "when",
                    m.paths, m.commands, m.stops, m.forbids, m.unless, m.requires
                FROM memories m INDEXED BY memories_with_checks
                WHERE {_HAS_CHECKS} AND {_IN_FORCE}"""
    return list(map(_rule, db.run(query, **_parameters(view))))


@lru_cache(maxsize=4096)  # A server reads the same rules for every event.
def _rule(row: sqlite3.Row) -> RuleTriggers:
    return from_row(RuleTriggers, row)


def has_any(db: Connection, view: View) -> bool:
    query = f"SELECT 1 FROM memories m WHERE {_DELIVERABLE}"
    return db.has_row(query, **_parameters(view))


def is_in_view(db: Connection, view: View, row: int) -> bool:
    query = f"SELECT 1 FROM memories m WHERE m.row = :row AND {DEFAULT_RULE}"
    return db.has_row(query, row=row, **_parameters(view))


def marks(db: Connection, audience: str, mark: str) -> dict[str, float]:
    """By id, the memories that have this mark for an audience, each with its value."""
    query = "SELECT memory, value FROM session_marks WHERE audience = ? AND mark = ?"
    return dict(db.run(query, audience, mark).fetchall())


def put_marks(db: Connection, audience: str, mark: str, values: Mapping[str, float]) -> None:
    """Mark memories for an audience, by id."""
    for memory, value in values.items():
        db.run("REPLACE INTO session_marks VALUES (?, ?, ?, ?)", audience, mark, memory, value)


def denial_mark(masked_subject: str) -> str:
    """The mark that one breach has been denied. It keeps only a short hash of what that was."""
    return f"denied {text_hash(masked_subject)[:4].hex()}"


def forget_delivered(db: Connection, audience: str) -> None:
    """Forget what an emptied context window has got. A breach has still been denied once."""
    delete = "DELETE FROM session_marks WHERE audience = ? AND mark IN (?, ?)"
    db.run(delete, audience, Mark.HAD, Mark.BRIEFED)


def touch_audience(db: Connection, audience: str, now: float) -> None:
    """Record that an audience is active. A new one pushes out the least recent."""
    if db.run("UPDATE audiences SET last_at = ? WHERE id = ?", now, audience).rowcount:
        return
    db.run("INSERT INTO audiences VALUES (?, ?, ?, 0, 0)", audience, now, now)
    query = "SELECT id FROM audiences ORDER BY last_at DESC LIMIT -1 OFFSET ?"
    for old in db.column(query, _KEPT_AUDIENCES):
        db.run("DELETE FROM session_marks WHERE audience = ?", old)
        db.run("DELETE FROM audiences WHERE id = ?", old)


def work_of(db: Connection, audience: str) -> SessionWork:
    query = "SELECT work, was_asked FROM audiences WHERE id = ?"
    return SessionWork(*db.run(query, audience).fetchone() or (0, False))


def record_work(db: Connection, audience: str) -> None:
    db.run("UPDATE audiences SET work = work + 1 WHERE id = ?", audience)


def record_handoff_request(db: Connection, audience: str) -> bool:
    """Record that a handoff was asked for. False if it had been before."""
    update = "UPDATE audiences SET was_asked = 1 WHERE id = ? AND NOT was_asked"
    return bool(db.run(update, audience).rowcount)


def _homes(view: View) -> Iterable[str | None]:
    return dict.fromkeys((view.project, *view.superprojects, None))


def _parameters(view: View) -> dict[str, object]:
    # With no session, no agent's scratch is in view.
    return view.parameters | {"session": None}
