"""Rows of the followed files: each source, its copy in each work tree, and the notes they held."""

import os
import time
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from memdesk.core.model import Memory, Project, activity
from memdesk.core.model.imports import FileRole
from memdesk.core.store import audit, memory_rows, visibility
from memdesk.core.store.sql import Connection, from_row, project_in

REMOVED = "removed"
"""In place of a digest, for the question whether to retire the memory that the key names."""
_OF_THE_FILE = "m.id IN (SELECT memory FROM source_items WHERE source = :id)"
_HELD = "source_items i JOIN held_items ON item = i.id JOIN source_copies c ON c.id = copy"


def _new_id() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class FollowedFile:
    """A file whose changes are proposed. It is one, however many work trees hold a copy."""

    role: FileRole
    repository: str | None
    path: Path
    project: Project | None
    label: str
    """What its memories give as their source."""
    encoding: str | None = None
    hops: int = 0
    """Above 0 if only @path includes lead to it."""
    included_under: str | None = None
    """The folder that the rules which include it, or link to it, are for."""
    included_when: str | None = None
    """The when line of the rules which include it, if all of them are on request."""
    is_folder: bool = False
    """It holds no notes itself. Each new file in it is followed."""
    left_out: str = ""
    """Of a folder: the paths in it that a person has removed, one on a line."""
    id: str = field(default_factory=_new_id)

    @property
    def path_in_repository(self) -> Path | None:
        """Where its rules stand in their repository, which says what paths they are for."""
        if self.project is None or self.project.id != self.repository:
            return None
        if self.included_under:
            return Path(self.included_under, "AGENTS.md")
        # The label is the name that it was found under, which may be a symbolic link's.
        return self.path if self.label.startswith(("/", "~")) else Path(self.label)


@dataclass(frozen=True)
class WorkTreeCopy:
    """One work tree's copy of a followed file, as it stood when it was last read."""

    source: FollowedFile
    top: Path | None
    signature: str | None = None
    head: str | None = None
    read_at: float = 0
    problem: str | None = None
    id: str = field(default_factory=_new_id)
    has_ended: bool = False
    """The file was deleted."""

    @property
    def file(self) -> Path:
        return self.top / self.source.path if self.top else self.source.path


@dataclass(frozen=True)
class NoteVersion:
    """One version of one note, and the memory that was made or found for it."""

    source: str
    key: str
    digest: str
    memory: str
    agreed: str = ""
    """A shared memory's own digest when it was linked. Any other means that a person changed it.

    In a rule file, the hash of the memory's text that was written back as this version.
    """
    triggers: str = ""
    """In the shared file, a hash of each trigger that it gives, with spaces between them."""
    linked_at: float = field(default_factory=time.time)
    id: str = field(default_factory=_new_id)

    @property
    def is_removal(self) -> bool:
        return self.digest == REMOVED


def put(db: Connection, copy: WorkTreeCopy, held: Iterable[NoteVersion] | None = None) -> None:
    """Store a copy with its source, and if they are given, the versions that it holds."""
    put_source(db, copy.source)
    row = vars(copy) | {"source": copy.source.id, "top": copy.top or b""}
    db.insert("source_copies", row, "REPLACE")
    if held is not None:
        db.run("DELETE FROM held_items WHERE copy = ?", copy.id)
        hold(db, copy, held)


def put_source(db: Connection, source: FollowedFile) -> None:
    db.insert("sources", vars(source), "REPLACE")


def hold(db: Connection, copy: WorkTreeCopy, versions: Iterable[NoteVersion]) -> None:
    insert = "INSERT OR IGNORE INTO held_items SELECT ?, value FROM json_each(?)"
    db.run(insert, copy.id, [it.id for it in versions])


def exchange_held(
    db: Connection, copy: WorkTreeCopy, gone: list[NoteVersion], added: list[NoteVersion]
) -> None:
    """Have a copy hold some versions in place of others. One that it once had keeps its row."""
    delete = """DELETE FROM held_items
                WHERE copy = ? AND item IN (SELECT id FROM source_items WHERE digest = ?)"""
    for each in gone:
        db.run(delete, copy.id, each.digest)
    for each in added:
        hold(db, copy, [put_version(db, each, *with_digest(db, copy.source, each.digest)[:1])])


def remove_copy(db: Connection, copy: WorkTreeCopy) -> None:
    db.run("DELETE FROM held_items WHERE copy = ?", copy.id)
    db.run("DELETE FROM source_copies WHERE id = ?", copy.id)


def remove_source(db: Connection, source: FollowedFile) -> None:
    for copy in copies_of(db, source):
        remove_copy(db, copy)
    db.run("DELETE FROM source_items WHERE source = ?", source.id)
    db.run("DELETE FROM sources WHERE id = ?", source.id)


def move_project(db: Connection, gone: Project, kept: Project) -> None:
    """A file that both projects followed becomes one source, with one copy in each work tree."""
    for old in _sources(db, ":id IN (project, repository)", id=gone.id):
        new = replace(
            old,
            project=kept if old.project == gone else old.project,
            repository=kept.id if old.repository == gone.id else old.repository,
        )
        twin = find(db, new)
        if twin is None:
            put_source(db, new)
            continue
        db.run("UPDATE source_items SET source = ? WHERE source = ?", twin.id, old.id)
        twins = {copy.top: copy for copy in copies_of(db, twin)}
        for copy in copies_of(db, old):
            joined = replace(twins.get(copy.top, copy), source=twin, signature=None)
            put(db, joined, held_by(db, joined) + held_by(db, copy))
        remove_source(db, old)


def find(db: Connection, like: FollowedFile) -> FollowedFile | None:
    """The stored source for the same file, role and project."""
    where = "path = :path AND role = :role AND repository IS :repository AND project IS :project"
    found = _sources(db, where, **vars(like))
    return found[0] if found else None


def followed_from(
    db: Connection, project: Project | None
) -> dict[FollowedFile, list[WorkTreeCopy]]:
    """The sources of this project and the global ones, each with its copies, the latest first."""
    where = "(project IS NULL OR :here IN (project, repository))"
    found = {it.id: it for it in _sources(db, f"{where} ORDER BY label", here=project)}
    copies: dict[FollowedFile, list[WorkTreeCopy]] = {source: [] for source in found.values()}
    query = f"SELECT c.* FROM source_copies c JOIN sources s ON s.id = source WHERE {where}"
    for row in db.run(f"{query} ORDER BY read_at DESC", here=project):
        source = found[row["source"]]
        copies[source].append(from_row(WorkTreeCopy, row, source=source))
    return copies


def copies_of(db: Connection, source: FollowedFile) -> list[WorkTreeCopy]:
    query = "SELECT * FROM source_copies WHERE source = ? ORDER BY read_at DESC"
    return [from_row(WorkTreeCopy, row, source=source) for row in db.run(query, source.id)]


def put_version(
    db: Connection, version: NoteVersion, over: NoteVersion | None = None
) -> NoteVersion:
    """Store a version, in the place of another if one is given."""
    if over:
        version = replace(version, id=over.id)
    db.insert("source_items", vars(version), "REPLACE")
    return version


def relink(db: Connection, memory_id: str, to: str) -> None:
    db.run("UPDATE source_items SET memory = ? WHERE memory = ?", to, memory_id)


def versions_of(db: Connection, source: FollowedFile) -> list[NoteVersion]:
    return _versions(db, "source = ?", source.id)


def held_by(db: Connection, copy: WorkTreeCopy) -> list[NoteVersion]:
    return _versions(db, "id IN (SELECT item FROM held_items WHERE copy = ?)", copy.id)


def with_digest(db: Connection, source: FollowedFile, digest: str) -> list[NoteVersion]:
    return _versions(db, "source = ? AND digest = ?", source.id, digest)


def with_key(db: Connection, source: FollowedFile, key: str) -> list[NoteVersion]:
    """The last versions that a note has had, the latest first."""
    where = "key = ? AND +source = ? AND digest <> 'removed' ORDER BY linked_at DESC LIMIT 20"
    return _versions(db, where, key, source.id)


def key_of(db: Connection, source: FollowedFile, memory_id: str) -> str | None:
    """The key that a memory has had in a file."""
    found = _versions(
        db, "memory = ? AND +source = ? AND digest <> 'removed'", memory_id, source.id
    )
    return found[0].key if found else None


def removal(db: Connection, source: FollowedFile, memory_id: str) -> NoteVersion | None:
    """The row for the question whether to retire a memory that has left a file."""
    found = _versions(db, "key = ? AND +source = ? AND digest = 'removed'", memory_id, source.id)
    return found[0] if found else None


def forget_removal(db: Connection, source: FollowedFile, memory_id: str) -> None:
    if row := removal(db, source, memory_id):
        db.run("DELETE FROM held_items WHERE item = ?", row.id)
        db.run("DELETE FROM source_items WHERE id = ?", row.id)


def was_followed(db: Connection, memory: Memory) -> bool:
    """Whether the file that a memory cites is followed, and has held it."""
    where = "memory = ? AND source IN (SELECT id FROM sources WHERE label = ?)"
    return bool(_versions(db, where, memory.id, memory.source))


def labels_holding(db: Connection, memory_id: str, but: FollowedFile) -> set[str]:
    """The other followed files that still say what this memory says."""
    query = f"""SELECT label FROM {_HELD} JOIN sources s ON s.id = i.source
                WHERE memory = ? AND i.source <> ? AND digest <> ? AND NOT has_ended"""
    return set(db.column(query, memory_id, but.id, REMOVED))


def files_holding(db: Connection, memory_ids: Sequence[str]) -> tuple[Path, ...]:
    query = f"""SELECT DISTINCT top, path FROM {_HELD} JOIN sources s ON s.id = i.source
                WHERE memory IN (SELECT value FROM json_each(?))
                    AND digest <> ? AND NOT has_ended"""
    rows = db.run(query, memory_ids, REMOVED)
    return tuple(Path(os.fsdecode(top), os.fsdecode(path)) for top, path in rows)


def all_files(db: Connection) -> list[Path]:
    query = """SELECT DISTINCT top, path FROM source_copies JOIN sources s ON s.id = source
               WHERE NOT is_folder"""
    return [Path(os.fsdecode(top), os.fsdecode(path)) for top, path in db.execute(query)]


def read_again(db: Connection, memory_ids: list[str] | set[str], but: FollowedFile) -> None:
    """Have the other sources that hold these memories, or ask about them, read once more."""
    update = """UPDATE source_copies SET signature = NULL
                WHERE NOT has_ended AND source <> :but AND source IN (
                    SELECT source FROM source_items
                    WHERE memory IN (SELECT value FROM json_each(:ids))
                        OR key IN (SELECT value FROM json_each(:ids)))"""
    db.run(update, but=but.id, ids=memory_ids)


def forget_digests(db: Connection, memory_id: str) -> None:
    """Replace the hashes of a memory that held a secret. The shared file's own keys are none."""
    db.run(
        """UPDATE source_items SET digest = lower(hex(randomblob(16))), agreed = '', triggers = '',
               key = CASE WHEN length(key) = 32 OR instr(digest, key) = 1
                          THEN lower(hex(randomblob(6))) ELSE key END
           WHERE memory = ? AND digest <> ?""",
        memory_id,
        REMOVED,
    )


def memories_citing(db: Connection, source: FollowedFile) -> list[Memory]:
    return _memories(db, source, f"m.source = :label AND {_OF_THE_FILE}")


def unheld_proposals(db: Connection, source: FollowedFile) -> list[Memory]:
    """A file's waiting proposals that no work tree's copy of it holds."""
    where = f"""{_OF_THE_FILE} AND +m.status = 'pending' AND +m.source = :label AND NOT EXISTS
        (SELECT 1 FROM source_items i JOIN held_items ON item = i.id WHERE memory = m.id)"""
    return _memories(db, source, where)


def waiting_groups(db: Connection, source: FollowedFile) -> list[Memory]:
    """The waiting proposals that stand for several of a file's others."""
    where = """+m.status = 'pending' AND m.id IN (SELECT p.memory FROM source_items i
        JOIN proposals p ON p.target = i.memory WHERE i.source = :id AND p.kind = 'group')"""
    return _memories(db, source, where)


def unfollowed_memories(db: Connection, source: FollowedFile) -> list[Memory]:
    """The current memories that cite a file, and that no followed file has a note for."""
    where = """m.source = :label AND m.project IS :project AND m.is_passage = (:role = 'document')
        AND +m.status IN ('active', 'pending') AND m.source_hash IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM source_items i JOIN sources s ON s.id = i.source
                        WHERE memory = m.id AND role <> 'shared')
        AND NOT EXISTS (SELECT 1 FROM proposals WHERE memory = m.id
                        AND kind IN ('retraction', 'group'))"""
    return _memories(db, source, where)


def passages_elsewhere(db: Connection, source: FollowedFile, key: str) -> list[Memory]:
    """The current passages with this key in the project's other documents."""
    where = """+m.is_passage AND +m.status IN ('active', 'pending') AND m.id IN (
        SELECT memory FROM source_items WHERE key = :key
        AND +source IN (SELECT id FROM sources WHERE project IS :project AND id <> :id) LIMIT 20)"""
    return _memories(db, source, where, key=key)


def editable_memories(db: Connection, view: visibility.View) -> list[Memory]:
    """The memories of a view that are its project's own and are no passages, oldest first."""
    where = f"{view.rule} AND m.project IS :project AND NOT m.is_passage ORDER BY m.row"
    return list(memory_rows.select(db, where, **view.parameters))


def edited_since_import(db: Connection) -> set[tuple[str, str | None]]:
    """The hash that each edited memory arrived with, paired with its project and its full path."""
    rows = db.execute(
        """SELECT source_hash, project, source FROM versions JOIN memories ON memories.id = memory
           WHERE aspect = 'content' AND source_hash IS NOT NULL"""
    ).fetchall()
    by_path = {(digest, source) for digest, _, source in rows if str(source).startswith(("/", "~"))}
    return by_path | {(digest, project) for digest, project, _ in rows}


def count_waiting(db: Connection, copy: WorkTreeCopy) -> int:
    query = """SELECT count(DISTINCT memory) FROM held_items JOIN source_items i ON i.id = item
               JOIN memories m ON m.id = memory WHERE copy = ? AND status = 'pending'"""
    return db.number(query, copy.id)


def count_waiting_imports(db: Connection) -> int:
    """How many memories that agents and files have imported await review."""
    query = """SELECT count(*) FROM memories
               WHERE status = 'pending' AND author_kind = 'agent' AND +source IS NOT NULL"""
    return db.number(query)


def waiting_additions(db: Connection, source: FollowedFile) -> list[Memory]:
    """A file's proposals that change no other memory."""
    where = f"""{_OF_THE_FILE} AND +m.status = 'pending' AND +m.source = :label
        AND m.id NOT IN (SELECT memory FROM proposals)"""
    return _memories(db, source, where)


def has_approved_any(db: Connection) -> bool:
    query = "SELECT 1 FROM memories WHERE reviewed_by IS NOT NULL AND status = 'active'"
    return db.has_row(query)


def last_delivery(db: Connection) -> activity.AuditEvent | None:
    """The latest event in which an agent was handed a memory."""
    query = "SELECT max(number) FROM showings WHERE actor_kind = 'agent' AND memories <> '[]'"
    number = db.number(query)
    return audit.events_between(db, number, number)[0] if number else None


def _versions(db: Connection, where: str, *parameters: object) -> list[NoteVersion]:
    query = f"""SELECT source, key, digest, memory, agreed, triggers, linked_at, id
                FROM source_items i WHERE {where}"""
    return [NoteVersion(*row) for row in db.run(query, *parameters)]


def _memories(db: Connection, source: FollowedFile, where: str, **more: str) -> list[Memory]:
    return list(memory_rows.select(db, where, **vars(source), **more))


def _sources(db: Connection, where: str, **parameters: object) -> list[FollowedFile]:
    query = f"""SELECT s.*, name AS project_name
                FROM sources s LEFT JOIN projects p ON p.id = project WHERE {where}"""
    rows = db.run(query, **parameters)
    return [from_row(FollowedFile, row, project=project_in(row)) for row in rows]
