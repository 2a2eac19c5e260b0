"""Which recorded project a repository is, and what that project is called."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from memdesk.core.git.repository import (
    Repository,
    have_one_path,
    is_local_remote,
    may_have_one_host,
    remote_name,
)
from memdesk.core.model import Key, Project
from memdesk.core.store import project_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.project_rows import RecordedProject, keys_of_kind, projects_with_key


def addresses(repository: Repository) -> list[Key]:
    """The keys that say where a repository is: its folder and its remotes."""
    return [("folder", str(repository.folder)), *(("remote", it) for it in repository.remotes)]


def keys_to_record(db: Connection, repository: Repository, known: Project | None) -> list[Key]:
    """The keys to know a repository by: its addresses and its root commit.

    A long history is walked only if `known` has no root in it.
    """
    root = repository.root
    if repository.has_long_history:
        recorded = keys_of_kind(db, known, "root") if known else []
        root = None if repository.holds_any(recorded) else repository.first_commit
    return [*addresses(repository), ("root", root)] if root else addresses(repository)


def recognise(db: Connection, repository: Repository) -> Project | None:
    """The recorded project that a repository is, by its folder, its remotes or its root commit."""
    # A folder that a person named keeps its project when git is started in it.
    folders = [repository.folder]
    if repository.folder.name == ".git":
        folders.append(repository.folder.parent)
    for project in (
        each for folder in folders for each in projects_with_key(db, "folder", str(folder))
    ):
        roots, known = (keys_of_kind(db, project, kind) for kind in ("root", "remote"))
        if not roots and not known and not project_rows.is_named(db, project):
            # It may have been recorded while git could tell nothing of this folder.
            other = next(_elsewhere(db, repository), None)
            return other if other and not project_rows.has_memories(db, project) else project
        # The folder may have been emptied, and another repository cloned into it.
        if (
            not roots
            or _overlap(repository.remotes, known)
            or (repository.is_unread and not (repository.remotes and known))
            or repository.holds_any(roots)
        ):
            return project
    return next(_elsewhere(db, repository), None)


def keeps_name(db: Connection, project: Project, repository: Repository) -> bool:
    """Whether a project keeps its name, rather than taking this repository's.

    A name follows a repository that is renamed or moved, but no fork or clone of it.
    """
    if project.name == repository.name or project_rows.is_named(db, project):
        return True
    if repository.remotes and not is_local_remote(repository.remotes[0]):
        return _overlap(repository.remotes, keys_of_kind(db, project, "remote"))
    return "/" in project.name or _is_on_disk(db, project)


def lookalikes(
    projects: Iterable[RecordedProject],
) -> Iterator[tuple[RecordedProject, RecordedProject]]:
    """Pairs that are one repository by their keys, unless a person has named them apart."""
    for one, other in combinations((it for it in projects if it.named_at is None), 2):
        own, theirs = one.of_kind("remote"), other.of_kind("remote")
        has_one_root = not set(one.of_kind("root")).isdisjoint(other.of_kind("root"))
        if set(own) & set(theirs) or (
            has_one_root and (_overlap(own, theirs) or not own or not theirs)
        ):
            yield one, other


def _elsewhere(db: Connection, repository: Repository) -> Iterator[Project]:
    """The projects that it is another copy of, the surest first."""
    for remote in repository.remotes:
        yield from projects_with_key(db, "remote", remote)
        # A clone of a local repository has that repository's folder as its remote.
        yield from projects_with_key(db, "folder", remote)
    for project, known in project_rows.all_keys(db, "remote") if repository.remotes else ():
        if any(
            _is_other_address(db, repository, own, project, known) for own in repository.remotes
        ):
            yield project
    if repository.has_long_history and not repository.holds_any(
        root for _, root in project_rows.all_keys(db, "root")
    ):
        return  # Its first commit cannot be a recorded one, so the walk to it is spared.
    # Two projects can start from one template, so a root commit yields to conflicting remotes.
    for project in projects_with_key(db, "root", repository.first_commit or ""):
        remotes_conflict = repository.remotes and keys_of_kind(db, project, "remote")
        if not remotes_conflict or not _is_on_disk(db, project):
            yield project


def _is_other_address(
    db: Connection, repository: Repository, own: str, project: Project, known: str
) -> bool:
    """The history settles it. Where there is none to compare, the hosts must be alike too."""
    if not have_one_path(own, known):
        return False
    roots = keys_of_kind(db, project, "root")
    if roots and repository.holds_any(roots):
        return True
    has_commits = repository.root or repository.has_long_history
    is_unknown = not roots or not has_commits or repository.is_shallow
    is_same_name = remote_name(own) == remote_name(known)
    return is_unknown and is_same_name and may_have_one_host(own, known)


def _overlap(own: Iterable[str], known: list[str]) -> bool:
    return any(one == other or have_one_path(one, other) for one in own for other in known)


def _is_on_disk(db: Connection, project: Project) -> bool:
    return any(map(os.path.exists, keys_of_kind(db, project, "folder")))


@dataclass(frozen=True)
class ListedProject:
    """One line of the list of projects."""

    project: Project
    is_here: bool
    memories: int
    """Those in use or waiting."""
    folders: tuple[Path, ...]
    remotes: tuple[str, ...]
    lookalikes: tuple[Project, ...]
    """Those that seem to be the same repository. Of two, the smaller names the larger."""


def list_projects(db: Connection, here: Project | None) -> list[ListedProject]:
    """Every recorded project, with its places, its size and its likely doubles."""
    recorded = project_rows.list_recorded(db)
    counts = project_rows.memory_counts(db)
    by_size = sorted(recorded, key=lambda each: counts.get(each.project.id, 0))
    pairs = list(lookalikes(by_size))
    return [
        ListedProject(
            each.project,
            each.project == here,
            counts.get(each.project.id, 0),
            tuple(Path(folder.removesuffix("/.git")) for folder in each.of_kind("folder")),
            tuple(each.of_kind("remote")),
            tuple(larger.project for smaller, larger in pairs if smaller is each),
        )
        for each in recorded
    ]
