"""Checks and runs the regular expressions of `forbids` and `unless`.

Agents write them, so none may stall a hook. The regex library can be given a time limit, which
Python's own cannot, and unlike RE2 it has wheels for every platform that memdesk runs on.
"""

import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import regex

from memdesk.core.errors import InvalidInput

_SECONDS = 0.2
"""Of the processor's time, for one pattern on one file or command line."""
_SECONDS_PER_CHARACTER = 0.5e-6
_MOST_REPEATS = 20_000
_NOTHING = regex.compile("(?!)")
_SEES_PAST_A_LINE = re.compile(r"\(\?(?![:i])|\(\?i[^):]|\(\*|\\[AGRXZz]|[*+?}]\+")
"""Lookarounds and the like, with which a line may match alone and not among others."""
_ANY_LINE = re.compile(r"\^|\^?\.[*+]?|\^?\.[*+]\$")
_BETWEEN_SLASHES = re.compile(r"/.+/(?:i|g|gi)|/[^/]*\\.*/")


def checked(typed: str) -> str:
    """Return a pattern as it is stored. Raises InvalidInput if it could not do what was meant."""
    if _ANY_LINE.fullmatch(typed):
        return "^"
    pattern = typed.replace("\n", r"\n").replace("\t", r"\t").replace("\r", r"\r")
    if re.search(r"[\x00-\x1f]", pattern):
        raise InvalidInput(
            r"A pattern holds a control character. In JSON, write \b with two backslashes."
        )
    if _BETWEEN_SLASHES.fullmatch(pattern):
        raise InvalidInput(
            "A pattern stands between slashes. Leave them out, and start it with (?i) to ignore "
            "case. To match a slash at its start, write [/]."
        )
    if _repeats(pattern) > _MOST_REPEATS:
        raise InvalidInput("A pattern repeats too often. Write + in place of a large {count}.")
    try:
        regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        # The library's message may quote the pattern, which has not passed the guard.
        reason = re.sub(r"['\"].*['\"]", "…", str(error).partition("\n")[0])
        raise InvalidInput(
            f"A pattern is not a regular expression: {reason}. Put a backslash before each of "
            ". ( [ { * + ? | that stands for itself."
        ) from None
    return pattern


def matching(pattern: str, texts: Sequence[str]) -> list[int]:
    """The places of the texts in which the pattern is found. Raises TimeoutError if it is slow."""
    search, allowed = _compiled(pattern).search, _allowed(texts)
    if not _SEES_PAST_A_LINE.search(pattern):
        with suppress(TimeoutError):  # One search of all the texts mostly settles it.
            if not search("\n".join(texts), timeout=allowed / 4):
                return []
    # The processor's clock costs more than a line's search, so the wall's is read first.
    wall_deadline, deadline = time.monotonic() + allowed, time.thread_time() + allowed
    found = []
    for at, text in enumerate(texts):
        if time.monotonic() > wall_deadline and time.thread_time() > deadline:
            raise TimeoutError
        if search(text, timeout=allowed):
            found.append(at)
    return found


def matching_across(pattern: str, lines: Sequence[str]) -> dict[int, str]:
    """The whole lines of each match in a text, by the place of the first. It may time out too."""
    text, found = "\n".join([*lines, ""]), {}
    at = start = 0
    for match in _compiled(pattern).finditer(text, timeout=_allowed(lines)):
        at += text.count("\n", start, match.start())
        start = match.start()
        if at < len(lines):
            found[at] = "\n".join(lines[at : at + match[0][:-1].count("\n") + 1])
    return found


def matches_every_line(pattern: str) -> bool:
    """Whether it is one such as `|| true`, which needs nothing of a line and excludes nothing."""
    return not re.search(r"\^.|\(\?<?!", pattern) and len(matching(pattern, ("", "x"))) == 2


@lru_cache(maxsize=2048)
def spans_lines(pattern: str) -> bool:
    """Whether it asks for a line break, which no single line holds."""
    return r"\n" in re.sub(r"\\\\|\[\^[^]]*\]", "", pattern)


def _allowed(texts: Sequence[str]) -> float:
    return _SECONDS + _SECONDS_PER_CHARACTER * sum(map(len, texts))


@lru_cache(maxsize=2048)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    """A stored pattern may have come unchecked in an export, or have had a secret masked in it."""
    try:
        # As a pattern, a mask would match any one of its letters.
        return _NOTHING if "[masked " in pattern else regex.compile(checked(pattern), regex.M)
    except InvalidInput:
        return _NOTHING


def _repeats(pattern: str) -> int:
    """At most how many times the library copies a part of it. It unrolls each {count}."""
    of_groups = math.prod(int(it) or 1 for it in re.findall(r"\)\s*\{\s*(\d+)", pattern))
    return of_groups * max(map(int, re.findall(r"(?<!\))\{\s*(\d+)", pattern)), default=1)
