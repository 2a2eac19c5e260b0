"""One client's settings file, in JSON or TOML, and memdesk's entry in it."""

import re
import tomllib
from typing import Any, cast

from memdesk.agents.setup import jsonc
from memdesk.agents.setup.clients import Entry
from memdesk.core.errors import MemdeskError

_OUR_HOOK = re.compile(r"memdesk'? hook\b")


class SetupError(MemdeskError):
    """A client's file cannot be changed safely, and was left alone."""


def read(entry: Entry) -> str:
    try:
        return entry.file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise SetupError(f"{entry.file} is not UTF-8. Save it as UTF-8, and try again.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {entry.file}: {error.strerror}. Check it.") from None


def parse(entry: Entry, text: str) -> Any:
    try:
        return tomllib.loads(text.lstrip("\ufeff")) if _is_toml(entry) else jsonc.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"{entry.file} cannot be read ({error}), so it was left alone. Correct it first."
        ) from None


def locate(entry: Entry, text: str) -> tuple[str | int, Any] | None:
    """The key or index of memdesk's entry, and its value."""
    container = parse(entry, text)
    for depth, name in enumerate((*entry.path, None)):
        expected = list if name is None and entry.key is None else dict
        if type(container) is not expected:
            what = ".".join(entry.path[:depth]) or "the whole file"
            shape = "a list" if expected is list else "an object"
            raise SetupError(f"In {entry.file}, {what} should be {shape}. Correct it first.")
        if name is not None:
            if name not in container:
                return None
            container = cast(dict[str, Any], container)[name]
    if entry.key is not None:
        return (entry.key, container[entry.key]) if entry.key in container else None
    ours = (pair for pair in enumerate(container) if _OUR_HOOK.search(str(pair[1])))
    return next(ours, None)


def with_entry(entry: Entry, text: str) -> str:
    if not _is_toml(entry):
        return jsonc.add(text, entry.path, entry.key, entry.value)
    import tomlkit

    (table,), key = entry.path, str(entry.key)
    line_end = "\r\n" if "\r\n" in text else "\n"
    block = tomlkit.dumps({table: {key: entry.value}}).replace("\n", line_end)
    appended = text + line_end * (bool(text) + (bool(text) and not text.endswith("\n"))) + block
    try:
        parse(entry, appended)
    except SetupError:  # The servers are in an inline table, which a later header cannot extend.
        (inline := tomlkit.inline_table()).update(entry.value)
        opening = re.compile(rf"^(\s*{table}\s*=\s*{{)(?=\s*(}})?)", re.MULTILINE)
        member = f" {key} = {inline.as_string()}"
        return opening.sub(lambda match: match[1] + member + ("" if match[2] else ","), text, 1)
    return appended


def without_entry(entry: Entry, text: str, key: str | int, value: Any) -> str:
    hooks = value.get("hooks") if entry.key is None and isinstance(value, dict) else None
    if isinstance(hooks, list) and len(hooks) > 1:  # The user has put hooks of their own beside it.
        ours = next(at for at, hook in enumerate(hooks) if _OUR_HOOK.search(str(hook)))
        return jsonc.remove(text, (*entry.path, key, "hooks", ours))
    if not _is_toml(entry):
        return jsonc.remove(text, (*entry.path, key))
    import tomlkit

    body = text.lstrip("\ufeff")
    document: Any = tomlkit.parse(body)
    del document[entry.path[0]][key]
    return text.removesuffix(body) + tomlkit.dumps(document)


def _is_toml(entry: Entry) -> bool:
    return entry.file.suffix == ".toml"
