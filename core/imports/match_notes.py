"""Matches the notes that a followed file holds now to those that it held before.

A new note may be an old one that has moved, one that was reworded, or the words of several that
are only cut differently.
"""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import product
from operator import itemgetter

from memdesk.core.imports.changed_files import successor
from memdesk.core.imports.formats.markdown_parser import Block, blocks, is_prose, joined
from memdesk.core.imports.formats.source_entries import Note, Skipped, SourceEntry
from memdesk.core.memories.duplicates_and_conflicts import words_of
from memdesk.core.memories.permissions import CURRENT
from memdesk.core.model import Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.secrets.guard import Screening
from memdesk.core.secrets.masking import MARKER_PATTERN
from memdesk.core.store import audit
from memdesk.core.store.database import Connection
from memdesk.core.store.source_rows import NoteVersion
from memdesk.core.text import similarity
from memdesk.core.text.limits import valid_text
from memdesk.core.text.similarity import paths_hash, text_hash

_ALIKE = 0.5
# A wrong guess is a replacement that a person must look at, and a missed one loses the triggers.
_ALIKE_WITH_TRIGGERS = 0.25
# Only notes near the same place are compared, so that the time stays linear.
_NEIGHBOURS = 40
_MASK = re.compile(MARKER_PATTERN)
_REWORDED = re.compile("text|heading|project|paths|expires")


@dataclass(frozen=True, kw_only=True)
class KeyedNote(Note):
    """A note of a followed file, with what tells it from the others and from its other versions."""

    key: str
    """The same for every version of it: the shared file's own key, or else a hash of the text."""
    digest: str
    """It changes with the text, the heading and the paths."""
    author: str | None = None


@dataclass(frozen=True)
class FileContents:
    notes: list[KeyedNote]
    others: list[SourceEntry]
    """What is refused, cannot be read, or is passed over."""
    other_keys: Collection[str] = ()
    """The keys of what is still in the file, though it may give no note."""


def keyed(entries: Iterable[SourceEntry]) -> FileContents:
    """Give each note among a file's entries its key and its digest."""
    notes, others, skipped = [], [], set()
    for entry in entries:
        if isinstance(entry, Note):
            key, digest = key_and_digest(entry.draft.text, entry.context, entry.draft.when)
            if entry.draft.paths:
                digest += f" {paths_hash(entry.draft.paths)}"
            notes.append(KeyedNote(**vars(entry), key=key, digest=digest))
        else:
            others.append(entry)
        if isinstance(entry, Skipped) and entry.text:
            skipped.add(_hash(entry.text))
    return FileContents(notes, others, skipped - {note.key for note in notes})


def key_and_digest(text: str, heading: str | None, when: str | None = None) -> tuple[str, str]:
    return _hash(text), _hash(f"{heading}\n{when}\n{text}" if when else f"{heading}\n{text}")


def _hash(text: str) -> str:
    return text_hash(valid_text(text)).hex()


@dataclass(eq=False)
class OldNote:
    """A note that the file held, and holds no longer."""

    stored: NoteVersion
    memory: Memory
    """The one that was made for it, which may be a proposal about another."""
    words: list[str]
    """As the file gave them, before any edit."""


@dataclass
class CurrentNote:
    """A note that the file holds, with the old notes that it comes from."""

    note: KeyedNote
    is_new: bool
    """False if the file held it before, or holds it only because this branch is behind."""
    previous: OldNote | None = None
    """What it was before it was moved or reworded."""
    parts: list[OldNote] = field(default_factory=list)
    """The old notes whose words it gathers."""
    settled_parts: list[OldNote] = field(default_factory=list)
    """More of those, on which a person has had the last word. Its text leaves them out."""
    is_rearranged: bool = False
    """It comes from old notes, and brings no new word."""
    screened: tuple[Memory, Screening] | None = None
    """Its proposal, once the guard has read it."""
    earlier: Memory | None = None
    """The memory from the last time that the file held this very version."""


def is_masked_form(stored: str, text: str) -> bool:
    """Whether a stored text is this one with something masked in it."""
    around = _MASK.split(stored)
    return len(around) > 1 and fnmatchcase(text, "?*".join(map(glob.escape, around)))


def has_lost_words(memory: Memory) -> bool:
    return memory.status is Status.PURGED or bool(_MASK.search(memory.text))


def is_settled(db: Connection, memory: Memory) -> bool:
    """Whether a person has had the last word on a memory."""
    if memory.status not in CURRENT:
        return not memory.is_withdrawn
    if memory.source is None:
        return True
    events = audit.changes_to(db, memory.id)
    edits = (event for event in events if event.action in (Action.EDITED, Action.LOCKED))
    return any(_REWORDED.search(edit.detail) for edit in edits)


def match_same(olds: list[OldNote], news: list[CurrentNote]) -> list[OldNote]:
    """Match the notes with the same key, or the same text but for a mask. Returns the rest."""
    by_key = defaultdict(list)
    for old in reversed(olds):
        by_key[old.stored.key].append(old)
    for new in news:
        if by_key[new.note.key]:
            new.previous = by_key[new.note.key].pop()
    for old in _unmatched(olds, news):
        if _MASK.search(old.memory.text):
            for new in news:
                if not new.previous and is_masked_form(old.memory.text, new.note.draft.text):
                    new.previous = old
                    break
    return _unmatched(olds, news)


def match_by_words(
    db: Connection,
    gone: list[OldNote],
    olds: list[OldNote],
    news: list[CurrentNote],
    hides_words: bool,
) -> None:
    """Match the old notes that are left, `olds`, to the new ones that gather or reword them.

    With `hides_words`, a person has erased words that any note might hold, so a note keeps only
    the words of what has gone.
    """
    if not (news and (gone or hides_words)):
        return
    ids = {old.memory.id for old in gone}
    olds = [old for old in olds if old.stored.is_removal or old.memory.superseded_by not in ids]
    _find_parts([old for old in olds if not old.stored.is_removal], news)
    known = {word for old in gone for word in old.words}
    # Several have one digest where a note was gathered before.
    digests = Counter(old.stored.digest for old in gone)
    for new in news:
        if hides_words or known.issuperset(words_of(new.note.draft.text)):
            new.is_rearranged = bool(new.parts or new.previous)
        elif sum(digests[part.stored.digest] for part in new.parts) == 1:
            new.parts = []  # Words were added to one memory, which is a rewording like any other.
    reworded = [new for new in news if not (new.previous or new.is_rearranged)]
    _find_rewordings(_unmatched(olds, news), reworded)
    for new in news:
        new.settled_parts = [part for part in new.parts if is_settled(db, part.memory)]
        new.parts = [part for part in new.parts if part not in new.settled_parts]
        if new.settled_parts or hides_words:
            _leave_out_settled(new, gone if hides_words else None)


def match_moved(db: Connection, gone: list[OldNote], news: list[CurrentNote]) -> set[OldNote]:
    """Match each rule with triggers that is left over to the most alike new note, in any file.

    It returns those that it has matched.
    """
    free = [new for new in news if not (new.previous or new.parts or new.settled_parts)]
    candidates: list[tuple[OldNote, CurrentNote]] = []
    for old in _unmatched(gone, news):
        rule = successor(db, old.memory.id, past_proposals=True)
        is_in_use = rule and rule.status is Status.ACTIVE
        if rule and is_in_use and rule.triggers.keys() - {"paths"} and not has_lost_words(rule):
            candidates += [(old, new) for new in free if _may_be_about(rule, new.note.draft.text)]
    return _pair(candidates, _ALIKE_WITH_TRIGGERS)


def _may_be_about(rule: Memory, text: str) -> bool:
    """Whether a text is much like a rule, or at least has a word of its triggers."""
    named = " ".join([*rule.denials, *rule.commands]).lower()
    has_a_word = any(stem in named for stem in similarity.stems(text) if len(stem) > 2)
    return has_a_word or similarity.likeness(rule.text, text) > _ALIKE


def _unmatched(olds: list[OldNote], news: list[CurrentNote]) -> list[OldNote]:
    matched = {old for new in news for old in (new.previous, *new.parts)}
    return [old for old in olds if old not in matched]


def _find_parts(olds: list[OldNote], news: list[CurrentNote]) -> None:
    """Make each old note a part of the nearest new one that has all its words in order."""
    if not olds:
        return
    said = [words_of(f"{new.note.context or ''}\n{new.note.draft.text}") for new in news]
    with_word = defaultdict(set)
    for at, each in enumerate(said):
        for word in each:
            with_word[word].add(at)
    for old in olds:
        place = old.memory.place or ""
        line = int(place) if place.isdecimal() else 0
        rarest_first = sorted((with_word[word] for word in old.words), key=len) or [set()]
        nearest = sorted(
            (max(news[at].note.line - line, line - news[at].note.last_line), at)
            for at in set.intersection(*rarest_first)
        )
        for _, at in nearest[:_NEIGHBOURS]:
            if _is_within(old.words, said[at]):
                news[at].parts.append(old)
                break


def _find_rewordings(olds: list[OldNote], news: list[CurrentNote]) -> None:
    """Pair old and new notes that are alike, and near the same place."""
    near: list[tuple[OldNote, CurrentNote]] = []
    for at, new in enumerate(news):
        middle = at * len(olds) // len(news)
        near += product(olds[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS], [new])
    _pair(near, _ALIKE)


def _pair(candidates: Iterable[tuple[OldNote, CurrentNote]], least: float) -> set[OldNote]:
    """Give new notes their old ones, the most alike first. Returns the old ones that are taken."""
    pairs = []
    for old, new in candidates:
        score = _likeness(old.memory, new.note)
        if score >= least and old.memory.status is not Status.PURGED:
            pairs.append((score, old, new))
    taken = set()
    for _, old, new in sorted(pairs, key=itemgetter(0), reverse=True):
        if old not in taken and not new.previous:
            taken.add(old)
            new.previous = old
    return taken


def _likeness(memory: Memory, note: KeyedNote) -> float:
    score = similarity.likeness(memory.text, note.draft.text)
    if memory.context == note.context:
        score += 0.1
    if memory.place == note.place:
        score += 0.05
    return score


def _leave_out_settled(new: CurrentNote, only: list[OldNote] | None) -> None:
    """Cut from a note's text what a person has settled, and any block that `only` lacks."""

    def stays(block: Block, leads_in: bool) -> bool:
        if only is not None and not _is_said(block, only):
            return False
        return leads_in or _is_said(block, new.parts) or not _is_said(block, new.settled_parts)

    def rest(siblings: Sequence[Block]) -> str:
        kept: list[Block] = []
        for block in reversed(siblings):
            text = rest(block.children) if block.children else block.text
            if text and (block.children or stays(block, bool(kept) and is_prose(block))):
                # Their lines no longer tell how far apart they stand.
                kept.append(replace(block, text=text, line=0, last_line=0))
        return joined(kept[::-1])

    whole = blocks(new.note.draft.text)
    pruned = rest(whole)
    if words_of(pruned) != words_of(joined(whole)):
        new.note = replace(new.note, draft=replace(new.note.draft, text=pruned))


def _is_said(block: Block, olds: Iterable[OldNote]) -> bool:
    own = words_of(block.text)
    return any(_is_within(own, old.words) for old in olds)


def _is_within(part: Sequence[str], whole: Sequence[str]) -> bool:
    remaining = iter(whole)
    return all(word in remaining for word in part)
