"""Finds the memories that a client has already, from a rule file that it loads by itself."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from memdesk.core.clients import CLIENTS, LoadedFiles
from memdesk.core.imports.formats import known_rule_files
from memdesk.core.store import delivery_rows
from memdesk.core.store.database import Connection

_MOST_FILES = 500
_MOST_READ = 200_000


class ClientRuleFiles:
    """One client's rule files. Make one for each event, since it remembers what was on the disk."""

    def __init__(self, client: str, top: Path | None, subagent_kind: str = "") -> None:
        self._client, self._top = CLIENTS.get(client), top
        self._loads = LoadedFiles()
        if self._client and self._client.loads_rule_files(subagent_kind):
            self._loads = self._client.rule_files
        self._lines: dict[Path, float] = {}
        """For each file that is known to be loaded, how many of its lines are."""
        self._texts: dict[Path, str] = {}
        self._visited: set[Path] = set()

    def already_loaded(
        self, db: Connection, rows: Iterable[int] | None = None, *, by_paths: bool = False
    ) -> set[int]:
        """Find those of the rows, or of all, whose very words the client gets from a file.

        A rule's paths are a reason to send it again if a person chose them, and not its file. So
        where it was chosen `by_paths`, or has lost them, they must be the file's too.
        """
        return {
            rule.row
            for rule in delivery_rows.in_rule_files(db, self._top, rows)
            if (rule.has_its_files_paths or (rule.has_paths and not by_paths))
            and rule.last_line <= self._lines_loaded(rule.file, rule.included_under)
            and (rule.shared_as is None or rule.shared_as in self._texts[rule.file])
        }

    def not_loaded(self, db: Connection, chosen: dict[int, str]) -> dict[int, str]:
        """Leave out of the chosen rows those that the client has. No worse one takes the place."""
        loaded = self.already_loaded(db, chosen)
        return {row: reason for row, reason in chosen.items() if row not in loaded}

    def with_their_files_paths(self, db: Connection, rows: Iterable[int]) -> set[int]:
        """Find those of the rows whose paths are only those of their rule file."""
        found = delivery_rows.in_rule_files(db, self._top, rows)
        return {rule.row for rule in found if rule.has_its_files_paths}

    def _lines_loaded(self, file: Path, included_under: str | None) -> float:
        if file in self._lines:
            return self._lines[file]
        loads, top = self._loads, self._top
        if self._client:
            self._visit(self._client.folder(), loads.of_the_user)
        folders = [top] if top else []
        if top and loads.loads_nested:
            nearer = (*file.parents, top / (included_under or ""))
            folders += [each for each in nearer if each.is_relative_to(top)]
        for folder in folders:
            self._visit(folder, loads.in_the_project)
        return self._lines.setdefault(file, -1)

    def _visit(self, folder: Path, names: Sequence[str]) -> None:
        if folder in self._visited:
            return
        self._visited.add(folder)
        files: list[Path] = []
        for choices in names:
            found = (list(folder.glob(choice)) for choice in choices.split("|"))
            files += next(filter(None, found), [])
        for file in files:  # It grows as includes are found.
            with suppress(OSError, ValueError):
                real = Path(os.path.realpath(file))
                lines, named, self._texts[real] = _read(
                    real, real.stat().st_mtime_ns, self._loads.most_bytes
                )
                if self._loads.follows_includes and len(files) < _MOST_FILES:
                    included = (Path(os.path.normpath(file.parent / name)) for name in named)
                    files += [each for each in included if each not in files]
                self._lines[real] = lines


@lru_cache(_MOST_FILES)
def _read(file: Path, _modified: int, most_bytes: int | None) -> tuple[float, list[str], str]:
    """How many of its lines the client reads, the files that it includes, and its text."""
    if not file.is_file():
        return -1, [], ""
    with file.open("rb") as opened:
        content = opened.read(_MOST_READ)
    is_cut = most_bytes is not None and len(content) > most_bytes
    text = content.decode(errors="replace")
    lines = content[:most_bytes].count(b"\n") if is_cut else math.inf
    return lines, [os.path.expanduser(name) for _, name in known_rule_files.included_in(text)], text
