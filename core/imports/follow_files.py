"""Follows files: starts to, reads them when they change, and notices when they move or go.

It decides which files are read. `propose_changes` decides what each reading asks of a person.
"""

import json
import posixpath
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from memdesk.config.private_files import MISSING, signature
from memdesk.core.desk import Change, Desk
from memdesk.core.errors import InvalidInput
from memdesk.core.git import file_history
from memdesk.core.git.repository import file_label, head, real_path
from memdesk.core.imports import choose_project, find_files, match_notes
from memdesk.core.imports.changed_files import copies_here, has_changed, in_use
from memdesk.core.imports.find_files import FileReference
from memdesk.core.imports.formats import document_passages, known_rule_files
from memdesk.core.imports.formats.recognition import Format
from memdesk.core.imports.formats.source_entries import EVERYWHERE, Home
from memdesk.core.imports.match_notes import FileContents, OldNote
from memdesk.core.imports.propose_changes import FileSync, withdraw_unheld
from memdesk.core.imports.save_entries import ImportRun
from memdesk.core.memories import write_path
from memdesk.core.model import MARKDOWN_SUFFIXES, Actor, AuthorKind
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole, Options, SourceRead
from memdesk.core.store import memory_rows, source_rows
from memdesk.core.store.source_rows import FollowedFile, NoteVersion, WorkTreeCopy
from memdesk.core.text.limits import valid_text

_AUTHORS = {FileRole.RULES: "import", FileRole.DOCUMENT: "document", FileRole.SHARED: "team"}
_MOST_WATCHED = 200
"""Of the folders within a followed one, since each costs a hook a `stat`."""
_ENDED = "The file is gone, and is no longer followed. Its memories are kept."
_NOT_INCLUDED = "No rule file includes it now, so it is not followed."


class Sync(ImportRun):
    """Reads any number of followed files, and then proposes their changes with `finish`.

    All are read first, so that a rule which moves from one file to another is never retired.
    """

    reading = FileSync

    def __post_init__(self) -> None:
        super().__post_init__()
        self.done: dict[str, FileSync] = {}
        """The readings so far, by their source's id."""
        self._labels: dict[Path, str] = {}
        """Of the files that have been read."""
        self._head = cache(head)
        self._folders_of_guides = cache(find_files.folders_of_guides)

    def start_following(self, role: FileRole, file: Path, label: str, home: Home | None) -> str:
        """Read a file that somebody has named, and follow it from now on. Returns its label."""
        file = real_path(file)
        if not self.desk.guard.passes(valid_text(str(file))):
            raise InvalidInput("Its path looks like it holds a secret. Rename it.")
        source, top = self._source_for(role, file, label, home)
        with self.desk.database.read() as db:
            known = source_rows.find(db, source)
        if known:
            # Its memories cite it by its first name, whatever link or folder it is now named from.
            source = replace(known, hops=0, included_when=None)
            # Reading it another way rewords all that it says, so that is for a person to ask.
            if self.options.encoding and self.actor.is_person:
                source = replace(source, encoding=self.options.encoding)
        elif top and role is FileRole.RULES and not known_rule_files.is_rule_file(Path(label)):
            source = replace(source, included_under=self._folders_of_guides(top).get(file))
        self.read(WorkTreeCopy(source, top), is_named=True)
        return source.label

    def follow_folder(self, role: FileRole, folder: Path, label: str) -> None:
        """Propose the files that come into a folder from now on."""
        inside = real_path(folder) / "file"
        if self.desk.guard.passes(str(inside)):
            source, top = self._source_for(role, inside, label, self._home(role, inside))
            source = replace(source, path=source.path.parent, is_folder=True)
            self._stored_copy(WorkTreeCopy(source, top), is_named=True)

    def read_new_files(self, folder: WorkTreeCopy) -> None:
        """Follow the files in a folder that are not followed, unless a person has removed them."""
        parent, root = folder.source, folder.file
        signatures = {".": signature(root)}

        def watch(subfolder: Path) -> None:
            name = str(subfolder.relative_to(root))
            if len(signatures) < _MOST_WATCHED and self.desk.guard.passes(name):
                signatures[name] = signature(subfolder)

        files: list[Path] = []
        # A pull may have put a link to a private folder in its place.
        if root.is_dir() and real_path(root) == root:
            suffixes = MARKDOWN_SUFFIXES if parent.role is FileRole.RULES else find_files.TEXTS
            files, _ = find_files.files_in(root, suffixes, watch)
        with self.desk.database.read() as db:
            known = {*source_rows.all_files(db), *map(root.joinpath, parent.left_out.splitlines())}
        for file in files:
            real = real_path(file)
            # One that cannot be read is tried again when the folder next changes.
            with suppress(InvalidInput, OSError):
                # Only a folder from store format 2 has a time: that of its first import.
                is_new = known.isdisjoint([real, *real.parents])
                if is_new and real.stat().st_mtime >= folder.read_at:
                    self._read_new_file(folder, file)
        self._record(replace(folder, signature=json.dumps(signatures)))

    def _read_new_file(self, folder: WorkTreeCopy, file: Path) -> None:
        """It goes where its folder's files went, unless it belongs to another repository."""
        role, project = folder.source.role, folder.source.project
        home = self._home(role, file)
        if home == self._home(role, folder.file / "file"):
            home = None if project else EVERYWHERE
        label = self.masked(file_label(file, folder.top if project else None))
        self.options = Options(encoding=folder.source.encoding)
        self.start_following(role, file, label, home)

    def _home(self, role: FileRole, file: Path) -> Home | None:
        return choose_project.home_of(file, self.desk.folder) if role is FileRole.RULES else None

    def _source_for(
        self, role: FileRole, file: Path, label: str, home: Home | None
    ) -> tuple[FollowedFile, Path | None]:
        """Describe a file as a new source. Returns that, and the work tree that holds it."""
        top, repository = self.destinations.holder_of(file, home)
        with self.change() as change:
            holder = self.desk.record_project(change, repository)
            project = self.destinations.project(change, home)
        path = file.relative_to(top) if top else file
        encoding = self.options.encoding
        return FollowedFile(
            role, holder.id if holder else None, path, project, label, encoding
        ), top

    def refresh(self, copy: WorkTreeCopy) -> None:
        """Read a file that has changed. If that fails, record why."""
        before = signature(copy.file)
        try:
            if copy.file.suffix.lower() in document_passages.PICTURE_SUFFIXES:  # OCR takes seconds.
                raise InvalidInput("The picture may have changed. Add it again.")
            self.read(copy, is_named=False)
        except InvalidInput as error:
            self._record(replace(copy, signature=before, problem=self.masked(str(error))))
            self.fail(str(error))

    def read(self, wanted: WorkTreeCopy, *, is_named: bool, is_included: bool = True) -> None:
        """Find a file's changes. Raises InvalidInput, having changed nothing, if unreadable.

        A file that is no longer included counts as empty.
        """
        if wanted.source.id in self.done:
            return
        before, read_at = signature(wanted.file), time.time()
        contents = self.reading.read(self.desk, wanted) if is_included else FileContents([], [])
        copy = self._stored_copy(wanted, is_named)
        if copy is None:
            return
        reading = self.reading(self, copy, contents, is_named)
        if not reading.compare():
            self._record(replace(copy, signature=before))
            return
        problem = None
        if not is_included:
            problem = _NOT_INCLUDED
            reading.why_gone = f"read from {reading.label}, which no rule file includes now"
        commit = self._head(copy.top) if copy.top else None
        reading.copy = WorkTreeCopy(
            copy.source, copy.top, before, commit, read_at, problem, copy.id
        )
        self.done[copy.source.id] = reading
        self._labels[copy.file] = reading.label

    def finish(self) -> None:
        """Propose the files' changes, and record them as read. Until then, a sync is redone."""
        if not self.done:
            return
        moved = self._match_moved()
        for reading in self.done.values():
            reading.propose_changes()
        with self.change() as change:
            readings = [each for each in self.done.values() if each.is_still_wanted(change)]
            for reading in readings:
                source_rows.put(change.db, reading.copy, reading.held)
            for reading in readings:
                reading.propose_removals(change, moved)

    def _match_moved(self) -> set[OldNote]:
        """Look in all of a project's files for each rule with triggers that has lost its place."""
        moved = set()
        with self.desk.database.read() as db:
            rule_files = [it for it in self.done.values() if it.source.role is FileRole.RULES]
            for project in {it.source.project for it in rule_files}:
                own = [it for it in rule_files if it.source.project == project]
                olds = [old for it in own for old in it.gone]
                news = [new for it in own for new in it.matched.values() if new.is_new]
                moved |= match_notes.match_moved(db, olds, news)
        return moved

    def read_includes(self, *, is_named: bool) -> None:
        """Read what the rule files include, and give up the files that none includes any more.

        Call it after the rule files, so that a file which is also named counts as named.
        """
        here = copies_here(self.desk, FileRole.RULES)
        here = [copy for copy in here if signature(copy.file) != MISSING]
        copies = {copy.source.id: copy for copy in here}
        copies |= {key: reading.copy for key, reading in self.done.items()}
        found = find_files.followed_includes(copies.values())
        includers = defaultdict(list)
        for rule_file, include in found:
            if not include.obstacle:
                includers[include.file].append(rule_file)
        dropped, changed = [], []
        for copy in here:
            if copy.source.hops and copy.file not in includers:
                dropped.append(copy)
            elif has_changed(copy) or copy.problem == _NOT_INCLUDED:
                changed.append(copy)
                if copy.source.hops and not is_named:
                    source = self._under(copy.source, includers[copy.file])
                    self.refresh(replace(copy, source=source))
        for rule_file, include in found:
            if include.origin in self._labels:
                why = include.obstacle or self._read_include(
                    rule_file, include, includers[include.file], is_named
                )
                if why:
                    message = f"@{include.name} is not followed: {why}."
                    self.leave_out(message, include.line, self._labels[include.origin])
        # --approve must not reach the changes of a rule file that nobody has named.
        if not is_named or all(copy.source.id in self.done for copy in changed):
            self._give_up(dropped, changed)

    def _read_include(
        self,
        rule_file: WorkTreeCopy,
        include: FileReference,
        includers: list[WorkTreeCopy],
        is_named: bool,
    ) -> str | None:
        """Follow an included file, and read it if that is new. Returns why it failed, if it did."""
        parent, top, file = rule_file.source, rule_file.top, include.file
        if not self.desk.guard.passes(str(file)):
            return "its path looks like it holds a secret"
        cited_from = None if parent.label.startswith(("/", "~")) else top
        label = self.masked(file_label(file, cited_from))
        path = file.relative_to(top) if top else file
        source = FollowedFile(
            parent.role, parent.repository, path, parent.project, label, parent.encoding, hops=1
        )
        with self.desk.database.read() as db:
            known = source_rows.find(db, source)
        source = known or source
        if source.hops:
            source = self._under(source, includers)
        if source.id not in self.done and (is_named or source != known):
            try:
                self.read(WorkTreeCopy(source, top), is_named=True)
            except InvalidInput as error:
                return str(error).removesuffix(".")
            self.sources.append(SourceRead(source.label, (Format.MARKDOWN,), 1))
        return None

    def _under(self, source: FollowedFile, includers: list[WorkTreeCopy]) -> FollowedFile:
        """Give an included file the folder that holds all its includers', and their when line."""
        paths = [each.source.path_in_repository for each in includers]
        folders = [known_rule_files.folder_of(each) if each else "." for each in paths]
        if source.included_under:
            folders.append(source.included_under)
        whens = [find_files.when_of(each) or "" for each in includers]
        return replace(
            source,
            included_under=posixpath.commonpath(folders) or ".",
            included_when=self.masked(whens[0]) if all(whens) else None,
        )

    def _give_up(self, dropped: list[WorkTreeCopy], changed: list[WorkTreeCopy]) -> None:
        """Stop reading files that are no longer included. After an edit, ask to retire their rules.

        Deleting the rule file is no edit, and neither is switching branches.
        """
        is_edited = dropped and changed and not any(map(_may_be_another_branch, changed))
        for copy in dropped:
            is_news = copy.problem != _NOT_INCLUDED
            if is_news and is_edited and copy.read_at:
                self.read(copy, is_named=False, is_included=False)
            elif is_news or has_changed(copy):
                self._record(replace(copy, signature=signature(copy.file), problem=_NOT_INCLUDED))

    def _record(self, copy: WorkTreeCopy) -> None:
        """Store the state of a copy whose notes are not read."""
        with self.change() as change:
            if source_rows.find(change.db, copy.source):
                source_rows.put(change.db, copy)

    def _stored_copy(self, wanted: WorkTreeCopy, is_named: bool) -> WorkTreeCopy | None:
        """Find the copy in the store, or add it. None if a person has just stopped following it."""
        with self.change() as change:
            known = source_rows.find(change.db, wanted.source)
            if known is None and not is_named:
                return None
            source = replace(wanted.source, id=known.id) if known else wanted.source
            own = (it for it in source_rows.copies_of(change.db, source) if it.top == wanted.top)
            copy = next(own, replace(wanted, source=source, signature=None))
            source_rows.put(change.db, copy)
            if known is None:
                change.log(Action.DOCUMENT_ADDED, detail=source.role)
            if is_named:
                _adopt(change, copy)
            return copy


def unasked(desk: Desk, role: FileRole, wait: bool = False) -> Sync:
    """Start a sync that nobody asked for. The file is its author, with an agent's powers."""
    return Sync(desk, Actor(AuthorKind.AGENT, _AUTHORS[role]), Options(), wait=wait)


def sync_changed(desk: Desk, changed: list[WorkTreeCopy]) -> None:
    """Sync the rule files and documents among these copies."""
    for role in (FileRole.RULES, FileRole.DOCUMENT):
        if copies := [copy for copy in changed if copy.source.role is role]:
            sync = unasked(desk, role)
            # All are found first, since an include may lead from one moved file to another.
            for copy in [_where_it_is(sync, it) for it in copies if not it.source.is_folder]:
                if copy and not copy.source.hops:
                    sync.refresh(copy)
            for copy in copies:
                if copy.source.is_folder:
                    sync.read_new_files(copy)
            if role is FileRole.RULES:
                sync.read_includes(is_named=False)
            sync.finish()


def _may_be_another_branch(copy: WorkTreeCopy) -> bool:
    if copy.top is None or copy.head is None:
        return not copy.read_at
    return bool(file_history.commits_elsewhere(copy.top, copy.source.path, copy.head, copy.read_at))


def _adopt(change: Change, copy: WorkTreeCopy) -> None:
    """Follow the memories that came from a file on another machine, or before it was followed."""
    db = change.db
    for memory in source_rows.unfollowed_memories(db, copy.source):
        key, digest = match_notes.key_and_digest(
            memory_rows.all_texts(db, memory)[0], memory.context
        )
        stored = source_rows.put_version(db, NoteVersion(copy.source.id, key, digest, memory.id))
        source_rows.hold(db, copy, [stored])


def _where_it_is(run: ImportRun, copy: WorkTreeCopy) -> WorkTreeCopy | None:
    """The copy under the name that its file has now. None if the file is gone."""
    if signature(copy.file) != MISSING:
        return copy
    renamed = _renamed(run, copy)
    with run.change() as change:
        if source_rows.find(change.db, copy.source) is None:
            return None
        if renamed is None or source_rows.find(change.db, renamed):
            _end(change, copy)
            return None
        source_rows.put_source(change.db, renamed)
        for memory in source_rows.memories_citing(change.db, copy.source):
            write_path.apply(change, Action.CITED, replace(memory, source=renamed.label))
    return replace(copy, source=renamed)


def _renamed(run: ImportRun, copy: WorkTreeCopy) -> FollowedFile | None:
    """The source under the name that git has given its file, if git knows of one."""
    if copy.top is None or copy.has_ended:
        return None
    path = file_history.renamed_to(copy.top, copy.source.path, copy.head or "HEAD")
    if path is None or not run.desk.guard.passes(str(path)):
        return None
    label = file_label(copy.top / path, copy.top if copy.source.project else None)
    return replace(copy.source, path=path, label=run.masked(label))


def _end(change: Change, copy: WorkTreeCopy) -> None:
    """Stop following a deleted file. It retires nothing: people import rules, then delete it."""
    held = [each for each in source_rows.held_by(change.db, copy) if not each.is_removal]
    source_rows.put(
        change.db, replace(copy, signature=MISSING, has_ended=True, problem=_ENDED), held
    )
    withdraw_unheld(change, copy.source)
    if held:
        source_rows.read_again(change.db, [each.memory for each in held], but=copy.source)
        change.log(Action.DOCUMENT_REMOVED, detail="its file is gone")


def forget(desk: Desk, copy: WorkTreeCopy) -> None:
    """Forget the copy in a removed work tree. Its source stays while another may merge the file."""
    with unasked(desk, copy.source.role).change() as change:
        db, source = change.db, copy.source
        source_rows.remove_copy(db, copy)
        withdraw_unheld(change, source)
        is_held = any(source_rows.held_by(db, it) for it in source_rows.copies_of(db, source))
        memories = (in_use(change, it.memory) for it in source_rows.versions_of(db, source))
        if not (is_held or source.is_folder or any(memories)):
            source_rows.remove_source(db, source)
