"""Finds the memories for a tool call: stops and a file's rules."""

import json
import os
import sqlite3
from functools import cached_property
from pathlib import Path

from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.git.repository import from_top
from memdesk.core.store import delivery_rows
from memdesk.core.store.delivery_rows import Candidate, Scope
from memdesk.core.text.globs import applies_to
from memdesk.core.text.shell_commands import parse

_LONGEST_COMMAND = 20_000
_MOST_PATHS = 40

ReasonsByRow = dict[int, str]
"""The chosen memories, best first. A reason is in memdesk's own words, since it is stored."""

_MOST_STEPS = 8
_MOST_WORDS = 30


class ToolCall:
    """A command that an agent is about to run, or the files that it is about to open."""

    def __init__(self, folder: str, command: str = "", files: tuple[str, ...] = ()) -> None:
        self._folder, self._files = folder, files
        self.command = command.encode(errors="replace").decode().replace("\0", "")
        self.command_start = self.command[:_LONGEST_COMMAND]
        """A here-document can hold a whole file, and only a stop looks that far."""

    def touches(self, globs: str) -> bool:
        """Whether it names a file that these paths hold."""
        files, _ = self._places
        return _applies(globs, files)

    def is_within(self, memory: Candidate) -> bool:
        """Whether it happens where a memory applies. One with no paths applies everywhere."""
        return not memory.paths or any(_applies(memory.paths, each) for each in self._places)

    @cached_property
    def _places(self) -> tuple[list[str], list[str]]:
        """From the repository's top: the files that it touches, and the folders that it runs in."""
        files, folders = list(self._files), [self._folder]
        if self.command:
            files, folders = files_and_folders(self.command_start, self._folder)
        return self._from_top(files), self._from_top(folders)

    def _from_top(self, paths: list[str]) -> list[str]:
        folder = Path(self._folder)
        usable = [path for path in paths if "\0" not in path]
        return [from_top(folder / path, folder) for path in usable[:_MOST_PATHS]]


def stops(db: sqlite3.Connection, scope: Scope, call: ToolCall) -> ReasonsByRow:
    """Find the memories whose stops match the command."""
    found = delivery_rows.with_stops(db, scope) if call.command else []
    if not found:
        return {}
    from memdesk.core.text.command_matching import stops_command

    return {
        memory.row: "it stops the command"
        for memory, stopped in found
        if any(stops_command(stop, call.command) for stop in stopped) and call.is_within(memory)
    }


def for_files(
    db: sqlite3.Connection, scope: Scope, call: ToolCall, rule_files: ClientRuleFiles
) -> ReasonsByRow:
    """Find the rules for the call's files: the locked, a person's own, then the narrowest."""
    matching = filter(call.touches, delivery_rows.distinct_paths(db))
    found = [each for globs in matching for each in delivery_rows.with_paths(db, scope, globs)]
    loaded = rule_files.already_loaded(db, (each.row for each in found), by_paths=True)
    found.sort(key=lambda each: (*precedence(each), -(each.paths or "").count("/"), each.row))
    return {each.row: "its paths hold the file" for each in found if each.row not in loaded}


def precedence(memory: Candidate) -> tuple[bool, bool]:
    return not memory.is_locked, not memory.is_own


def _applies(globs: str, paths: list[str]) -> bool:
    listed = json.loads(globs)
    return any(applies_to(listed, path) for path in paths)


def files_and_folders(command: str, folder: str) -> tuple[list[str], list[str]]:
    """Find the files that a command names, which exist or are written, and its folders."""
    files: list[str] = []
    folders = [folder]
    for part in parse(command)[: 4 * _MOST_STEPS]:
        named = [str(Path(folder, word)) for word in part.words[1:_MOST_WORDS]]
        if part.words[:1] == ["cd"]:
            folder = named[0] if named else folder
            folders.append(folder)
        else:
            folders += filter(os.path.isdir, named)
            files += filter(os.path.isfile, named)
            files += [str(Path(folder, target)) for target in part.targets]
    return files, folders
