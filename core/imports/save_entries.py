"""Saves the entries that were read from a source: past the guard, in batches, and counted.

`FileImport` does that for one file. `OneTimeImport` fills it in for the sources that are read once,
and `propose_changes.FileSync` for those that are followed.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from memdesk.config import capture_gate
from memdesk.config.capture_gate import Capture
from memdesk.core.desk import Change, Desk
from memdesk.core.display import Progress, quietly
from memdesk.core.errors import Find, InvalidInput, NotAllowed, Refused, SecretRefused
from memdesk.core.failures import capture, lessons
from memdesk.core.imports.choose_project import Destinations, is_local
from memdesk.core.imports.formats.markdown_parser import blocks, joined
from memdesk.core.imports.formats.recognition import Format
from memdesk.core.imports.formats.source_entries import (
    Home,
    Malformed,
    Note,
    PastRun,
    Skipped,
    SourceEntry,
)
from memdesk.core.memories import new_memories, write_path
from memdesk.core.memories.erase_secret import MaskedNotes
from memdesk.core.memories.new_memories import exact_copies, retired_import
from memdesk.core.model import Actor, Interval, Memory, Outcome, Project, Status, Written
from memdesk.core.model.activity import Action, Run
from memdesk.core.model.imports import ImportReport, Options, Problem, Share, SourceRead
from memdesk.core.model.review import Proposal
from memdesk.core.model.secrets import Span
from memdesk.core.secrets import guard, report
from memdesk.core.secrets.guard import Screening, fields_of
from memdesk.core.secrets.masking import mask
from memdesk.core.store import memory_rows, run_rows, source_rows
from memdesk.core.store.database import Connection
from memdesk.core.text import limits, shell_parser, text_files
from memdesk.core.text.similarity import text_hash

_UNAPPROVED = " (unapproved)"
"""Ends the source of what another tool never approved, so that it is decided apart."""
_MOST_PROBLEMS_KEPT = 1000
_LONGEST_HEADING = 1000
# Past a few hundred secrets, looking for each in every note would not be linear.
_MOST_SOUGHT = 300
_REPEATED_FIELDS = ("source", "heading", "author", "reviewer", "session")
_QUEUE_IS_FULL = Problem(
    0,
    f"Agents and scripts have {limits.WAITING_IMPORTED:,} imported memories waiting, which is "
    "the limit. Have a person review some, then add or import it again for the rest.",
)

Write = Callable[[Change], object]
"""Stores one entry that has been prepared."""
Screened = tuple[Memory, Screening]


class _QueueFull(Exception):
    """Agents have imported as much as may wait for review."""


@dataclass(frozen=True, kw_only=True)
class RefusedEntry(SourceEntry):
    """Stands where a file holds a secret."""

    finds: tuple[Find, ...]


@dataclass
class ImportRun:
    """One import or sync of any number of files: who does it, with what options, and its counts."""

    desk: Desk
    actor: Actor
    options: Options
    progress: Progress = quietly
    wait: bool = True
    """Whether to wait for a busy store."""
    notes_names: bool = True
    """Whether each write looks up what its memories name. That is a search of the repository."""

    def __post_init__(self) -> None:
        self.destinations = Destinations(self.desk, self.options)
        self.counts: Counter[str] = Counter()
        """By the names of the report's fields."""
        self.problems: list[Problem] = []
        self.left_out: list[Problem] = []
        self.sources: list[SourceRead] = []
        self.corrected: list[Memory] = []
        self.entries_read = 0
        self._added_by_scope: Counter[str] = Counter()
        self._doubted: list[Memory] = []
        self._waiting: set[str] = set()
        self._clean_fields: set[str] = set()
        self._erased: MaskedNotes | None = None
        self._room = math.inf
        if not self.actor.is_person:
            with self.desk.database.read() as db:
                self._room = limits.WAITING_IMPORTED - source_rows.count_waiting_imports(db)

    def change(self) -> AbstractContextManager[Change]:
        return self.desk.change(self.actor, wait=self.wait, notes_names=self.notes_names)

    def masked(self, text: str) -> str:
        """A name or a message in a form that is safe to record."""
        return self.desk.guard.label(text, limits.LABEL_BYTES)

    def screen(self, db: Connection, note: Note, label: str, author: str | None = None) -> Screened:
        """Make a note into a proposal with no project yet, and have the guard read it.

        That is slow, so call it outside the write lock.
        """
        heading = note.context
        memory = new_memories.from_draft(self.desk, self.actor, note.draft)
        created_at = note.created_at or memory.created_at
        if heading and len(heading) > _LONGEST_HEADING:
            limits.check_size("heading", heading, limits.FILE_BYTES)
            # Masked first, so that the cut leaves no half of a key.
            heading = self.desk.guard.mask(db, heading[: 8 * _LONGEST_HEADING])
            heading = heading[: _LONGEST_HEADING - 1] + "…"
        memory = replace(
            memory,
            status=Status.PENDING,
            author=Actor(self.actor.kind, author or self.actor.name, note.session),
            created_at=created_at,
            expires_at=note.expires_at or memory.expires_at,
            source=label,
            source_hash=text_hash(memory.text).hex(),
            place=note.place,
            context=heading,
            is_passage=note.is_passage,
            valid=Interval(min(created_at, memory.created_at)) if note.is_relation else note.valid,
        )
        self._erased = self._erased or MaskedNotes(db)
        memory = self._erased.masked(memory)
        fields = fields_of(memory) | {"reviewer": self.actor.name}
        unread = {name: text for name, text in fields.items() if text not in self._clean_fields}
        if len(note.contexts) > 1:  # Any one of its headings may be what gives it away.
            for number, each in enumerate(note.contexts[:20], 1):
                unread[f"text under heading {number}"] = f"{each[-200:]}: {memory.text}"
        screening = self.desk.guard.screen(db, unread, doubts=True)
        if not screening.kinds:
            self._clean_fields.update(fields[name] for name in _REPEATED_FIELDS if name in fields)
        return memory, replace(screening, fields=fields | unread)

    def approved(self, memory: Memory) -> Memory:
        now = self.desk.clock()
        return replace(memory, status=Status.ACTIVE, reviewed_by=self.actor.name, reviewed_at=now)

    def add(
        self,
        change: Change,
        note: Note,
        memory: Memory,
        screening: Screening,
        proposal: Proposal | None = None,
    ) -> Written:
        """Store a note's memory, and count it if it is new."""
        if self.counts["waiting"] >= self._room and (proposal or not exact_copies(change, memory)):
            raise _QueueFull
        if note.is_relation:
            memory = _dated_as_before(change, memory)
        written = new_memories.add(change, memory, screening, proposal=proposal)
        if written.outcome in (Outcome.SAVED, Outcome.QUEUED):
            self.count(written.memory, replaces=bool(proposal), is_held=note.needs_review)
        return written

    def count(self, memory: Memory, *, replaces: bool = False, is_held: bool = False) -> None:
        """Count a memory that was added or approved."""
        if memory.id in self._waiting:  # This run proposed it, and has counted it.
            if memory.status is not Status.PENDING:
                self.counts["waiting"] -= 1
            return
        self._added_by_scope[memory.scope] += 1
        self.counts["added"] += 1
        self.counts["replacing"] += replaces
        self.counts["masked"] += memory.flagged
        if memory.doubted:
            self._doubted.append(memory)
        if memory.status is Status.PENDING:
            self._waiting.add(memory.id)
            self.counts["waiting"] += 1
            self.counts["held"] += is_held

    def count_problem(self, outcome: str, problem: Problem) -> None:
        self.counts[outcome] += 1
        if len(self.problems) < _MOST_PROBLEMS_KEPT:
            self.problems.append(problem)

    def fail(self, why: str) -> None:
        """Report that a whole file could not be read."""
        self.count_problem("failed", Problem(0, self.masked(why)))

    def leave_out(self, why: str, line: int = 0, source: str = "") -> None:
        """Report something that is not imported, though nothing is wrong with it."""
        self.left_out.append(Problem(line, self.masked(why), source=self.masked(source)))

    def report(self) -> ImportReport:
        order = {problem.source: at for at, problem in enumerate(self.problems)}
        problems = sorted(dict.fromkeys(self.problems), key=lambda it: (order[it.source], it.line))
        shares = (
            Share(scope, scope in self.destinations.absent_names, added)
            for scope, added in self._added_by_scope.most_common()
        )
        return replace(
            ImportReport.of(self.counts, problems),
            shares=tuple(shares),
            doubted=tuple(self._doubted),
            corrected=tuple(self.corrected),
            left=tuple(self.left_out[:_MOST_PROBLEMS_KEPT]),
            sources=tuple(self.sources),
        )


def _dated_as_before(change: Change, relation: Memory) -> Memory:
    """Give a relation the dates of its earlier import, since its source has none."""
    for copy in exact_copies(change, relation):
        if copy.valid and copy.source:
            return replace(relation, valid=copy.valid, created_at=copy.valid.start)
    return relation


def withdraw(change: Change, proposal: Memory) -> None:
    """Take a proposal out of the queue, because its source no longer makes it."""
    write_path.apply(change, Action.WITHDRAWN, replace(proposal, status=Status.STALE))


class FileImport(ABC):
    """Takes one file's entries into the store. A bad entry is reported, and stops no other."""

    def __init__(self, run: ImportRun, label: str) -> None:
        self.run = run
        self.desk = run.desk
        self.label = label
        self.problems: list[Problem] = []
        """The first few of this file's."""

    @abstractmethod
    def prepare(self, db: Connection, entry: SourceEntry) -> Write | None:
        """Do the slow work for an entry, outside the write lock. None if it stores nothing."""

    @abstractmethod
    def project(self, change: Change, entry: SourceEntry) -> Project | None:
        """The project that the entry belongs to."""

    def is_still_wanted(self, change: Change) -> bool:
        return True

    def take(self, entries: Iterable[SourceEntry]) -> None:
        run, remaining = self.run, iter(entries)
        task = "Reading" if run.options.dry_run else "Importing"
        while batch := list(islice(remaining, limits.BATCH)):
            writes = []
            with self.desk.database.read() as db:
                for entry in batch:
                    run.progress(task, run.entries_read, 0)
                    run.entries_read += 1
                    with self._reporting_errors(entry):
                        if isinstance(entry, Malformed):
                            raise InvalidInput(entry.why)
                        writes.append((entry, self.prepare(db, entry)))
            with run.change() as change:
                if not self.is_still_wanted(change):
                    return
                for entry, write in writes:
                    with self._reporting_errors(entry):
                        self._write(change, entry, write)

    def _write(self, change: Change, entry: SourceEntry, write: Write | None) -> None:
        if isinstance(entry, Skipped) and entry.why:
            self.run.left_out.append(Problem(entry.line, entry.why, (), self.label, entry.row))
            return
        counts = self.run.counts
        counted = counts.total()
        try:
            if isinstance(entry, RefusedEntry):
                self._refuse(entry, entry.finds, change)
            elif write:
                write(change)
        except SecretRefused as refusal:
            self._refuse(entry, refusal.finds, change)
        if counts.total() == counted:
            counts["skipped"] += 1

    @contextmanager
    def _reporting_errors(self, entry: SourceEntry) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, NotAllowed, Refused) as error:
            message = text_files.with_encoding_hint(str(error))
            outcome = "refused" if isinstance(error, Refused) else "failed"
            self._report(outcome, Problem(entry.line, message, (), self.label, entry.row))
        except _QueueFull:
            self.problems = [_QUEUE_IS_FULL]
            if _QUEUE_IS_FULL not in self.run.problems:
                self.run.count_problem("refused", _QUEUE_IS_FULL)

    def _refuse(self, entry: SourceEntry, finds: tuple[Find, ...], change: Change) -> None:
        kinds = ", ".join(dict.fromkeys(find.kind for find in finds))
        problem = Problem(entry.line, kinds, finds, self.label, entry.row)
        report.record_refusal(change, finds, self.project(change, entry), problem.origin)
        self._report("refused", problem)

    def _report(self, outcome: str, problem: Problem) -> None:
        self.run.count_problem(outcome, problem)
        self.problems = [*self.problems, problem][:3]


class OneTimeImport(FileImport):
    """Imports a source that is read once and not followed: JSON Lines, a pipe, a tool's store."""

    def __init__(self, run: ImportRun, label: str, home: Home | None, kind: Format) -> None:
        super().__init__(run, label)
        self._home = home
        self._unapproved_label = label + _UNAPPROVED if kind is Format.MEMORYWHALE else label
        self._current: set[str] = set()
        """The memories for the notes that the source still stands by."""
        self._retired: set[str] = set()
        """The memories for those that it has retired."""
        self._capture_level = cache(self._capture_level_of)
        run.destinations.find(home)  # A refusal needs it, and git must not run under the lock.
        with self.desk.database.read() as db:
            self._edited = source_rows.edited_since_import(db)

    def project(self, change: Change, entry: SourceEntry) -> Project | None:
        home = entry.home if isinstance(entry, Note | PastRun) else None
        return self.run.destinations.project(change, home or self._home)

    def prepare(self, db: Connection, entry: SourceEntry) -> Write | None:
        if not isinstance(entry, Note | PastRun):
            return None
        self.run.destinations.find(entry.home or self._home)
        if isinstance(entry, PastRun):
            return self._prepare_run(db, entry)
        label = self._unapproved_label if entry.needs_review else self.label
        memory, screening = self.run.screen(db, entry, label)
        if self.run.options.approve and not entry.needs_review:
            memory = self.run.approved(memory)
        return partial(self._write_note, entry, memory, screening)

    def _write_note(self, note: Note, memory: Memory, screening: Screening, change: Change) -> None:
        memory = replace(memory, project=self.project(change, note))
        digest = text_hash(memory.text).hex()
        if any((digest, it) in self._edited for it in (None, memory.project_id, memory.source)):
            return
        if note.is_retired or (note.expires_at and note.expires_at <= change.now):
            for copy in exact_copies(change, memory):
                if copy.source in (self.label, self._unapproved_label):
                    self._retired.add(copy.id)
        elif not retired_import(change, memory):
            kept = self.run.add(change, note, memory, screening).memory
            self._current.add(kept.id)
            if note.run and kept.id == memory.id:
                lessons.tie(change, kept, note.run)

    def take(self, entries: Iterable[SourceEntry]) -> None:
        """Import the entries, and withdraw what the source has retired. An approval stands."""
        super().take(entries)
        if not (self._retired and self.run.actor.is_person):
            return
        with self.run.change() as change:
            for memory_id in self._retired - self._current:
                memory = memory_rows.get(change.db, memory_id)
                if memory.status is Status.PENDING:
                    withdraw(change, memory)
                    self.run.counts.update(updated=1, retired=1)

    def _capture_level_of(self, folder: Path) -> Capture:
        folders = [folder] if is_local(folder) else []
        return capture_gate.allowed(self.desk.settings.capture, *folders)

    def _prepare_run(self, db: Connection, past: PastRun) -> Write | None:
        level = self._capture_level(past.observed.folder)
        if (
            level is Capture.OFF
            or run_rows.is_known(db, past.id)
            or shell_parser.runs_memdesk(past.observed.command)
        ):
            return None
        run, finds = capture.mask_run(self.desk, self.run.actor, past.observed, level)
        author = self.desk.guard.label(past.agent) if past.agent else run.author
        run = replace(run, id=past.id, author=author, session=None)
        if past.may_have_passed:
            run = replace(run, failure=None, headline="")
        return partial(self._write_run, past, run, finds)

    def _write_run(self, past: PastRun, run: Run, finds: list[Find], change: Change) -> None:
        if capture.store_run(change, replace(run, project=self.project(change, past)), finds):
            self.run.counts["runs"] += 1
            self.run.counts["masked"] += bool(finds)


def without_secrets(desk: Desk, text: str, entries: Iterable[SourceEntry]) -> Iterator[SourceEntry]:
    """Refuse each note that holds any part of a secret, however the notes cut through the text.

    A secret in a heading is masked, and one in a bullet costs only that bullet.
    """
    with desk.database.read() as db:
        leaks = guard.leaks(desk.guard, db, text)
    ends = [leak.last_line for leak in leaks]
    lines = text.split("\n")
    first_leaks = leaks[:_MOST_SOUGHT]
    # A value that is a plain word may well recur as one.
    sought = {it.value: it for it in first_leaks if len(it.value) >= 8 and not it.value.isalpha()}
    in_headings = [it for it in first_leaks if lines[it.find.line - 1].lstrip().startswith("#")]

    def masked(heading: str) -> str:
        for leak in (*sought.values(), *in_headings):
            if leak.value in heading:
                heading = heading.replace(leak.value, mask("-", [Span(0, 1, leak.find.kind)]))
        return heading

    unreported = dict.fromkeys(leaks)
    for entry in entries:
        if not isinstance(entry, Note):
            yield entry
            continue
        held = []
        at = bisect_left(ends, entry.line)
        while at < len(leaks) and leaks[at].find.line <= entry.last_line:
            held.append(leaks[at])
            at += 1
        own = " ".join((entry.draft.text, *entry.draft.tags))
        repeated = [leak for value, leak in sought.items() if value in own]
        if found := held or repeated:
            line = max(entry.line, min(entry.last_line, found[0].find.line))
            yield RefusedEntry(line=line, row=entry.row, finds=tuple(it.find for it in found))
            for leak in found:
                unreported.pop(leak, None)
            rest = _other_bullets(entry, [leak.value for leak in held + repeated])
            if not rest:
                continue
            entry = replace(entry, draft=replace(entry.draft, text=rest))
        yield replace(entry, contexts=tuple(map(masked, entry.contexts)))
    for leak in unreported:
        yield RefusedEntry(line=leak.find.line, finds=(leak.find,))


def _other_bullets(note: Note, secrets: list[str]) -> str | None:
    """A list without the bullets that hold these secrets. None unless all are in its bullets.

    A numbered procedure would mislead with a step missing, so it stays out whole.
    """
    text = note.draft.text
    if note.is_passage or len(secrets) > _MOST_SOUGHT or not all(it in text for it in secrets):
        return None
    kept = []
    for block in blocks(text):
        if not any(secret in block.text for secret in secrets):
            kept.append(replace(block, line=0, last_line=0))
        elif block.kind != "item" or block.number is not None:
            return None
    rest = joined(kept)
    has_bullets = any(block.kind == "item" for block in kept)
    outside = " ".join((rest, *note.draft.tags))
    return rest if has_bullets and not any(it in outside for it in secrets) else None
