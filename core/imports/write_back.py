"""Writes a person's correction of an imported rule back into the rule files that hold it.

Nothing is written unless the result, read as an import would read it, gives the corrected rule
and all the others as they were. Whatever is unsure is left for the person to edit by hand.
"""

import codecs
import io
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, unified_diff
from itertools import takewhile

from memdesk.config.private_files import write_whole
from memdesk.core.desk import Desk
from memdesk.core.errors import ChangedMeanwhile, InvalidInput
from memdesk.core.imports.changed_files import changed_copies, copies_here, has_changed, successor
from memdesk.core.imports.formats.known_rule_files import included_in
from memdesk.core.imports.import_files import sync_changed
from memdesk.core.imports.match_notes import KeyedNote, has_lost_words
from memdesk.core.imports.propose_changes import FileSync
from memdesk.core.model import Actor, Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.imports import FileRole, WriteBack
from memdesk.core.secrets import guard
from memdesk.core.store import audit, memory_rows, source_rows
from memdesk.core.store.source_rows import NoteVersion, WorkTreeCopy
from memdesk.core.text.similarity import text_hash
from memdesk.core.text.text_files import text_of

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
# A line's start, which is its indentation and the marks of lists and quotes, its words and its end.
_PARTS = re.compile(r"((?:[ \t\xa0>•◦▪‣●·・○■▸►→]|(?:[-*+–—]|\d+[.)])[ \t\xa0])*+)(.*\S|)(\s*)")
# An import keeps a step's number and a checkbox in the text, where an edit may drop them.
_OWN_MARKER = re.compile(r"^(?:\d+\. )?(?:\[[ xX]\] )?")


@dataclass(frozen=True, kw_only=True)
class _Ready(WriteBack):
    """A change that can be written: the file's bytes, and its notes' rows, before and after."""

    copy: WorkTreeCopy
    outdated: dict[NoteVersion, Memory]
    contents: tuple[bytes, bytes]
    rows: tuple[list[NoteVersion], list[NoteVersion]]
    as_of: int
    """The log's last event before the file was read. No later erasure has reached these bytes."""


def plan(desk: Desk, memories: Sequence[Memory]) -> list[WriteBack]:
    """Work out the change to each rule file that has old words of these memories."""
    # What a new work tree's files hold is only known once they are read.
    sync_changed(desk, [it for it in changed_copies(desk)[0] if not it.read_at], [])
    plans = []
    for copy in copies_here(desk, FileRole.RULES):
        outdated = {}
        with desk.database.read() as db:
            as_of = audit.position(db).change
            ids = {(successor(db, it.id) or it).id for it in memories}
            for stored in source_rows.held_by(db, copy):
                memory = successor(db, stored.memory)
                if memory and memory.id in ids and _is_outdated(stored, memory):
                    outdated[stored] = memory
        if outdated and not copy.has_ended:
            plans.append(_plan_file(desk, copy, outdated, as_of))
    return plans


def apply(desk: Desk, actor: Actor, planned: WriteBack) -> WriteBack:
    """Write a planned change, unless anything has changed since. Returns what takes it back."""
    if not isinstance(planned, _Ready):
        raise InvalidInput(planned.problem)
    copy, (before, after), (gone, added) = planned.copy, planned.contents, planned.rows
    with desk.change(actor) as change:
        db = change.db
        if audit.has_erasure_since(db, planned.as_of):
            raise ChangedMeanwhile(
                f"A value has been erased since, so {planned.file} is left alone."
            )
        for seen in planned.outdated.values():
            memory = memory_rows.get(db, seen.id)
            if (memory.text, memory.status) != (seen.text, seen.status):
                raise ChangedMeanwhile(f"{seen.short_id} has changed, so its file is left alone.")
            change.log(Action.WRITTEN_BACK, seen.id)
        # With these rows, no sync takes the new words for news.
        source_rows.exchange_held(db, copy, gone, added)
        try:
            if copy.file.resolve() != copy.file or copy.file.read_bytes() != before:
                raise ChangedMeanwhile(f"{planned.file} has just changed, so it is left alone.")
            write_whole(copy.file, after)  # Under the write lock, which a sync needs too.
        except OSError as error:
            raise InvalidInput(f"Cannot write {planned.file}: {error.strerror}.") from None
    return replace(planned, contents=(after, before), rows=(added, gone))


def _is_outdated(stored: NoteVersion, memory: Memory) -> bool:
    if memory.status is Status.ACTIVE:
        return text_hash(memory.text).hex() not in (stored.key, stored.agreed)
    return memory.status in (Status.STALE, Status.EXPIRED) and not stored.is_removal


def _plan_file(
    desk: Desk, copy: WorkTreeCopy, outdated: dict[NoteVersion, Memory], as_of: int
) -> WriteBack:
    """Plan the change to one file, or say why and where it must be made by hand."""
    place = copy.source.label
    bare = WriteBack(place, tuple(dict.fromkeys(it.short_id for it in outdated.values())))
    changed = {stored.digest: memory for stored, memory in outdated.items()}
    try:
        status, before = copy.file.stat(), copy.file.read_bytes()
        old_includes, notes = _read(desk, copy, before)
        own = [note for note in notes if note.digest in changed]
        if own:
            place += f":{own[0].line}"
        # A copy that is only to be read again has no signature.
        if has_changed(copy) if copy.signature else status.st_ctime > copy.read_at:
            raise InvalidInput("it has changed since it was last read (see memdesk review)")
        if status.st_nlink > 1 or not os.access(copy.file, os.W_OK):
            raise InvalidInput("it is read-only, or has a hard link that would break")
        if {note.key for note in own} != {stored.key for stored in outdated}:
            raise InvalidInput("the rule does not stand there on its own")
        texts = {note.digest: note.draft.text for note in notes}
        for note in own:
            text = _new_text(desk, note, changed[note.digest])
            # A rule that gives way to another of the same file only has to go.
            del texts[note.digest]
            texts[note.digest] = "" if text in texts.values() else text
        staying = [note for note in notes if texts[note.digest]]
        written = {note.digest: texts[note.digest] or _lead_in(note, staying) for note in own}
        after, diff = _rewritten(before, copy.source.encoding, own, written)
        new_includes, new_notes = _read(desk, copy, after)
        wanted = [_reading(note, texts[note.digest]) for note in staying]
        if wanted != [_reading(note, note.draft.text) for note in new_notes]:
            raise InvalidInput("this rule, or one beside it, would be read differently there")
        if new_includes != old_includes:
            raise InvalidInput("that would change an @include (a mere name goes in backticks)")
    except (InvalidInput, OSError, UnicodeError) as error:
        why = error if isinstance(error, InvalidInput) else "it cannot be read, or hold that text"
        return replace(bare, problem=f"{bare.file} is left alone: {why}. Edit {place} by hand.")
    added = [
        NoteVersion(copy.source.id, new.key, new.digest, memory.id, text_hash(memory.text).hex())
        for old, new in zip(staying, new_notes, strict=True)
        if (memory := changed.get(old.digest))
    ]
    rows = list(outdated), added
    return _Ready(
        bare.file,
        bare.memory_ids,
        diff,
        copy=copy,
        outdated=outdated,
        contents=(before, after),
        rows=rows,
        as_of=as_of,
    )


def _read(desk: Desk, copy: WorkTreeCopy, content: bytes) -> tuple[set[str], list[KeyedNote]]:
    """Read bytes as an import would read the file: the names that it includes, and its notes."""
    text = text_of(io.BytesIO(content), "it", copy.source.encoding, "surrogateescape") + "\n"
    return {name for _, name in included_in(text)}, FileSync.read(desk, copy, text).notes


def _reading(note: KeyedNote, text: str) -> object:
    """What must come out as it was meant. Only blank lines and trailing spaces may differ."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    return lines, note.context, note.draft.paths, note.draft.when


def _new_text(desk: Desk, note: KeyedNote, memory: Memory) -> str:
    """What the note is to say. It is empty if the note is to go."""
    if memory.status is not Status.ACTIVE:
        return ""
    with desk.database.read() as db:
        found = desk.guard.screen(db, guard.fields_of(memory), doubts=True)
    if found.kinds or has_lost_words(memory):
        raise InvalidInput("the rule may hold a secret (see memdesk scan)")
    text = memory.text.strip().replace("\r\n", "\n")
    if text.count("<!--") > note.draft.text.count("<!--"):
        raise InvalidInput("part of the rule would become a comment")
    if _OWN_MARKER.findall(text)[0]:
        return text
    return f"{_OWN_MARKER.findall(note.draft.text)[0]}{text}"


def _lead_in(note: KeyedNote, staying: list[KeyedNote]) -> str:
    """The opening lines of a note that the next to stay repeats, and so must find in the file."""
    following = next((it for it in staying if it.line > note.line), None)
    if not following or following.draft.text.count("\n") <= following.last_line - following.line:
        return ""  # All of its text is in its own lines.
    pairs = zip(note.draft.text.split("\n"), following.draft.text.split("\n"), strict=False)
    return "\n".join(line for line, _ in takewhile(lambda it: it[0] == it[1], pairs)).rstrip()


def _rewritten(
    content: bytes, encoding: str | None, notes: list[KeyedNote], texts: dict[str, str]
) -> tuple[bytes, tuple[str, ...]]:
    """Give each note its new text, and keep every other byte. Returns the diff too."""
    codec = encoding or json.detect_encoding(content)
    if content.startswith(codecs.BOM_UTF16_BE):  # Plain "utf-16" would write the other order.
        codec = "utf-16-be"
    text = content.decode(codec, "surrogateescape")
    if text.encode(codec, "surrogateescape") != content:
        raise UnicodeError
    body = text.removeprefix("\ufeff")
    # The last line is lent a line end, if it has none.
    lent = ""
    if not body.endswith(("\r", "\n")):
        lent = "\r\n" if "\r\n" in body else "\n"
    old = _LINE.findall(body + lent)
    lines = list(old)
    for note in notes:
        own = slice(note.line - 1, note.last_line)
        lines[own] = _reworded(lines[own], note.draft.text, texts[note.digest])
    while "" in lines:
        at = lines.index("")
        del lines[at]
        above = max(at - 1, 0)
        # Of the blank lines around what has gone, one is enough.
        if all(map(str.isspace, lines[above : at + 1])):
            del lines[above : above + 1]
    new = "".join(lines)
    diff = unified_diff(old, _LINE.findall(new), n=0)
    if lent:
        new = new.rstrip("\r\n")
    written = (text.removesuffix(body) + new).encode(codec, "surrogateescape")
    return written, tuple(line.rstrip("\r\n") for line in diff)[2:]


def _reworded(lines: list[str], old_text: str, new_text: str) -> list[str]:
    """Change a note's lines as its text has changed. Each keeps the file's own start and end.

    It returns as many strings as it was given, and an empty one for a line that goes.
    """
    own = [_PARTS.findall(line)[0] for line in lines]
    old, new = _rows(old_text), _rows(new_text)
    # Some of the text is not in these lines, such as a lead-in that a long list repeats.
    matcher = SequenceMatcher(None, [row[2] for row in old], [part[1] for part in own], False)
    places = {i + n: j + n for i, j, size in matcher.get_matching_blocks() for n in range(size)}
    if not new_text:
        if any(words for at, (_, words, _) in enumerate(own) if at not in places.values()):
            raise InvalidInput("the rule's lines hold more than the rule")
        return [""] * len(lines)
    edited = list(lines)
    for tag, first, last, start, end in SequenceMatcher(None, old, new, False).get_opcodes():
        if tag == "equal":
            continue
        replaced = [places[at] for at in range(first, last) if at in places]
        for at in replaced:
            edited[at] = ""
        anchor = min(replaced, default=places.get(first - 1, 0))
        # A line starts as the nearest one does that starts alike in the text.
        nearest_last = sorted(places, key=lambda at: -abs(at - first))
        starts = {old[at][:2]: own[places[at]][0] for at in nearest_last if old[at][2]}
        opening = own[0][0][: len(own[0][0]) - len(old[0][1])]
        margin = re.sub(r"[^\s>]", " ", opening)
        for is_first, indent, words in new[start:end]:
            usual = (opening if is_first else margin) + indent
            line = starts.get((is_first, indent), usual) + words
            edited[anchor] += line.rstrip() + own[anchor][2]
    return edited


def _rows(text: str) -> list[tuple[bool, str, str]]:
    """Split a text into lines: whether each is the first, its start and its words."""
    parts = (_PARTS.findall(line)[0] for line in text.split("\n"))
    return [(at == 0, start, words) for at, (start, words, _) in enumerate(parts)]
