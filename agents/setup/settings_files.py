"""Adds and removes memdesk's entries in a client's JSON or TOML, and changes nothing else."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from memdesk.config.private_files import PRIVATE_FOLDER, write_whole
from memdesk.core.clients import ClientEntry, FoundEntry
from memdesk.core.errors import MemdeskError

_OUR_HOOK = re.compile(r"memdesk\\?'? hook\b|'server': 'memdesk'")

# A string is matched too, so that nothing inside one is taken for a comment or a comma.
_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/|[^\S\n ]|\ufeff', re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+")|,(?=\s*[]}])', re.DOTALL)
_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class SetupError(MemdeskError):
    """A client's file cannot be changed safely, and was left alone."""


def read(file: Path) -> str:
    """Read a client's file. One that does not exist is empty."""
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise SetupError(f"{file} is not UTF-8. Save it as UTF-8, and try again.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}. Check it.") from None


def write(file: Path, text: str) -> None:
    """Replace a client's file in one step."""
    file = file.resolve()  # A dotfile is often a link, and must stay one.
    if file.exists() and not os.access(file, os.W_OK):
        raise SetupError(f"{file} is read-only. Make it writable, and try again.")
    try:
        file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        write_whole(file, text.encode())
    except OSError as error:
        advice = "Check the path, its permissions and the free space."
        raise SetupError(f"Cannot write {file}: {error.strerror}. {advice}") from None


def locate(entry: ClientEntry, text: str) -> FoundEntry | None:
    """Find an entry in the text of its file. Raises SetupError if the file has the wrong shape."""
    if entry.is_whole_file:
        return FoundEntry(entry, "", text) if text else None
    container = parse(entry.file, text)
    for depth, name in enumerate((*entry.path, entry.key)):
        if type(container) is not (list if name is None else dict):
            shape = "a list" if name is None else "an object"
            what = ".".join(entry.path[:depth]) or "the whole file"
            raise SetupError(f"In {entry.file}, {what} should be {shape}. Correct it first.")
        if name is None:
            return _locate_in_list(entry, container)
        if name not in container:
            return None
        container = container[name]  # type: ignore[call-overload]
    return FoundEntry(entry, str(entry.key), container)


def _locate_in_list(entry: ClientEntry, items: Any) -> FoundEntry | None:
    for index, item in enumerate(items):
        if item == entry.value or (entry.path[0] == "hooks" and _OUR_HOOK.search(str(item))):
            return FoundEntry(entry, index, item)
    return None


def is_still_needed(entry: ClientEntry, text: str) -> bool:
    """Tell whether the file holds anything that needs this setting."""
    return entry.needed_by in _contents(entry.file, text)


def with_entry(entry: ClientEntry, text: str) -> str:
    """Insert an entry into the text of its file, and leave every other character alone."""
    if entry.is_whole_file:
        return str(entry.value)
    if entry.file.suffix != ".toml":
        return add_to_json(text, entry.path, entry.key, entry.value)
    import tomlkit

    line_end = "\r\n" if "\r\n" in text else "\n"
    member: Any = {entry.key: entry.value}
    if not entry.path:  # It goes first, since after a header it would belong to that table.
        body = text.lstrip("\ufeff")
        return text.removesuffix(body) + tomlkit.dumps(member).replace("\n", line_end) + body
    table = tomlkit.dumps({entry.path[0]: member})
    if text:
        table = f"\n{table}" if text.endswith("\n") else f"\n\n{table}"
    text += table.replace("\n", line_end)
    try:
        parse(entry.file, text)
    except SetupError:
        raise SetupError(
            f"{entry.file} has its servers in an inline table, which set-up cannot extend. "
            "Give each a header such as [mcp_servers.NAME], and try again."
        ) from None
    return text


def without_entry(entry: ClientEntry, text: str, found: FoundEntry, inserted: str) -> str:
    """Cut out exactly what was inserted. If the file was rewritten since, cut out the entry."""
    if entry.is_whole_file:
        return ""
    structural = _cut_out(entry, text, found.key, found.value)
    if not inserted:
        return structural
    expected = _contents(entry.file, structural)
    for match in re.finditer(re.escape(inserted), text):  # Several events have the same hook.
        exact = text[: match.start()] + text[match.end() :]
        with suppress(SetupError):
            if _contents(entry.file, exact) == expected:
                return exact
    return structural


def _cut_out(entry: ClientEntry, text: str, key: str | int, value: Any) -> str:
    """Remove an entry by its place in the file's structure."""
    hooks = value.get("hooks") if entry.key is None and isinstance(value, dict) else None
    if isinstance(hooks, list) and len(hooks) > 1:  # The user has put hooks of their own beside it.
        ours = next(at for at, hook in enumerate(hooks) if _OUR_HOOK.search(str(hook)))
        return remove_from_json(text, (*entry.path, key, "hooks", ours))
    if entry.file.suffix != ".toml":
        return remove_from_json(text, (*entry.path, key))
    import tomlkit

    body = text.lstrip("\ufeff")
    document: Any = tomlkit.parse(body)
    del (document[entry.path[0]] if entry.path else document)[key]
    return text.removesuffix(body) + _with_comments(body, tomlkit.dumps(document))


def _with_comments(before: str, after: str) -> str:
    """Put back the comment lines that went with a table. tomlkit counts all up to the next one."""
    old, new, lines = before.splitlines(keepends=True), after.splitlines(keepends=True), []
    for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            lines += [line for line in old[start:end] if line.lstrip().startswith("#")]
        lines += new[new_start:new_end]
    return "".join(lines)


def _contents(file: Path, text: str) -> Any:
    """Parse a file, and leave out the objects and the lists that hold nothing."""

    def pruned(data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        members = {key: pruned(value) for key, value in data.items()}
        return {key: value for key, value in members.items() if value not in ({}, [])}

    return pruned(parse(file, text))


def parse(file: Path, text: str) -> Any:
    """Parse the text of a client's file, as TOML or as JSON with comments."""
    try:
        return tomllib.loads(text.lstrip("\ufeff")) if file.suffix == ".toml" else parse_json(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"{file} cannot be read ({error}), so it was left alone. Correct it first."
        ) from None


class _Member(NamedTuple):
    """Where a member of an object, or an item of a list, stands in the text."""

    start: int
    value_start: int
    end: int


def parse_json(text: str) -> Any:
    """Parse JSON with comments and trailing commas. Raises ValueError, with a line number."""
    return json.loads(_strict(text).rstrip() or "{}")


def add_to_json(text: str, path: Sequence[str], key: str | None, value: object) -> str:
    """Put a member first in the object at the path, or with no key, an item last in the list."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    if not _strict(text).strip():
        if text.strip("\ufeff") and not text.endswith("\n"):
            text += line_end
        text += "{}" + line_end
    opening, members, depth = _descend(text, path)
    for missing in reversed(path[depth:]):
        value = [value] if key is None else {key: value}
        key = missing
    indented = re.search(r"^([ \t]+)\"", text, re.MULTILINE)
    unit = indented[1] if indented else "  "
    entry = json.dumps(value, indent=unit, ensure_ascii=False)
    if key is not None:
        entry = f"{json.dumps(key)}: {entry}"
    margin = line_end + unit * depth
    entry = f"\n{entry}".replace("\n", margin + unit)
    if key is None and members:  # Codex ties its trust in a hook to its place in the list.
        end = max(members.values()).end
        return f"{text[:end]},{entry}{text[end:]}"
    entry += "," if members else margin
    return text[: opening + 1] + entry + text[opening + 1 :]


def remove_from_json(text: str, path: Sequence[str | int]) -> str:
    """Take out the member or the item at the path, with its comma and its indentation."""
    start, _, end = _descend(text, path[:-1])[1][path[-1]]
    before, after = text[:start], text[end:]
    uncommented = _blanked(_COMMENT, text)
    if comma := re.match(r"\s*,", uncommented[end:]):
        after = after[: comma.end() - 1] + after[comma.end() :]
    elif (above := uncommented[:start].rstrip()).endswith(","):
        before = before[: len(above) - 1] + before[len(above) :]
    trimmed = before.rstrip(" \t").removesuffix("\n").removesuffix("\r")
    if "//" in trimmed.rpartition("\n")[2]:  # That line end closes a comment, so it stays.
        return before + after
    return trimmed + after


def _descend(text: str, path: Sequence[str | int]) -> tuple[int, dict[str | int, _Member], int]:
    """Follow a path as far as it exists. Return that container's bracket, members and depth."""
    text = _strict(text)
    opening = _next_token(text, 0)
    members = _members(text, opening)
    for depth, name in enumerate(path):
        if name not in members:
            return opening, members, depth
        opening = members[name].value_start
        members = _members(text, opening)
    return opening, members, len(path)


def _members(text: str, opening: int) -> dict[str | int, _Member]:
    """Locate the members of the object or the list whose bracket is at `opening`."""
    members: dict[str | int, _Member] = {}
    start = _next_token(text, opening + 1)
    while text[start] not in "]}":
        key, value_start = len(members), start
        if text[opening] == "{":
            key, end = _DECODER.raw_decode(text, start)
            value_start = _next_token(text, end)
        _, end = _DECODER.raw_decode(text, value_start)
        members[key] = _Member(start, value_start, end)
        start = _next_token(text, end)
    return members


def _next_token(text: str, start: int) -> int:
    return next(_TOKEN.finditer(text, start)).start()


def _strict(text: str) -> str:
    """Turn the text into plain JSON in which everything keeps its position."""
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def _blanked(unwanted: re.Pattern[str], text: str) -> str:
    return unwanted.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
