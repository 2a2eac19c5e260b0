"""Decides which project an imported entry goes to. One project's notes never join another's."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from memdesk.config.locations import moved
from memdesk.core.clients import CLAUDE_CODE, CLIENTS
from memdesk.core.desk import Change, Desk
from memdesk.core.git import projects
from memdesk.core.git.repository import Repository, real_path, work_tree_of, work_tree_unless_home
from memdesk.core.imports.formats.source_entries import EVERYWHERE, Home
from memdesk.core.model import Project
from memdesk.core.model.imports import Options
from memdesk.core.store import project_rows

_LONGEST_SLUG = 200


Destination = Repository | Home | None
"""None is global. A home is a project with no repository on this machine, and one that is made in
its folder later takes it over."""


class Destinations:
    """Finds the project for each place that an import's entries come from, asking git once."""

    def __init__(self, desk: Desk, options: Options) -> None:
        self._desk = desk
        self._options = options
        self._projects: dict[Home | None, Project | None] = {}
        self._repository_at = cache(self._ask_git)
        self.find = cache(self._find)
        """Where an entry goes. The first call may ask git, so make it outside the write lock."""
        self.absent_names: set[str] = set()
        """Of the projects that have no repository on this machine."""

    def project(self, change: Change, home: Home | None) -> Project | None:
        """The project that an entry goes to, recorded if it is new."""
        if home not in self._projects:
            destination = self.find(home)
            if isinstance(destination, Home):
                self._projects[home] = project = self._absent_project(change, destination)
                self.absent_names.add(project.name)
            else:
                self._projects[home] = self._desk.record_project(change, destination)
        return self._projects[home]

    def holder_of(self, file: Path, home: Home | None) -> tuple[Path | None, Repository | None]:
        """The work tree and the repository in which a file is followed, if any."""
        known = self._desk.repository, self.find(home)
        if top := work_tree_unless_home(file.parent):
            repository = self._repository_at(top)
            if repository and repository in known:
                return top, repository
        return None, None

    def _ask_git(self, top: Path) -> Repository | None:
        return (
            self._desk.repository if top == self._desk.work_tree else self._desk.repository_at(top)
        )

    def _absent_project(self, change: Change, home: Home) -> Project:
        guard = self._desk.guard
        if home.id and (known := _known(change, home)):
            return known
        # An export's keys decide which folders see a project, so only a merge brings them.
        folder = home.folder and str(home.folder / ".git")
        keys = [("folder", folder)] if folder and guard.passes(folder) else []
        name = guard.label(home.name or "project")
        identity = f"{keys} {name} {home.id}"
        project = Project(hashlib.sha256(identity.encode()).hexdigest()[:32], name)
        return project_rows.find_or_import(change.db, project, keys)

    def _find(self, home: Home | None) -> Destination:
        here = self._desk.repository
        if self._options.is_global:
            return None
        if home is None or self._options.here:
            return here
        if home == EVERYWHERE:
            return None
        if home.id:
            # The store may not have met this clone yet. A root commit could be a template's.
            if here and any(key in home.keys for key in projects.addresses(here)):
                return here
            return home
        folder = home.folder if is_local(home.folder) else None
        user = real_path(Path.home())
        exists = folder is not None and os.path.isdir(folder)  # noqa: PTH112
        top = folder and work_tree_of(folder)
        # A repository of dotfiles does not inherit every folder that was ever under it.
        if top and (exists or top != user):
            return self._repository_at(top)
        if folder and exists and (named := self._repository_at(folder)):
            return named
        if folder and exists and (home.name is None or real_path(folder) == user):
            return None
        name = home.name or (home.folder.name if home.folder else "") or "project"
        # Where the folder is gone, the name is all that is left to go by.
        if here and not exists and name.casefold() == here.name.rpartition("/")[2].casefold():
            return here
        return Home(folder and real_path(folder), name)


def is_local(folder: Path | None) -> bool:
    """Whether a folder that a source names could be one on this machine."""
    return folder is not None and folder.is_absolute() and "\0" not in str(folder)


def _known(change: Change, exported: Home) -> Project | None:
    known, keys = project_rows.find(change.db, exported.id), dict(exported.keys)
    if known or "folder" not in keys:
        return known
    remotes = [key for kind, key in exported.keys if kind == "remote"]
    repository = Repository(Path(keys["folder"]), remotes, keys.get("root"))
    return projects.recognise(change.db, repository)


def personal_rule_files() -> dict[Path, str]:
    """The user's own rule files, which hold in every project, each with its tool."""
    of_clients: dict[Path, str] = {}
    for client in CLIENTS.values():
        for choices in client.rule_files.of_the_user:
            for glob in choices.split("|"):
                of_clients.setdefault(client.folder() / glob.partition("/**")[0], client.title)
    return of_clients | {
        Path.home() / ".codeium/windsurf/memories/global_rules.md": "Windsurf",
        Path.home() / "Documents/Cline/Rules": "Cline",
        Path.home() / ".cline/rules": "Cline",
        Path.home() / ".kiro/steering": "Kiro",
        moved("BASIC_MEMORY_HOME", "basic-memory"): "basic-memory",
    }


def home_of(file: Path, here: Path | None) -> Home | None:
    """The project that a file belongs to. None where only the person who names it can say."""
    folder = real_path(file.parent)
    for each in (folder, *folder.parents):
        projects = each.parent.parent
        is_usual = projects.parts[-2:] == (".claude", "projects")
        is_claudes = is_usual or projects == real_path(CLIENTS[CLAUDE_CODE].folder() / "projects")
        if each.name == "memory" and is_claudes:
            return _from_slug(each.parent.name, here)
    if any(real_path(file).is_relative_to(real_path(place)) for place in personal_rule_files()):
        return EVERYWHERE
    top = work_tree_unless_home(folder)
    return Home(top) if top else None


def slug_of(path: Path | str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", str(path))


def _from_slug(slug: str, here: Path | None) -> Home:
    """The project that Claude Code names by its path, with a hyphen for each other character."""
    top = here and work_tree_of(here)
    if top and len(slug) > _LONGEST_SLUG and slug_of(top)[:_LONGEST_SLUG] == slug[:_LONGEST_SLUG]:
        return Home(top, top.name)
    folders = list(_spelled_as(slug[1:], Path("/"))) if slug.startswith("-") else []
    if len(folders) > 1:
        folders = [folder for folder in folders if work_tree_of(folder)]
    if len(folders) == 1:
        return Home(folders[0], folders[0].name)
    return Home(name=slug.removeprefix(slug_of(Path.home())).strip("-") or slug)


def _spelled_as(rest: str, folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for child in folder.iterdir():
            name = slug_of(child.name)
            if name == rest and child.is_dir():
                yield child
            elif rest.startswith(f"{name}-"):
                yield from _spelled_as(rest[len(name) + 1 :], child)
