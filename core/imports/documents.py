"""What `memdesk add` does: adds documents, lists the followed files, and stops following them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.core.desk import Desk
from memdesk.core.display import Progress
from memdesk.core.errors import InvalidInput, NotFound
from memdesk.core.git import repository
from memdesk.core.imports import find_files
from memdesk.core.imports.changed_files import copies_here, successor
from memdesk.core.imports.find_files import followed_includes
from memdesk.core.imports.follow_files import Sync
from memdesk.core.imports.formats import document_passages
from memdesk.core.imports.save_entries import ImportRun, withdraw
from memdesk.core.memories import edit_and_retire
from memdesk.core.memories.permissions import CURRENT
from memdesk.core.model import Actor, Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole, ImportReport, Options, Problem, SourceRead
from memdesk.core.store import source_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.source_rows import FollowedFile, WorkTreeCopy
from memdesk.core.text.text_files import with_encoding_hint


@dataclass(frozen=True)
class FollowedFileStatus:
    label: str
    role: FileRole
    scope: str
    in_use: int
    waiting: int
    problem: str | None


def add(
    desk: Desk, actor: Actor, paths: Sequence[Path], options: Options, progress: Progress
) -> ImportReport:
    """Follow these files as documents. One that cannot be read is reported, and stops no other."""
    with desk.rehearsed(options.dry_run) as desk:
        run = Sync(desk, actor, options, progress)
        files = dict.fromkeys(file.resolve() for path in paths for file in _files(run, path))
        # A global passage is read in other projects, where a relative path would mislead.
        cited_from = None if options.is_global else desk.folder
        for done, file in enumerate(files):
            progress("Reading documents", done, len(files))
            label = desk.guard.label(repository.file_label(file, cited_from))
            try:
                label = run.start_following(FileRole.DOCUMENT, file, label, None)
                run.sources.append(SourceRead(label, ("document",), 1))
            except InvalidInput as error:
                run.fail(f"{label}: {with_encoding_hint(str(error).replace(str(file), 'It'))}")
        for folder in filter(Path.is_dir, paths):
            label = desk.guard.label(repository.file_label(folder, cited_from))
            run.follow_folder(FileRole.DOCUMENT, folder, label)
        run.finish()
        return run.report()


def remove(desk: Desk, actor: Actor, paths: Sequence[Path], options: Options) -> ImportReport:
    """Stop following these files and what only they include, and retire what no other file says."""
    followed = copies_here(desk, FileRole.RULES, FileRole.DOCUMENT)
    folders = copies_here(desk, FileRole.RULES, FileRole.DOCUMENT, folders=True)
    chosen = set()
    for path in paths:
        within = {
            copy.source for copy in followed + folders if copy.file.is_relative_to(path.resolve())
        }
        if not within:
            raise NotFound(f"No file is followed at {path}. List them with: memdesk add")
        chosen |= within
    staying = [copy for copy in followed if copy.source not in chosen]
    orphans = _included(followed) - _included(staying)
    chosen |= {copy.source for copy in staying if copy.source.hops and copy.file in orphans}
    with desk.rehearsed(options.dry_run) as desk, desk.change(actor) as change:
        db, retired, left = change.db, 0, []
        memories = [(source, it) for source in chosen for it in _memories(db, source)]
        for folder in folders:
            inside = (it for it in map(Path.resolve, paths) if it.is_relative_to(folder.file))
            names = (str(it.relative_to(folder.file)) for it in inside)
            left_out = "\n".join([*folder.source.left_out.splitlines(), *names])
            source_rows.put_source(db, replace(folder.source, left_out=left_out))
        for source in chosen:
            source_rows.remove_source(db, source)
            change.log(Action.DOCUMENT_REMOVED, detail=source.role)
        for source, memory in memories:
            if source_rows.labels_holding(db, memory.id, but=source):
                source_rows.read_again(db, [memory.id], but=source)
            elif memory.source != source.label:
                continue
            elif memory.is_locked:
                left.append(Problem(0, f"{memory.short_id} is locked, so it stays in use."))
            elif memory.status is Status.PENDING:
                withdraw(change, memory)
            else:
                edit_and_retire.mark_stale(change, memory)
                retired += 1
        return ImportReport(retired=retired, left=tuple(left))


def listed(desk: Desk) -> list[FollowedFileStatus]:
    """The followed rule files and documents, each with how many memories it has given."""
    found = []
    for copy in copies_here(desk, FileRole.RULES, FileRole.DOCUMENT):
        source = copy.source
        with desk.database.read() as db:
            statuses = Counter(memory.status for memory in _memories(db, source))
        scope = source.project.name if source.project else "global"
        counts = statuses[Status.ACTIVE], statuses[Status.PENDING]
        found.append(FollowedFileStatus(source.label, source.role, scope, *counts, copy.problem))
    return found


def _included(copies: list[WorkTreeCopy]) -> set[Path]:
    return {include.file for _, include in followed_includes(copies) if not include.obstacle}


def _memories(db: Connection, source: FollowedFile) -> list[Memory]:
    """A file's memories that are in use or waiting."""
    found = (successor(db, it.memory) for it in source_rows.versions_of(db, source))
    return list({it.id: it for it in found if it and it.status in CURRENT}.values())


def _files(run: ImportRun, path: Path) -> list[Path]:
    if not path.exists():
        raise InvalidInput(f"There is no file or folder {path}. Check the path.")
    pictures = document_passages.PICTURE_SUFFIXES if document_passages.can_read_pictures() else ()
    files, skipped_links = find_files.files_in(path, (*find_files.TEXTS, *pictures))
    if not (files or skipped_links):
        raise InvalidInput(f"{path} holds no text, Markdown or subtitle file. Name a file itself.")
    for why in skipped_links:
        run.leave_out(why)
    return files
