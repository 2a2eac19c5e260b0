"""Rows of projects, and of the keys that they are recognised by."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from memdesk.core.model import Key, Project
from memdesk.core.store.sql import Connection

_NAMING_A_PROJECT = ("tombstones", "findings", "sessions", "runs", "noted_names", "merged_projects")
"""Memories and sources do too, and each move in their own way."""


@dataclass(frozen=True)
class RecordedProject:
    """A project with all that the store knows it by."""

    project: Project
    keys: list[Key]
    named_at: float | None = None
    """When a person chose its name."""
    merged: tuple[str, ...] = ()
    """The ids of the projects that it has taken in."""

    def of_kind(self, kind: str) -> list[str]:
        """Its keys of one kind: "folder", "remote" or "root"."""
        return [key for its_kind, key in self.keys if its_kind == kind]


def find(db: Connection, project_id: str | None) -> Project | None:
    """The project with this id, or the one that it was merged into."""
    query = """SELECT id, name FROM projects
               WHERE id IN (?1, (SELECT project FROM merged_projects WHERE id = ?1))"""
    return next((Project(*row) for row in db.run(query, project_id)), None)


def save(db: Connection, known: Project | None, name: str, keys: Iterable[Key]) -> Project:
    """Record a project, or teach a known one its present name and further keys."""
    project = Project(known.id if known else uuid.uuid4().hex, name)
    db.run(
        """INSERT INTO projects (id, name) VALUES (?1, ?2)
           ON CONFLICT (id) DO UPDATE SET name = ?2 WHERE name <> ?2""",
        project.id,
        name,
    )
    for kind, key in keys:
        if kind == "folder":
            db.run(
                "DELETE FROM project_keys WHERE kind = ? AND key = ? AND project <> ?",
                kind,
                key,
                project.id,
            )
        db.run("INSERT OR IGNORE INTO project_keys VALUES (?, ?, ?)", kind, key, project)
    return project


def find_or_import(db: Connection, foreign: Project, keys: list[Key]) -> Project:
    """This store's project for one that an export names, added if there is none.

    It takes no key from another project.
    """
    if known := find(db, foreign.id) or next(sharing_keys(db, keys), None):
        return known
    free = [key for key in keys if key[0] == "root" or not projects_with_key(db, *key)]
    return save(db, foreign, foreign.name, free)


def sharing_keys(db: Connection, keys: list[Key]) -> Iterator[Project]:
    """The projects that another machine's keys stand for, the surest first."""
    # A path says little about another machine, where /workspace may hold any repository.
    kinds = {kind for kind, _ in keys}
    for kind, key in sorted(keys, key=lambda each: each[0] != "remote"):
        for known in projects_with_key(db, kind, key):
            remotes_conflict = "remote" in kinds and keys_of_kind(db, known, "remote")
            roots_conflict = (
                kind == "folder" and "root" in kinds and keys_of_kind(db, known, "root")
            )
            if kind == "remote" or not (remotes_conflict or roots_conflict):
                yield known


def set_name(db: Connection, project: Project, name: str, at: float) -> Project:
    """Give a project the name that a person chose at that time, unless a later choice stands."""
    update = (
        "UPDATE projects SET name = ?1, named_at = ?2 WHERE id = ?3 AND coalesce(named_at, 0) <= ?2"
    )
    has_changed = db.run(update, name, at, project).rowcount
    return Project(project.id, name) if has_changed else project


def is_named(db: Connection, project: Project) -> bool:
    """Whether a person chose the project's name."""
    query = "SELECT 1 FROM projects WHERE id = ? AND named_at IS NOT NULL"
    return db.has_row(query, project)


def has_memories(db: Connection, project: Project) -> bool:
    """Whether any memory, in any status, belongs to the project."""
    return db.has_row("SELECT 1 FROM memories WHERE project = ?", project)


def rows_of_memories(db: Connection, project: Project) -> list[int]:
    """The rows of all a project's memories, in any status."""
    return db.column("SELECT row FROM memories WHERE project = ?", project)


def merge_into(db: Connection, gone: Project, kept: Project) -> None:
    """Delete a project, and give its keys, runs, findings and sessions to another."""
    for table in (*_NAMING_A_PROJECT, "project_keys"):
        db.run(f"UPDATE OR REPLACE {table} SET project = ? WHERE project = ?", kept, gone)
    db.run("DELETE FROM noting_marks WHERE project = ?", gone)
    db.run("DELETE FROM projects WHERE id = ?", gone)
    record_merged(db, gone.id, kept)


def record_merged(db: Connection, gone_id: str, kept: Project) -> None:
    """Record that a project's id now leads to another project."""
    insert = "INSERT OR IGNORE INTO merged_projects SELECT ?1, ?2 WHERE ?1 <> ?2"
    db.run(insert, gone_id, kept)


def forget_remotes(db: Connection, project: Project, remotes: set[str]) -> None:
    """Stop recognising a project by these remotes."""
    delete = """DELETE FROM project_keys WHERE kind = 'remote' AND project = ?
                AND key IN (SELECT value FROM json_each(?))"""
    db.run(delete, project, remotes)


def list_recorded(db: Connection) -> list[RecordedProject]:
    """Every project with its keys, by name."""
    keys = "SELECT kind, key FROM project_keys WHERE project = ?"
    merged = "SELECT id FROM merged_projects WHERE project = ?"
    rows = db.execute("SELECT id, name, named_at FROM projects ORDER BY name, id").fetchall()
    return [
        RecordedProject(
            Project(own, name),
            list(map(tuple, db.run(keys, own))),
            named_at,
            tuple(db.column(merged, own)),
        )
        for own, name, named_at in rows
    ]


def projects_with_key(db: Connection, kind: str, key: str) -> list[Project]:
    """The projects that are known by a folder, a remote or a root commit."""
    rows = db.run(
        "SELECT id, name FROM projects JOIN project_keys ON project = id"
        " WHERE kind = ? AND key = ? ORDER BY named_at, name, id",
        kind,
        key,
    )
    return [Project(*row) for row in rows]


def all_keys(db: Connection, kind: str) -> list[tuple[Project, str]]:
    """Every key of one kind, beside its project."""
    rows = db.run(
        "SELECT id, name, key FROM projects JOIN project_keys ON project = id"
        " WHERE kind = ? ORDER BY named_at, name, id",
        kind,
    )
    return [(Project(own, name), key) for own, name, key in rows]


def keys_of_kind(db: Connection, project: Project, kind: str) -> list[str]:
    """A project's keys of one kind: "folder", "remote" or "root"."""
    query = "SELECT key FROM project_keys WHERE kind = ? AND project = ?"
    return db.column(query, kind, project)


def memory_counts(db: Connection) -> dict[str, int]:
    """By each project's id, how many of its memories are in use or waiting."""
    query = """SELECT project, count(*) FROM memories WHERE status IN ('active', 'pending')
               GROUP BY project"""
    return dict(db.execute(query).fetchall())
