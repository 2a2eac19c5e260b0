"""Tidy's rows: what memories name in a repository, what became of it, and what a person kept.

A mention is a file, folder, script, target or identifier that a memory's text names. It is recorded
with the file that it was found in, which the schema calls its witness.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field
from enum import StrEnum
from pathlib import Path

from memdesk.core.model import Memory, Missing, Name, NameKind
from memdesk.core.store.sql import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text.similarity import text_hash

_KEPT_WORK_TREES = 50

MISSING_NAMES = """(SELECT json_group_array(json_array(wording, kind, name, went_in, new_name))
              FROM noted_names n CROSS JOIN name_verdicts v ON noted = n.number
              WHERE n.memory = m.id AND state = 'gone' AND NOT is_kept
                  AND instr(:work_trees, v.work_tree))"""
"""A column for `memories m`, which `read_missing_names` reads. `work_trees` is a line of keys."""

KeptItem = tuple[str, str, str]
"""A pair's ids in order, or one id and nothing, and a hash of the evidence that it was kept on."""


class NameState(StrEnum):
    """What has become of a mentioned name."""

    MOVED = "moved"
    """It is still there, in another file."""
    DUE = "due"
    """It is not there, and git has yet to be asked why."""
    ELSEWHERE = "elsewhere"
    """It belongs to another branch or work tree."""
    GONE = "gone"


@dataclass(frozen=True)
class NameLocation:
    """The file that showed a name, and the commit and work tree in which it did."""

    found_in: str
    base: str | None
    work_tree: str | None


@dataclass(frozen=True)
class Verdict:
    """What has become of a name in one work tree, if it is no longer where it was."""

    state: NameState
    found_in: str
    went_in: str | None = None
    new_name: str | None = None
    new_place: str | None = None


@dataclass(frozen=True)
class MentionedName:
    """A recorded mention, with its verdict in one work tree."""

    number: int
    name: Name
    first_found_in: str
    base: str | None
    work_tree: str | None
    verdict: Verdict | None

    @property
    def found_in(self) -> str:
        return self.verdict.found_in if self.verdict else self.first_found_in

    @property
    def is_missing(self) -> bool:
        return self.verdict is not None and self.verdict.state is not NameState.MOVED


@dataclass(frozen=True)
class NameCheck:
    """How a work tree stood at its last check, and the last mention that the check covered."""

    head: str | None = None
    stamps: bytes = b""
    noted: int = 0


@dataclass(frozen=True, slots=True)
class ListedMemory:
    """What Tidy needs to know of a memory. Two are equal if they would pair alike."""

    row: int
    text: str
    context: str | None
    paths: tuple[str, ...]
    source: str | None
    id: str = field(compare=False)
    is_global: bool = field(compare=False)
    is_locked: bool = field(compare=False)
    denies: bool = field(compare=False)
    written: float = field(compare=False)
    in_use_since: float = field(compare=False)
    deliveries: int = field(compare=False)
    last_delivered: float | None = field(compare=False)


def work_tree_key(work_tree: Path) -> str:
    """The hash by which the store knows a work tree."""
    return text_hash(ascii(str(work_tree))).hex()


def wording_hash(memory: Memory) -> str:
    """A hash of a memory's text and paths. Mentions hold only while it stays the same."""
    return text_hash("\0".join([memory.text, *memory.paths])).hex()


def read_missing_names(column: str, memory: Memory) -> tuple[Missing, ...]:
    """The names that a memory's present wording has lost, from `MISSING_NAMES`."""
    wording = wording_hash(memory)
    return tuple(
        Missing(Name(NameKind(kind), name), went_in, new_name)
        for noted_for, kind, name, went_in, new_name in json.loads(column)
        if noted_for == wording and memory.project
    )


def has_recorded_mentions(db: Connection, memory: Memory) -> bool:
    """Whether the memory's present wording has been searched for names."""
    query = "SELECT 1 FROM notings WHERE memory = ? AND wording = ?"
    return db.has_row(query, memory.id, wording_hash(memory))


def record_mentions(db: Connection, memory: Memory, locations: Mapping[Name, NameLocation]) -> None:
    """Store the names that a memory mentions, each with the file that shows it.

    Nothing is stored if the memory has changed since it was read, since that may have been an
    erasure.
    """
    same = "SELECT 1 FROM memories WHERE id = ? AND change = ?"
    own = (memory.id, wording_hash(memory))
    if (
        db.has_row(same, memory.id, memory.change)
        and db.run("INSERT OR IGNORE INTO notings VALUES (?, ?)", *own).rowcount
    ):
        insert = "INSERT INTO noted_names VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 0)"
        for name, location in locations.items():
            db.run(insert, *own, memory.project, *astuple(name), *astuple(location))


def carry_over(db: Connection, old: Memory, new: Memory, names: Iterable[Name]) -> None:
    """Have a new wording answer for names that were missing already when it was written."""
    copy = """INSERT INTO noted_names
              SELECT NULL, memory, :new, project, kind, name, witness, base, work_tree, 0
              FROM noted_names WHERE memory = :id AND kind = :kind AND name = :text
                  AND wording IN (:old, :new) GROUP BY memory HAVING NOT max(wording = :new)"""
    for name in names:
        db.run(copy, id=old.id, old=wording_hash(old), new=wording_hash(new), **vars(name))


def keep_names(db: Connection, memory_id: str, names: Iterable[Name], is_kept: bool) -> None:
    """Record that a person keeps a memory although these names are gone, or undo that."""
    update = "UPDATE noted_names SET is_kept = ? WHERE memory = ? AND kind = ? AND name = ?"
    for name in names:
        db.run(update, is_kept, memory_id, name.kind, name.text)


def forget_mentions(db: Connection, memory_id: str) -> None:
    """Delete a memory's mentions, for an erasure: they are pieces and hashes of its text."""
    own = "SELECT number FROM noted_names WHERE memory = ?"
    db.run(f"DELETE FROM name_verdicts WHERE noted IN ({own})", memory_id)
    db.run("DELETE FROM noted_names WHERE memory = ?", memory_id)
    db.run("DELETE FROM notings WHERE memory = ?", memory_id)


def unseen_changes(db: Connection, project: str, most: int) -> list[tuple[int, int, bool]]:
    """The change and the row of each memory past the project's mark, and whether it is its own."""
    marked = db.run("SELECT change, row FROM noting_marks WHERE project = ?", project)
    query = """SELECT change, row, project IS ? FROM memories WHERE (change, row) > (?, ?)
               ORDER BY 1, 2 LIMIT ?"""
    return db.run(query, project, *(marked.fetchone() or (0, 0)), most).fetchall()


def move_mark(db: Connection, project: str, mark: tuple[int, int]) -> None:
    """Record the change and the row up to which a project's memories were searched for names."""
    db.run("INSERT OR REPLACE INTO noting_marks VALUES (?, ?, ?)", project, *mark)


def last_mention_number(db: Connection, project: str) -> int:
    """The number of a project's newest mention, or 0."""
    query = "SELECT coalesce(max(number), 0) FROM noted_names WHERE project = ?"
    return db.number(query, project)


def watched_files(db: Connection, project: str, work_tree: str, most: int) -> list[str]:
    """The files of the newest mentions, and of those that are gone with no commit to say so."""
    query = """SELECT * FROM (
                   SELECT coalesce(v.witness, n.witness) FROM noted_names n
                   LEFT JOIN name_verdicts v ON noted = number AND v.work_tree = :work_tree
                   WHERE project = :project ORDER BY number DESC LIMIT :most)
               UNION SELECT * FROM (
                   SELECT witness FROM name_verdicts WHERE work_tree = :work_tree
                       AND state = 'gone' AND went_in IS NULL LIMIT :most)"""
    return db.column(query, project=project, work_tree=work_tree, most=most)


def has_due(db: Connection, work_tree: str) -> bool:
    """Whether a name is missing from a work tree, and git has yet to be asked why."""
    query = "SELECT 1 FROM name_verdicts WHERE work_tree = ? AND state = 'due'"
    return db.has_row(query, work_tree)


def mentions_to_check(
    db: Connection, project: str, work_tree: str, files: Iterable[str], numbers: tuple[int, int]
) -> list[MentionedName]:
    """The mentions in one of the files, in a range of numbers, or with a verdict.

    The newest come first.
    """
    rows = db.run(
        """SELECT number, kind, name, n.witness, base, n.work_tree,
               state, v.witness, went_in, new_name, new_place
           FROM noted_names n NOT INDEXED
               LEFT JOIN name_verdicts v ON noted = number AND v.work_tree = :work_tree
           WHERE project = :project AND number IN (
               SELECT number FROM noted_names WHERE number > :after AND number <= :last
               UNION SELECT number FROM json_each(:witnesses) CROSS JOIN noted_names
                   ON witness = value
               UNION SELECT noted FROM name_verdicts WHERE work_tree = :work_tree)
           ORDER BY number DESC""",
        project=project,
        work_tree=work_tree,
        witnesses=list(files),
        after=numbers[0],
        last=numbers[1],
    )
    return [
        MentionedName(
            number,
            Name(NameKind(kind), name),
            found_in,
            base,
            noted_in,
            Verdict(NameState(state), *rest) if state else None,
        )
        for number, kind, name, found_in, base, noted_in, state, *rest in rows
    ]


def last_check(db: Connection, work_tree: str) -> NameCheck:
    """How a work tree stood when its names were last checked."""
    query = "SELECT head, stamps, noted FROM name_checks WHERE work_tree = ?"
    return NameCheck(*db.run(query, work_tree).fetchone() or ())


def record_check(
    db: Connection, work_tree: str, check: NameCheck, verdicts: Mapping[int, Verdict | None]
) -> None:
    """Store a work tree's check with the verdicts that it changed. None clears a verdict."""
    # A name may have been erased while git was being asked about it.
    insert = """INSERT INTO name_verdicts
                SELECT number, ?, ?, ?, ?, ?, ? FROM noted_names WHERE number = ?"""
    for number, verdict in verdicts.items():
        db.run("DELETE FROM name_verdicts WHERE noted = ? AND work_tree = ?", number, work_tree)
        if verdict:
            db.run(insert, work_tree, *astuple(verdict), number)
    db.run("REPLACE INTO name_checks VALUES (?, ?, ?, ?, ?)", work_tree, *astuple(check), db.now)
    # Agents make and remove work trees all day.
    oldest = (
        "SELECT work_tree FROM name_checks WHERE work_tree <> ? ORDER BY at DESC LIMIT -1 OFFSET ?"
    )
    for table in ("name_verdicts", "name_checks"):
        delete = f"DELETE FROM {table} WHERE work_tree IN ({oldest})"
        db.run(delete, work_tree, _KEPT_WORK_TREES)


def outdated_rows(db: Connection, top: Path, view: View) -> list[int]:
    """The rows in a view that may be outdated. The name may be one of an earlier wording."""
    query = f"""SELECT DISTINCT m.row FROM name_verdicts v
                    CROSS JOIN noted_names n ON n.number = noted
                    CROSS JOIN memories m ON m.id = memory
                WHERE v.work_tree = :top AND state = 'gone' AND NOT is_kept AND {view.rule}
                ORDER BY m.row"""
    return db.column(query, top=work_tree_key(top), **view.parameters)


def lasting_memories(db: Connection, view: View) -> list[ListedMemory]:
    """The memories of a view that can repeat one another, conflict or fall out of use.

    A fact has its own rules for two values, and scratch and handoffs tell of a moment.
    """
    query = f"""SELECT m.row, text, context, paths, source, id, project IS NULL, tier = 'locked',
                    coalesce(stops, forbids, requires) IS NOT NULL,
                    created_at, max(created_at, coalesce(reviewed_at, 0)),
                    coalesce(times_shown, 0), last_shown
                FROM memories m LEFT JOIN usage ON usage.memory = m.id
                WHERE {view.rule} AND m.tier IN ('durable', 'locked') AND NOT m.is_passage
                    AND m.type NOT IN ('handoff', 'task_state')
                    AND NOT EXISTS (SELECT 1 FROM facts WHERE memory = m.id)
                ORDER BY m.row"""
    return [
        ListedMemory(row, text, context, tuple(json.loads(paths or "[]")), *rest)
        for row, text, context, paths, *rest in db.run(query, **view.parameters)
    ]


def set_kept(db: Connection, item: KeptItem, is_kept: bool) -> None:
    """Record that a person keeps an item of Tidy, or undo that."""
    db.run("DELETE FROM kept_items WHERE memory = ? AND other = ?", *item[:2])
    if is_kept:
        db.run("INSERT INTO kept_items VALUES (?, ?, ?)", *item)


def all_kept(db: Connection) -> set[KeptItem]:
    """The items of Tidy that a person keeps."""
    return set(map(tuple, db.execute("SELECT memory, other, evidence FROM kept_items")))


def drop_kept(db: Connection, memory_id: str) -> bool:
    """Undo all that a person kept of a memory, missing names too. False if there was nothing."""
    statements = (
        "DELETE FROM kept_items WHERE memory = :id OR other = :id",
        "UPDATE noted_names SET is_kept = 0 WHERE memory = :id AND is_kept",
    )
    return sum(db.run(each, id=memory_id).rowcount for each in statements) > 0
