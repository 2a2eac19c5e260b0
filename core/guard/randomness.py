"""Tells generated strings from words and identifiers.

Shannon entropy cannot: a short random token and a long identifier score alike. Here a string is
random when many of its neighbouring characters would not be neighbours in a word.
"""

import re
from itertools import pairwise, product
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
_JUDGED_PAIRS = frozenset(product(ascii_letters + digits, repeat=2)) - set(product(digits, digits))
_JUDGED_LENGTH = 128
_ODD_SHARE = 0.36
_FEWEST_ODD_PAIRS = 4
_LONG_WORD = re.compile(r"[A-Za-z][a-z]{4,}")
_HEX = re.compile(r"(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F]{12,}")


def is_wordlike(letters: str) -> bool:
    """Whether every two neighbouring letters could be neighbours in a word."""
    return _WORD_PAIRS.issuperset(pairwise(letters))


def is_random(value: str) -> bool:
    """Whether the value reads as generated."""
    head = value[:_JUDGED_LENGTH]
    pairs = list(filter(_JUDGED_PAIRS.__contains__, pairwise(head)))
    odd = len(pairs) - sum(map(_WORD_PAIRS.__contains__, pairs))
    if odd < max(_FEWEST_ODD_PAIRS, len(pairs) * _ODD_SHARE):
        return bool(_HEX.fullmatch(head))
    # An identifier may join real words to an acronym that looks like noise.
    in_words = sum(map(len, filter(is_wordlike, _LONG_WORD.findall(head))))
    return in_words * 2 < len(head)
