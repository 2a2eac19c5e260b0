"""Turns what has changed in one followed file into proposals. Only --approve decides them.

A new or changed note proposes a memory, and a note that has gone asks to retire its memory.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from memdesk.core.desk import Change, Desk
from memdesk.core.errors import InvalidInput, NotAllowed, Refused
from memdesk.core.git import file_history
from memdesk.core.imports import match_notes
from memdesk.core.imports.changed_files import in_use, successor, was_accepted
from memdesk.core.imports.formats import document_passages, markdown_to_memories
from memdesk.core.imports.formats.source_entries import (
    LapsedDecision,
    Note,
    SourceEntry,
    merge_repeats,
)
from memdesk.core.imports.match_notes import (
    CurrentNote,
    FileContents,
    KeyedNote,
    OldNote,
)
from memdesk.core.imports.save_entries import (
    FileImport,
    ImportRun,
    RefusedEntry,
    Screened,
    Write,
    withdraw,
    without_secrets,
)
from memdesk.core.memories import new_memories, review, write_path
from memdesk.core.memories.duplicates_and_conflicts import words_of
from memdesk.core.memories.erase_secret import MaskedNotes
from memdesk.core.memories.new_memories import retired_import
from memdesk.core.memories.permissions import CURRENT
from memdesk.core.model import (
    MARKDOWN_SUFFIXES,
    ON_REQUEST,
    Draft,
    Memory,
    MemoryType,
    Outcome,
    Project,
    Status,
    inherited,
)
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.store import memory_rows, proposal_rows, source_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.source_rows import REMOVED, FollowedFile, NoteVersion, WorkTreeCopy
from memdesk.core.text import limits, rule_wording
from memdesk.core.text.similarity import text_hash
from memdesk.core.text.text_files import read_text


class FileSync(FileImport):
    """One reading of one rule file or document: `compare`, `propose_changes`, `propose_removals`.

    The shared file overrides the methods from `read` to `may_take_over`.
    """

    def __init__(
        self, run: ImportRun, copy: WorkTreeCopy, contents: FileContents, is_named: bool
    ) -> None:
        super().__init__(run, copy.source.label)
        self.copy = copy
        self.source = copy.source
        self.contents = contents
        self.is_named = is_named
        """Somebody asked for this file, and so for all of it."""
        self.why_gone = f"taken out of {self.label}"
        self.remover = run.actor.name
        """In whose name it asks about what has gone."""
        self.held: list[NoteVersion] = []
        """What stands for the notes that the file holds now."""
        self.held_before: list[NoteVersion] = []
        self.gone: list[OldNote] = []
        self.matched: dict[Hashable, CurrentNote] = {}
        self._is_reread = self.source.role is FileRole.RULES and copy.signature is None
        """The file is read again for a reason other than a change to it."""
        self._has_logged_moves = False
        self._erased: list[OldNote] = []
        self._grouped: list[str] = []
        """The proposals that say nothing new, and so are decided as one."""

    def compare(self) -> bool:
        """Find what is new and what has gone. False if another file has taken this one's name."""
        with self.desk.database.read() as db:
            baseline, self.held_before = _baseline(db, self.copy)
        if self.copy.has_ended and not self._has_returned():
            if not self.is_named:
                return False
            baseline, self.held_before = None, []
        lost = self._compare(baseline)
        is_own = baseline and baseline.id == self.copy.id
        with self.desk.database.read() as db:
            for stored in self.held_before:
                if (stored.is_removal and is_own) or self.version(stored) in lost:
                    self._add_to_gone(db, stored)
            self.gone.sort(key=lambda old: (old.memory.place or "").rjust(20))
            self.match(db, [each for each in self.matched.values() if each.is_new])
        return True

    def propose_changes(self) -> None:
        """Propose the new and changed notes, and note in the copy what was wrong with any."""
        self.take([*self.contents.others, *(each.note for each in self.matched.values())])
        if problems := " ".join(each.explained for each in self.problems):
            self.copy = replace(self.copy, problem=self.run.masked(problems))

    def propose_removals(self, change: Change, moved: Container[OldNote]) -> None:
        """Ask about the notes that have gone, and withdraw what the file no longer proposes."""
        self.gone = [old for old in self.gone if old not in moved]
        db, counts = change.db, self.run.counts
        questions = self._ask_about_removals(change)
        source_rows.hold(db, self.copy, questions)
        for question_id, memories in Counter(each.memory for each in questions).items():
            question = memory_rows.get(db, question_id)
            if self.run.options.approve:
                with suppress(NotAllowed, Refused), change.part() as part:
                    question = review.approve_among_many(part, question)
                    counts["retired"] += memories
            if question.status is Status.PENDING:
                counts.update(waiting=1, missing=memories)
        withdraw_unheld(change, self.source, self._grouped)
        if self._grouped and not self.run.options.approve:
            counts["waiting"] -= len(self._grouped) - 1
        before = {each.memory for each in self.held_before if not each.is_removal}
        if changed := before ^ {each.memory for each in self.held}:
            source_rows.read_again(db, changed, but=self.source)

    @staticmethod
    def read(desk: Desk, copy: WorkTreeCopy, text: str = "") -> FileContents:
        """Read the file, or a text that it once had. Raises InvalidInput if that cannot be done."""
        source, file = copy.source, copy.file
        if file.resolve() != file:
            raise InvalidInput("It has become a link to another file. Name that one.")
        if not file.is_file():
            raise InvalidInput("It is not a file. Check the path.")
        if source.role is FileRole.RULES:
            text = text or read_text(file, source.encoding, "surrogateescape")
            place, when = source.path_in_repository, source.included_when
            notes = markdown_to_memories.read(text, file, place, when)
            entries = merge_repeats(without_secrets(desk, text, notes))
        else:
            cut = _passages_of(copy, text)
            entries = list(without_secrets(desk, cut.text, cut.passages))
        return match_notes.keyed(_without_erased_headings(desk, entries))

    def version(self, note: KeyedNote | NoteVersion) -> Hashable:
        """What tells one version of a note from every other. A purged one has no key left."""
        return note.digest

    def match(self, db: Connection, news: list[CurrentNote]) -> None:
        """Find the old notes that each new one comes from."""
        olds = [old for old in self.gone if old.stored.key not in self.contents.other_keys]
        olds = match_notes.match_same(olds, news)
        if self._is_reread:
            self._erased = [old for old in olds if match_notes.has_lost_words(old.memory)]
            olds = [old for old in olds if old not in self._erased]
            self.gone = [old for old in self.gone if old not in self._erased]
        match_notes.match_by_words(db, self.gone, olds, news, hides_words=bool(self._erased))
        if self._is_reread and any(isinstance(it, RefusedEntry) for it in self.contents.others):
            # What is now read together with a secret has not left the file.
            self.gone = [old for old in self.gone if old.stored.is_removal]

    def says_the_same(self, memory: Memory, note: KeyedNote) -> bool:
        is_in_place = (memory.text, memory.context) == (note.draft.text, note.context)
        return is_in_place and _applies_alike(memory, note)

    def may_retire(self, memory: Memory) -> bool:
        """Whether the file has a say over a memory. It has none over what was written here."""
        return memory.source is not None

    def memory_for(self, change: Change, new: CurrentNote) -> Memory | None:
        """Find or propose the memory for a note. None if a person has turned it down."""
        db, note, old = change.db, new.note, new.previous
        found = (in_use(change, each.memory.id) for each in (old, *new.parts) if each)
        targets = list({memory.id: memory for memory in found if memory}.values())
        if old:
            note = _with_own_paths(note, old, in_use(change, old.memory.id) or old.memory)
        targets.sort(key=lambda memory: memory.text != note.draft.text)
        if targets and self.says_the_same(targets[0], note):
            return targets[0]
        if old and old.stored.key == note.key and self._stands_as_before(db, old.memory, note):
            if not old.memory.is_withdrawn:
                return old.memory
        elif note.is_passage and not targets:  # A rule finds its exact copy when it is written.
            for memory in source_rows.passages_elsewhere(db, self.source, note.key):
                is_same = rule_wording.may_be_same_headings(memory.context, note.context)
                if is_same and memory.text == note.draft.text:
                    return memory
        memory, _ = self.screen(db, new)
        if old:
            memory = replace(memory, paths=limits.check_paths(note.draft.paths))
        if not targets:
            last = new.earlier and successor(db, new.earlier.id)
            if last and last.status is Status.STALE:  # It had left the file, and is back.
                memory = inherited(memory, last)
            retired = None if new.earlier or note.is_passage else retired_import(change, memory)
            return retired or self.propose(change, new, memory, None)
        memory = _as_replacement(memory, note, targets)
        proposed = self.propose(change, new, memory, _proposal(ProposalKind.REPLACEMENT, targets))
        # If a person has turned that down, the file still has the words of the one in use.
        return proposed or next((it for it in targets if it.text == memory.text), None)

    def version_row(self, note: KeyedNote, memory: Memory) -> NoteVersion:
        return NoteVersion(self.source.id, note.key, note.digest, memory.id)

    def may_take_over(self, db: Connection, stored: NoteVersion, memory: Memory) -> bool:
        """Whether a memory is to cite this file, because its own no longer holds it."""
        holders = source_rows.labels_holding(db, memory.id, but=self.source)
        return memory.source not in holders and source_rows.was_followed(db, memory)

    # Comparing the file with what it held before.

    def _has_returned(self) -> bool:
        """Whether a deleted file is back, as it is when the branch is switched."""
        keys = {each.key for each in self.held_before if not each.is_removal}
        return 2 * len(keys & {note.key for note in self.contents.notes}) >= len(keys)

    def _compare(self, baseline: WorkTreeCopy | None) -> set[Hashable]:
        """Tell which of the file's notes are new. Returns the versions that it has lost."""
        present: dict[Hashable, KeyedNote] = {}
        for note in self.contents.notes:
            present.setdefault(self.version(note), note)
        self.run.counts["skipped"] += len(self.contents.notes) - len(present)
        before = {self.version(each) for each in self.held_before if not each.is_removal}
        lost, new = before - present.keys(), present.keys() - before
        if baseline and (lost or new):
            for theirs, base in self._other_branches(baseline, before):
                # That this branch lacks another's changes is no change.
                lost -= theirs - base
                new -= base - theirs
        self.matched = {key: CurrentNote(note, key in new) for key, note in present.items()}
        return lost

    def _add_to_gone(self, db: Connection, stored: NoteVersion) -> None:
        # A question about a removal stands for its memory, which may yet be reworded.
        memory_id = stored.key if stored.is_removal else stored.memory
        if memory := memory_rows.find(db, memory_id):
            self.gone.append(
                OldNote(stored, memory, words_of(memory_rows.all_texts(db, memory)[0]))
            )

    def _other_branches(
        self, baseline: WorkTreeCopy, before: set[Hashable]
    ) -> list[tuple[set[Hashable], set[Hashable]]]:
        """For each branch that was read before this one: its notes, and those where it forked."""
        top, path = self.copy.top, self.source.path
        if top is None or baseline.head is None:
            return []

        def at(commit: str | None) -> set[Hashable]:
            with suppress(InvalidInput):
                if text := commit and file_history.text_at(top, commit, path):
                    return set(map(self.version, self.read(self.desk, self.copy, text).notes))
            return set()

        if baseline.id != self.copy.id:  # Another work tree counts with its uncommitted changes.
            return [(before, at(file_history.common_ancestor(top, baseline.head)))]
        commits = file_history.commits_elsewhere(top, path, baseline.head, baseline.read_at)
        return [(at(commit), at(file_history.common_ancestor(top, commit))) for commit in commits]

    # The notes that the file holds.

    def project(self, change: Change, entry: SourceEntry) -> Project | None:
        return self.source.project

    def is_still_wanted(self, change: Change) -> bool:
        """False if a person has just stopped following the file."""
        return source_rows.find(change.db, self.source) is not None

    def prepare(self, db: Connection, entry: SourceEntry) -> Write | None:
        if not isinstance(entry, KeyedNote):
            return None
        new = self.matched[self.version(entry)]
        if entry.draft.text and not source_rows.with_digest(db, self.source, entry.digest):
            self.screen(db, new)
        return partial(self._write_note, new)

    def screen(self, db: Connection, new: CurrentNote) -> Screened:
        """Make a note into a proposal, and have the guard read it if it has not yet."""
        if new.screened is None:
            memory, screening = self.run.screen(db, new.note, self.label, new.note.author)
            new.screened = replace(memory, project=self.source.project), screening
        return new.screened

    def _write_note(self, new: CurrentNote, change: Change) -> None:
        db, note, old = change.db, new.note, new.previous
        found = source_rows.with_digest(db, self.source, note.digest)
        held = [each for each in found if self.version(each) == self.version(note)]
        held.sort(key=lambda each: each.key != note.key)  # The rest are its parts'.
        known = held[0] if held else None
        new.earlier = _memory_of(change, known)
        if (self.is_named or new.is_new) and self._asks_anew(change, new, known):
            del held[:1]
            if old and match_notes.is_masked_form(old.memory.text, note.draft.text):
                held.append(old.stored)  # A new digest would be taken over what was masked.
            elif note.draft.text and (memory := self.memory_for(change, new)):
                held.append(source_rows.put_version(db, self.version_row(note, memory), known))
            held += self._store_parts(db, new, held)
        for stored in held:
            self._keep_up(change, new, stored)
        self.held += held

    def _asks_anew(self, change: Change, new: CurrentNote, known: NoteVersion | None) -> bool:
        """Whether a note asks for something. A version that the file once held seldom does."""
        if new.earlier is None or new.earlier.is_withdrawn:
            return True
        if not (new.is_new and was_accepted(new.earlier)):
            return False
        last = successor(change.db, new.earlier.id)
        if last is None or last.status is not Status.ACTIVE:
            # Only what was retired because it left the file is proposed when it comes back.
            removal = source_rows.removal(change.db, self.source, last.id) if last else None
            answer = _memory_of(change, removal)
            return bool(answer and was_accepted(answer) and answer.status is not Status.PURGED)
        if known and known.agreed == text_hash(last.text).hex():
            return False  # A person wrote it back, perhaps on another branch.
        # The file goes back on a change that was approved.
        old = new.previous
        is_revert = old and was_accepted(old.memory) and in_use(change, old.memory.id) == last
        return bool(is_revert) and not self.says_the_same(last, new.note)

    def _store_parts(
        self, db: Connection, new: CurrentNote, own: list[NoteVersion]
    ) -> list[NoteVersion]:
        """Keep following the memories that a note is made of, since they are still in the file."""
        parts = new.settled_parts + [part for part in new.parts if was_accepted(part.memory)]
        if not (own or parts):
            parts = self._erased[:1]  # Or the next reading would take the note for new.
        return [
            source_rows.put_version(
                db, NoteVersion(self.source.id, part.stored.key, new.note.digest, part.memory.id)
            )
            for part in parts
            if all(each.memory != part.memory.id for each in own)
        ]

    def _stands_as_before(self, db: Connection, memory: Memory, note: KeyedNote) -> bool:
        """Whether a moved note keeps its paths, and its heading unless a person has settled it."""
        if memory.status is Status.PURGED:
            return True
        # A file that moves a rejected text may mean something new by it.
        is_decided = was_accepted(memory) or self._is_reread
        is_in_place = memory.context == note.context
        is_settled = is_decided and match_notes.is_settled(db, memory)
        return (is_in_place or is_settled) and _applies_alike(memory, note)

    def propose(
        self, change: Change, new: CurrentNote, memory: Memory, proposal: Proposal | None
    ) -> Memory | None:
        """Put a note's memory into the queue. None if its text was rejected before."""
        run = self.run
        # The rule may have gained a denial while the earlier proposal was withdrawn.
        is_outdated = new.earlier and memory.denies_beyond(new.earlier)
        proposed = None if is_outdated else _reinstated(change, new.earlier, proposal)
        if proposed:
            run.count(proposed, replaces=bool(proposal))
        else:
            _, screening = self.screen(change.db, new)
            is_approved = run.options.approve and not proposal and not memory.denies
            wanted = run.approved(memory) if is_approved else memory
            try:
                written = run.add(change, new.note, wanted, screening, proposal)
            except NotAllowed:  # The new wording is stored already, so the old one only has to go.
                return run.add(change, new.note, memory, screening).memory
            if written.outcome is not Outcome.QUEUED:
                return None if written.outcome is Outcome.DECLINED else written.memory
            proposed = written.memory
        if proposal and new.is_rearranged:
            self._grouped.append(proposed.id)
        return proposed

    def _keep_up(self, change: Change, new: CurrentNote, stored: NoteVersion) -> None:
        """Have the note's memory cite its line, and with --approve, approve it."""
        _, written = change.touched.get(stored.memory, (None, None))
        if written and (written.source, written.place) == (self.label, new.note.place):
            is_to_approve = self.run.options.approve and written.status is Status.PENDING
            if not is_to_approve:
                return  # It was written for this note just now.
        memory = successor(change.db, stored.memory)
        if memory is None or memory.status not in CURRENT:
            return
        has_moved = (memory.source, memory.place) != (self.label, new.note.place)
        is_own = memory.source == self.label
        if has_moved and (is_own or self.may_take_over(change.db, stored, memory)):
            cited = replace(memory, source=self.label, place=new.note.place)
            memory = write_path.apply(change, Action.CITED, cited)
            if not self._has_logged_moves:  # A new line gets no event of its own.
                change.log(Action.DOCUMENT_REFRESHED, detail=self.source.role)
                self._has_logged_moves = True
        if self.run.options.approve and memory.status is Status.PENDING:
            self.run.counts["held"] += bool(review.changed_denials(change.db, memory))
            # One that is locked, alters a denial or has changed since is left to be looked at.
            with suppress(NotAllowed), change.part() as part:
                self._approve(part, new, memory)

    def _approve(self, change: Change, new: CurrentNote, memory: Memory) -> None:
        proposal = proposal_rows.get(change.db, memory.id)
        if memory.source == self.label or (proposal and memory.triggers.keys() <= {"paths"}):
            replaces = bool(proposal and proposal.kind is ProposalKind.REPLACEMENT)
            approved = review.approve_among_many(change, memory)
            self.run.count(approved, replaces=replaces)
            if replaces:
                self.run.corrected.append(approved)
        else:  # It is another's copy, of which only the text is the file's.
            own, screening = self.screen(change.db, new)
            own = self.run.approved(replace(own, project=memory.project))
            self.run.add(change, new.note, own, screening)

    # The notes that have gone.

    def _ask_about_removals(self, change: Change) -> list[NoteVersion]:
        """Ask whether to retire each memory that no file says now. Returns a row for each."""
        db = change.db
        gone = [old for old in self.gone if old.stored.key not in self.contents.other_keys]
        if not gone:
            return []
        found = (in_use(change, each.memory) for each in self.held)
        still_said = {memory.id for memory in found if memory}
        dropped, just_dropped = {}, set()
        for old in gone:
            memory = in_use(change, old.memory.id)
            if memory is None or memory.id in still_said or not self.may_retire(memory):
                continue
            if not source_rows.labels_holding(db, memory.id, but=self.source):
                dropped[memory.id] = memory
                if not old.stored.is_removal:
                    just_dropped.add(memory.id)
        rows = {key: source_rows.removal(db, self.source, key) for key in dropped}
        unasked = [
            memory
            for key, memory in dropped.items()
            if self._needs_asking(change, rows[key], dropped, key in just_dropped)
        ]
        # People move their rules in and then empty the file. That is one question, not hundreds.
        is_most = len(unasked) > len(still_said)
        groups = defaultdict(list)
        for memory in unasked:
            groups[self._why(memory), "" if is_most else memory.id].append(memory)
        for (why, _), group in groups.items():
            question_id = self._ask_to_retire(change, group, why, rows[group[0].id])
            for memory in group:
                row = NoteVersion(self.source.id, memory.id, REMOVED, question_id)
                rows[memory.id] = source_rows.put_version(db, row, rows[memory.id])
        return list(filter(None, rows.values()))

    def _needs_asking(
        self, change: Change, row: NoteVersion | None, dropped: Container[str], is_fresh: bool
    ) -> bool:
        question = _memory_of(change, row)
        if question is None or question.is_withdrawn:
            return True
        if question.status is not Status.PENDING:
            return is_fresh and question.status is Status.APPLIED
        if all(target in dropped for target in _targets(change.db, question)):
            return False
        withdraw(change, question)  # Some of its memories are back.
        return True

    def _why(self, memory: Memory) -> str:
        opening = set(memory.text.split("\n\n")[:2])
        for entry in self.contents.others:
            if isinstance(entry, LapsedDecision) and opening.intersection(entry.opening):
                return f"marked {entry.status} in {self.label}"
        return self.why_gone

    def _ask_to_retire(
        self, change: Change, group: list[Memory], why: str, earlier: NoteVersion | None
    ) -> str:
        proposal = _proposal(ProposalKind.RETRACTION, group)
        text = f"{group[0].short_id} was {why}."
        if len(group) > 1:
            text = (
                f"{len(group):,} memories were {why}, starting with "
                f"{group[0].short_id}. Approve to retire them all, or reject to keep them."
            )
        asked = _memory_of(change, earlier)
        if asked and asked.text == text and _reinstated(change, asked, proposal):
            return asked.id
        return _ask(change, self.source, text, proposal, self.remover)


def _passages_of(copy: WorkTreeCopy, text: str) -> document_passages.CutDocument:
    suffix = copy.file.suffix.lower()
    if suffix in document_passages.PICTURE_SUFFIXES and not text:
        return document_passages.of_screenshot(copy.file)
    text = text or read_text(copy.file, copy.source.encoding)
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise InvalidInput("It is over the limit of 8 million characters. Split it.")
    if "\0" in text or text.startswith("%PDF"):
        raise InvalidInput("It is not text. Convert it to text or Markdown first.")
    if suffix in document_passages.SUBTITLE_SUFFIXES:
        return document_passages.of_subtitles(text)
    if suffix in MARKDOWN_SUFFIXES:
        return document_passages.of_markdown(text)
    return document_passages.of_plain_text(text)


def _without_erased_headings(desk: Desk, entries: list[SourceEntry]) -> Iterator[SourceEntry]:
    """Mask the values that a person has erased from a heading, so that they do not come back."""
    notes = ((it.context, it.draft.text) for it in entries if isinstance(it, Note))
    with desk.database.read() as db:
        values = MaskedNotes(db).in_headings(notes)
    for entry in entries:
        for value in values:
            if isinstance(entry, Note):
                entry = replace(entry, contexts=tuple(map(value.masked, entry.contexts)))
        yield entry


def withdraw_unheld(change: Change, source: FollowedFile, grouped: Sequence[str] = ()) -> None:
    """Withdraw a file's proposals that no work tree's copy of it makes any more.

    Its grouped proposal is made anew if that loses a member, or if `grouped` are to join it.
    """
    db = change.db
    for memory in source_rows.unheld_proposals(db, source):
        withdraw(change, memory)
    groups = source_rows.waiting_groups(db, source)
    before = [member for group in groups for member in _targets(db, group)]
    members = (memory_rows.get(db, each) for each in dict.fromkeys([*before, *grouped]))
    waiting = [member for member in members if member.status is Status.PENDING]
    if [member.id for member in waiting] == before:
        return
    for group in groups:
        withdraw(change, group)
    if len(waiting) > 1:
        text = (
            f"{len(waiting):,} memories of {source.label} now read differently, starting with "
            f"{waiting[0].short_id}: the same words, with other headings, lead-ins or paths. "
            "Approve to replace them all, or reject to keep them as they are. "
            "What you have edited is left alone, and what you have locked goes on waiting."
        )
        _ask(change, source, text, _proposal(ProposalKind.GROUP, waiting), change.actor.name)


def _proposal(kind: ProposalKind, targets: list[Memory]) -> Proposal:
    first, *others = (memory.id for memory in targets)
    return Proposal(kind, first, others=tuple(others))


def _targets(db: Connection, question: Memory) -> Sequence[str]:
    proposal = proposal_rows.get(db, question.id)
    return proposal.targets if proposal else ()


def _ask(change: Change, source: FollowedFile, text: str, proposal: Proposal, author: str) -> str:
    """Queue a question about other memories, in a file's name. Returns its id."""
    question = replace(
        new_memories.from_draft(change.desk, change.actor, Draft(text=text)),
        status=Status.PENDING,
        author=replace(change.actor, name=author, session=None),
        project=source.project,
        source=source.label,
    )
    return new_memories.add(change, question, proposal=proposal).memory.id


def _memory_of(change: Change, row: NoteVersion | None) -> Memory | None:
    return memory_rows.find(change.db, row.memory) if row else None


def _reinstated(change: Change, memory: Memory | None, proposal: Proposal | None) -> Memory | None:
    """Put a withdrawn proposal back in the queue, so that switching branches piles up no copies."""
    if memory and memory.is_withdrawn and proposal_rows.get(change.db, memory.id) == proposal:
        with suppress(write_path.Declined):  # Its text was rejected while it was away.
            memory = replace(memory, status=Status.PENDING)
            memory = write_path.apply(change, Action.REINSTATED, memory)
            if proposal:
                proposal_rows.put(change.db, memory.id, proposal)
            return memory
    return None


def _baseline(db: Connection, copy: WorkTreeCopy) -> tuple[WorkTreeCopy | None, list[NoteVersion]]:
    """What to compare a file with: what it last held, or in a new work tree, what another's did."""
    own = source_rows.held_by(db, copy)
    if own or (copy.read_at and not copy.has_ended):
        return copy, own
    for other in source_rows.copies_of(db, copy.source):
        if other.id != copy.id and not other.has_ended:
            return other, source_rows.held_by(db, other)
    return None, []


def _applies_alike(memory: Memory, note: KeyedNote) -> bool:
    """Whether both are for the same paths, and on the same request."""
    request = memory.when if memory.is_on_request else None
    return set(memory.paths) == set(note.draft.paths) and request == note.draft.when


def _with_own_paths(note: KeyedNote, old: OldNote, memory: Memory) -> KeyedNote:
    """Give a note the paths that a person has set, unless the file has changed its own."""
    is_its_memory = memory == old.memory or was_accepted(old.memory)
    # A digest ends in the hash of the paths that the file gave.
    if is_its_memory and old.stored.digest.split()[1:] == note.digest.split()[1:]:
        return replace(note, draft=replace(note.draft, paths=memory.paths))
    return note


def _as_replacement(memory: Memory, note: KeyedNote, targets: list[Memory]) -> Memory:
    """Carry over how a person has filed the memories, of which the file says nothing."""
    if memory.type is MemoryType.NOTE or (note.is_type_guessed and len(targets) == 1):
        memory = replace(memory, type=targets[0].type)
    tags = limits.check_tags(tag for it in targets for tag in it.tags if tag != ON_REQUEST)
    own_when = (it.when for it in targets if it.when and not it.is_on_request)
    return replace(
        reduce(Memory.joined_with, reversed(targets), memory),
        project=targets[0].project,
        tags=memory.tags or tags,
        when=memory.when or next(own_when, None),
    )
