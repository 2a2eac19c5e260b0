"""The team's shared file, .memdesk/shared.md: reads it as proposals, and writes memories to it."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from memdesk.config import private_files
from memdesk.core.desk import Change, Desk
from memdesk.core.errors import ChangedMeanwhile, InvalidInput, NotAllowed
from memdesk.core.git import file_history
from memdesk.core.git.repository import git, git_output
from memdesk.core.imports import match_notes
from memdesk.core.imports.changed_files import (
    copies_here,
    has_changed,
    in_use,
    successor,
    was_accepted,
)
from memdesk.core.imports.follow_files import unasked
from memdesk.core.imports.formats.source_entries import Malformed
from memdesk.core.imports.match_notes import CurrentNote, FileContents, KeyedNote
from memdesk.core.imports.propose_changes import FileSync, withdraw_unheld
from memdesk.core.memories import permissions
from memdesk.core.memories.write_path import require_clean
from memdesk.core.model import SHARED_FILE, Actor, Memory, Project, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole, ImportReport
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.model.triggers import NO_TRIGGERS, TRIGGER_LISTS, Triggers
from memdesk.core.secrets import guard, report
from memdesk.core.sharing import shared_file_format
from memdesk.core.sharing.shared_file_format import KEY, Content
from memdesk.core.store import audit, memory_rows, source_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.source_rows import REMOVED, FollowedFile, NoteVersion, WorkTreeCopy
from memdesk.core.text import limits
from memdesk.core.text.command_matching import normal_start
from memdesk.core.text.similarity import text_hash
from memdesk.core.text.text_files import read_text

_UNCOMMITTED = "uncommitted"
_RETIRED = (Status.STALE, Status.EXPIRED, Status.PURGED, Status.SUPERSEDED)
# What git blame says of one line: its commit, its author, and the rest up to the line itself.
_BLAMED = re.compile(r"(?ms)^([0-9a-f]{40,64}) [\d ]+\nauthor ([^\n]*)(.*?)^\t")

_Wanted = dict[str, tuple[Memory, bool]]
"""For each key, its memory and whether that is to be in the file."""


@dataclass(frozen=True)
class ShareResult:
    path: Path
    added: tuple[Memory, ...]
    changed: tuple[Memory, ...]
    removed: tuple[Memory, ...]
    items: int
    """How many the file now holds."""
    waiting: int
    """How many of the team's changes await review."""
    problem: str | None
    doubted: tuple[Memory, ...]
    """Passed over, since they hold a string that may be a secret."""


def pull(desk: Desk, *, wait: bool = True) -> ImportReport:
    """Read this work tree's shared file, and propose what teammates have changed."""
    sync = unasked(desk, FileRole.SHARED, wait)
    sync.reading = _SharedFileSync
    for copy in copies_here(desk, FileRole.SHARED):
        with sync.change() as change:
            project = desk.record_current_project(change)
            source = replace(
                copy.source, project=project, repository=project.id if project else None
            )
            source = source_rows.find(change.db, source) or source
            source_rows.put_source(change.db, source)
        sync.refresh(replace(copy, source=source))
    sync.finish()
    return sync.report()


def line_checks(top: Path, base: str | None = None) -> list[tuple[str, str, Triggers]]:
    """The shared file's rules that forbid lines, each with its key and its text. No store is read.

    Those at the revision `base` count too, or a branch could pass by deleting the rule.
    """
    rules = _line_checks_in(_text(top / SHARED_FILE))
    tip = base and git(top, "rev-list", "--max-count=1", "--end-of-options", base, "--")
    if tip:
        with suppress(InvalidInput):  # Or the branch that mends a damaged file could never pass.
            rules += _line_checks_in(file_history.text_at(top, tip, Path(SHARED_FILE)))
    return list(dict.fromkeys(rules))


def _line_checks_in(text: str) -> list[tuple[str, str, Triggers]]:
    """Read the checks of one version of the file. A damaged item may be one, and is an error."""
    rules = []
    for item in shared_file_format.items(text):
        try:
            if isinstance(item.content, InvalidInput):
                raise item.content
            if item.content.forbids_commits:
                limits.require_globs(item.content.paths)
                checked = Triggers().with_triggers(item.content.triggers)
                rules.append((item.identity, item.content.text, checked))
        except InvalidInput as error:
            raise InvalidInput(f"{SHARED_FILE}, line {item.line}: {error}") from None
    return rules


class _SharedFileSync(FileSync):
    """One reading of the shared file, whose items have keys and authors of their own."""

    @staticmethod
    def read(desk: Desk, copy: WorkTreeCopy, text: str = "") -> FileContents:
        return _parse(text or _text(copy.file))

    def version(self, note: KeyedNote | NoteVersion) -> Hashable:
        return note.key, note.digest  # Two items can say the same.

    def match(self, db: Connection, news: list[CurrentNote]) -> None:
        match_notes.match_same(self.gone, news)
        # Authors are looked up now, since git must not run under the write lock.
        label = cache(self.desk.guard.label)
        authors = _authors_by_line(self.copy) if news else {}
        for new in news:
            new.note = replace(new.note, author=label(authors[new.note.line]))
        if self.gone:
            self.remover = label(_remover(self.copy) or self.remover)

    def says_the_same(self, memory: Memory, note: KeyedNote) -> bool:
        return Content.of(memory).digest == note.digest

    def may_retire(self, memory: Memory) -> bool:
        return memory.source == self.label  # What a person put into the file stays theirs.

    def may_take_over(self, db: Connection, stored: NoteVersion, memory: Memory) -> bool:
        if any(event.action is Action.SHARED for event in audit.changes_to(db, stored.memory)):
            return False
        return super().may_take_over(db, stored, memory)

    def memory_for(self, change: Change, new: CurrentNote) -> Memory | None:
        versions = source_rows.with_key(change.db, self.source, new.note.key)
        found = (in_use(change, each.memory) for each in versions)
        # A teammate has no say over what a person has made global.
        target = next((it for it in found if it and it.project == self.source.project), None)
        if target and self.says_the_same(target, new.note):
            return target
        memory, _ = self.screen(change.db, new)
        proposal = None
        if target:
            memory = _with_own_triggers(change.db, memory, target, versions)
            if Content.of(memory) == Content.of(target):
                return target
            # An edit in place would rewrite what was believed of a fact.
            is_restated = (target.text, target.valid) != (memory.text, memory.valid)
            is_new_fact = (target.valid or memory.valid) and is_restated
            proposal = Proposal(
                ProposalKind.REPLACEMENT if is_new_fact else ProposalKind.EDIT, target.id
            )
        return self.propose(change, new, memory, proposal)

    def version_row(self, note: KeyedNote, memory: Memory) -> NoteVersion:
        new = self.matched[self.version(note)]
        is_linked_now = memory.status is Status.ACTIVE and not new.previous
        agreed = Content.of(memory).digest if is_linked_now else note.digest
        given = " ".join(_by_hash(new.screened[0] if new.screened else note.draft))
        return NoteVersion(self.source.id, note.key, note.digest, memory.id, agreed, given)


def _with_own_triggers(
    db: Connection, theirs: Memory, own: Memory, versions: list[NoteVersion]
) -> Memory:
    """Give a teammate's version the triggers in use, changed only as the file has changed its own.

    The file is compared with the last of its versions that was accepted here.
    """
    linked = ((it, memory_rows.find(db, it.memory)) for it in versions)
    base = next((it for it, memory in linked if memory and was_accepted(memory)), None)
    # Of a version that 0.2 linked, the triggers are not known.
    if base is None or not base.linked_at or base.digest == Content.of(own).digest:
        return theirs
    before, now = base.triggers.split(), _by_hash(theirs)
    kept = {key: it for key, it in _by_hash(own).items() if key in now or key not in before}
    added = {key: it for key, it in now.items() if key not in before}
    merged = dict(NO_TRIGGERS)
    for name, value in (kept | added).values():
        merged[name] = (*merged[name], value) if name in TRIGGER_LISTS else value
    try:
        return replace(theirs, **NO_TRIGGERS).with_triggers(merged)
    except InvalidInput:  # They do not fit together, and Review shows which would go.
        return theirs


def _by_hash(rule: Triggers) -> dict[str, tuple[str, str]]:
    """Each trigger's name and value under its hash, with a list's entries one by one."""
    return {
        text_hash(f"{name} {value}").hex(): (name, value)
        for name, values in rule.triggers.items()
        for value in (values if name in TRIGGER_LISTS else [values])
    }


def _text(file: Path) -> str:
    # A cloned repository chooses where its links lead.
    if file.is_symlink() or file.parent.is_symlink() or (file.exists() and not file.is_file()):
        raise InvalidInput(f"{SHARED_FILE} is a link, or is not a plain file. Make it one.")
    return read_text(file) if file.exists() else ""


def _parse(text: str) -> FileContents:
    try:
        listed = shared_file_format.items(text)
    except InvalidInput as error:
        raise InvalidInput(f"{SHARED_FILE}: {error}") from None
    if len(listed) > limits.SHARED_ITEMS:
        raise InvalidInput(f"{SHARED_FILE} has over {limits.SHARED_ITEMS:,} items. Take some out.")
    contents = FileContents([], [], {each.identity for each in listed})
    for each in listed:
        content = each.content
        if not isinstance(content, Content):
            contents.others.append(Malformed(line=each.line, why=str(content)))
            continue
        stops = []
        for stop in content.stops:
            try:
                stops.append(normal_start(stop))
            except InvalidInput as error:  # Version 0.2 shared such stops, and their rules hold.
                contents.others.append(Malformed(line=each.line, why=str(error)))
        try:
            limits.require_globs(content.paths)
        except InvalidInput as error:  # The path stays, since a rule with none applies everywhere.
            contents.others.append(Malformed(line=each.line, why=str(error)))
        item = KeyedNote(
            key=each.identity,
            digest=content.digest,
            line=each.line,
            draft=replace(content.draft, stops=tuple(stops)),
            contexts=(content.context,) if content.context else (),
            valid=content.valid,
        )
        contents.notes.append(item)
    return contents


def _authors_by_line(copy: WorkTreeCopy) -> dict[int, str]:
    """Who wrote each line, or "" where git cannot tell. A commit can bear any name."""
    assert copy.top
    options = ("-w", "--line-porcelain", "--no-textconv", "--no-ignore-revs-file")
    blamed = git_output(copy.top, "blame", *options, "--encoding=UTF-8", "--", SHARED_FILE)
    if blamed is None and git_output(copy.top, "ls-files", "--", SHARED_FILE) == "":
        return defaultdict(lambda: _UNCOMMITTED)
    is_shallow = git(copy.top, "rev-parse", "--is-shallow-repository") == "true"
    authors = defaultdict(str)
    for line, (commit, name, about) in enumerate(_BLAMED.findall(blamed or ""), 1):
        if not commit.strip("0"):
            authors[line] = _UNCOMMITTED
        # A shallow clone credits its oldest commit with all that came before.
        elif not (is_shallow and "\nboundary\n" in about):
            authors[line] = name.strip()
    return authors


def _remover(copy: WorkTreeCopy) -> str | None:
    """Who alone has changed the file since it was read, since a line that is gone has no author."""
    assert copy.top
    options = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%aN")
    log = git(copy.top, "log", *options, f"{copy.head}..HEAD", "--", SHARED_FILE)
    names = set(log.split("\n")) - {""}
    if git(copy.top, "diff", "--name-only", "--no-ext-diff", "HEAD", "--", SHARED_FILE):
        names.add(_UNCOMMITTED)
    return names.pop() if len(names) == 1 else None


def publish(
    desk: Desk, actor: Actor, chosen: Sequence[Memory], *, remove: bool, dry_run: bool
) -> ShareResult:
    """Write memories into the file or take them out. With none, write what a person has changed."""
    if desk.work_tree is None:
        raise NotAllowed("This folder is in no git repository. Run memdesk share inside one.")
    with desk.rehearsed(dry_run) as desk:
        pull(desk)
        (copy,) = copies_here(desk, FileRole.SHARED)
        with desk.change(actor) as change:
            text = _text(copy.file)
            _parse(text)  # One that cannot be read must not be written over.
            if has_changed(copy):
                raise ChangedMeanwhile(f"{SHARED_FILE} has just changed. Try again.")
            present = _present(change, copy)
            wanted = _chosen(change, copy.source, chosen, present, remove)
            wanted = wanted or _changed_here(present, copy.source.project)
            return _publish(change, copy, text, wanted, dry_run)


def _publish(
    change: Change, copy: WorkTreeCopy, text: str, wanted: _Wanted, dry_run: bool
) -> ShareResult:
    db, doubted = change.db, []
    in_file = defaultdict(list)
    for item in shared_file_format.items(text):
        in_file[item.identity].append(item.content)
    edits: dict[str, Content | None] = {}
    added: list[Memory] = []
    changed: list[Memory] = []
    removed = []
    for key, (memory, stays) in list(wanted.items()):
        if stays:
            require_clean(change, memory)
            if change.desk.guard.screen(db, guard.fields_of(memory), doubts=True).doubted:
                # It may be older than the rule.
                report.refresh(change, change.desk.guard, memory.id)
                doubted.append(replace(memory, doubted=True))
                del wanted[key]
            elif in_file[key] != [Content.of(memory)]:
                edits[key] = Content.of(memory)
                listed = changed if in_file[key] else added
                listed.append(change.desk.memories.masked(db, memory))
                change.log(Action.SHARED, memory.id)
        elif in_file[key]:
            edits[key] = None
            removed.append(change.desk.memories.masked(db, memory))
            change.log(Action.UNSHARED, memory.id)
    if edits:
        text = shared_file_format.rewritten(text, edits)
    total = len(shared_file_format.items(text))
    if total > limits.SHARED_ITEMS:
        raise InvalidInput(f"That would share over {limits.SHARED_ITEMS:,} items. Choose fewer.")
    held = _store_versions(db, copy, wanted)
    if edits and not dry_run:
        _write(copy.file, text)  # Under the write lock, so that no process takes it for a pull.
    written = replace(copy, signature=private_files.signature(copy.file), read_at=time.time())
    source_rows.put(db, written, held)
    withdraw_unheld(change, copy.source)
    return ShareResult(
        copy.file,
        tuple(added),
        tuple(changed),
        tuple(removed),
        items=total,
        waiting=source_rows.count_waiting(db, copy),
        problem=copy.problem,
        doubted=tuple(doubted),
    )


def _present(change: Change, copy: WorkTreeCopy) -> dict[NoteVersion, Memory]:
    """The file's items, each with what its memory has become, unless that has an item too."""
    db = change.db
    held = [each for each in source_rows.held_by(db, copy) if not each.is_removal]
    keys = {each.memory: each.key for each in held}
    present = {}
    for stored in held:
        if last := successor(db, stored.memory):
            is_merged = last.status is Status.ACTIVE and keys.get(last.id, stored.key) != stored.key
            present[stored] = memory_rows.get(db, stored.memory) if is_merged else last
    return present


def _chosen(
    change: Change,
    source: FollowedFile,
    chosen: Sequence[Memory],
    present: dict[NoteVersion, Memory],
    remove: bool,
) -> _Wanted:
    keys = {memory.id: stored.key for stored, memory in present.items()}
    wanted = {}
    for seen in chosen:
        memory = memory_rows.get(change.db, seen.id)
        # Its item may be gone from the file, or be there in a teammate's wording.
        key = keys.get(memory.id) or source_rows.key_of(change.db, source, memory.id)
        if not remove:
            _require_shareable(memory, source.project)
        elif key is None:
            raise NotAllowed(
                f"{memory.short_id} is not in {SHARED_FILE}, so there is nothing to do."
            )
        wanted[key or memory.id[:KEY]] = memory, not remove
    return wanted


def _require_shareable(memory: Memory, project: Project | None) -> None:
    permissions.require_status(memory, "shared", Status.ACTIVE)
    if memory.tier.is_scratch:
        raise NotAllowed(f"{memory.short_id} is scratch. Make it durable first.")
    if memory.project != project:
        raise NotAllowed(
            f"{memory.short_id} is not this project's own. Move it here with edit --this-project."
        )


def _changed_here(present: dict[NoteVersion, Memory], project: Project | None) -> _Wanted:
    """What a person has edited or retired here. An item that they rejected stays in the file."""
    undecided = {it.key for it, memory in present.items() if memory.status is Status.PENDING}
    wanted: _Wanted = {}
    for stored, memory in present.items():
        if stored.key in undecided or memory.project != project:
            continue
        if memory.status is Status.ACTIVE and not memory.tier.is_scratch:
            if Content.of(memory).digest != stored.agreed:
                wanted[stored.key] = memory, True
        elif memory.status in _RETIRED and memory.is_vouched_for:
            wanted.setdefault(stored.key, (memory, False))
    return wanted


def _store_versions(db: Connection, copy: WorkTreeCopy, wanted: _Wanted) -> list[NoteVersion]:
    """Record what is written. Returns all that the file holds then."""
    source = copy.source
    replaced = {*wanted, *(memory.id for memory, _ in wanted.values())}
    held = [each for each in source_rows.held_by(db, copy) if each.key not in replaced]
    for key, (memory, stays) in wanted.items():
        source_rows.forget_removal(db, source, memory.id)
        if stays:
            digest = Content.of(memory).digest
            same = (it for it in source_rows.with_digest(db, source, digest) if it.key == key)
            stored = NoteVersion(
                source.id, key, digest, memory.id, digest, " ".join(_by_hash(memory))
            )
            held.append(source_rows.put_version(db, stored, next(same, None)))
        else:  # It stands as its own answer, so that no other work tree asks its author about it.
            source_rows.put_version(db, NoteVersion(source.id, memory.id, REMOVED, memory.id))
    return held


def _write(path: Path, text: str) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        attributes = path.with_name(".gitattributes")
        if not os.path.lexists(attributes):
            attributes.write_text(shared_file_format.GIT_ATTRIBUTES, encoding="utf-8")
        path.touch()  # So that it gets the usual mode, and not a private one.
    if b"\r\n" in path.read_bytes():
        text = text.replace("\n", "\r\n")
    private_files.write_whole(path, text.encode())
