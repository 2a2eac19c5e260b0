"""Promise 8 on a terminal: every stored character is either drawn as itself or spelled out."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

_BEYOND_PLAIN = re.compile(r"[^\n\t -~]")
_SPELLED = re.compile(r"‹U\+([0-9A-F]{4,6})›")
_UNSEEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"})
# Letters and marks by category, yet drawn as nothing: fillers, joiners and variation selectors.
_UNSEEN_MARKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_EMOJI_STYLE = "\ufe0f"

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much of it is done, and of how much (0 when that is unknown)."""
BACKTESTING = "Backtesting"
EMBEDDING = "Embedding"
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])|[\x00\x07]"
)


def visible(text: str) -> str:
    """Text that is safe to draw, with nothing in it that an agent reads and a reviewer cannot."""
    return _BEYOND_PLAIN.sub(_spell, text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 400) -> str:
    """The start of the text, for a row in a list."""
    line = visible(" ".join(text[: most * 4].split()))
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1] + "…"


def from_editor(edited: str, original: str) -> str:
    """Undo `visible` after an edit, so that characters which the person left alone survive."""
    if edited == visible(original):
        return original
    present = {f"{ord(character):04X}": character for character in set(original)}
    return _SPELLED.sub(lambda match: present.get(match[1], match[0]), edited)


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 run" or "1,200 runs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _spell(match: re.Match[str]) -> str:
    character = match[0]
    if character == _EMOJI_STYLE and match.start():
        before = match.string[match.start() - 1]
        if not before.isascii() and unicodedata.category(before).startswith("S"):
            return character
    if unicodedata.category(character) in _UNSEEN_CATEGORIES or _UNSEEN_MARKS.match(character):
        return f"‹U+{ord(character):04X}›"
    return character


def from_home(path: Path, home: Path) -> str:
    """A path with `~` in place of the home folder."""
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def quietly(_task: str, _done: int, _total: int) -> None:
    """The `Progress` of a caller that shows none."""


def without_escapes(text: str) -> str:
    """The text as a terminal leaves it: no escapes, and the last state of a redrawn line."""
    lines = _ESCAPES.sub("", text).split("\n")
    return "\n".join(_typed(line.rstrip("\r").rpartition("\r")[2]) for line in lines)


def _typed(line: str) -> str:
    """Apply a line's backspaces."""
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character != "\b":
            kept.append(character)
        elif kept:
            kept.pop()
    return "".join(kept)
