"""One open store, with the guard, the search engine and the folder that it is used from."""

import copy
import operator
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from memdesk.config.settings import Settings
from memdesk.core.errors import (
    CopyRemains,
    MemdeskError,
    ModelUnavailable,
    SecretRefused,
    StoreError,
)
from memdesk.core.git import projects
from memdesk.core.git.projects import keys_to_record, recognise
from memdesk.core.git.repository import (
    Repository,
    find_repository,
    git_state,
    superprojects,
    work_tree_of,
)
from memdesk.core.model import Actor, Project, Tier
from memdesk.core.model.activity import Action
from memdesk.core.search.embedding_model import Model, configured_model
from memdesk.core.secrets import report
from memdesk.core.secrets.detection.detector import Detector
from memdesk.core.secrets.guard import Guard
from memdesk.core.secrets.masked_loader import MaskedLoader
from memdesk.core.store import audit, project_rows, scrubbing, session_rows, tidy_rows
from memdesk.core.store.audit import Transaction
from memdesk.core.store.database import Connection, Database, DryRunDatabase, FileOnly
from memdesk.core.store.visibility import View
from memdesk.core.text.times import Clock, system_clock

if TYPE_CHECKING:
    from memdesk.core.clients.transcripts import Transcript
    from memdesk.core.git.mentioned_files import MentionRecorder
    from memdesk.core.search.engine import Engine


__all__ = ["Desk", "DeskPool", "work_tree_of"]

_MOST_DESKS = 6


@dataclass(frozen=True, kw_only=True)
class Change(Transaction):
    """A write transaction on a desk, with which a memory can pass the guard and be changed."""

    desk: "Desk"

    def record_session(self) -> None:
        """Record the actor's session, if it is new. One that never does anything leaves no row."""
        actor = self.actor
        if actor.session and not session_rows.exists(self.db, actor):
            project = self.desk.record_current_project(self)
            session_rows.insert(self.db, actor.session, actor.name, actor.run, project, self.now)


class Desk:
    """Shared by the entry objects. It has no operations of its own for a front end to call."""

    made_up_sessions: "list[tuple[str, Transcript]] | None" = None
    """The demo's, each with its client. They stand in for the clients' transcripts."""

    def __init__(
        self,
        settings: Settings,
        folder: Path | None,
        *,
        clock: Clock = system_clock,
        new_id: Callable[[], str] = lambda: uuid.uuid4().hex,
        model: Model | None = None,
        guard: Guard | None = None,
        afterwards: Callable[[Callable[[], None]], object] = operator.call,
        patience: float | None = None,
        file_only: bool = False,
    ) -> None:
        """`afterwards` runs the work that follows a write. A server need not wait for it.

        For `patience` and `file_only`, see `Database` and `FileOnly`.
        """
        self._afterwards = afterwards
        self.settings = settings
        self.folder = folder
        self.new_id = new_id
        self.model = model or configured_model(settings)
        self.guard = guard or Guard(Detector(settings.cache / "rules"))
        self.memories = MaskedLoader(self.guard)
        kind = FileOnly if file_only else Database
        self.database = kind(settings.store, patience, clock)
        self._engine: Engine | None = None
        self._mutex = threading.Lock()
        self._tops: list[Path] = []
        """This work tree, and those that hold it as a submodule."""
        self._git_state: list[list[str]] = []
        self.look_again()
        # A purge that was killed after its commit is finished by whoever comes next.
        with suppress(CopyRemains, StoreError):
            scrubbing.finish_scrub(self.database, patience=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def clock(self) -> datetime:
        return self.database.clock()

    @property
    def warning(self) -> str | None:
        """What a person should know about where the store lies."""
        if not self.database.network:
            return None
        return (
            f"The store is on a network file system ({self.database.network}), so it runs without "
            "SQLite's write-ahead log and is only as safe as that system's locks. Move it: "
            "memdesk backup /a/local/disk/memory.db, then set 'store' to that file."
        )

    @property
    def engine(self) -> "Engine":
        # Imported here, so that a write never pays for numpy and tantivy.
        from memdesk.core.search.engine import Engine
        from memdesk.core.search.ranking import PathBoost

        with self._mutex:
            if self._engine is None:
                self._engine = Engine(
                    self.database, self.memories, self.model, PathBoost(self.folder, self.work_tree)
                )
            return self._engine

    def index_ahead(self) -> None:
        """If this desk has searched, index what is new, so that its next search need not wait."""
        if engine := self._engine:
            engine.keywords.current()

    def look_again(self) -> None:
        """Notice what has changed around the folder, such as `git init` or a new remote.

        A process that keeps a desk open calls it before each request. It costs a few `stat`
        calls, and git is asked again only if its files have changed or it had failed.
        """
        if self.folder is None:
            return
        top = work_tree_of(self.folder)
        tops = [top, *superprojects(top)] if top else []
        state = [git_state(each) for each in tops]
        with self._mutex:
            if tops != self._tops:
                self._tops, self._engine = tops, None
                self.database.work_trees = " ".join(map(tidy_rows.work_tree_key, tops))
            known = vars(self).get("repository")
            if state != self._git_state or known is None or known.is_unread:
                self._git_state = state
                vars(self).pop("repository", None)
                vars(self).pop("_superprojects", None)

    @cached_property
    def repository(self) -> Repository | None:
        return self.repository_at(self.folder) if self.folder else None

    def repository_at(self, folder: Path) -> Repository | None:
        """Outside git, a folder that a person has named stands in for one."""
        if repository := find_repository(folder):
            return repository
        with self.database.read() as db:
            real = Path(os.path.realpath(folder))
            for each in (real, *real.parents[:-1]):
                if project_rows.projects_with_key(
                    db, "folder", str(each).encode(errors="replace").decode()
                ):
                    return Repository(each, is_unread=True)
        return None

    @cached_property
    def _superprojects(self) -> list[Repository]:
        return list(filter(None, map(find_repository, self._tops[1:])))

    @property
    def work_tree(self) -> Path | None:
        return next(iter(self._tops), None)

    def project(self, db: Connection) -> Project | None:
        """This folder's project, if the store has heard of it."""
        return recognise(db, self.repository) if self.repository else None

    def project_id(self, db: Connection) -> str | None:
        project = self.project(db)
        return project.id if project else None

    def projects_by_top(self, db: Connection) -> dict[Path, Project]:
        """The work trees whose memories are seen from this folder."""
        around = (recognise(db, each) for each in self._superprojects)
        projects = zip(self._tops, (self.project(db), *around), strict=False)
        return {top: project for top, project in projects if project}

    def view(self, db: Connection) -> View:
        """The approved memories that are seen from this folder."""
        around = (recognise(db, each) for each in self._superprojects)
        return View(
            project=self.project_id(db),
            superprojects=tuple(each.id for each in around if each),
        )

    def view_of(self, db: Connection, actor: Actor) -> View:
        """The same, with a session's own scratch, or for a person, with all scratch."""
        return replace(self.view(db), session=actor.session, all_scratch=actor.is_person)

    def record_current_project(self, change: Change) -> Project | None:
        """This folder's project, recorded if it is new."""
        for each in self._superprojects:
            self.record_project(change, each)
        return self.record_project(change, self.repository)

    def record_project(self, change: Change, repository: Repository | None) -> Project | None:
        if repository is None:
            return None
        known = recognise(change.db, repository)
        # What is recorded has passed the guard already, and screening it may load Kingfisher.
        keeps_name = known and projects.keeps_name(change.db, known, repository)
        name = known.name if known and keeps_name else self.guard.label(repository.name)
        keys = [
            key
            for key in keys_to_record(change.db, repository, known)
            if project_rows.projects_with_key(change.db, *key) or self.guard.passes(key[1])
        ]
        return project_rows.save(change.db, known, name, keys)

    def mention_recorder(self, top: Path) -> "MentionRecorder":
        from memdesk.core.git.mentioned_files import MentionRecorder  # Most calls write no memory.

        return MentionRecorder(self.database, top, self.clock(), self.guard.passes)

    def expiry(self, tier: Tier, ttl: timedelta | None, now: datetime) -> datetime | None:
        defaults = {
            Tier.EPHEMERAL: timedelta(hours=self.settings.ephemeral_hours),
            Tier.WORKING: timedelta(days=self.settings.working_days),
        }
        life = ttl or defaults.get(tier)
        return now + life if life and tier is not Tier.LOCKED else None

    @contextmanager
    def rehearsed(self, dry_run: bool) -> Iterator["Desk"]:
        """For a dry run, this desk over a private copy of the store. Otherwise itself."""
        if not dry_run:
            yield self
            return
        stand_in = copy.copy(self)
        stand_in.database = DryRunDatabase(self.database)
        with stand_in:
            yield stand_in

    @contextmanager
    def change(
        self, actor: Actor, *, wait: bool = True, synced: bool = True, notes_names: bool = True
    ) -> Iterator[Change]:
        """A write transaction. If the guard refuses it, only the refusal is recorded.

        Without `notes_names`, what its memories name is left for the next check of names.
        """
        self._ask_git()
        try:
            with self._transaction(actor, wait, synced) as change:
                yield change
        except SecretRefused as refusal:
            with self._transaction(actor, wait) as change:
                if refusal.stored_in:
                    report.refresh(change, self.guard, refusal.stored_in)
                    change.log(Action.SECRET_REFUSED, refusal.stored_in)
                else:
                    report.record_refusal(
                        change, refusal.finds, self.record_current_project(change)
                    )
            raise
        if change.touched and notes_names:
            self._afterwards(partial(self._note_names, change, wait))

    def _ask_git(self) -> None:
        """Ask now what `record_project` needs, so that git never runs long under the write lock."""
        for each in (self.repository, *self._superprojects):
            if each and each.has_long_history:
                with self.database.read() as db:
                    keys_to_record(db, each, recognise(db, each))

    def _note_names(self, done: Change, wait: bool) -> None:
        """At once, since a file that a new memory names may never reach a commit."""
        if self.work_tree:
            with suppress(MemdeskError):  # The write stands, and a later sync catches up.
                with self.database.read() as db:
                    here = self.project(db)
                own = [
                    after for _, after in done.touched.values() if here and after.project == here
                ]
                self.mention_recorder(self.work_tree).record(own, most_commits=1, wait=wait)

    @contextmanager
    def _transaction(self, actor: Actor, wait: bool, synced: bool = True) -> Iterator[Change]:
        with self.database.write(wait=wait, synced=synced) as db:
            before = audit.position(db)
            yield (change := Change(db, actor, desk=self))
            if actor.session and audit.position(db) != before:
                change.record_session()


class DeskPool:
    """The desks that a server keeps open. They share one model and one guard."""

    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        from concurrent.futures import ThreadPoolExecutor  # It loads logging.

        self._settings = settings
        self._model = model or configured_model(settings)
        self._guard = Guard(Detector(settings.cache / "rules"))
        self._desks: dict[tuple[Path | None, str], Desk] = {}
        """By folder and settings. The latest comes last."""
        # In a large repository, looking up what a memory names takes many times the write.
        self._later = ThreadPoolExecutor(1)

    def open(self, settings: Settings, folder: Path | None, patience: float | None = None) -> Desk:
        """The desk for a folder. Two threads may open it twice, since a hook must not wait."""
        key, own = (folder, repr(settings)), self._settings
        desk = self._desks.get(key)
        if desk is None or not settings.store.exists():
            is_alike = (settings.model, settings.cache) == (own.model, own.cache)
            desk = Desk(
                settings,
                folder,
                model=self._model if is_alike else None,
                guard=self._guard if is_alike else None,
                afterwards=self._later.submit,
                patience=patience,
            )
        self._desks.pop(key, None)
        self._desks[key] = desk
        for old in list(self._desks)[:-_MOST_DESKS]:
            if unused := self._desks.pop(old, None):
                unused.database.close()
        desk.look_again()
        return desk

    def index_ahead(self, desk: Desk) -> None:
        """Have a desk index what is new, in the background."""
        with suppress(RuntimeError):  # The pool is closing.
            self._later.submit(desk.index_ahead)

    def load_model(self) -> None:
        with suppress(ModelUnavailable):
            self._model.load()

    def close(self) -> None:
        self._later.shutdown()
        for desk in list(self._desks.values()):
            desk.database.close()
