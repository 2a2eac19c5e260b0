"""Reads the value that follows a clue, and judges it by how much the clue has already proved."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from memdesk.core.guard.normalisation import MASKED
from memdesk.core.guard.placeholders import is_code, is_placeholder, is_reference, is_talk
from memdesk.core.guard.randomness import is_random
from memdesk.core.guard.vocabulary import SECRET_WORDS, words_of


class Bar(Enum):
    """What a value must look like to count as a secret. The weaker the clue, the higher the bar."""

    LITERAL = auto()  # anything that is not a stand-in, even a plain word
    CHOSEN = auto()  # what a person or a generator would pick as a password
    KEYLIKE = auto()  # the same, but not the name of a resource
    GENERATED = auto()  # long and random
    OPAQUE = auto()  # the same, but not a commit hash or a UUID


@dataclass(frozen=True)
class Value:
    start: int
    end: int
    quoted: bool


# Judging only the start of a value keeps the time linear when clues sit inside one long word.
JUDGED_LENGTH = 200

_QUOTED = re.compile(
    r"""(?x) (?: [brufNL@$](?=["']) )?
    (?P<quote> "{3} | '{3} | ["'`] | \*\* ) (?P<value> [^\n]{1,%d}? ) (?P=quote) (?!\w)
    """.replace("%d", str(JUDGED_LENGTH))
)
_OPENERS = re.compile(r"""(?:[brufNL@$](?=["']))?["'`]{0,3}""")
_BARE = re.compile(
    r"""(?x) (?: (?! [&;,][A-Za-z_][\w\ .-]{0,30}= | </[A-Za-z] | /> | \]\]> | && | \|\| )
                 [^\s"'`\u3000-\ud7ff] )*+"""
)
_TRAILERS = ".,;:)]}>\\|"

_PASSPHRASE = re.compile(r"[A-Za-z]{2,}(?:[-.][A-Za-z]{2,}){2,}")
_RESOURCE_NAME = re.compile(r"[a-z]+\d{0,2}(?:[-_./:][a-z0-9]{1,12})+|[a-z]+\d{1,2}")
_TOKEN = re.compile(r"[\w+/=.~:|%$!@#^&*()-]{16,}", re.ASCII)
_LONG_PIECE = re.compile(r"[A-Za-z0-9]{12,}")
_COMMIT_OR_UUID = re.compile(r"(?i)[0-9a-f]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PUBLIC_VALUE = re.compile(
    r"pk_(?:live|test)_|phc_|AAAA[BCE]\w{2}|age1|0x[0-9a-fA-F]{40}$|MIIBIjAN|MFkwEwYH|iVBORw0K"
)


def secret_at(text: str, position: int, bar: Bar) -> Value | None:
    """The value that starts at the position, if it clears the bar."""
    quoted = _QUOTED.match(text, position)
    if quoted:
        value = Value(*quoted.span("value"), quoted=True)
        if clears(quoted["value"], bar, quoted=True):
            return value
        if " " not in quoted["value"] or quoted["quote"] == "`":
            return None
        # The quote may close an earlier one, or hold a value and then more of a sentence.
        bar = Bar.CHOSEN if bar is Bar.LITERAL else bar
    start = _end_of(_OPENERS, text, position, len(text))
    head = text[start : _end_of(_BARE, text, start, start + JUDGED_LENGTH)]
    is_elided = "..." in head and is_placeholder(head)
    if is_elided or not clears(head.rstrip(_TRAILERS), bar, quoted=False):
        return None
    whole = text[start : _end_of(_BARE, text, start, len(text))]
    return Value(start, start + len(whole.rstrip(_TRAILERS)), quoted=False)


def _end_of(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    found = pattern.match(text, start, limit)
    return found.end() if found else start


def clears(value: str, bar: Bar, *, quoted: bool) -> bool:
    """Whether the value is a secret, given a clue that sets this bar."""
    value = value[:JUDGED_LENGTH]
    if MASKED in value:
        # What was typed against a marker counts only if it is a secret in its own right.
        bar = Bar.KEYLIKE if bar in (Bar.LITERAL, Bar.CHOSEN) else bar
        return any(clears(part, bar, quoted=False) for part in value.split(MASKED))
    if _PUBLIC_VALUE.match(value) or (not quoted and is_code(value)):
        return False
    return _has_shape(value, bar) and not (
        is_placeholder(value) or is_reference(value) or is_talk(value)
    )


def _has_shape(value: str, bar: Bar) -> bool:
    if " " in value:
        return bar is Bar.LITERAL and _is_spaced_passphrase(value)
    if bar is Bar.LITERAL:
        is_spelled = any(map(str.isascii, value)) and any(map(str.isalnum, value))
        return len(value) >= 4 and is_spelled
    if bar is Bar.CHOSEN:
        return _is_chosen(value) or _is_passphrase(value)
    if bar is Bar.KEYLIKE:
        is_password = len(value) >= 8 and _is_chosen(value) and not value.isdigit()
        return _is_generated(value) or (is_password and not _RESOURCE_NAME.fullmatch(value))
    if bar is Bar.OPAQUE and _COMMIT_OR_UUID.fullmatch(value):
        return False
    return _is_generated(value)


def _is_chosen(value: str) -> bool:
    if len(value) < 6 or not any(map(str.isascii, value)):
        return False
    if value.isdigit():
        return True
    if not any(map(str.isalpha, value)):
        return False
    if re.search(r"\d|\w[!@#$%^&*+=?~]+\w|[@#$%^&]$", value):
        return True
    # Names of commands are as unpronounceable as random letters, but shorter.
    return is_random(value) and (len(value) >= 14 or not value.islower())


def _is_passphrase(value: str) -> bool:
    return bool(_PASSPHRASE.fullmatch(value)) and not SECRET_WORDS.intersection(words_of(value))


def _is_spaced_passphrase(value: str) -> bool:
    """Words in quotes, as opposed to a label, a message or the code between two strings."""
    is_words = re.fullmatch(r"[\w!@#'-]+(?: [\w!@#'-]+)+", value)
    is_sentence = re.fullmatch(r"[A-Z][a-z]*(?: [a-z']+)+!?", value)
    return bool(is_words) and not is_sentence and not SECRET_WORDS.intersection(words_of(value))


def _is_generated(value: str) -> bool:
    if not _TOKEN.fullmatch(value):
        return False
    is_uuid = bool(_COMMIT_OR_UUID.fullmatch(value))
    return is_uuid or is_random(value) or any(map(is_random, _LONG_PIECE.findall(value)))
