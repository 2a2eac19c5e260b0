"""A command's output: keeping its start and end, and making them plain and safe to store."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from memdesk.core.errors import Find
from memdesk.core.model.activity import CUT_MARGIN, OutputBuffer, TerminalText
from memdesk.core.model.secrets import Span
from memdesk.core.secrets.guard import Guard, Screening
from memdesk.core.secrets.masking import SHORTEST_REPEAT, mask_repeats
from memdesk.core.store.database import Connection

_LONGEST_OVERWRITE = 100

_NARROWEST = 20
_USUAL_WIDTHS = {40, 60, 64, 70, 72, 76, 78, 79, 80, 100, 120, 132}
_INDENT_OR_FRAME = re.compile(r"[ \t]*[│┃║|][ \t]*|[ \t]{2,}|\t")
_BORDERS = "│┃║|"
_ASSIGNMENT = re.compile(r"(?:export )?[A-Z][A-Z0-9_]{2,}=[^=]")
_OWN_START = re.compile(
    r"""[A-Za-z][a-z]{3,}[,.:!]?(?:\ |$) | [A-Z]{4,}\b  # a word
    | ["']?[\w.-]+["']?(?::\ |:$|\ ?=\ ?[^=])  # a name and its value
    | \S*[$>\#%]\  | \W+\  | \W+$  # a prompt, a bullet, a rule
    | \.?/\w+/ | [\w./-]+:\d | \[?\d+[-:]\d\d[-:] | \[\w+\]  # a path, a time, a tag
    """,
    re.VERBOSE,
)
# A name, or a link up to its host.
_UNFINISHED = re.compile(r"[\"'A-Za-z_-]*|.*@")
_VALUE = re.compile(r"(?=\S*\d)(?=\S*[^\W\d])\S{8,}")
# How far from a value the words that give it away can stand.
_BEFORE, _AFTER = 80, 20
_SEPARATOR = "\n;\n"


def mask_output(
    db: Connection, guard: Guard, output: OutputBuffer, fields: dict[str, str]
) -> tuple[dict[str, str], list[Find]]:
    """Mask the fields and the output together, so a value found in one is masked in all."""
    start, end = output.start_and_end()
    texts = {"output": start, "end of the output": end}
    clean, finds = _masked(db, guard, fields, texts, output.widths())
    head, tail = clean["output"], clean.pop("end of the output")
    if output.left_out:
        # Escapes can make up most of the bytes, and the end must not be lost to the margin.
        head, tail = head[: -_margin(head)], tail[_margin(tail) :]
        dropped = output.left_out + 2 * CUT_MARGIN
        clean["output"] = f"{head}\n[… about {dropped:,} bytes left out …]\n{tail}"
    return clean, finds


def _masked(
    db: Connection,
    guard: Guard,
    fields: dict[str, str],
    shown: dict[str, TerminalText],
    widths: Collection[int],
) -> tuple[dict[str, str], list[Find]]:
    """Mask the secrets in some texts, also those that were wrapped or partly overwritten."""

    def screen(texts: dict[str, str]) -> Screening:
        return guard.screen(db, texts, doubts=True)

    def find(view: str) -> Sequence[Span]:
        spans = screen({"text": view}).spans.get("text", ())
        seen.update((view[span.start : span.end], span.kind) for span in spans if span.sure)
        return spans

    output = {name: each.text for name, each in shown.items()}
    screening = screen(fields | output)
    seen = dict(screening.kinds)
    known = [value for value in seen if len(value) >= SHORTEST_REPEAT]
    whole = {
        name: _rejoin_wrapped_lines(text, screening.spans.get(name, ()), find, known, widths)
        for name, text in output.items()
    }
    if whole != output:
        screening = screen(fields | whole)
    # A break that was read wrongly can hide a value that another reading showed.
    others = {value: kind for value, kind in seen.items() if value not in screening.kinds}
    clean = screening.masked
    for name, each in shown.items():
        for span in screen({"text": each.overwritten}).spans.get("text", ()):
            value = each.overwritten[span.start : span.end]
            if span.sure and value[-SHORTEST_REPEAT:] in clean[name]:
                others |= dict.fromkeys(_leftovers(value), span.kind)
    return {name: mask_repeats(text, others) for name, text in clean.items()}, screening.finds


def _leftovers(value: str) -> list[str]:
    """The endings of a secret that may be left on a line once its start is written over."""
    endings = (value[start:] for start in range(1, min(len(value), _LONGEST_OVERWRITE)))
    return [value, *(end for end in endings if not _is_a_word(end.lstrip(" -")))]


def _is_a_word(text: str) -> bool:
    return text.isalpha() and text.islower()


def _margin(text: str) -> int:
    return max(1, min(CUT_MARGIN, len(text) // 2))


@dataclass(frozen=True)
class _Line:
    start: int
    body: str
    """Without its indent and any frame around it."""
    width: int


@dataclass(frozen=True)
class _Piece:
    """A line in the view, where each is joined to the line that may continue it."""

    line: _Line
    glue: str
    """What follows it: nothing at a cut, a space at a wrap between words, else the separator."""
    is_usual: bool


def _rejoin_wrapped_lines(
    text: str,
    found: Sequence[Span],
    find: Callable[[str], Sequence[Span]],
    values: Collection[str],
    widths: Collection[int],
) -> str:
    """The text without those line breaks that keep a secret, or a part of one, from being found.

    A break cannot be told from a line's real end, so each likely one is tried. The values are
    secrets known from elsewhere, and the widths those of the terminal, if there was one.

    After a line that ends in a secret, the start of the next may be masked too. Very narrow lines,
    table cells side by side and lines that each repeat a prefix are not rejoined.
    """
    pieces = list(_pieces(list(_lines(text)), {*widths, *_USUAL_WIDTHS}))
    parts = [piece.line.body + piece.glue for piece in pieces]
    starts = [0, *accumulate(map(len, parts))]
    is_found = bytearray(len(text))
    for span in found:
        is_found[span.start : span.end] = b"\1" * (span.end - span.start)
    inside: set[int] = set()
    around: set[int] = set()
    view = "".join(parts)
    for value in values:
        start = -len(value)
        while (start := view.find(value, start + len(value))) >= 0:
            inside.update(range(*_pieces_at(starts, start, start + len(value))))
    for span in find(view):
        first, last = _pieces_at(starts, span.start, span.end)
        marks = bytearray()
        for at in range(first, last + 1):
            line = pieces[at].line
            end = min(span.end - starts[at], len(line.body))
            marks += is_found[line.start + max(span.start - starts[at], 0) : line.start + end]
        # Any two words can look generated once they are run together.
        is_likely = span.sure or any(marks) or (pieces[first].is_usual and first < last)
        if is_likely and not all(marks):
            inside.update(range(first, last))
            if not marks[0]:  # What gave it away is on another line.
                around.update(range(*_with_context(pieces, starts, span)))
    # One break can be read both as a cut and as a space. The later reading wins.
    readings = [
        *sorted(around, key=lambda at: pieces[at].glue),
        *sorted(inside, key=lambda at: not pieces[at].glue),
    ]
    breaks = {
        (pieces[at].line.start + len(pieces[at].line.body), pieces[at + 1].line.start): at
        for at in readings
        if pieces[at].glue != _SEPARATOR
    }
    kept, position = [], 0
    for (start, end), at in sorted(breaks.items()):
        kept += [text[position:start], pieces[at].glue]
        position = end
    return "".join([*kept, text[position:]])


def _with_context(pieces: Sequence[_Piece], starts: Sequence[int], span: Span) -> tuple[int, int]:
    """The first and last piece that can hold the words which gave a secret away."""
    first, last = _pieces_at(starts, span.start, span.end)
    while first and pieces[first - 1].glue != _SEPARATOR and span.start - starts[first] < _BEFORE:
        first -= 1
    while pieces[last].glue != _SEPARATOR and starts[last + 1] - span.end < _AFTER:
        last += 1
    return first, last


def _pieces_at(starts: Sequence[int], start: int, end: int) -> tuple[int, int]:
    return bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1


def _pieces(lines: list[_Line], usual: Collection[int]) -> Iterator[_Piece]:
    """The lines that may continue each other: each run of full lines, and the line that ends it."""
    end = 0
    for width, run in groupby(lines, key=lambda line: line.width):
        first, end = end, end + len(list(run))
        is_usual, is_open = width in usual, False
        for at in range(first, end):
            is_cut = at + 1 < len(lines) and _is_cut(
                lines[at], lines[at + 1], is_usual or end - first > 1
            )
            # A program that wraps at spaces moves a long value down, away from its name.
            if not is_open and at and _is_moved(lines[at - 1], lines[at]):
                is_open = True
                yield _Piece(lines[at - 1], " ", is_usual=False)
            if is_open or is_cut:
                yield _Piece(lines[at], "" if is_cut else _SEPARATOR, is_usual)
            is_open = is_cut
        if is_open:
            yield _Piece(lines[end], _SEPARATOR, is_usual)


def _is_cut(line: _Line, below: _Line, has_known_width: bool) -> bool:
    """Whether a line may have been cut in the middle of a word, which goes on below."""
    if not line.body or not below.body or not _NARROWEST <= line.width >= below.width:
        return False
    if _UNFINISHED.fullmatch(line.body.rpartition(" ")[2]):
        return True
    return not (_ASSIGNMENT if has_known_width else _OWN_START).match(below.body)


def _is_moved(above: _Line, line: _Line) -> bool:
    """Whether a line starts with a value that did not fit on the line above."""
    words = line.body.split(" ", 3)[:3]
    did_not_fit = above.width + 1 + len(words[0]) > max(line.width, _NARROWEST)
    return bool(above.body) and did_not_fit and any(_VALUE.match(word[:64]) for word in words)


def _lines(text: str) -> Iterator[_Line]:
    position = 0
    for line in text.split("\n"):
        start = margin.end() if (margin := _INDENT_OR_FRAME.match(line)) else 0
        kept = line
        if line.endswith(tuple(_BORDERS)) and line[:start].strip():
            kept = line[:-1].rstrip()
        elif line.endswith("  "):
            kept = line.rstrip()
        yield _Line(position + start, kept[start:], _width(kept))
        position += len(line) + 1


def _width(line: str) -> int:
    if line.isascii():
        return len(line)
    return len(line) + sum(unicodedata.east_asian_width(each) in "WF" for each in line)
