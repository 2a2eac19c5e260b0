"""Reads a file of any size as small passages for the guard, and its JSON string by string.

A JSON parser would hold a whole line, which may be a gigabyte, and would give up on a damaged one.
Here whatever is not JSON is read as plain text, and each string is read as a stream of its own.
"""

import codecs
import io
import json
import re
import shlex
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from json.decoder import scanstring  # type: ignore[attr-defined]
from pathlib import Path

from memdesk.core.errors import InvalidInput
from memdesk.core.text import text_files
from memdesk.core.text.times import parse_date, parse_epoch

WINDOW = 96 * 1024
MARGIN = 8 * 1024
"""Holds a whole private key, and more context than any rule reads."""

_CHUNK_BYTES = 64 * 1024
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)

_ID_FIELDS = set(
    """id uuid parentUuid logicalParentUuid leafUuid sessionId requestId promptId messageId
    tool_use_id toolUseID parentToolUseID sourceToolAssistantUUID sourceToolUseID call_id turn_id
    thread_id session_id message_id parent_id callID sessionID messageID parentID itemId""".split()  # noqa: SIM905
)
_ID_VALUE = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?:msg|req|toolu|srvtoolu|call|resp|rs|fc|ctc|ses|prt|evt)_\w+"
)
_SEALED_FIELDS = ("signature", "thoughtSignature", "encrypted_content", "reasoningEncryptedContent")
_SEALED = re.compile(r"[A-Za-z0-9+/_=-]{64}")
# A data URL, or the first bytes of a PNG, JPEG, GIF, WebP or PDF file in Base64.
_MEDIA = re.compile(
    r"(?:data:(?:image/|audio/|video/|application/pdf)[\w.+-]*;base64,"
    r"|iVBORw0KGgo|/9j/|R0lGOD|UklGR|JVBERi0)[A-Za-z0-9+/]{40}"
)
# Longer than any key in Base64. Its start is kept, in case a name before it gives it away.
_BLOB = re.compile(r"(?<![A-Za-z0-9+/])([A-Za-z0-9+/]{128})[A-Za-z0-9+/]{6000,}")

TIME_FIELDS = ("timestamp", "ts", "time_created")
_MOST_HELD = 64
_KEPT_AS_CONTEXT = 4
_LONGEST_VALUE = 4096
_MOST_SPACES = 12
_NOTES_START = 300
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+Z-]{5,30}|\d{10}(?:\d{3})?")
# Other numbers are counts, and would make every record differ from the last.
_NUMERIC_SECRET = re.compile(r"(?i)(?:pass|pwd|pin|secret|otp|code|value).*=\d{4,}$")
# In another tool's memory, a title may be all that gives the note under it away.
_TITLES = ("name", "title")
_NOTES = ("observations", "content")

_AHEAD = 4096
_DEEPEST_CONTAINER = 100
_DEEPEST_STRING = 8
_JSON = r'\{\s{0,99}"|\[\s{0,99}(?:\{\s{0,99})?"'
_LONGEST_START = 256
_STARTS_JSON = re.compile(rf"\s{{0,99}}(?:{_JSON})")
_LINE_OF_JSON = re.compile(rf"\n(?={_JSON})")
_TOKEN = re.compile(
    r"""[\s,:]{0,999}+ (?: "(?P<name> [^"\\\n]{0,200}+ )" [ ]{0,9} : \s{0,999}+ )?+
    (?P<value> ["{}\[\]] | (?: -?\d[\d.eE+-]{0,40}+ | true | false | null ) (?=[\s,}\]]) )""",
    re.VERBOSE,
)
_STRING_BODY = re.compile(r'(?:[^"\\\n]++|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')
# Agents' tools number the lines of a file, which hides where a line starts.
_NUMBER = r" {0,8}\d{1,7}(?:[→\t]|[:|] )"
_NUMBERED = re.compile(rf"^{_NUMBER}.*\n{_NUMBER}", re.MULTILINE)
_LINE_NUMBER = re.compile(rf"\n{_NUMBER}")


@dataclass(slots=True)
class RecordTime:
    """When a record was written. It may say so only after its text, so ask late."""

    outer: "RecordTime | None" = None
    written: str = ""

    def parse(self) -> datetime | None:
        """The time of the outermost record that has one. That in a tool's result is another's."""
        if self.outer and (time := self.outer.parse()):
            return time
        with suppress(InvalidInput, ValueError):
            if self.written[4:5] == "-":
                return parse_date(self.written)
            return parse_epoch(float(self.written))
        return None


@dataclass(slots=True, repr=False)
class ScannedPassage:
    """A piece of a file that the guard reads at once."""

    text: str
    lines: Sequence[int]
    """The file's line for each line of the text. The last serves for any further ones."""
    time: RecordTime
    before: str = ""
    after: str = ""
    """Context only. A secret that starts there belongs to another passage."""
    is_rereading: bool = False
    """Whether its strings were read alone already, and now stand beside their names."""


def is_opaque(field: str, start: str) -> bool:
    """Whether a string is an id, a signature or an image, which no person wrote or read.

    The field's name is never enough. The string's start is, so that a huge one need not be held.
    """
    if field in _ID_FIELDS:
        return bool(_ID_VALUE.fullmatch(start))
    return bool((_SEALED if field in _SEALED_FIELDS else _MEDIA).match(start)) and " " not in start


def without_blobs(text: str) -> str:
    """The text with each long run of Base64 cut down to its start."""
    return _BLOB.sub(r"\1", text)


class _Container:
    """An open JSON object or list. Its short values are read again together, beside their names."""

    def __init__(self, name: str, is_list: bool, time: RecordTime) -> None:
        self.name, self.is_list, self.time = name, is_list, time
        self.title = ""
        self._notes: list[tuple[str, int]] = []
        """The starts of its longer texts, each with its line, to be read under the title."""
        self._values: list[tuple[str, str, int]] = []
        """Each with its name before it and its line after it."""

    def add_value(self, name: str, text: str, line: int) -> Iterator[ScannedPassage]:
        if len(text) <= _LONGEST_VALUE and "\n" not in text and text.count(" ") <= _MOST_SPACES:
            self._values.append((name, text, line))
        if len(self._values) >= _MOST_HELD:
            yield from self._values_together()
            del self._values[:-_KEPT_AS_CONTEXT]

    def add_note(self, text: str, line: int) -> Iterator[ScannedPassage]:
        if len(text) > _NOTES_START:
            # Whole words only: part of a value would be reported as another value.
            text = text[:_NOTES_START].rpartition(" ")[0]
        self._notes.append((text, line))
        if len(self._notes) >= _MOST_HELD:
            yield from self._notes_under_title()

    def close(self) -> Iterator[ScannedPassage]:
        if self._values:
            yield from self._values_together()
        yield from self._notes_under_title()

    def _values_together(self) -> Iterator[ScannedPassage]:
        _, values, lines = zip(*self._values, strict=True)
        label = f'"{self.name}": ' if self.name else ""
        if self.is_list:
            # On one line, as the rules expect a list. So a find is placed on the list's first line.
            readings = [f"{label}[{', '.join(map(_quoted, values))}]"]
            if len(values) > 1:  # It may be a command, where a flag gives away the next value.
                readings.append(shlex.join(values))
        else:
            body = ",\n".join(f'  "{name}": {_quoted(text)}' for name, text, _ in self._values)
            readings = [f"{label}{{\n{body}\n}}"]
        for text in readings:
            yield ScannedPassage(text, (lines[0], *lines), self.time, is_rereading=True)

    def _notes_under_title(self) -> Iterator[ScannedPassage]:
        if self.title:
            for text, line in self._notes:
                yield ScannedPassage(f"{self.title}: {text}", (line,), self.time, is_rereading=True)
        self._notes.clear()


def _quoted(text: str) -> str:
    """The text in quotes, if possible without escapes, so that a value always reads the same."""
    quote = "'" if '"' in text else '"'
    return json.dumps(text, ensure_ascii=False) if quote in text else f"{quote}{text}{quote}"


def _as_in_its_file(text: str) -> str:
    """A JSON string with plain line ends, and without the line numbers that a tool gave it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\n" in text and _NUMBERED.search(text, 0, 1000):
        text = _LINE_NUMBER.sub("\n", f"\n{text}")
    return text.strip()


def passages(chunks: Iterable[str], written: str = "") -> Iterator[ScannedPassage]:
    """The passages of a stream of text. `written` is its time, if that is known."""
    return _PassageReader(chunks, 1, RecordTime(written=written), depth=0).read()


def file_passages(path: Path, reached: Callable[[int], None]) -> Iterator[ScannedPassage]:
    """The passages of a file, which may be compressed. `reached` is told how far it is read."""
    is_damaged = False

    def chunks() -> Iterator[bytes]:
        nonlocal is_damaged
        try:
            stream = text_files.unzipped(file)
            while chunk := stream.read1(_CHUNK_BYTES):
                reached(file.tell() if file.seekable() else 0)
                yield chunk
        except text_files.DAMAGE:
            is_damaged = True  # What came before the damage is still scanned.

    with text_files.open_bytes(path) as file:
        yield from passages(_decoded(chunks()))
    if is_damaged:
        raise InvalidInput(f"{path} is cut short or damaged. Get a whole copy.")


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    """The chunks as text with plain line ends. An image has none."""
    first = next(chunks, b"")
    if not _IMAGE.match(first):
        decoder = codecs.getincrementaldecoder(json.detect_encoding(first))("replace")
        yield from map(io.IncrementalNewlineDecoder(decoder, True).decode, chain([first], chunks))


class _PassageReader:
    def __init__(self, chunks: Iterable[str], line: int, time: RecordTime, depth: int) -> None:
        self._chunks, self._time = iter(chunks), time
        self._depth = depth
        """How many JSON strings this text lies inside. In one, every line is the same line."""
        self._text, self._at, self._has_more = "", 0, True
        self._line, self._counted = line, 0
        self._open: list[_Container] = []

    def read(self) -> Iterator[ScannedPassage]:
        while self._fill():
            if self._depth < _DEEPEST_STRING and _STARTS_JSON.match(self._text, self._at):
                yield from self._json()
            else:
                yield from self._windows()

    def _fill(self) -> bool:
        """Read far enough ahead for any token, and say whether anything is left."""
        while self._has_more and len(self._text) - self._at < _AHEAD:
            chunk = next(self._chunks, None)
            self._has_more = chunk is not None
            self._line_at(self._at)
            self._text = self._text[self._at :] + (chunk or "")
            self._at = self._counted = 0
        return self._at < len(self._text)

    def _line_at(self, position: int) -> int:
        if not self._depth:
            self._line += self._text.count("\n", self._counted, position)
            self._counted = position
        return self._line

    def _windows(self) -> Iterator[ScannedPassage]:
        """The text up to the next line that starts as JSON, in passages whose margins overlap."""
        line = self._line_at(self._at)
        before = held = ""
        is_last = False
        while not is_last:
            json_line = self._depth < _DEEPEST_STRING and _LINE_OF_JSON.search(self._text, self._at)
            end = len(self._text)
            if json_line:
                end = json_line.end()
            elif self._has_more:
                end -= _LONGEST_START  # The start of a line of JSON may be cut there.
            held += self._text[self._at : end]
            self._at = end
            is_last = bool(json_line) or not self._fill()
            while held and (is_last or len(held) > WINDOW + MARGIN):
                size = WINDOW if len(held) > WINDOW + MARGIN else len(held)
                text, held = held[:size], held[size:]
                last_line = line if self._depth else line + text.count("\n")
                yield ScannedPassage(
                    text, range(line, last_line + 1), self._time, before, held[:MARGIN]
                )
                before, line = text[-MARGIN:], last_line

    def _json(self) -> Iterator[ScannedPassage]:
        """The passages of one JSON text, or of as much of it as is JSON."""
        while self._fill() and (token := _TOKEN.match(self._text, self._at)):
            name, value = token.groups("")
            start = token.start("value")
            if self._open and value == "{" and not name and self._text[start - 1] == "\n":
                self._at = start  # The record was cut short, and this is the next.
                break
            self._at, line = token.end(), self._line_at(start)
            if len(name) >= 16:  # A name, too, can be a token.
                yield ScannedPassage(name, (line,), self._open[-1].time)
            if value == '"':
                yield from self._string(name, line)
            elif value in "{[":
                self._enter(name, is_list=value == "[")
            elif value in "}]":
                yield from self._open.pop().close()
            elif not self._take_time(name, value) and _NUMERIC_SECRET.search(f"{name}={value}"):
                yield from self._open[-1].add_value(name, value, line)
            if not 0 < len(self._open) <= _DEEPEST_CONTAINER:
                break
        while self._open:
            yield from self._open.pop().close()

    def _enter(self, name: str, *, is_list: bool) -> None:
        time = self._time
        if self._open:
            outer = self._open[-1]
            time = outer.time
            if outer.is_list:
                name = name or outer.name
        self._open.append(_Container(name, is_list, RecordTime(time)))

    def _take_time(self, name: str, value: str) -> bool:
        """Take the value as the record's time if that is what it is, and say whether it is."""
        is_time = name in TIME_FIELDS and bool(_TIME.fullmatch(value))
        if is_time and not self._depth:
            self._open[-1].time.written = value
        return is_time

    def _string(self, name: str, line: int) -> Iterator[ScannedPassage]:
        rest: Iterator[str] = iter(())
        try:
            text, self._at = scanstring(self._text, self._at)
        except ValueError:  # It is damaged, or goes on in the next chunk.
            text, rest = "", self._string_pieces()
            for piece in rest:
                text += piece
                if len(text) > WINDOW:
                    break
        if is_opaque(name, text) or self._take_time(name, text):
            deque(rest, maxlen=0)  # Read on to its end.
            return
        container = self._open[-1]
        is_long = len(text) > WINDOW
        if not is_long:
            text = _as_in_its_file(text)
        if is_long or _STARTS_JSON.match(text) or _LINE_OF_JSON.search(text):
            chunks = chain([text], rest)
            yield from _PassageReader(chunks, line, container.time, self._depth + 1).read()
            return
        if len(text) >= 8:
            yield ScannedPassage(text, (line,), container.time)
        if name in _TITLES:
            container.title = text[:_NOTES_START]
        elif name in _NOTES:
            yield from container.add_note(text, line)
        elif container.is_list and container.name in _NOTES:
            yield from self._open[-2].add_note(text, line)
        yield from container.add_value(name, text, line)

    def _string_pieces(self) -> Iterator[str]:
        """The rest of a string, with escapes undone. The end of its line ends it too."""
        while self._fill():
            body = _STRING_BODY.match(self._text, self._at)
            assert body
            self._at = body.end()
            yield scanstring(f'{body[0]}"', 0, False)[0]
            if self._has_more and len(self._text) - self._at < len(r"\u0000"):
                continue
            following = self._text[self._at : self._at + 1]
            if following in ('"', "\\"):
                self._at += 1
            if following != "\\":
                return
            yield following  # It starts no known escape, and stands for itself.
