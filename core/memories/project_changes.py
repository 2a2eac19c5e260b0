"""Renames and merges projects, and gives a folder to one."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from memdesk.core.desk import Change, Desk
from memdesk.core.display import one_line
from memdesk.core.errors import InvalidInput, NotAllowed, NotFound, SecretRefused
from memdesk.core.git import projects
from memdesk.core.git.repository import Repository, find_repository, real_path, work_tree_of
from memdesk.core.memories import write_path
from memdesk.core.model import Project
from memdesk.core.model.activity import Action
from memdesk.core.store import memory_rows, project_rows, source_rows
from memdesk.core.store.database import Connection

_LONGEST_NAME = 200


def find_project(change: Change, typed: str) -> Project:
    """Find a project by its name or by the start of its id. A dot means that of this folder."""
    projects = [each.project for each in project_rows.list_recorded(change.db)]
    if typed == ".":
        found = list(filter(None, [change.desk.project(change.db)]))
    else:
        found = _with_name(change.db, typed) or [
            each for each in projects if len(typed) >= 4 and each.id.startswith(typed.lower())
        ]
    if len(found) != 1:
        cause = "Several projects answer" if found else "No project answers"
        raise NotFound(f"{cause} to that. Take its id from: memdesk project list")
    return found[0]


def rename(change: Change, project: Project, name: str) -> Project:
    """Give a project a name that no other has."""
    name = _checked_name(change, name)
    if any(other != project for other in _with_name(change.db, name)):
        raise NotAllowed(
            "Another project has that name. Pick another, or join them: memdesk project merge"
        )
    change.log(Action.PROJECT_RENAMED, other=project.id)
    return project_rows.set_name(change.db, project, name, change.now.timestamp())


def merge(change: Change, gone: Project, kept: Project) -> int:
    """Move all of one project into another, and return how many memories moved."""
    if gone == kept:
        raise InvalidInput("Those are one project already. See: memdesk project list")
    db = change.db
    rows = project_rows.rows_of_memories(db, gone)
    for row in rows:
        (memory,) = memory_rows.at_rows(db, [row])
        write_path.apply(change, Action.MOVED, replace(memory, project=kept))
        change.touched.clear()  # There is no undo, and a project can be large.
    source_rows.move_project(db, gone, kept)
    project_rows.merge_into(db, gone, kept)
    change.log(Action.PROJECTS_MERGED, other=kept.id, detail=f"took in {gone.id[:8]}")
    return len(rows)


def repository_to_name(desk: Desk, folder: Path) -> Repository:
    """Check that a folder can be a project, and read its repository.

    It may ask git, so call it outside the write lock.
    """
    folder = real_path(folder)
    if not os.path.isdir(folder):  # noqa: PTH112
        raise InvalidInput("There is no such folder. Check the path.")
    if real_path(Path.home()).is_relative_to(folder):
        raise InvalidInput("That folder holds all your others. Name the project's own folder.")
    if not desk.guard.passes(str(folder)):
        raise InvalidInput("Its path looks like it holds a secret, or is not text. Rename it.")
    top = work_tree_of(folder)
    if top not in (None, folder):
        raise InvalidInput(
            f"That folder is part of the repository {top}. Name the whole of that, "
            "or keep memories to the folder with --path."
        )
    return find_repository(folder) or Repository(folder, is_unread=True)


def name_folder(change: Change, repository: Repository, name: str) -> Project:
    """Give a folder to the project of that name, which is made if there is none."""
    db, name, folder = change.db, _checked_name(change, name), str(repository.folder)
    current = projects.recognise(db, repository)
    is_taken = _with_name(db, name)
    wanted = find_project(change, name) if is_taken else None
    folders = project_rows.keys_of_kind(db, current, "folder") if current else []
    if current and not any(os.path.exists(it) for it in folders if it != folder):  # noqa: PTH110
        # No other folder would see the memories that this one left behind.
        if wanted and wanted != current:
            merge(change, current, wanted)
        wanted = wanted or current
    project = wanted or Project(uuid.uuid4().hex, name)
    keys = [
        key
        for key in projects.keys_to_record(db, repository, wanted)
        if change.desk.guard.passes(key[1])
    ]
    if current and current != project:
        project_rows.forget_remotes(db, current, _own_remotes(repository, folders))
    project = project_rows.save(db, project, project.name if is_taken else name, keys)
    change.log(Action.FOLDER_NAMED, other=project.id)
    return project_rows.set_name(db, project, project.name, change.now.timestamp())


def _own_remotes(repository: Repository, folders: Sequence[str]) -> set[str]:
    """The remotes that leave with it, so that its next clone follows it."""
    others = (find_repository(Path(it)) for it in folders if it != str(repository.folder))
    return set(repository.remotes) - {it for other in others if other for it in other.remotes}


def _with_name(db: Connection, name: str) -> list[Project]:
    projects = (each.project for each in project_rows.list_recorded(db))
    return [each for each in projects if each.name.casefold() == name.casefold()]


def _checked_name(change: Change, name: str) -> str:
    name = name.strip()
    is_plain = name.isprintable() and name == one_line(name)
    if not is_plain or len(name) > _LONGEST_NAME or name.casefold() in ("", ".", "global"):
        raise InvalidInput(
            f"A project's name is one line of up to {_LONGEST_NAME} characters, "
            'and not "global". Give another.'
        )
    if finds := change.desk.guard.screen(change.db, {"name": name}).finds:
        raise SecretRefused(finds)
    return name
