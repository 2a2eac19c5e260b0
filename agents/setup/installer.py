"""Applies a client's entries, and takes them out again to the byte.

A receipt keeps the text that was inserted and the folders that were made. It never keeps a copy of
the client's file, which may hold keys.
"""

import json
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from memdesk.agents.setup import documents
from memdesk.agents.setup.clients import Client, Entry, entries
from memdesk.agents.setup.documents import SetupError
from memdesk.config import locations
from memdesk.core.health import Check, Level
from memdesk.core.store.files import PRIVATE_FOLDER, move_into_place, start_private_file


@dataclass(frozen=True)
class Step:
    file: Path
    before: str
    after: str
    remark: str = ""
    added: str = ""
    """Only memdesk's own text, as is `removed`: the lines around it may hold keys."""
    removed: str = ""


def install(client: Client, program: str, options: Sequence[str], dry_run: bool) -> list[Step]:
    receipts, planned = _receipts(), []
    for group in _by_file(entries(client, program, options)):
        file, before = group[0].file, documents.read(group[0])
        present = {entry.place: documents.locate(entry, before) for entry in group}
        own = [e for e in group if (found := present[e.place]) and not _is_ours(e, found, receipts)]
        wanted = [entry for entry in group if entry not in own]
        if all((found := present[entry.place]) and found[1] == entry.value for entry in wanted):
            kept = any(present[entry.place][1] != entry.value for entry in own)  # type: ignore[index]
            remark = (
                "has a memdesk entry of your own making, which was kept"
                if kept
                else "already set up"
            )
            planned.append((group[0], Step(file, before, before, remark)))
            continue
        text, removed = _without_all(wanted, before, receipts)
        for entry in wanted:
            clean, text = text, documents.with_entry(entry, text)
            if documents.locate(entry, text) is None:
                raise SetupError(f"{file} has an unusual layout. Add memdesk to it by hand.")
            made = receipts[entry.place]["made"] if present[entry.place] else _missing(file)
            receipt = {"value": entry.value, "text": _difference(clean, text), "made": made}
            receipts[entry.place] = receipt
        added = "".join(receipts[entry.place]["text"] for entry in wanted)
        planned.append((group[0], Step(file, before, text, "", added, removed)))
    changes = [(entry, step) for entry, step in planned if step.after != step.before]
    if changes and not dry_run:
        _save(locations.setup_receipts(), json.dumps(receipts, indent=2))
        for entry, step in changes:
            _apply(entry, step)
    return [step for _, step in planned]


def uninstall(client: Client, dry_run: bool) -> list[Step]:
    receipts, planned = _receipts(), []
    every = entries(client, "memdesk")
    for group in _by_file(every):
        before = documents.read(group[0])
        after, removed = _without_all(
            [entry for entry in group if entry.place in receipts], before, receipts
        )
        remark = "has no memdesk entry"
        if any(documents.locate(entry, after) for entry in group):
            remark = "has a memdesk entry that setup did not write. Remove that one by hand"
        step = Step(group[0].file, before, after, "" if removed else remark, removed=removed)
        planned.append((group[0], step))
    spent = [receipts.pop(entry.place) for entry in every if entry.place in receipts]
    if spent and not dry_run:
        for entry, step in planned:
            if step.after != step.before:
                _apply(entry, step)
        _save(locations.setup_receipts(), json.dumps(receipts, indent=2))
        for path in sorted({Path(path) for each in spent for path in each["made"]}, reverse=True):
            with suppress(OSError):  # What the user has put to use since then stays.
                path.unlink() if path.is_file() and not path.stat().st_size else path.rmdir()
    return [step for _, step in planned]


def _by_file(every: Sequence[Entry]) -> list[list[Entry]]:
    return [list(group) for _, group in groupby(every, key=lambda entry: entry.file)]


def _is_ours(entry: Entry, found: tuple[str | int, Any], receipts: dict[str, Any]) -> bool:
    return bool(entry.place in receipts and receipts[entry.place]["value"] == found[1])


def _without_all(ours: Sequence[Entry], text: str, receipts: dict[str, Any]) -> tuple[str, str]:
    """The text without the entries, and what was taken out of it."""
    removed = ""
    # Last in, first out: a later entry may sit inside what an earlier one brought.
    for entry in reversed(ours):
        if documents.locate(entry, text):
            whole, text = text, _without(entry, text, receipts[entry.place])
            removed = _difference(text, whole) + removed
    return text, removed


def check(store: Path, default_store: Path) -> Iterator[Check]:
    for client in Client:
        fix = f"Run: memdesk setup {client}"
        try:
            found = [documents.locate(e, documents.read(e)) for e in entries(client, "memdesk")]
        except SetupError as error:
            yield Check(str(client), Level.WARNING, str(error))
            continue
        commands = [_command(each[1]) for each in found if each]
        missing = [words[0] for words in commands if not shutil.which(words[0])]
        stores = {_store_of(words) or default_store for words in commands if words[0] != "ssh"}
        if not commands:
            yield Check(str(client), Level.OK, f"Not set up. To connect it, {fix.lower()}")
        elif missing:
            yield Check(str(client), Level.FAILED, f"It starts {missing[0]}, which is gone. {fix}")
        elif not all(found):
            yield Check(str(client), Level.WARNING, f"Its server or a hook is missing. {fix}")
        elif others := {each.resolve() for each in stores} - {store.resolve()}:
            yield Check(str(client), Level.WARNING, f"It uses another store, {min(others)}. {fix}")
        else:
            yield Check(str(client), Level.OK, "Set up.")


def _command(value: Any) -> list[str]:
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        if "hooks" in value:
            return shlex.split(next(h for h in value["hooks"] if "memdesk" in str(h))["command"])
        return [str(value["command"]), *map(str, value.get("args", ()))]
    return ["no command"]


def _store_of(words: list[str]) -> Path | None:
    return Path(words[words.index("--store") + 1]) if "--store" in words[:-1] else None


def _without(entry: Entry, text: str, receipt: Any) -> str:
    """Cut out exactly what was inserted. If the file was rewritten since, cut out the entry."""
    present = documents.locate(entry, text)
    assert present
    structural = documents.without_entry(entry, text, *present)
    with suppress(SetupError):
        exact = text.replace(receipt["text"], "", 1)
        if _pruned(documents.parse(entry, exact)) == _pruned(documents.parse(entry, structural)):
            return exact
    return structural


def _pruned(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return {key: kept for key, value in data.items() if (kept := _pruned(value)) not in ({}, [])}


def _difference(before: str, after: str) -> str:
    """The stretch of `after` that `before` lacks."""
    start = len(os.path.commonprefix([before, after]))  # noqa: RUF071
    end = len(os.path.commonprefix([before[start:][::-1], after[start:][::-1]]))  # noqa: RUF071
    # The same change can be cut in several ways. Starting at a line's end reads best.
    stretch = len(after) - end - start
    while (
        stretch > 0
        and start
        and after[start] not in "\r\n"
        and after[start - 1] == after[start + stretch - 1]
    ):
        start -= 1
    return after[start : start + stretch]


def _missing(file: Path) -> list[str]:
    return [str(path) for path in (file, *file.parents) if not os.path.lexists(path)]


def _receipts() -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(locations.setup_receipts().read_bytes()))
    return {}


def _apply(entry: Entry, step: Step) -> None:
    documents.parse(entry, step.after)
    if documents.read(entry) != step.before:
        raise SetupError(f"{entry.file} changed just now, and was left alone. Try again.")
    _save(entry.file, step.after)


def _save(file: Path, text: str) -> None:
    file = file.resolve()  # A dotfile is often a link, and must stay one.
    if file.exists() and not os.access(file, os.W_OK):
        raise SetupError(f"{file} is read-only. Make it writable, and try again.")
    file.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.memdesk")
    start_private_file(partial)
    try:
        partial.write_bytes(text.encode())
        if file.exists():
            shutil.copymode(file, partial)
        move_into_place(partial, file)
    finally:
        partial.unlink(missing_ok=True)
