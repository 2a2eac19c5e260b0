"""The entries that every format is read into, and how JSON and SQLite records become them.

Nothing here has passed the guard yet.
"""

import io
import json
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from memdesk.core.errors import InvalidInput
from memdesk.core.model import Draft, Interval, Key, MemoryType, Statement, Tier
from memdesk.core.model.activity import ObservedRun
from memdesk.core.store.other_databases import rows
from memdesk.core.text import globs, limits, text_files, times

_WORDS_FOR_TYPES = {
    MemoryType.NOTE: "note observation manual reference project",
    MemoryType.USER_PREFERENCE: "user preference preferences user_preference",
    MemoryType.DECISION: "decision architecture",
    MemoryType.LESSON: "lesson feedback gotcha bugfix learning discovery solution",
    MemoryType.CONSTRAINT: "constraint requirement rule convention",
    MemoryType.FACT: "fact",
}
_TYPES = {word: kind for kind, words in _WORDS_FOR_TYPES.items() for word in words.split()}

_EPOCH = re.compile(r"\s*\d{10}(\d{3})?(\.\d+)?\s*")
_ID = re.compile(r"[0-9a-f]{32}")

EXPORT_FORMATS = (2, 3)
"""The last is written. Release 0.2 must refuse it, or it would strip rules of their checks."""
_SHAPE = 'Write one object on each line: {"text": "..."}'
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class Home:
    """What a source says about the project that an entry belongs to."""

    folder: Path | None = None
    name: str | None = None
    """Set where the source itself held it to be a project."""
    id: str | None = None
    keys: tuple[Key, ...] = ()
    """The id and the keys are an export's."""


EVERYWHERE = Home()


@dataclass(frozen=True, kw_only=True)
class SourceEntry:
    """One thing that was read from a source, with its place there."""

    line: int = 0
    row: str | None = None
    """Its place in a source that has no lines, as in "lesson 12"."""

    @property
    def place(self) -> str | None:
        """Its line or its row. An empty row is no place at all, as in a picture."""
        if self.row is None:
            return str(self.line)
        return self.row or None


@dataclass(frozen=True, kw_only=True)
class Note(SourceEntry):
    """A text that is to become a memory."""

    draft: Draft = field(repr=False)
    last_line: int = 0
    contexts: tuple[str, ...] = field(default=(), repr=False)
    """Each heading that it stands under."""
    home: Home | None = None
    """None is wherever its file belongs."""
    created_at: datetime | None = None
    expires_at: datetime | None = None
    session: str | None = None
    is_relation: bool = False
    valid: Interval | None = None
    needs_review: bool = False
    """Not even --approve may put it into use."""
    is_retired: bool = False
    run: str | None = None
    """The id of the run that it was learnt from."""
    is_passage: bool = False
    is_type_guessed: bool = False
    """Its file names no type, so this one gives way to any that a memory has already."""

    @property
    def context(self) -> str | None:
        return "; ".join(self.contexts) or None


@dataclass(frozen=True, kw_only=True)
class PastRun(SourceEntry):
    """A command that another tool recorded."""

    id: str
    observed: ObservedRun
    home: Home
    agent: str | None
    may_have_passed: bool
    """Neither its exit code nor any error was recorded."""


@dataclass(frozen=True, kw_only=True)
class Malformed(SourceEntry):
    """A record that is malformed."""

    why: str


@dataclass(frozen=True, kw_only=True)
class Skipped(SourceEntry):
    """A record that is sound, and is not to be imported."""

    text: str = field(default="", repr=False)
    """Its text, if a memory that was made from it earlier should stay."""
    why: str | None = None
    """What the import's report says about it."""


@dataclass(frozen=True, kw_only=True)
class LapsedDecision(Skipped):
    """A decision that is not in force, so a followed file asks to retire what it gave."""

    status: str
    opening: tuple[str, ...] = field(repr=False)
    """Its title and its decision. Either tells which memory was made from it."""


def type_and_tags(word: str | None) -> tuple[MemoryType, tuple[str, ...]]:
    """Translate another tool's word into a type. A word that names none is kept as a tag."""
    word = (word or "note").strip().lower()
    return (_TYPES[word], ()) if word in _TYPES else (MemoryType.NOTE, (word,))


def fact_draft(subject: str, predicate: str, value: str) -> Draft:
    """Make the draft of a fact."""
    # These two separators are what a fact's text is split at.
    subject, predicate = (" ".join(name.split()) for name in (subject, predicate))
    statement = Statement.of(subject.replace(" / ", "/"), predicate.replace(": ", " "), value)
    return Draft(text=statement.text, type=MemoryType.FACT)


def merge_repeats(entries: Iterable[SourceEntry]) -> list[SourceEntry]:
    """Merge the notes that have one text into the first, which then names all their headings."""
    listed = list(entries)
    contexts: dict[tuple[str, Home | None], list[str]] = defaultdict(list)
    for entry in listed:
        if isinstance(entry, Note):
            contexts[entry.draft.text, entry.home] += entry.contexts
    for at, entry in enumerate(listed):
        if isinstance(entry, Note):
            found = contexts.pop((entry.draft.text, entry.home), None)
            if found is None:
                listed[at] = Skipped(line=entry.line, row=entry.row)
            else:
                listed[at] = replace(entry, contexts=tuple(dict.fromkeys(found)))
    return listed


@lru_cache(256)
def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


class Record:
    """One imported object. An error names the field, never its value, which may be a secret."""

    def __init__(self, fields: Mapping[str, object]) -> None:
        self._fields = {
            _folded(key): value
            for key, value in fields.items()
            if value is not None and value != ""
        }

    def value(self, name: str) -> object:
        """Return a field as it stands. Its name may be in any case, with or without separators."""
        return self._fields.get(name.replace("_", ""))

    def text(self, name: str, limit: int = limits.LABEL_BYTES) -> str | None:
        """Read a string of at most `limit` bytes."""
        value = self.value(name)
        if isinstance(value, int) and not isinstance(value, bool):
            return str(value)
        if value is not None and not isinstance(value, str):
            raise InvalidInput(f'"{name}" is not a string. Put it in double quotes.')
        return value and limits.check_size(f'"{name}" field', value, limit)

    def id(self, name: str) -> str | None:
        value = self.text(name)
        if value and not _ID.fullmatch(value):
            raise InvalidInput(f'"{name}" is not a memdesk id. Export the store again.')
        return value

    def records(self, name: str) -> "list[Record | InvalidInput]":
        """Read a field that holds a list of objects."""
        listed = self.value(name) or []
        no_object = InvalidInput("It is not a JSON object. Correct it, or remove it.")
        return [
            Record(each) if isinstance(each, dict) else no_object
            for each in (listed if isinstance(listed, list) else [listed])
        ]

    def moment(self, name: str, zone: tzinfo | None = None) -> datetime | None:
        """Read a time. `zone` is that of a time which names none, and by default the user's."""
        value = self.value(name)
        try:
            if type(value) in (int, float) or _EPOCH.fullmatch(str(value)):
                return times.parse_epoch(float(str(value)))
            return None if value is None else times.parse_date(str(value), zone)
        except InvalidInput as error:
            raise InvalidInput(f'"{name}": {error}') from None

    def draft(self) -> Draft:
        """Read the fields of a memory, and check each."""
        text = self.text("text", limits.TEXT_BYTES)
        if text is None:
            raise InvalidInput('It has no "text". Each line needs one: {"text": "..."}')
        return Draft(
            text=text,
            type=MemoryType.parse(self.text("type") or MemoryType.NOTE),
            tier=Tier.parse(self.text("tier") or Tier.DURABLE),
            tags=tuple(self._strings("tags", re.compile("[,;]").split, "ci")),
            confidence=self._confidence(),
            paths=limits.check_paths(self._strings("paths", globs.split, "src/**")),
            commands=self._commands("commands"),
            stops=self._commands("stops"),
            forbids=self.text("forbids", limits.PATTERN_BYTES),
            unless=self.text("unless", limits.PATTERN_BYTES),
            requires=self.text("requires", limits.COMMAND_BYTES),
            when=limits.check_when(self.text("when")),
        )

    def validity(self, of: Draft) -> Interval | None:
        """Read the time during which a fact was true. None for any other memory."""
        if of.type is not MemoryType.FACT or of.tier.is_scratch:
            return None
        start = self.moment("valid_from")
        if start and Statement.read(of.text):
            return Interval.checked(start, self.moment("valid_to"))
        return None

    def _strings(self, name: str, split: Callable[[str], list[str]], example: str) -> list[str]:
        """Read a list of strings, or one string that `split` takes apart."""
        listed = self.value(name) or []
        if isinstance(listed, str):
            return split(listed)
        kinds = (str, int) if name == "tags" else (str,)
        if not isinstance(listed, list) or not all(type(it) in kinds for it in listed):
            raise InvalidInput(f'"{name}" is not a list of strings. Write it as ["{example}"].')
        return list(map(str, listed))

    def _commands(self, name: str) -> tuple[str, ...]:
        return limits.check_commands(self._strings(name, str.splitlines, "npm install"))

    def _confidence(self) -> float | None:
        value = self.value("confidence")
        try:
            return None if value is None else float(str(value))
        except ValueError:
            return math.nan  # The range check refuses this, in its own words.


Lines = Iterable[tuple[int, Record | InvalidInput]]
"""Each line's number, with its record or with what is wrong with it."""
Placed = Iterable[tuple[int | str, Record | InvalidInput]]
"""The same, where a place may also be a row such as "lesson 12"."""


def entries_of(
    records: Placed, convert: Callable[[Record], Iterable[SourceEntry]]
) -> Iterator[SourceEntry]:
    """Convert each record into entries that cite its place. A bad record stops no other."""
    for place, record in records:
        where: dict[str, Any] = {"row" if isinstance(place, str) else "line": place}
        try:
            if isinstance(record, InvalidInput):
                raise record
            for entry in convert(record):
                yield replace(entry, **where)
        except InvalidInput as error:
            yield Malformed(why=str(error), **where)


def numbered(noun: str, records: Iterable[Record | InvalidInput]) -> Placed:
    """Give each record a row to cite, from its own id or else from its position."""
    for number, record in enumerate(records, 1):
        own = record.value("id") if isinstance(record, Record) else None
        yield f"{noun} {own if isinstance(own, int) else number}", record


def read_json_lines(file: IO[bytes], encoding: str | None, *, is_export: bool) -> Lines:
    """Read JSON Lines a line at a time. Comments, and a title on top, are passed over."""
    most = limits.EXPORT_LINE_CHARACTERS if is_export else limits.IMPORT_LINE_CHARACTERS
    number = title_lines = 0
    has_records = False
    try:
        for number, line in enumerate(_text_lines(file, encoding, most), 1):
            if line is None:
                yield number, InvalidInput(f"The line is over {most >> 20} MiB. Split its text.")
            elif is_filler(line):
                continue
            elif has_records or line.startswith("{") or '":' in line:
                has_records = True
                yield number, parse_json_line(line)
            else:
                title_lines += 1
                if title_lines > _MOST_TITLE_LINES:
                    break
    except (*text_files.DAMAGE, UnicodeError):
        yield number + 1, InvalidInput("The file is cut short or damaged here. Get a whole copy.")
    if title_lines and not has_records:
        raise InvalidInput(f"The file is not JSON Lines. {_SHAPE}")


def is_filler(line: str) -> bool:
    """Tell whether a line is empty, a comment, or the fence around pasted JSON."""
    return not line or line.startswith(("#", "//", "```"))


def _text_lines(file: IO[bytes], encoding: str | None, most: int) -> Iterator[str | None]:
    """Yield each line stripped, or None for one of more than `most` characters."""
    stream = text_files.unzipped(file)
    # Bad bytes pass as surrogates, so that they cost their own line and not the whole file.
    encoding = encoding or json.detect_encoding(stream.peek(4)[:4])
    text = io.TextIOWrapper(stream, encoding, "surrogateescape")
    while line := text.readline(most):
        if len(line) < most or line.endswith("\n"):
            yield line.strip().lstrip("\ufeff\x1a")  # Files joined by `cat` or `copy` hold these.
            continue
        yield None
        while (rest := text.readline(most)) and not rest.endswith("\n"):
            pass


def parse_json_line(line: str) -> Record | InvalidInput:
    """Parse one line into a record, or into what is wrong with it."""
    try:
        fields = json.loads(line.removesuffix(","), strict=False)
    except json.JSONDecodeError as error:
        return InvalidInput(f"It is not valid JSON, at column {error.colno}. {_SHAPE}")
    except (RecursionError, ValueError):
        return InvalidInput(f"Its JSON is nested too deeply, or has too long a number. {_SHAPE}")
    if not isinstance(fields, dict):
        return InvalidInput(f"It is not a JSON object. {_SHAPE}")
    return Record(fields)


def records_in(db: sqlite3.Connection, table: str) -> Iterator[Record]:
    return map(Record, rows(db, table))
