"""Tells generated strings from words and identifiers.

Shannon entropy cannot: a short random token and a long identifier score alike. Here a string is
random when many of its neighbouring characters would not be neighbours in a word.
"""

import re
from itertools import pairwise
from string import ascii_letters, digits

_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy",
    "b": "aeilorsuy",
    "c": "acehiklortuy",
    "d": "abdegilmorsuy",
    "e": "abcdefgilmnpqrstvwxy",
    "f": "aefilortuy",
    "g": "aeghilnorsu",
    "h": "aeiortu",
    "i": "abcdefgklmnoprstvxz",
    "j": "aeosu",
    "k": "aeisu",
    "l": "adeilostuy",
    "m": "abeilmopsuy",
    "n": "acdefgiklnostuvy",
    "o": "abcdfgiklmnoprstuvwx",
    "p": "adehiloprstuy",
    "q": "lu",
    "r": "acdegiklmnorstuvy",
    "s": "acehiklopqstuwy",
    "t": "acehiloprstuy",
    "u": "abcdegilmnprst",
    "v": "aeio",
    "w": "aehinors",
    "x": "aeipt",
    "y": "elmnopst",
    "z": "aeio",
}
_WORD_PAIRS = frozenset(
    pair
    for first, followers in _FOLLOWERS.items()
    for second in followers
    for pair in ((first, second), (first.upper(), second), (first.upper(), second.upper()))
)
_ALPHANUMERIC = frozenset(ascii_letters + digits)
_JUDGED_LENGTH = 128
_ODD_SHARE = 0.36
_FEWEST_ODD_PAIRS = 4
_HEX = re.compile(r"(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F]{12,}")


def is_random(value: str) -> bool:
    """Whether the value reads as generated."""
    head = value[:_JUDGED_LENGTH]
    pairs = odd = 0
    for pair in pairwise(head):
        first, second = pair
        if first in _ALPHANUMERIC and second in _ALPHANUMERIC and not (first + second).isdigit():
            pairs += 1
            odd += pair not in _WORD_PAIRS
    return odd >= max(_FEWEST_ODD_PAIRS, pairs * _ODD_SHARE) or bool(_HEX.fullmatch(head))
