"""How two texts differ, word by word, and whether the difference looks like a disagreement."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from rapidfuzz.distance import Indel

_PIECE = re.compile(r"(\s*)(\w+(?:['’.-]\w+)*|-{1,2}\w[\w-]*|\S)")
_TURNS = frozenset(
    """no not never don't dont doesn't isn't can't cannot shouldn't mustn't without avoid always
    enable enabled disable disabled off true false before after allow deny""".split()  # noqa: SIM905
)


class Side(Enum):
    BOTH = auto()
    OLD = auto()
    NEW = auto()


@dataclass(frozen=True)
class Piece:
    side: Side
    text: str
    """With the white space that came before it."""


def word_diff(old: str, new: str) -> list[Piece]:
    before, after = _PIECE.findall(old), _PIECE.findall(new)
    pieces: list[Piece] = []
    for step in Indel.opcodes([word for _, word in before], [word for _, word in after]):
        if step.tag == "delete":
            piece = Piece(Side.OLD, "".join(map("".join, before[step.src_start : step.src_end])))
        else:
            side = Side.BOTH if step.tag == "equal" else Side.NEW
            piece = Piece(side, "".join(map("".join, after[step.dest_start : step.dest_end])))
        # What went is shown before what took its place.
        is_late = piece.side is Side.OLD and pieces and pieces[-1].side is Side.NEW
        pieces.insert(len(pieces) - bool(is_late), piece)
    return pieces


def likeness(one: str, other: str) -> float:
    """The share of words that two texts have in the same order, from 0 to 1."""
    return Indel.normalized_similarity(_words(one.casefold()), _words(other.casefold()))


def may_conflict(old: str, new: str) -> bool:
    """Whether two texts on one subject differ in a number, a flag, a negation or a lone word."""
    before, after = set(_words(old)), set(_words(new))
    gone, come = ({w if w[0] == "-" else w.casefold() for w in side} for side in (before, after))
    gone, come = gone - come, come - gone
    if _TURNS.intersection(word.replace("’", "'") for word in gone ^ come):
        return True
    if all(any(re.search(r"\d|^-", word) for word in side) for side in (gone, come)):
        return True
    return len(gone) == len(come) == 1


def _words(text: str) -> list[str]:
    return [word for _, word in _PIECE.findall(text) if word[-1].isalnum()]
