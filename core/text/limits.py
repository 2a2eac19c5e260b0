"""The sizes past which input is refused, and the checks that hold them."""

import re
from collections.abc import Iterable

from memdesk.core.errors import InvalidInput
from memdesk.core.text import globs

TEXT_BYTES = 128 * 1024
QUERY_BYTES = 128 * 1024
REASON_BYTES = 2048
HANDOFF_BYTES = 2048
LABEL_BYTES = 1024
TAG_BYTES = 200
TAGS = 64
PATHS = 64
PATH_BYTES = 300
COMMANDS = 32
COMMAND_BYTES = 500
PATTERN_BYTES = 1024
WHEN_BYTES = 500
QUOTES = 20
QUOTE_BYTES = 1024
SHARED_ITEMS = 5000
DOCUMENT_CHARACTERS = 8_000_000
PICTURE_PIXELS = 50_000_000
HITS = 1000
WAITING_PER_SESSION = 1000
WAITING_IMPORTED = 200_000
EXPORT_LINE_CHARACTERS = 64 * 1024 * 1024
IMPORT_LINE_CHARACTERS = 1024 * 1024
MCP_MESSAGE_BYTES = 16 * 1024 * 1024
PACKED_BYTES = 256 * 1024
UNPACKED_BYTES = 32 * 1024 * 1024
"""What each `PACKED_BYTES` of a compressed file may unpack to. Text gives a tenth of this."""
FILE_BYTES = 32 * 1024 * 1024

BATCH = 400
"""Entries in a transaction. Short ones leave the write lock to others, and a kill loses little."""
MANY_MEMORIES = 5
"""A proposal to retire this many is never approved along with others."""

CONVERT = "Convert it to UTF-8."
"""Ends every complaint about bytes that are not text."""


CONTEXT_TOKENS = 2000
RECALL_TOKENS = 5000
# Claude Code puts a reply of over 50,000 characters in a file, and shows its model only the path.
_BUDGETS = range(300, 15_001)
LONGEST_VALUE = 16 * 1024

# An anchor, an alternative or a backslash, as in a regular expression or a Windows path.
_NO_GLOB = re.compile(r"^\^|\w\$$|\||\\[\w.]")


def valid_text(text: str) -> str:
    """Return a text with a question mark for each character that cannot be encoded."""
    return text.encode(errors="replace").decode()


def check_size(what: str, text: str, limit: int, advice: str = "Shorten it.") -> str:
    """Return a text if it is valid and within `limit` bytes, or raise InvalidInput."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"The {what} holds bytes that are not valid text, at character {error.start + 1}. "
            f"{CONVERT}"
        ) from None
    if size > limit:
        stated = f"{limit // 1024} KiB" if limit >= 1024 else f"{limit} bytes"
        raise InvalidInput(f"The {what} is {size:,} bytes, over the limit of {stated}. {advice}")
    return text


def check_text(text: str) -> str:
    """Return a memory's text, unless it is empty or too long."""
    check_size("text", text, TEXT_BYTES, "Split it, or keep only the part that matters.")
    if not text.strip():
        raise InvalidInput("The text is empty. Write what should be remembered.")
    return text


def check_query(query: str) -> str:
    """Return a query with any invalid characters replaced, unless it is too long."""
    return check_size("query", valid_text(query), QUERY_BYTES)


def check_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """Return the tags without blanks and repeats, unless they are too many or too long."""
    return _check_list("tag", tags, TAGS, TAG_BYTES)


def check_paths(paths: Iterable[str]) -> tuple[str, ...]:
    """Return a memory's globs without blanks and repeats, unless one is unusable."""
    tidy = _check_list("path", paths, PATHS, PATH_BYTES)
    for glob in tidy:
        if glob == "!" or "\n" in glob or "\0" in glob:
            raise InvalidInput("A path is not one line with a glob on it. Write it as src/**/*.ts.")
        if len(globs.alternatives(glob)) > globs.MOST_ALTERNATIVES:
            raise InvalidInput(
                f"A path's braces spell over {globs.MOST_ALTERNATIVES} globs. Use a * instead."
            )
    return tidy


def require_globs(paths: Iterable[str]) -> None:
    """Refuse a path that could match no file. `check_paths` does not, so that stored ones open."""
    if any(map(_NO_GLOB.search, paths)):
        raise InvalidInput(
            "A path is a regular expression, or has backslashes for slashes, and would match "
            "no file. Write a glob, such as src/**/*.{ts,tsx}."
        )


def check_commands(starts: Iterable[str]) -> tuple[str, ...]:
    """Return a trigger's commands without blanks and repeats, unless one is unusable."""
    tidy = _check_list("command", starts, COMMANDS, COMMAND_BYTES)
    if any("\n" in start for start in tidy):
        raise InvalidInput("A command has several lines. Give each command by itself.")
    return tidy


def check_quotes(quotes: Iterable[str]) -> tuple[str, ...]:
    """Return the quotes without blanks and repeats, unless they are too many or too long."""
    return _check_list("quote", quotes, QUOTES, QUOTE_BYTES)


def check_when(when: str | None) -> str | None:
    """Return a when line as one line, or None if it is blank, unless it is too long."""
    return check_size("when line", " ".join((when or "").split()), WHEN_BYTES) or None


def _check_list(what: str, texts: Iterable[str], most: int, size: int) -> tuple[str, ...]:
    tidy = tuple(dict.fromkeys(filter(None, (text.strip() for text in texts))))
    if len(tidy) > most:
        raise InvalidInput(f"There are {len(tidy)} {what}s, over the limit of {most}. Drop some.")
    return tuple(check_size(what, text, size) for text in tidy)


def check_confidence(confidence: float | None) -> float | None:
    """Return a confidence, unless it lies outside 0 to 1."""
    if confidence is not None and not 0 <= confidence <= 1:
        raise InvalidInput("The confidence is out of range. Give a number from 0 to 1.")
    return confidence


def check_budget(budget: int) -> int:
    if budget not in _BUDGETS:
        raise InvalidInput(
            f"The budget is out of range. Give {_BUDGETS[0]} to {_BUDGETS[-1]} tokens."
        )
    return budget
