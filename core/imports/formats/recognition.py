"""Tells a source's format from its content and reads it, as it does JSON Lines of notes."""

import io
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import filterfalse
from pathlib import Path, PurePath
from typing import IO

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats import markdown_to_memories, other_tools
from memdesk.core.imports.formats.source_entries import (
    EVERYWHERE,
    EXPORT_FORMATS,
    Home,
    Lines,
    Note,
    Record,
    Skipped,
    SourceEntry,
    entries_of,
    is_filler,
    numbered,
    parse_json_line,
    read_json_lines,
    records_in,
)
from memdesk.core.model import KEY_KINDS, MARKDOWN_SUFFIXES, Status, Tier
from memdesk.core.store import other_databases
from memdesk.core.text import limits, text_files

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_HEAD_BYTES = 64 * 1024
_DOCUMENT_KEYS = ("exported_at", "sessions", "observations", "prompts", "entities", "relations")
_DOCUMENT_START = re.compile(rf'\{{\s*(?:$|"(?:version|{"|".join(_DOCUMENT_KEYS)})")')
_ARRAY_START = re.compile(r'\[\s*([{"]|$)')
_JSON_START = re.compile(r'\{\s*("|$)|\[\s*([{"]|$)')
_KNOWN = (
    "memdesk reads Markdown, JSON Lines, and the stores of server-memory, engram and MemoryWhale."
)

_OF_AN_EXPORT = ("export", "project", "harmless", "session", "event", "run", "purged", "end")


class Format(StrEnum):
    MARKDOWN = "Markdown"
    NOTES = "JSON Lines"
    EXPORT = "memdesk export"
    GRAPH = "server-memory"
    ENGRAM = "engram"
    MEMORYWHALE = "MemoryWhale"


class Unrecognised(InvalidInput):
    """The file is in none of the formats. Inside a folder that is no fault."""


@dataclass(frozen=True)
class OpenedSource:
    format: Format
    entries: Iterable[SourceEntry]
    text: str = ""
    """A Markdown file's whole text, in which a secret may span several entries."""
    lines: Lines = ()
    """An export's records, for a merge. Read either these or the entries."""


def of_stream(file: IO[bytes], name: PurePath, encoding: str | None, named: bool) -> OpenedSource:
    """Tell a stream's format from its name and its first lines, and read it.

    `named` is false for a file that was only found.
    """
    head, stream = _head(file, name, encoding)
    whole_text = partial(text_files.text_of, stream, str(name), encoding, "surrogateescape")
    suffix = PurePath(name.name.lower().removesuffix(".gz")).suffix
    if head[:1024].count("\0") > (2 if suffix in MARKDOWN_SUFFIXES + JSON_SUFFIXES else 0):
        raise Unrecognised(f"{name} is not text. {_KNOWN} Name a database by its path.")
    stripped = map(str.strip, re.split("[\r\n]", head.lstrip("\ufeff")))
    first_lines = list(filterfalse(is_filler, stripped))[:200] or [""]
    objects = [line for line in first_lines if line.startswith("{")]
    is_json = 2 * len(objects) >= len(first_lines) or _JSON_START.match(first_lines[0])
    if suffix in MARKDOWN_SUFFIXES or not (is_json or suffix in JSON_SUFFIXES):
        if suffix not in (*MARKDOWN_SUFFIXES, ".txt", ".text", "") and head.strip():
            raise Unrecognised(f"{name} is in no known format. {_KNOWN} If it is text, name it .md")
        text = whole_text()
        return OpenedSource(Format.MARKDOWN, markdown_to_memories.read(text, name), text)
    if _ARRAY_START.match(first_lines[0]):
        raise Unrecognised(
            f"{name} is one JSON array, not JSON Lines. Convert it with: jq -c '.[]'"
        )
    if objects and _is_document(objects[0]):
        return _of_document(whole_text(), name)
    first = next((each for each in map(parse_json_line, objects) if isinstance(each, Record)), None)
    is_export = first is not None and first.value("record") == "export"
    lines = _of_this_release(read_json_lines(stream, encoding, is_export=is_export))
    if is_export:
        return OpenedSource(Format.EXPORT, _read_notes(lines, is_export=True), lines=lines)
    # A first line can be longer than the head.
    if other_tools.is_graph_record(first) or (not first and '"entityType"' in head):
        return OpenedSource(Format.GRAPH, other_tools.read_graph(lines))
    if not named and not (first and first.value("text")):
        raise Unrecognised(f"{name} is in no known format. {_KNOWN}")
    return OpenedSource(Format.NOTES, _read_notes(lines))


def of_database(db: sqlite3.Connection, path: Path) -> OpenedSource:
    """Tell whose database it is from its tables, and read it."""
    columns = partial(other_databases.columns, db)
    if "label" in columns("bookmarks") or "argv_json" in columns("command_runs"):
        return OpenedSource(Format.MEMORYWHALE, other_tools.read_memorywhale(db))
    if columns("observations") and columns("sessions"):
        tables = ("sessions", "observations", "memory_relations")
        rows = (records_in(db, table) for table in tables)
        return OpenedSource(Format.ENGRAM, other_tools.read_engram(*rows))
    raise Unrecognised(
        f"{path} is a database, but not MemoryWhale's or engram's. "
        "For another memdesk store, use: memdesk export --store FILE | memdesk import -"
    )


def _is_document(line: str) -> bool:
    """Tell whether a line starts one JSON text that fills the file."""
    record = parse_json_line(line)
    if isinstance(record, InvalidInput):
        return bool(_DOCUMENT_START.match(line))
    is_a_line = any(map(record.value, ("text", "record", "name")))
    return not is_a_line and any(record.value(key) is not None for key in _DOCUMENT_KEYS)


def _of_document(text: str, name: PurePath) -> OpenedSource:
    """Read one JSON text: engram's export, or the graph that server-memory's read_graph returns."""
    fault = InvalidInput if re.search('"exported_at"|"entityType"', text) else Unrecognised
    start = re.search(r"^[ \t]*(?=\{)", text, re.MULTILINE)
    try:
        fields, end = json.JSONDecoder(strict=False).raw_decode(text, start.end() if start else 0)
    except (ValueError, RecursionError) as error:
        where = f", at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise fault(f"{name} is not valid JSON{where}. Correct it, or export it again.") from None
    if "{" in text[end:]:
        raise fault(f"{name} holds a second JSON text. Put each in a file of its own.")
    document = Record(fields)
    entities, relations = map(document.records, ("entities", "relations"))
    if any(map(other_tools.is_graph_record, entities)):
        graph = *numbered("entity", entities), *numbered("relation", relations)
        return OpenedSource(Format.GRAPH, other_tools.read_graph(graph))
    if document.value("exported_at") or document.value("observations"):
        sessions, observations = map(document.records, ("sessions", "observations"))
        return OpenedSource(
            Format.ENGRAM, other_tools.read_engram(sessions, observations, relations)
        )
    raise Unrecognised(
        f"The JSON in {name} is spread over several lines, and is not engram's export. "
        "Put each record on one line: jq -c ."
    )


def _head(file: IO[bytes], name: PurePath, encoding: str | None) -> tuple[str, IO[bytes]]:
    """Return a file's start as text, and a stream that still has it: a pipe cannot be rewound."""
    stream, raw = text_files.unzipped(file), b""
    try:
        while len(raw) < _HEAD_BYTES and (chunk := stream.read1(4096)):
            raw += chunk
    except text_files.DAMAGE:  # The stream raises it again, once what came before is read.
        if not raw:
            raise InvalidInput(f"{name} is cut short or damaged. Get a whole copy.") from None
    head = raw.decode(encoding or json.detect_encoding(raw), errors="replace")
    return head, io.BufferedReader(_Resumed(raw, stream))


class _Resumed(io.RawIOBase):
    """A stream that gives the bytes already read, and then the rest."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def _read_notes(lines: Lines, *, is_export: bool = False) -> Iterator[SourceEntry]:
    """Read JSON Lines of notes. An export gives its current memories, and none of its decisions."""
    homes: dict[str | None, Home] = {None: EVERYWHERE}

    def convert(record: Record) -> Iterator[SourceEntry]:
        kind = record.value("record")
        is_retired = record.value("status") not in (None, Status.ACTIVE, Status.PENDING)
        if kind == "project" and (project := record.id("id")):
            homes[project] = _exported_home(record, project)
        elif kind == "memory" and (is_retired or record.value("proposes") == "retraction"):
            yield Skipped()
        elif kind == "memory" and is_export:
            home = homes.get(record.id("project"))
            if home is None:
                raise InvalidInput(
                    "Its project's line is missing from the export. Export it again."
                )
            note = _note(record)
            if note.draft.tier is Tier.LOCKED:  # Only a person may lock it again.
                note = replace(note, draft=replace(note.draft, tier=Tier.DURABLE))
            expires_at = record.moment("expires_at")
            yield replace(note, home=home, expires_at=expires_at, needs_review=True)
        elif kind not in _OF_AN_EXPORT:
            yield _note(record)

    return entries_of(lines, convert)


def _of_this_release(lines: Lines) -> Lines:
    """Pass the lines on, and stop at the header of an export in another format."""
    for number, record in lines:
        if (
            isinstance(record, Record)
            and record.value("record") == "export"
            and record.value("format") not in EXPORT_FORMATS
        ):
            raise InvalidInput("Another release of memdesk wrote this export. Upgrade the older.")
        yield number, record


def _note(record: Record) -> Note:
    draft = record.draft()
    limits.require_globs(draft.paths)
    context = record.text("context", limits.TEXT_BYTES)
    return Note(
        draft=draft,
        contexts=(context,) if context else (),
        created_at=record.moment("created_at"),
        session=record.text("session"),
        valid=record.validity(draft),
        needs_review=draft.denies,
    )


def _exported_home(record: Record, project: str) -> Home:
    """Read an export's line for a project. Keys of an unknown shape are left out."""
    listed = record.value("keys")
    keys = tuple(
        (pair[0], pair[1])
        for pair in (listed if isinstance(listed, list) else [])
        if isinstance(pair, list) and len(pair) == 2 and pair[0] in KEY_KINDS
        if isinstance(pair[1], str) and pair[1].isprintable()
    )
    return Home(name=record.text("name") or "project", id=project, keys=keys)
