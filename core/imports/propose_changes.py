"""Turns what has changed in one followed file into proposals. Only --approve decides them.

A new or changed item proposes a memory, and an item that has gone asks to retire its memory.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from memdesk.core import limits
from memdesk.core.desk import Desk
from memdesk.core.errors import InvalidInput, NotAllowed, Refused
from memdesk.core.git import file_history
from memdesk.core.imports import match_notes
from memdesk.core.imports.followed_files import in_use, successor, was_accepted
from memdesk.core.imports.formats.source_entries import LapsedDecision, SourceEntry
from memdesk.core.imports.match_notes import (
    FileContents,
    FileItem,
    MatchedItem,
    OldItem,
    RefusedEntry,
)
from memdesk.core.imports.save_entries import FileImport, ImportRun, Screened, Write, withdraw
from memdesk.core.memories import new_memories, review, write_path
from memdesk.core.memories.new_memories import retired_import
from memdesk.core.memories.permissions import CURRENT
from memdesk.core.model import (
    ON_REQUEST,
    Draft,
    Memory,
    MemoryType,
    Outcome,
    Project,
    Status,
    Written,
)
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole
from memdesk.core.model.review import Proposal, ProposalKind
from memdesk.core.store import memory_rows, proposal_rows, source_rows
from memdesk.core.store.audit import Change
from memdesk.core.store.source_rows import REMOVED, FollowedFile, StoredItem, WorkTreeCopy
from memdesk.core.text import rule_wording


class FileSync(FileImport):
    """One reading of one rule file or document: `propose_changes`, then `propose_removals`.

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
        self.held: list[StoredItem] = []
        """What stands for the items that the file holds now."""
        self.held_before: list[StoredItem] = []
        self.gone: list[OldItem] = []
        self.matched: dict[Hashable, MatchedItem] = {}
        self._is_reread = self.source.role is FileRole.RULES and copy.signature is None
        """The file is read again for a reason other than a change to it."""
        self._has_written = False
        self._erased: list[OldItem] = []
        self._grouped: list[str] = []
        """The proposals that say nothing new, and so are decided as one."""

    def propose_changes(self) -> bool:
        """Propose the new and changed items. False if another file has taken this one's name."""
        with self.desk.database.read() as db:
            baseline, self.held_before = _baseline(db, self.copy)
            if self.copy.has_ended and not self._has_returned():
                if not self.is_named:
                    return False
                baseline, self.held_before = None, []
            self._compare(db, baseline)
            self.match(db, [each for each in self.matched.values() if each.is_new])
        self.take([*self.contents.others, *(each.item for each in self.matched.values())])
        return True

    def propose_removals(self, change: Change) -> None:
        """Ask about the items that have gone, and withdraw what the file no longer proposes."""
        db, counts = change.db, self.run.counts
        touched_before = len(change.touched)
        questions = self._ask_about_removals(change)
        source_rows.hold(db, self.copy, questions)
        for question_id, memories in Counter(each.memory for each in questions).items():
            question = memory_rows.get(db, question_id, change.now)
            if self.run.options.approve:
                with suppress(NotAllowed, Refused), change.part() as part:
                    question = review.approve_among_many(self.desk, part, question)
                    counts["retired"] += memories
            if question.status is Status.PENDING:
                counts.update(waiting=1, missing=memories)
        withdraw_unheld(self.desk, change, self.source, self._grouped)
        if self._grouped and not self.run.options.approve:
            counts["waiting"] -= len(self._grouped) - 1
        before = {each.memory for each in self.held_before if not each.is_removal}
        if changed := before ^ {each.memory for each in self.held}:
            source_rows.read_again(db, changed, but=self.source)
        if self._has_written or len(change.touched) > touched_before:
            change.log(Action.DOCUMENT_REFRESHED, detail=self.source.role)

    @staticmethod
    def read(desk: Desk, copy: WorkTreeCopy) -> FileContents:
        return match_notes.read(desk, copy)

    def version(self, item: FileItem | StoredItem) -> Hashable:
        """What tells one version of an item from every other. A purged one has no key left."""
        return item.digest

    def parse(self, text: str) -> FileContents:
        return match_notes.parse(self.source, text)

    def match(self, db: sqlite3.Connection, news: list[MatchedItem]) -> None:
        """Find the old items that each new one comes from."""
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

    def author_of(self, item: FileItem) -> str | None:
        return None

    def author_of_removals(self) -> str:
        return self.run.actor.name

    def says_the_same(self, memory: Memory, item: FileItem) -> bool:
        is_in_place = (memory.text, memory.context) == (item.draft.text, item.context)
        return is_in_place and _applies_alike(memory, item)

    def may_retire(self, memory: Memory) -> bool:
        """Whether the file has a say over a memory. It has none over what was written here."""
        return memory.source is not None

    def memory_for(
        self, change: Change, new: MatchedItem, screened: Screened | None, known: StoredItem | None
    ) -> Memory | None:
        """Find or propose the memory for an item. None if a person has turned it down."""
        db, now, item, old = change.db, change.now, new.item, new.previous
        target = in_use(db, old.memory.id, now) if old else None
        if old:
            item = _with_own_paths(item, old, target or old.memory)
        found = [target, *(in_use(db, part.memory.id, now) for part in new.parts)]
        targets = list({memory.id: memory for memory in found if memory}.values())
        targets.sort(key=lambda memory: memory.text != item.draft.text)
        if targets and self.says_the_same(targets[0], item):
            return targets[0]
        if old and old.stored.key == item.key and self._stands_as_before(db, old.memory, item):
            if not old.memory.is_withdrawn:
                return old.memory
        elif item.is_passage and not targets:  # A rule finds its exact copy when it is written.
            for memory in source_rows.passages_elsewhere(db, now, self.source, item.key):
                is_same = rule_wording.may_be_same_headings(memory.context, item.context)
                if is_same and memory.text == item.draft.text:
                    return memory
        memory, screening = screened or self.screen(db, item)
        if old:
            memory = replace(memory, paths=limits.check_paths(item.draft.paths))
        proposal = None
        if targets:
            memory = _as_replacement(memory, item, targets)
            proposal = _proposal(ProposalKind.REPLACEMENT, targets)
        elif not (known or item.is_passage) and (retired := retired_import(change, memory)):
            return retired
        return self.propose(change, new, (memory, screening), proposal, known)

    def stored_item(self, item: FileItem, memory: Memory) -> StoredItem:
        return StoredItem(self.source.id, item.key, item.digest, memory.id)

    def may_take_over(self, db: sqlite3.Connection, stored: StoredItem, memory: Memory) -> bool:
        """Whether a memory is to cite this file, because its own no longer holds it."""
        holders = source_rows.labels_holding(db, memory.id, but=self.source)
        return memory.source not in holders and source_rows.was_followed(db, memory)

    # Comparing the file with what it held before.

    def _has_returned(self) -> bool:
        """Whether a deleted file is back, as it is when the branch is switched."""
        keys = {each.key for each in self.held_before if not each.is_removal}
        return 2 * len(keys & {item.key for item in self.contents.items}) >= len(keys)

    def _compare(self, db: sqlite3.Connection, baseline: WorkTreeCopy | None) -> None:
        present: dict[Hashable, FileItem] = {}
        for item in self.contents.items:
            present.setdefault(self.version(item), item)
        self.run.counts["skipped"] += len(self.contents.items) - len(present)
        before = {self.version(each) for each in self.held_before if not each.is_removal}
        lost, new = before - present.keys(), present.keys() - before
        if baseline and (lost or new):
            for theirs, base in self._other_branches(baseline, before):
                # That this branch lacks another's changes is no change.
                lost -= theirs - base
                new -= base - theirs
        self.matched = {key: MatchedItem(item, key in new) for key, item in present.items()}
        is_own = baseline and baseline.id == self.copy.id
        for stored in self.held_before:
            if (stored.is_removal and is_own) or self.version(stored) in lost:
                # A question about a removal stands for its memory, which may yet be reworded.
                memory_id = stored.key if stored.is_removal else stored.memory
                if memory := memory_rows.find(db, memory_id, self.desk.clock()):
                    words = match_notes.words_of(first_text(db, memory))
                    self.gone.append(OldItem(stored, memory, words))
        self.gone.sort(key=lambda old: (old.memory.place or "").rjust(20))

    def _other_branches(
        self, baseline: WorkTreeCopy, before: set[Hashable]
    ) -> list[tuple[set[Hashable], set[Hashable]]]:
        """For each branch that was read before this one: its items, and those where it forked."""
        top, path = self.copy.top, self.source.path
        if top is None or baseline.head is None:
            return []

        def at(commit: str | None) -> set[Hashable]:
            with suppress(InvalidInput):
                text = file_history.text_at(top, commit, path) if commit else ""
                return set(map(self.version, self.parse(text).items))
            return set()

        if baseline.id != self.copy.id:  # Another work tree counts with its uncommitted changes.
            return [(before, at(file_history.common_ancestor(top, baseline.head)))]
        commits = file_history.commits_elsewhere(top, path, baseline.head, baseline.read_at)
        return [(at(commit), at(file_history.common_ancestor(top, commit))) for commit in commits]

    # The items that the file holds.

    def project(self, change: Change, entry: SourceEntry) -> Project | None:
        return self.source.project

    def is_still_wanted(self, change: Change) -> bool:
        """False if a person has just stopped following the file."""
        return source_rows.find(change.db, self.source) is not None

    def prepare(self, db: sqlite3.Connection, entry: SourceEntry) -> Write | None:
        if not isinstance(entry, FileItem):
            return None
        screened = None
        if entry.draft.text and not source_rows.with_digest(db, self.source, entry.digest):
            screened = self.screen(db, entry)
        return partial(self._write_item, self.matched[self.version(entry)], screened)

    def screen(self, db: sqlite3.Connection, item: FileItem) -> Screened:
        memory, screening = self.run.screen(db, item, self.label, self.author_of(item))
        return replace(memory, project=self.source.project), screening

    def _write_item(self, new: MatchedItem, screened: Screened | None, change: Change) -> None:
        item = new.item
        found = source_rows.with_digest(change.db, self.source, item.digest)
        held = [each for each in found if self.version(each) == self.version(item)]
        held.sort(key=lambda each: each.key != item.key)  # The rest are its parts'.
        known = held[0] if held else None
        is_wanted = self.is_named or new.is_new
        if is_wanted and (not known or self._is_said_again(change, new, known)):
            held[:1] = self._store_item(change, new, screened, known)
            held += self._store_parts(change.db, new, held)
        for stored in held:
            self._keep_up(change, item, stored)
        self.held += held
        self._has_written |= bool(change.touched)

    def _is_said_again(self, change: Change, new: MatchedItem, known: StoredItem) -> bool:
        """Whether a version that the file once held asks for something anew."""
        db, now = change.db, change.now
        memory = memory_rows.find(db, known.memory, now)
        if memory is None or memory.is_withdrawn:
            return True
        if not (new.is_new and was_accepted(memory)):
            return False
        last = successor(db, memory.id, now)
        if last is None or last.status is not Status.ACTIVE:
            # Only what was retired because it left the file is proposed when it comes back.
            removal = last and source_rows.removal(db, self.source, last.id)
            answer = removal and memory_rows.find(db, removal.memory, now)
            return bool(answer and was_accepted(answer) and answer.status is not Status.PURGED)
        # The file goes back on a change that was approved.
        old = new.previous
        is_revert = old and was_accepted(old.memory) and in_use(db, old.memory.id, now) == last
        return bool(is_revert) and not self.says_the_same(last, new.item)

    def _store_item(
        self, change: Change, new: MatchedItem, screened: Screened | None, known: StoredItem | None
    ) -> list[StoredItem]:
        text, old = new.item.draft.text, new.previous
        if old and match_notes.is_masked_form(old.memory.text, text):
            return [old.stored]  # A new digest would be taken over what was masked.
        memory = self.memory_for(change, new, screened, known) if text else None
        if memory is None:
            return []
        return [source_rows.put_item(change.db, self.stored_item(new.item, memory), known)]

    def _store_parts(
        self, db: sqlite3.Connection, new: MatchedItem, own: list[StoredItem]
    ) -> list[StoredItem]:
        """Keep following the memories that an item is made of, since they are still in the file."""
        parts = new.settled_parts + [part for part in new.parts if was_accepted(part.memory)]
        if not (own or parts):
            parts = self._erased[:1]  # Or the next reading would take the item for new.
        return [
            source_rows.put_item(
                db, StoredItem(self.source.id, part.stored.key, new.item.digest, part.memory.id)
            )
            for part in parts
            if all(each.memory != part.memory.id for each in own)
        ]

    def _stands_as_before(self, db: sqlite3.Connection, memory: Memory, item: FileItem) -> bool:
        """Whether a moved item keeps its paths, and its heading unless a person has settled it."""
        if memory.status is Status.PURGED:
            return True
        # A file that moves a rejected text may mean something new by it.
        is_decided = was_accepted(memory) or self._is_reread
        is_in_place = memory.context == item.context
        is_settled = is_decided and match_notes.is_settled(db, memory)
        return (is_in_place or is_settled) and _applies_alike(memory, item)

    def propose(
        self,
        change: Change,
        new: MatchedItem,
        screened: Screened,
        proposal: Proposal | None,
        known: StoredItem | None,
    ) -> Memory | None:
        """Put an item's memory into the queue. None if its text was rejected before."""
        run = self.run
        memory, screening = screened
        earlier = known and memory_rows.find(change.db, known.memory, change.now)
        if earlier and _reinstate(self.desk, change, earlier, proposal):
            written = Written(Outcome.QUEUED, replace(earlier, status=Status.PENDING))
            run.count(written.memory, replaces=bool(proposal))
        else:
            wanted = run.approved(memory) if run.options.approve and not proposal else memory
            try:
                written = run.add(change, new.item, wanted, screening, proposal)
            except NotAllowed:  # The new wording is stored already, so the old one only has to go.
                return run.add(change, new.item, memory, screening).memory
        if proposal and new.is_rearranged and written.outcome is Outcome.QUEUED:
            self._grouped.append(written.memory.id)
        return None if written.outcome is Outcome.DECLINED else written.memory

    def _keep_up(self, change: Change, item: FileItem, stored: StoredItem) -> None:
        """Have the item's memory cite its line, and with --approve, approve it."""
        _, written = change.touched.get(stored.memory, (None, None))
        if written and (written.source, written.place) == (self.label, item.place):
            is_to_approve = self.run.options.approve and written.status is Status.PENDING
            if not is_to_approve:
                return  # It was written for this item just now.
        memory = successor(change.db, stored.memory, change.now)
        if memory is None or memory.status not in CURRENT:
            return
        has_moved = (memory.source, memory.place) != (self.label, item.place)
        is_own = memory.source == self.label
        if (
            has_moved
            and memory.source
            and (is_own or self.may_take_over(change.db, stored, memory))
        ):
            cited = replace(memory, source=self.label, place=item.place)
            memory = write_path.apply(self.desk, change, Action.CITED, cited)
        if self.run.options.approve and memory.status is Status.PENDING:
            # One that is locked, or has changed since, stays in the queue to be looked at.
            with suppress(NotAllowed), change.part() as part:
                self._approve(part, item, memory)

    def _approve(self, change: Change, item: FileItem, memory: Memory) -> None:
        proposal = proposal_rows.get(change.db, memory.id)
        if memory.source == self.label or (proposal and memory.triggers.keys() <= {"paths"}):
            replaces = bool(proposal and proposal.kind is ProposalKind.REPLACEMENT)
            self.run.count(review.approve(self.desk, change, memory), replaces=replaces)
        else:  # It is another's copy, of which only the text is the file's.
            own, screening = self.screen(change.db, item)
            own = self.run.approved(replace(own, project=memory.project))
            self.run.add(change, item, own, screening)

    # The items that have gone.

    def _ask_about_removals(self, change: Change) -> list[StoredItem]:
        """Ask whether to retire each memory that no file says now. Returns a row for each."""
        db, now = change.db, change.now
        gone = [old for old in self.gone if old.stored.key not in self.contents.other_keys]
        if not gone:
            return []
        found = (in_use(db, each.memory, now) for each in self.held)
        still_said = {memory.id for memory in found if memory}
        dropped, just_dropped = {}, set()
        for old in gone:
            memory = in_use(db, old.memory.id, now)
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
                row = StoredItem(self.source.id, memory.id, REMOVED, question_id)
                rows[memory.id] = source_rows.put_item(db, row, rows[memory.id])
        return list(filter(None, rows.values()))

    def _needs_asking(
        self, change: Change, row: StoredItem | None, dropped: Container[str], is_fresh: bool
    ) -> bool:
        question = memory_rows.find(change.db, row.memory, change.now) if row else None
        if question is None or question.is_withdrawn:
            return True
        if question.status is not Status.PENDING:
            return is_fresh and question.status is Status.APPLIED
        if all(target in dropped for target in _targets(change.db, question)):
            return False
        withdraw(self.desk, change, question)  # Some of its memories are back.
        return True

    def _why(self, memory: Memory) -> str:
        opening = set(memory.text.split("\n\n")[:2])
        for entry in self.contents.others:
            if isinstance(entry, LapsedDecision) and opening.intersection(entry.opening):
                return f"marked {entry.status} in {self.label}"
        return self.why_gone

    def _ask_to_retire(
        self, change: Change, group: list[Memory], why: str, earlier: StoredItem | None
    ) -> str:
        proposal = _proposal(ProposalKind.RETRACTION, group)
        text = f"{group[0].short_id} was {why}."
        if len(group) > 1:
            text = (
                f"{len(group):,} memories were {why}, starting with "
                f"{group[0].short_id}. Approve to retire them all, or reject to keep them."
            )
        asked = earlier and memory_rows.find(change.db, earlier.memory, change.now)
        if asked and asked.text == text and _reinstate(self.desk, change, asked, proposal):
            return asked.id
        return _ask(self.desk, change, self.source, text, proposal, self.author_of_removals())


def first_text(db: sqlite3.Connection, memory: Memory) -> str:
    """A memory's text before any edit."""
    revisions = memory_rows.revisions(db, memory.id)
    return revisions[0].text if revisions else memory.text


def withdraw_unheld(
    desk: Desk, change: Change, source: FollowedFile, grouped: Sequence[str] = ()
) -> None:
    """Withdraw a file's proposals that no work tree's copy of it makes any more.

    Its grouped proposal is made anew if that loses a member, or if `grouped` are to join it.
    """
    db, now = change.db, change.now
    for memory in source_rows.unheld_proposals(db, now, source):
        withdraw(desk, change, memory)
    groups = source_rows.waiting_groups(db, now, source)
    before = [member for group in groups for member in _targets(db, group)]
    members = (memory_rows.get(db, each, now) for each in dict.fromkeys([*before, *grouped]))
    waiting = [member for member in members if member.status is Status.PENDING]
    if [member.id for member in waiting] == before:
        return
    for group in groups:
        withdraw(desk, change, group)
    if len(waiting) > 1:
        text = (
            f"{len(waiting):,} memories of {source.label} now read differently, starting with "
            f"{waiting[0].short_id}: the same words, with other headings, lead-ins or paths. "
            "Approve to replace them all, or reject to keep them as they are. "
            "What you have edited is left alone, and what you have locked goes on waiting."
        )
        _ask(desk, change, source, text, _proposal(ProposalKind.GROUP, waiting), change.actor.name)


def _proposal(kind: ProposalKind, targets: list[Memory]) -> Proposal:
    first, *others = (memory.id for memory in targets)
    return Proposal(kind, first, others=tuple(others))


def _targets(db: sqlite3.Connection, question: Memory) -> Sequence[str]:
    proposal = proposal_rows.get(db, question.id)
    return proposal.targets if proposal else ()


def _ask(
    desk: Desk, change: Change, source: FollowedFile, text: str, proposal: Proposal, author: str
) -> str:
    """Queue a question about other memories, in a file's name. Returns its id."""
    question = replace(
        new_memories.from_draft(desk, change.actor, Draft(text=text)),
        status=Status.PENDING,
        author=replace(change.actor, name=author, session=None),
        project=source.project,
        source=source.label,
    )
    return new_memories.add(desk, change, question, proposal=proposal).memory.id


def _reinstate(desk: Desk, change: Change, memory: Memory, proposal: Proposal | None) -> bool:
    """Put a withdrawn proposal back in the queue, so that switching branches piles up no copies."""
    if not memory.is_withdrawn or proposal_rows.get(change.db, memory.id) != proposal:
        return False
    try:
        write_path.apply(desk, change, Action.REINSTATED, replace(memory, status=Status.PENDING))
    except write_path.Declined:  # Its text was rejected while it was away.
        return False
    if proposal:
        proposal_rows.put(change.db, memory.id, proposal, change.now)
    return True


def _baseline(
    db: sqlite3.Connection, copy: WorkTreeCopy
) -> tuple[WorkTreeCopy | None, list[StoredItem]]:
    """What to compare a file with: what it last held, or in a new work tree, what another's did."""
    own = source_rows.held_by(db, copy)
    if own or (copy.read_at and not copy.has_ended):
        return copy, own
    for other in source_rows.copies_of(db, copy.source):
        if other.id != copy.id and not other.has_ended:
            return other, source_rows.held_by(db, other)
    return None, []


def _applies_alike(memory: Memory, item: FileItem) -> bool:
    """Whether both are for the same paths, and on the same request."""
    request = memory.when if memory.is_on_request else None
    return set(memory.paths) == set(item.draft.paths) and request == item.draft.when


def _with_own_paths(item: FileItem, old: OldItem, memory: Memory) -> FileItem:
    """Give an item the paths that a person has set, unless the file has changed its own."""
    is_its_memory = memory == old.memory or was_accepted(old.memory)
    if is_its_memory and match_notes.has_same_paths(old.stored.digest, item.digest):
        return replace(item, draft=replace(item.draft, paths=memory.paths))
    return item


def _as_replacement(memory: Memory, item: FileItem, targets: list[Memory]) -> Memory:
    """Carry over how a person has filed the memories, of which the file says nothing."""
    if memory.type is MemoryType.NOTE or (item.is_type_guessed and len(targets) == 1):
        memory = replace(memory, type=targets[0].type)
    tags = limits.check_tags(tag for it in targets for tag in it.tags if tag != ON_REQUEST)
    own_when = (it.when for it in targets if it.when and not it.is_on_request)
    return replace(
        reduce(Memory.joined_with, reversed(targets), memory),
        project=targets[0].project,
        tags=memory.tags or tags,
        when=memory.when or next(own_when, None),
    )
