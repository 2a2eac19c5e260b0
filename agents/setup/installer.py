"""Writes a client's entries, takes them out again, and checks them for `doctor`.

All files are read before one changes.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import dropwhile, groupby, pairwise
from pathlib import Path
from typing import NamedTuple, TypedDict

from memdesk.agents.setup.settings_files import (
    SetupError,
    is_still_needed,
    locate,
    parse,
    read,
    with_entry,
    without_entry,
    write,
)
from memdesk.config import locations
from memdesk.core.clients import CLIENTS, Client, ClientEntry, FoundEntry, Launch
from memdesk.core.desk import work_tree_of
from memdesk.core.model.activity import Check, ClientState, Health
from memdesk.core.text.times import ago, system_clock

_PLUGINS_HOOK = re.compile(r"^const HOOK = (\[.*\])$", re.MULTILINE)
_START_UP = timedelta(minutes=1)
"""How long after a session's first event its server may start."""
_SETS_VARIABLE = re.compile(r"env$|\w+=")


@dataclass(frozen=True)
class PlannedChange:
    """What set-up does to one file."""

    file: Path
    before: str
    after: str
    remark: str = ""
    added: str = ""
    """Only memdesk's own text, as is `removed`: the lines around it may hold keys."""
    removed: str = ""
    entries: Sequence[ClientEntry] = ()
    """Those that it adds, or if none, those that it removes."""


def install(client: Client, launch: Launch, *, dry_run: bool = False) -> list[PlannedChange]:
    """Add memdesk's entries to a client's files, or bring them up to date."""
    written = _receipts(client)
    steps = [_adding(file, group, written) for file, group in _by_file(client.entries(launch))]
    if not dry_run and any(step.after != step.before for step in steps):
        save_receipts(written)  # First, so that a kill leaves no entry without its receipt.
        _apply(steps)
        with suppress(OSError):  # A server that ran before says nothing of these hooks.
            locations.last_run(client.name, "server").unlink()
    return steps


def uninstall(client: Client, *, dry_run: bool = False) -> list[PlannedChange]:
    """Remove the entries that set-up wrote, and the files and folders that it made for them."""
    written, every = _receipts(client), _needed_only_by(client, connected())
    steps = [_removing(file, group, written) for file, group in _by_file(every)]
    spent = [written.pop(entry.place) for entry in every if entry.place in written]
    if spent and not dry_run:
        _apply(steps)
        save_receipts(written)
        for path in sorted({Path(path) for each in spent for path in each["made"]}, reverse=True):
            with suppress(OSError):  # What the user has put to use since then stays.
                if path.is_dir():
                    path.rmdir()
                elif not path.stat().st_size:
                    path.unlink()
    return steps


def connected() -> list[Client]:
    """List the clients that set-up has written entries for, here or on another machine."""
    every = CLIENTS.values()
    written = _receipts(*every)
    return [
        client
        for client in every
        if any(entry.place in written for entry in _needed_only_by(client, every))
    ]


def found_here() -> list[Client]:
    """List the clients whose program is on the PATH, or whose settings folder exists."""
    return [
        client
        for client in CLIENTS.values()
        # Unlike pathlib, os.path does not raise on a folder that is out of reach.
        if shutil.which(client.program) or os.path.isdir(client.own_folder())  # noqa: PTH112
    ]


def _needed_only_by(client: Client, among: Iterable[Client]) -> list[ClientEntry]:
    """List a client's entries, less those that it shares, as VS Code does Copilot's hooks."""
    others = (each for each in among if each is not client and each.hooks_name == client.hooks_name)
    shared = {entry.place for other in others for entry in other.entries(Launch())}
    return [entry for entry in client.entries(Launch()) if entry.place not in shared]


def _by_file(every: Sequence[ClientEntry]) -> Iterator[tuple[Path, list[ClientEntry]]]:
    for file, group in groupby(every, lambda entry: entry.file):
        yield file, list(group)


class Receipt(TypedDict):
    """What set-up wrote for one entry. It holds no copy of the file, which may hold keys."""

    value: object
    text: str
    """As it was inserted."""
    made: list[str]
    """The file and the folders that were not there before."""


Receipts = dict[str, Receipt]
"""By the place of each entry."""


def _adding(file: Path, group: Sequence[ClientEntry], written: Receipts) -> PlannedChange:
    """Plan the change that adds entries to one file. Their new receipts go into `written`."""
    before = read(file)
    present = {entry.place: found.value for entry in group if (found := locate(entry, before))}
    wanted = [
        entry
        for entry in group
        if entry.place not in present or is_ours(entry, present[entry.place], written)
    ]
    if all(present.get(entry.place) == entry.value for entry in wanted):
        remark = "has a memdesk entry of your own making, which was kept"
        if all(entry.is_shared or present[entry.place] == entry.value for entry in group):
            remark = "already set up"
        return PlannedChange(file, before, before, remark)
    text, removed = _without(wanted, before, written)
    wanted = [entry for entry in wanted if not (entry.is_shared and locate(entry, text))]
    new_paths = [str(path) for path in (file, *file.parents) if not os.path.lexists(path)]
    versions = [text]
    for entry in wanted:
        text = with_entry(entry, text)
        if not locate(entry, text):
            raise SetupError(f"{file} has an unusual layout. Add memdesk to it by hand.")
        written[entry.place] = Receipt(
            value=entry.value,
            text=text[_new_in(versions[-1], text)],
            made=written[entry.place]["made"] if entry.place in present else new_paths,
        )
        versions.append(text)
    return PlannedChange(
        file, before, text, added=_gained(versions), removed=removed, entries=wanted
    )


def _removing(file: Path, group: Sequence[ClientEntry], written: Receipts) -> PlannedChange:
    """Plan the change that takes out of one file the entries that set-up wrote."""
    before = read(file)
    after, removed = _without([entry for entry in group if entry.place in written], before, written)
    if removed:
        gone = [entry for entry in group if locate(entry, before) and not locate(entry, after)]
        return PlannedChange(file, before, after, removed=removed, entries=gone)
    remark = "has no memdesk entry"
    if any(locate(entry, after) for entry in group if not entry.is_shared):
        remark = "has a memdesk entry that setup did not write. Remove that one by hand"
    return PlannedChange(file, before, after, remark)


def _without(ours: Sequence[ClientEntry], text: str, written: Receipts) -> tuple[str, str]:
    """Take entries out of a file's text. Return what is left, and what was taken out."""
    versions = [text]
    # Last in, first out: a later entry may sit inside what an earlier one brought.
    for entry in reversed(ours):
        found = locate(entry, text)
        if found is None:
            continue
        receipt = written[entry.place]
        if entry.is_shared:
            is_needed = receipt["made"] and is_still_needed(entry, text)
            if is_needed or found.value != receipt["value"]:
                continue
        text = without_entry(entry, text, found, receipt["text"])
        versions.append(text)
    return text, _gained(versions[::-1])


def _gained(versions: Sequence[str]) -> str:
    """Return the text that the last version has and the first lacks, in the file's order."""
    # The user's characters are blanked, since they may hold keys.
    own = "\0" * len(versions[0])
    for before, after in pairwise(versions):
        new = _new_in(before, after)
        own = own[: new.start] + after[new] + own[len(own) - len(after[new.stop :]) :]
    stretches = (each.lstrip(",").strip("\r\n") for each in own.split("\0"))
    return "\n".join(filter(str.strip, stretches))


def _new_in(before: str, after: str) -> slice:
    """Find the one stretch of `after` that `before` lacks."""
    from rapidfuzz.distance import Postfix, Prefix

    start = Prefix.similarity(before, after)
    end = Postfix.similarity(before[start:], after[start:])
    # The same change can be cut in several ways. Starting at a line's end reads best.
    stretch = len(after) - end - start
    while (
        stretch > 0
        and start
        and not after.startswith(("\r", "\n", ",\r", ",\n"), start)
        and after[start - 1] == after[start + stretch - 1]
    ):
        start -= 1
    return slice(start, start + stretch)


def _apply(steps: Sequence[PlannedChange]) -> None:
    """Write the planned changes, unless a file has changed since it was read."""
    for step in steps:
        if step.after != step.before:
            if read(step.file) != step.before:
                raise SetupError(f"{step.file} changed just now, and was left alone. Try again.")
            write(step.file, step.after)


def is_ours(entry: ClientEntry, value: object, receipts: Receipts) -> bool:
    """Tell whether set-up wrote this value, and the user has not changed it since."""
    return entry.place in receipts and receipts[entry.place]["value"] == value


def _receipts(*clients: Client) -> Receipts:
    """Load the receipts, and make one for each entry of these clients that has set-up's own form.

    Synced dotfiles bring such entries without their receipts, and with another machine's paths.
    """
    written = load_receipts()
    for client in clients:
        for entry in client.entries(Launch()):
            with suppress(SetupError):  # It is reported once that file is to change.
                found = locate(entry, read(entry.file))
                if not found or is_ours(entry, found.value, written):
                    continue
                if _has_own_form(client, found):
                    made = [str(entry.file), str(entry.file.parent)] if entry.is_whole_file else []
                    new = Receipt(value=found.value, text="", made=made)
                    written.setdefault(entry.place, new)["value"] = found.value
    return written


def _has_own_form(client: Client, found: FoundEntry) -> bool:
    """Tell whether set-up would write just this, given the paths that it names."""
    launch = _launch(found) if _is_command(found.entry) else Launch()
    if found.entry.is_shared or Path(launch.program).name != "memdesk":
        return False
    return found.entry._replace(value=found.value) in client.entries(launch)


def load_receipts() -> Receipts:
    with suppress(ValueError, TypeError):
        return dict(json.loads(read(locations.setup_receipts())))
    return {}


def save_receipts(receipts: Receipts) -> None:
    write(locations.setup_receipts(), json.dumps(receipts, indent=2))


class _Verdict(NamedTuple):
    level: Health = Health.OK
    problem: str = ""
    is_connected: bool = False
    needs_setup: bool = False


def check(store: Path, default_store: Path, folder: Path | None = None) -> Iterator[Check]:
    """Check each client for `memdesk doctor`, with the settings of the folder's project too."""
    project = folder and (work_tree_of(folder) or folder)
    for client in CLIENTS.values():
        level, detail, is_connected, needs_setup = _verdict(client, store, default_store, project)
        if needs_setup:
            detail += f" Run: memdesk setup {client}"
        elif not (detail or is_connected):
            detail = f"Not set up. To connect it, run: memdesk setup {client}"
        elif not detail:
            level, detail = _what_has_run(client)
        yield Check(client.name, level, detail)


def _what_has_run(client: Client) -> tuple[Health, str]:
    """Judge by what a client has done, which also shows a setting that memdesk does not know."""
    now, event = system_clock(), _last_run(client.hooks_name, "hooks")
    server = _last_run(client.name, "server")
    last = f"Its last event came {ago(event, now)}." if event else "It has sent no event yet."
    if server is None or (event and server - event < _START_UP):
        return Health.OK, f"Set up. {last}"
    return Health.WARNING, (
        f"It started memdesk's server {ago(server, now)}, but has run no hook since. {last} If you "
        "have sent it a prompt, its hooks are off and no rule holds: check its settings and trust."
    )


def _last_run(client: str, part: str) -> datetime | None:
    with suppress(OSError):
        return datetime.fromtimestamp(locations.last_run(client, part).stat().st_mtime, UTC)
    return None


def states(store: Path, default_store: Path) -> list[ClientState]:
    """Tell for each client whether it is installed and connected, for the app's checklist."""
    found = found_here()
    verdicts = {client: _verdict(client, store, default_store) for client in CLIENTS.values()}
    return [
        ClientState(client.name, client in found, verdict.is_connected, verdict.problem or None)
        for client, verdict in verdicts.items()
    ]


def _verdict(
    client: Client, store: Path, default_store: Path, project: Path | None = None
) -> _Verdict:
    """Find the first thing that is wrong with a client's entries."""
    needed, own = client.entries(Launch()), _needed_only_by(client, CLIENTS.values())
    try:
        found = [it for entry in needed if (it := locate(entry, read(entry.file)))]
        if not any(_is_command(it.entry) and it.entry in own for it in found):
            return _Verdict()
        obstacle = _what_is_off(client, found, project or Path.home())
    except SetupError as error:
        return _Verdict(Health.WARNING, str(error))
    written = _receipts(client)
    launches = [(it, _launch(it)) for it in found if _is_command(it.entry)]
    missing = [(it, launch.program) for it, launch in launches if not shutil.which(launch.program)]
    stores = [
        (it, _store_of(launch) or default_store)
        for it, launch in launches
        if launch.program != "ssh"
    ]
    other_stores = [(it, path) for it, path in stores if path.resolve() != store.resolve()]
    if "mcp_tool" in str([it.value for it in found]):
        problem = "Its hook for prompts is from an earlier memdesk."
    elif missing:
        culprit, program = missing[0]
        return _to_mend(Health.FAILED, f"It starts {program}, which is gone.", culprit, written)
    elif len(found) < len(needed):
        problem = "A hook or a setting is missing, so it gets less than it can."
    elif other_stores:
        culprit, path = other_stores[0]
        return _to_mend(Health.WARNING, f"It uses another store, {path}.", culprit, written)
    elif any(_is_outdated(it, written) for it in found):
        problem = "Its set-up is from another version of memdesk."
    else:
        return _Verdict(Health.WARNING if obstacle else Health.OK, obstacle, is_connected=True)
    return _Verdict(Health.WARNING, problem, needs_setup=True)


def _to_mend(level: Health, problem: str, found: FoundEntry, written: Receipts) -> _Verdict:
    """Advise set-up only for an entry that it would change."""
    if is_ours(found.entry, found.value, written):
        return _Verdict(level, problem, needs_setup=True)
    return _Verdict(level, f"{problem} Correct your own entry in {found.entry.file}.")


def _is_command(entry: ClientEntry) -> bool:
    return bool(_PLUGINS_HOOK.search(str(entry.value))) or isinstance(entry.value, dict)


def _launch(found: FoundEntry) -> Launch:
    """Read how a server, a hook or a plugin starts memdesk."""
    entry, _, value = found
    variables: dict[str, str] = {}
    with suppress(LookupError, TypeError, ValueError, AttributeError, StopIteration):
        if entry.is_whole_file:
            words = json.loads(_PLUGINS_HOOK.findall(value)[0])
        elif entry.key is None:
            hook = next(each for each in value.get("hooks", [value]) if "memdesk" in str(each))
            words = shlex.split(hook["command"])
        elif isinstance(value["command"], list):
            words, variables = value["command"], value.get("environment") or {}
        else:
            words, variables = [value["command"], *value.get("args", ())], value.get("env") or {}
        if command := list(dropwhile(_SETS_VARIABLE.match, map(str, words))):
            in_front = dict(word.split("=", 1) for word in words[: -len(command)] if "=" in word)
            return Launch.read_from(command, variables | in_front)
    return Launch("no command")


def _store_of(launch: Launch) -> Path | None:
    return Path(launch.options[-1]) if launch.options else None


def _is_outdated(found: FoundEntry, written: Receipts) -> bool:
    """Tell whether set-up wrote this file or hook, and would now write another."""
    entry, _, value = found
    if not is_ours(entry, value, written):
        return False
    if entry.is_whole_file:
        return _PLUGINS_HOOK.sub("", value) != _PLUGINS_HOOK.sub("", str(entry.value))
    return isinstance(entry.value, dict) and entry.value.get("matcher") != value.get("matcher")


def _what_is_off(client: Client, found: list[FoundEntry], project: Path) -> str:
    """Say which setting keeps a client's hooks or its server from running, if any does."""
    hooks = [it for it in found if it.entry.path[:1] == ("hooks",)]
    settings = {file: parse(file, read(file)) for file in client.settings_files(project)}
    with suppress(AttributeError, TypeError):  # The user's hooks may have any shape.
        return client.what_is_off(hooks, settings)
    return ""
