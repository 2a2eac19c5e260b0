"""Reads a followed file into items, and matches them to those that it held before.

Secrets are kept out of the items. A new item may be an old one that has moved, one that was
reworded, or the words of several that are only cut differently.
"""

import re
import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from memdesk.core import limits
from memdesk.core.desk import Desk
from memdesk.core.errors import Find, InvalidInput
from memdesk.core.imports.formats import document_passages, markdown_to_memories
from memdesk.core.imports.formats.document_passages import CutDocument
from memdesk.core.imports.formats.markdown_parser import Block, blocks, is_prose, joined
from memdesk.core.imports.formats.source_entries import Note, Skipped, SourceEntry, merge_repeats
from memdesk.core.memories.erase_secret import MaskedNotes
from memdesk.core.memories.permissions import CURRENT
from memdesk.core.model import MARKDOWN_SUFFIXES, Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole
from memdesk.core.model.secrets import Span
from memdesk.core.secrets import guard
from memdesk.core.secrets.guard import Leak
from memdesk.core.secrets.masking import MARKER_PATTERN, mask
from memdesk.core.store import audit
from memdesk.core.store.source_rows import FollowedFile, StoredItem, WorkTreeCopy
from memdesk.core.text import similarity
from memdesk.core.text.similarity import paths_hash, text_hash
from memdesk.core.text.text_files import read_text

# Past a few hundred secrets, looking for each in every note would not be linear.
_MOST_SOUGHT = 300

_ALIKE = 0.5
# Only items near the same place are compared, so that the time stays linear.
_NEIGHBOURS = 40
_MASK = re.compile(MARKER_PATTERN)
_MARKUP = re.compile(r"</?\w+>|^\s*\d+[.)] |[*_]", re.MULTILINE)
_REWORDED = re.compile("text|heading|project|paths|expires")


@dataclass(frozen=True, kw_only=True)
class FileItem(Note):
    """A rule, a passage or a shared memory, as a followed file has it now."""

    key: str
    """The same for every version of it: the shared file's own key, or else a hash of the text."""
    digest: str
    """It changes with the text, the heading and the paths."""


@dataclass(frozen=True, kw_only=True)
class RefusedEntry(SourceEntry):
    """Stands where a file holds a secret."""

    finds: tuple[Find, ...]


@dataclass(frozen=True)
class FileContents:
    items: list[FileItem]
    others: list[SourceEntry]
    """What is refused, cannot be read, or is passed over."""
    other_keys: Collection[str] = ()
    """The keys of what is still in the file, though it may give no item."""


def read(desk: Desk, copy: WorkTreeCopy) -> FileContents:
    """Read a followed file from the disk. Raises InvalidInput if that cannot be done."""
    source, file = copy.source, copy.file
    if file.resolve() != file:
        raise InvalidInput("It has become a link to another file. Name that one.")
    if not file.is_file():
        raise InvalidInput("It is not a file. Check the path.")
    entries: Iterable[SourceEntry]
    if source.role is FileRole.RULES:
        text = read_text(file, source.encoding, "surrogateescape")
        notes = markdown_to_memories.read(
            text, file, path_in_repository(source), source.included_when
        )
        entries = merge_repeats(without_secrets(desk, text, notes))
    else:
        if file.suffix.lower() in document_passages.PICTURE_SUFFIXES:
            cut = document_passages.of_screenshot(file)
        else:
            cut = _cut(file, read_text(file, source.encoding))
        entries = without_secrets(desk, cut.text, cut.passages)
    return _contents(_without_erased_headings(desk, list(entries)))


def parse(source: FollowedFile, text: str) -> FileContents:
    """Read a version that git holds. The guard does not see it, so none of it may be stored."""
    if source.role is FileRole.RULES:
        notes = markdown_to_memories.read(
            text, source.path, path_in_repository(source), source.included_when
        )
        return _contents(merge_repeats(notes))
    return _contents(_cut(source.path, text).passages)


def key_and_digest(text: str, heading: str | None, when: str | None = None) -> tuple[str, str]:
    if when:
        heading = f"{heading}\n{when}"
    key, digest = (it.encode(errors="replace").decode() for it in (text, f"{heading}\n{text}"))
    return text_hash(key).hex(), text_hash(digest).hex()


def has_same_paths(digest: str, other: str) -> bool:
    """Whether a file gave two versions of a rule the same paths."""
    return digest.partition(" ")[2] == other.partition(" ")[2]


def path_in_repository(source: FollowedFile) -> Path | None:
    """Where a file's rules stand in their repository, which says what paths they are for."""
    if source.project is None or source.project.id != source.repository:
        return None
    if source.included_under:
        return Path(source.included_under, "AGENTS.md")
    # The label is the name that it was found under, which may be a symbolic link's.
    return source.path if source.label.startswith(("/", "~")) else Path(source.label)


def _contents(entries: Iterable[SourceEntry]) -> FileContents:
    items, others, passed = [], [], set()
    for entry in entries:
        if isinstance(entry, Note):
            key, digest = key_and_digest(entry.draft.text, entry.context, entry.draft.when)
            if entry.draft.paths:
                digest += f" {paths_hash(entry.draft.paths)}"
            items.append(FileItem(**vars(entry), key=key, digest=digest))
        else:
            others.append(entry)
        if isinstance(entry, Skipped) and entry.text:
            passed.add(key_and_digest(entry.text, None)[0])
    return FileContents(items, others, passed - {item.key for item in items})


def _cut(file: Path, text: str) -> CutDocument:
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise InvalidInput("It is over the limit of 8 million characters. Split it.")
    if "\0" in text or text.startswith("%PDF"):
        raise InvalidInput("It is not text. Convert it to text or Markdown first.")
    if file.suffix.lower() in document_passages.SUBTITLE_SUFFIXES:
        return document_passages.of_subtitles(text)
    if file.suffix.lower() in MARKDOWN_SUFFIXES:
        return document_passages.of_markdown(text)
    return document_passages.of_plain_text(text)


def _without_erased_headings(desk: Desk, entries: list[SourceEntry]) -> Iterator[SourceEntry]:
    """Mask the values that a person has erased from a heading, so that they do not come back."""
    notes = ((it.context, it.draft.text) for it in entries if isinstance(it, Note))
    with desk.database.read() as db:
        values = MaskedNotes(db, desk.clock()).in_headings(notes)
    for entry in entries:
        for value in values:
            if isinstance(entry, Note):
                entry = replace(entry, contexts=tuple(map(value.masked, entry.contexts)))
        yield entry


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
    hidden = [*sought.values(), *in_headings]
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
        yield replace(entry, contexts=tuple(_masked(each, hidden) for each in entry.contexts))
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


def _masked(heading: str, leaks: Iterable[Leak]) -> str:
    for leak in leaks:
        if leak.value in heading:
            heading = heading.replace(leak.value, mask("-", [Span(0, 1, leak.find.kind)]))
    return heading


@dataclass(eq=False)
class OldItem:
    """An item that the file held, and holds no longer."""

    stored: StoredItem
    memory: Memory
    """The one that was made for it, which may be a proposal about another."""
    words: list[str]
    """As the file gave them, before any edit."""


@dataclass
class MatchedItem:
    """An item that the file holds, with the old items that it comes from."""

    item: FileItem
    is_new: bool
    """False if the file held it before, or holds it only because this branch is behind."""
    previous: OldItem | None = None
    """What it was before it was moved or reworded."""
    parts: list[OldItem] = field(default_factory=list)
    """The old items whose words it gathers."""
    settled_parts: list[OldItem] = field(default_factory=list)
    """More of those, on which a person has had the last word. Its text leaves them out."""
    is_rearranged: bool = False
    """It comes from old items, and brings no new word."""


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", _MARKUP.sub(" ", text))


def is_masked_form(stored: str, text: str) -> bool:
    """Whether a stored text is this one with something masked in it."""
    first, *rest = _MASK.split(stored)
    if not rest or not text.startswith(first) or not text.endswith(rest[-1]):
        return False
    at = len(first)
    for part in rest:
        at = text.find(part, at + 1)
        if at < 0:
            return False
        at += len(part)
    return True


def has_lost_words(memory: Memory) -> bool:
    return memory.status is Status.PURGED or bool(_MASK.search(memory.text))


def is_settled(db: sqlite3.Connection, memory: Memory) -> bool:
    """Whether a person has had the last word on a memory."""
    if memory.status not in CURRENT:
        return not memory.is_withdrawn
    if memory.source is None:
        return True
    events = audit.changes_to(db, memory.id)
    edits = (event for event in events if event.action in (Action.EDITED, Action.LOCKED))
    return any(_REWORDED.search(edit.detail) for edit in edits)


def match_same(olds: list[OldItem], news: list[MatchedItem]) -> list[OldItem]:
    """Match the items with the same key, or the same text but for a mask. Returns the rest."""
    by_key = defaultdict(list)
    for old in reversed(olds):
        by_key[old.stored.key].append(old)
    for new in news:
        if by_key[new.item.key]:
            new.previous = by_key[new.item.key].pop()
    for old in _unmatched(olds, news):
        if _MASK.search(old.memory.text):
            for new in news:
                if not new.previous and is_masked_form(old.memory.text, new.item.draft.text):
                    new.previous = old
                    break
    return _unmatched(olds, news)


def match_by_words(
    db: sqlite3.Connection,
    gone: list[OldItem],
    olds: list[OldItem],
    news: list[MatchedItem],
    hides_words: bool,
) -> None:
    """Match the old items that are left, `olds`, to the new ones that gather or reword them.

    With `hides_words`, a person has erased words that any item might hold, so an item keeps only
    the words of what has gone.
    """
    if not (news and (gone or hides_words)):
        return
    ids = {old.memory.id for old in gone}
    olds = [old for old in olds if old.stored.is_removal or old.memory.superseded_by not in ids]
    _find_parts([old for old in olds if not old.stored.is_removal], news)
    known = {word for old in gone for word in old.words}
    # Several have one digest where an item was gathered before.
    digests = Counter(old.stored.digest for old in gone)
    for new in news:
        if hides_words or known.issuperset(words_of(new.item.draft.text)):
            new.is_rearranged = bool(new.parts or new.previous)
        elif sum(digests[part.stored.digest] for part in new.parts) == 1:
            new.parts = []  # Words were added to one memory, which is a rewording like any other.
    reworded = [new for new in news if not (new.previous or new.is_rearranged)]
    _find_rewordings(_unmatched(olds, news), reworded)
    for new in news:
        _leave_out_settled(db, new, gone if hides_words else None)


def _unmatched(olds: list[OldItem], news: list[MatchedItem]) -> list[OldItem]:
    matched = {old for new in news for old in (new.previous, *new.parts)}
    return [old for old in olds if old not in matched]


def _find_parts(olds: list[OldItem], news: list[MatchedItem]) -> None:
    """Make each old item a part of the nearest new one that has all its words in order."""
    if not olds:
        return
    said = [words_of(f"{new.item.context or ''}\n{new.item.draft.text}") for new in news]
    with_word = defaultdict(set)
    for at, each in enumerate(said):
        for word in each:
            with_word[word].add(at)
    for old in olds:
        place = old.memory.place or ""
        line = int(place) if place.isdecimal() else 0
        rarest_first = sorted((with_word[word] for word in old.words), key=len) or [set()]
        nearest = sorted(
            (max(news[at].item.line - line, line - news[at].item.last_line), at)
            for at in set.intersection(*rarest_first)
        )
        for _, at in nearest[:_NEIGHBOURS]:
            if _is_within(old.words, said[at]):
                news[at].parts.append(old)
                break


def _find_rewordings(olds: list[OldItem], news: list[MatchedItem]) -> None:
    """Pair old and new items that are alike, the most alike first."""
    pairs = []
    for at, new in enumerate(news):
        middle = at * len(olds) // len(news)
        for old in olds[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS]:
            score = _likeness(old.memory, new.item)
            if score >= _ALIKE and old.memory.status is not Status.PURGED:
                pairs.append((score, old, new))
    taken = set()
    for _, old, new in sorted(pairs, key=lambda pair: -pair[0]):
        if old not in taken and not new.previous:
            taken.add(old)
            new.previous = old


def _likeness(memory: Memory, item: FileItem) -> float:
    score = similarity.likeness(memory.text, item.draft.text)
    if memory.context == item.context:
        score += 0.1
    if memory.place == item.place:
        score += 0.05
    return score


def _leave_out_settled(
    db: sqlite3.Connection, new: MatchedItem, only: list[OldItem] | None
) -> None:
    """Cut from an item's text what a person has settled, and any block that `only` lacks."""
    new.settled_parts = [part for part in new.parts if is_settled(db, part.memory)]
    new.parts = [part for part in new.parts if part not in new.settled_parts]

    def is_unwanted(block: Block) -> bool:
        return _is_said(block, new.settled_parts) and not _is_said(block, new.parts)

    text = new.item.draft.text
    if new.settled_parts:
        text = _pruned(text, is_unwanted, spares_lead_ins=True)
    if only is not None:
        text = _pruned(text, lambda block: not _is_said(block, only), spares_lead_ins=False)
    new.item = replace(new.item, draft=replace(new.item.draft, text=text))


def _is_said(block: Block, olds: Iterable[OldItem]) -> bool:
    own = words_of(block.text)
    return any(_is_within(own, old.words) for old in olds)


def _pruned(text: str, goes: Callable[[Block], bool], spares_lead_ins: bool) -> str:
    def rest(siblings: Sequence[Block]) -> list[Block]:
        kept: list[Block] = []
        for block in reversed(siblings):
            if block.children:
                if children := rest(block.children):
                    kept.append(replace(block, text=joined(children)))
            elif not goes(block) or (spares_lead_ins and kept and is_prose(block)):
                kept.append(block)
        # Their lines no longer tell how far apart they stand.
        return [replace(block, line=0, last_line=0) for block in reversed(kept)]

    whole = blocks(text)
    pruned = joined(rest(whole))
    return text if words_of(pruned) == words_of(joined(whole)) else pruned


def _is_within(part: Sequence[str], whole: Sequence[str]) -> bool:
    remaining = iter(whole)
    return all(word in remaining for word in part)
