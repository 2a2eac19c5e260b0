"""Imports files, folders and pipes, and lists what there is to import."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from memdesk.core.desk import Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.display.descriptions import first_few
from memdesk.core.errors import InvalidInput, MemdeskError
from memdesk.core.git.repository import file_label as label_of
from memdesk.core.git.repository import real_path
from memdesk.core.imports import choose_project, find_files, follow_files
from memdesk.core.imports.formats import recognition
from memdesk.core.imports.formats.known_rule_files import is_rule_file
from memdesk.core.imports.formats.recognition import Format, OpenedSource, Unrecognised
from memdesk.core.imports.formats.source_entries import (
    EVERYWHERE,
    Home,
    Note,
    PastRun,
    merge_repeats,
)
from memdesk.core.imports.save_entries import OneTimeImport, without_secrets
from memdesk.core.model import SHARED_FILE, Actor
from memdesk.core.model.imports import (
    FileRole,
    ImportInput,
    ImportReport,
    Options,
    Piped,
    SourceLocation,
    SourceRead,
    SurveyedSource,
)
from memdesk.core.sharing import merge, shared_file
from memdesk.core.store import other_databases, source_rows
from memdesk.core.store.source_rows import WorkTreeCopy
from memdesk.core.text.text_files import open_bytes
from memdesk.core.tidy import outdated

# These hold the notes of many projects, so a name within one repository would mislead.
_OF_MANY_PROJECTS = (Format.ENGRAM, Format.MEMORYWHALE, Format.EXPORT)


def survey(desk: Desk, progress: Progress) -> list[SurveyedSource]:
    """The sources in the usual places, and the guides that they link to."""
    places: dict[SourceLocation, tuple[list[Path], list[str]]] = {}
    known, rule_files = set(), []
    for place in find_files.discover(desk.folder):
        files, unread = (
            ([], [place.obstacle]) if place.obstacle else find_files.files_in(place.path)
        )
        files = list(map(real_path, files))
        known.update(files)
        if is_rule_file(place.path):
            rule_files += files
            files = find_files.with_includes(files)
        places[place] = files, unread
    for guide in find_files.guides(rule_files):
        if not guide.obstacle and guide.file not in known:
            tool = f"linked from {label_of(guide.origin, desk.folder)}"
            place = SourceLocation(guide.file, label_of(guide.file, desk.folder), tool)
            places[place] = [guide.file], []
    found = []
    for done, (place, (files, unread)) in enumerate(places.items()):
        progress("Reading sources", done, len(places))
        found.append(_counted(desk, place, files, unread))
    return [
        each for each in found if each.notes or each.runs or each.unread or each.place.path.is_dir()
    ]


def _counted(
    desk: Desk, place: SourceLocation, files: list[Path], unread: list[str]
) -> SurveyedSource:
    found = SurveyedSource(place)
    for file in files:
        try:
            with _opened(desk, file, None, named=False) as source:
                for entry in source.entries:
                    found.notes += isinstance(entry, Note)
                    found.runs += isinstance(entry, PastRun)
        except Unrecognised:
            continue
        except InvalidInput as error:
            unread.append(str(error))
    found.unread = " ".join(unread) or None
    return found


def import_all(
    desk: Desk,
    actor: Actor,
    given: Sequence[ImportInput],
    options: Options,
    progress: Progress = quietly,
) -> ImportReport:
    """Import each input. One that cannot be read is an error if it is alone, or else reported."""
    if options.here and (options.is_global or desk.repository is None):
        raise InvalidInput("--this-project needs a repository, and does not go with --global.")
    for path in given:
        if isinstance(path, Path) and not os.path.exists(path):  # noqa: PTH110
            raise InvalidInput(f"There is no file or folder {path}. Check the path.")
    with desk.rehearsed(options.dry_run) as target:
        importer = _Importer(target, actor, options, progress, notes_names=False)
        for each in given:
            importer.take(each, is_alone=len(given) == 1)
        report = importer.final_report()
    if not options.dry_run:
        outdated.check(desk, hurried=False)  # One search of the repository serves every file.
    return report


def sync_changed(desk: Desk, changed: list[WorkTreeCopy], abandoned: list[WorkTreeCopy]) -> None:
    """Propose what has changed in followed files, unasked. It never waits, and never fails."""
    with suppress(MemdeskError):  # The store is busy or read-only, and the next call tries again.
        # In this order, so that the shared file can take over the rules of a deleted file.
        follow_files.sync_changed(desk, changed)
        if any(copy.source.role is FileRole.SHARED for copy in changed):
            shared_file.pull(desk, wait=False)
        for copy in abandoned:
            follow_files.forget(desk, copy)


class _Importer(follow_files.Sync):
    """Sends each input its way: to be followed, read once, merged, or pulled as the shared file."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._other_reports: list[ImportReport] = []

    def take(self, given: ImportInput, is_alone: bool) -> None:
        path = given.path if isinstance(given, SourceLocation) else given
        top = self.desk.work_tree
        if isinstance(given, SourceLocation) and given.obstacle:
            self.leave_out(given.obstacle)
        elif isinstance(path, Path) and path.is_dir():
            self._folder(path)
        elif isinstance(path, Path) and top and real_path(path) == real_path(top / SHARED_FILE):
            self._pull()
        else:
            try:
                label, kind = self._file(path, named=path is given)
                self.sources.append(SourceRead(label, (kind,), 1))
            except InvalidInput as error:
                if is_alone:
                    raise
                self.fail(str(error))

    def final_report(self) -> ImportReport:
        named = [each.copy for each in self.done.values()]
        if named:
            self.read_includes(is_named=True)
            self.finish()
            self._name_unread_guides([it.file for it in named if find_files.may_include(it)])
        return sum(self._other_reports, self.report())

    def _name_unread_guides(self, rule_files: list[Path]) -> None:
        with self.desk.database.read() as db:
            followed = set(source_rows.all_files(db))
        here = self.desk.folder
        unread = []
        for guide in find_files.guides(rule_files):
            if guide.file in followed:
                continue
            if guide.obstacle:
                why = f"{guide.name} is not read: {guide.obstacle}."
                self.leave_out(why, guide.line, label_of(guide.origin, here))
            else:
                unread.append(label_of(guide.file, here))
        if unread:
            self.leave_out(f"Linked, and not read: {first_few(unread, 1)}. Import any with rules.")

    def _pull(self) -> None:
        if self.options.approve or self.options.is_global:
            raise InvalidInput(
                f"{SHARED_FILE} only ever proposes, for this project. "
                f"Import it with no option, then: memdesk approve --source {SHARED_FILE}"
            )
        self._other_reports.append(shared_file.pull(self.desk))
        self.sources.append(SourceRead(SHARED_FILE, ("shared memories",), 1))

    def _folder(self, folder: Path) -> None:
        files, skipped_links = find_files.files_in(folder)
        for why in skipped_links:
            self.leave_out(why)
        kinds = []
        for file in files:
            try:
                kinds.append(self._file(file, named=False)[1])
            except Unrecognised:
                continue
            except InvalidInput as error:
                self.fail(str(error))
        label = self.masked(label_of(folder, self.desk.folder))
        self.follow_folder(FileRole.RULES, folder, label)
        self.sources.append(SourceRead(label, tuple(dict.fromkeys(kinds)), len(kinds)))

    def _file(self, given: Path | Piped, named: bool) -> tuple[str, Format]:
        desk, is_piped = self.desk, isinstance(given, Piped)
        with _opened(desk, given, self.options.encoding, named=named) as source:
            kind, entries = source.format, source.entries
            name, home = _name_and_home(given, kind, desk.folder)
            label = self.masked(name)
            may_decide = kind is Format.EXPORT and named and self.actor.is_person
            # Any repository can hold an export under a name that a person would import.
            if may_decide and (is_piped or self.options.merge):
                merge.merge_export(self, source.lines, label)
                return label, kind
            if self.options.merge:
                raise InvalidInput(f"{label} is no memdesk export. Leave out --merge.")
            if kind is Format.MARKDOWN:
                if (
                    isinstance(given, Path)
                    and given.is_file()
                    and desk.guard.passes(str(real_path(given)))
                ):
                    return self.start_following(FileRole.RULES, given, label, home), kind
                entries = merge_repeats(without_secrets(desk, source.text, entries))
            self.counts["unmerged"] += may_decide
            OneTimeImport(self, label, home, kind).take(entries)
            return label, kind


def _name_and_home(given: Path | Piped, kind: Format, here: Path | None) -> tuple[str, Home | None]:
    """What a file's memories cite as their source, and the project that the file belongs to."""
    if isinstance(given, Piped):
        return given.name, None
    if kind in _OF_MANY_PROJECTS:
        return label_of(given, None), None
    home = None if kind is Format.NOTES else choose_project.home_of(given, here)
    # A graph that every client is pointed at is global, unless it lies in a repository.
    if (
        kind is Format.GRAPH
        and home is None
        and real_path(given) in map(real_path, find_files.graphs())
    ):
        home = EVERYWHERE
    return label_of(given, here), home


@contextmanager
def _opened(
    desk: Desk, given: Path | Piped, encoding: str | None, named: bool
) -> Iterator[OpenedSource]:
    """Open a pipe, a database or another file as a source."""
    if isinstance(given, Piped):
        yield recognition.of_stream(given.file, PurePath(given.name), encoding, named=True)
    elif desk.database.files.include(given):
        raise Unrecognised(f"{given} is this store itself. Name another tool's file.")
    elif given.is_file() and other_databases.is_database(given):
        with other_databases.opened_database(given) as db:
            yield recognition.of_database(db, given)
    else:
        with open_bytes(given) as file:
            yield recognition.of_stream(file, given, encoding, named)
