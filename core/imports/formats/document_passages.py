"""Cuts documents into passages: Markdown, plain text, subtitles and screenshots."""

import html
import io
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from memdesk.core.errors import InvalidInput
from memdesk.core.imports.formats.markdown_parser import Block, blocks
from memdesk.core.imports.formats.source_entries import Note
from memdesk.core.model import Draft
from memdesk.core.text import limits

_SHORT = 200
_LONGEST = 1500
_PART_OF_LINE = re.compile(r".{1,700}(?:\s|$)|.{700}")
_LONGEST_HEADING = 300

SUBTITLE_SUFFIXES = (".srt", ".vtt")
_TIME = r"((?:\d{1,3}:)?\d\d?:\d\d?)(?:[.,:]\d{1,3})?"
_TIMING = rf"^{_TIME}[^\S\n]*[-–—]{{1,2}}>[^\S\n]*{_TIME}(?!\S).*"
# A number that ends a cue, with a blank line after it, is what was said and no cue's number.
_CUE_NUMBER = rf"(?:(?<=\n\n)\d++\n++|^\d++\n)(?={_TIMING})"
_CUE_NAME = rf"(?<=\n\n)(?!{_TIMING}).++\n(?={_TIMING})"
_REMARK = rf"(?<=\n\n)(?:NOTE|STYLE|REGION)(?!\S)(?s:.*?)(?={_TIMING}|\Z)"
_SPEAKER = re.compile(r"<v(?:\.[\w.]+)?\s([^<>]{1,100})>", re.IGNORECASE)
_STYLING = re.compile(
    r"</?(?:[biucv]|font|lang|ruby|rt)(?:[.\s][^<>]{0,200})?>|<[\d:.]{5,15}>|\{\\an?\d+}",
    re.IGNORECASE,
)
_PAUSE_SECONDS = 3

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
# Tesseract is trained on print, whose letters are two or three times the size of a screen's.
_BEST_WIDTH, _MOST_SCALE = 3600, 3
_OCR_SECONDS = 120
# Tesseract puts spaces beside punctuation and inside long words, which hides a key from the guard.
_STRAY_SPACE = re.compile(r" (?=[-_:/@.=])|(?<=[-_:/@.=]) |(?<=[A-Za-z0-9]{12}) ")


@dataclass(frozen=True)
class CutDocument:
    """A document, cut into passages."""

    text: str = field(repr=False)
    """The whole, for the guard: a secret can be split from the words that give it away."""
    passages: list[Note]


def of_markdown(text: str) -> CutDocument:
    """Cut Markdown into passages, none of which crosses a heading."""
    pieces: list[Block] = []
    lines = text.split("\n")
    for block in blocks(text):
        if not block.is_title:
            own = block.marked
            if len(own) > _LONGEST:  # Its parts cite their lines, so take it as the file has it.
                own = "\n".join(lines[block.line - 1 : block.last_line])
            pieces += _pieces(replace(block, text=own))
    return CutDocument(text, list(_gathered(pieces)))


def of_plain_text(text: str) -> CutDocument:
    """Cut plain text into passages, between its paragraphs where they are short enough."""
    pieces: list[Block] = []
    first = 1
    for is_text, grouped in groupby(map(str.rstrip, text.split("\n")), bool):
        lines = list(grouped)
        if is_text:
            pieces += _pieces(Block("paragraph", "\n".join(lines), first, first + len(lines) - 1))
        first += len(lines)
    return CutDocument(text, list(_gathered(pieces)))


def _pieces(block: Block) -> Iterator[Block]:
    """Yield a block whole if it fits, or else its lines, with a long line in parts."""
    if len(block.text) <= _LONGEST:
        yield block
        return
    for number, line in enumerate(map(str.rstrip, block.text.split("\n")), block.line):
        parts = [line] if len(line) <= _LONGEST else map(str.strip, _PART_OF_LINE.findall(line))
        for part in filter(None, parts):
            yield replace(block, text=part, line=number, last_line=number)


def _gathered(pieces: Iterable[Block], line_break: str = "\n") -> Iterator[Note]:
    """Join neighbouring pieces into passages of a good size."""
    passages: list[Block] = []
    size = 0
    is_full = True
    for piece in pieces:
        size += len(piece.text)
        if is_full or size > _LONGEST or piece.headings != passages[-1].headings:
            passages.append(piece)
            size = len(piece.text)
        else:
            start = passages.pop()
            gap = "\n\n" if piece.line > start.last_line + 1 else line_break
            text = start.text + gap + piece.text
            passages.append(replace(start, text=text, last_line=piece.last_line))
        is_full = size >= _SHORT and _ends_passage(piece.text)
    for passage in passages:
        context = " > ".join(passage.headings)[-_LONGEST_HEADING:]
        yield Note(
            line=passage.line,
            last_line=passage.last_line,
            draft=Draft(text=passage.text),
            contexts=(context,) if context else (),
            is_passage=True,
        )


def _ends_passage(piece: str) -> bool:
    """Tell whether a passage ends after this piece.

    The text decides and not the size, or one new line would move every later cut.
    """
    return not piece.endswith(":") and (
        len(piece) >= _SHORT or zlib.crc32(piece.encode()) % _SHORT < len(piece) // 2
    )


def of_subtitles(text: str) -> CutDocument:
    """Cut SubRip or WebVTT subtitles into passages that cite their time and end at a pause.

    The subtitle libraries take braces and backslashes for markup, and so drop a talk's code.
    """
    text = "\n".join(map(str.strip, text.split("\n"))).strip()
    is_vtt = text.upper().startswith("WEBVTT")
    unspoken = f"{_REMARK}|{_CUE_NAME}|{_CUE_NUMBER}" if is_vtt else _CUE_NUMBER
    _, *cues = re.split(f"(?m){_TIMING}", re.sub(f"(?m){unspoken}", "", text))
    if not cues and text.removeprefix("WEBVTT"):
        raise InvalidInput("It has no line such as 00:01:23,000 --> 00:01:25,000. Is it subtitles?")
    said: list[str] = []
    between_pauses: list[list[Block]] = []
    places: dict[int, str] = {}
    silent_from = -_PAUSE_SECONDS
    for start, end, cue in zip(cues[::3], cues[1::3], cues[2::3], strict=True):
        if _seconds(start) - silent_from >= _PAUSE_SECONDS:
            between_pauses.append([])
        silent_from = _seconds(end)
        minutes, seconds = divmod(_seconds(start), 60)
        place = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        for line in cue.split("\n"):
            words = _STYLING.sub("", _SPEAKER.sub(r"\1: ", line))
            words = " ".join((html.unescape(words) if is_vtt else words).split())
            # Live captions roll: each cue repeats the last line of the one before.
            if words and [words] != said[-1:]:
                said.append(words)
                places[len(said)] = place
                between_pauses[-1].append(Block("paragraph", words, len(said), len(said)))
    passages = [
        replace(passage, row=places[passage.line])
        for pieces in between_pauses
        for passage in _gathered(pieces, " ")
    ]
    return CutDocument("\n".join(said), passages)


def _seconds(time: str) -> int:
    *_, hours, minutes, seconds = 0, *map(int, time.split(":"))
    return hours * 3600 + minutes * 60 + seconds


def can_read_pictures() -> bool:
    """Tell whether this machine has what reading a screenshot takes."""
    return bool(shutil.which("tesseract") and find_spec("PIL"))


def of_screenshot(path: Path) -> CutDocument:
    """Read a picture's text with Tesseract, through pipes, so that no file gets a secret."""
    if not can_read_pictures():
        raise InvalidInput(
            "Reading a picture needs memdesk's ocr extra and the tesseract program. "
            "Install that with: apt install tesseract-ocr, or brew install tesseract"
        )
    try:
        done = subprocess.run(
            ["tesseract", "stdin", "stdout", "--psm", "6"],
            input=_enlarged(path),
            capture_output=True,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # Its threads slow it on few cores.
            timeout=_OCR_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        raise InvalidInput(
            "Tesseract could not read it. Crop it, or check: tesseract --list-langs"
        ) from None
    cut = of_plain_text(done.stdout.decode(errors="replace").replace("\f", ""))
    unplaced = [replace(passage, row="") for passage in cut.passages]
    return CutDocument(_STRAY_SPACE.sub("", cut.text), unplaced)


def _enlarged(path: Path) -> bytes:
    """Return a picture as a PNG that Tesseract reads well: large, and dark on light."""
    from PIL import Image, ImageOps, ImageStat

    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > limits.PICTURE_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
    except Image.DecompressionBombError:
        raise InvalidInput("It is over the limit of 50 megapixels. Crop it.") from None
    except (OSError, ValueError, SyntaxError):
        raise InvalidInput("It is not a picture that can be read. Save it as PNG.") from None
    grey = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("L")
    if ImageStat.Stat(grey).median[0] < 128:
        grey = ImageOps.invert(grey)
    scale = max(1, min(_MOST_SCALE, _BEST_WIDTH // max(grey.size)))
    encoded = io.BytesIO()
    ImageOps.expand(ImageOps.scale(grey, scale), 20, "white").save(encoded, "PNG")
    return encoded.getvalue()
