"""Sets a list's imported memories under their files and headings, to be read and decided as one."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from memdesk.core.display import one_line
from memdesk.core.model import Memory

Files = list[list[list[int]]]
"""The rows of imported memories, by file and then by heading."""


class Level(IntEnum):
    """What a line of the list is. A folded list leaves out the deeper levels."""

    FILE = 0
    HEADING = 1
    MEMORY = 2


class Section(NamedTuple):
    """A line that stands for a file's or a heading's memories, by their rows.

    Its name is read from the first of them, so that a secret in a heading is masked like any other.
    """

    level: Level
    rows: tuple[int, ...]


def outline(rows: Sequence[int], files: Files, depth: Level) -> list[int | Section]:
    """List the rows, with each file's gathered where the first of them stood."""
    file_of = {
        row: number for number, file in enumerate(files) for heading in file for row in heading
    }
    keys: list[int | Section] = []
    listed = set()
    for row in rows:
        number = file_of.get(row)
        if number is None:
            keys.append(row)
        elif number not in listed:
            listed.add(number)
            file = files[number]
            keys.append(Section(Level.FILE, tuple(it for heading in file for it in heading)))
            for heading in file:
                if depth >= Level.HEADING and len(file) > 1:
                    keys.append(Section(Level.HEADING, tuple(heading)))
                if depth is Level.MEMORY:
                    keys += heading
    return keys


def line_of(keys: Sequence[int | Section], row: int | None) -> int | Section | None:
    """Find a memory's line: its own, or else that of the nearest section that it is folded into."""
    if row is None or row in keys:
        return row
    return next((it for it in reversed(keys) if isinstance(it, Section) and row in it.rows), None)


def section_line(section: Section, first: Memory, is_folded: bool, width: int) -> Text:
    """Draw a section's line. A long name loses its start, which its neighbours share."""
    name = one_line(first.source or "")
    if section.level is Level.HEADING:  # The first of several is mostly the document's title.
        name = one_line((first.context or "No heading").split(" > ", 1)[-1])
    start = "  " * section.level + ("▸ " if is_folded else "▾ ")
    end = f"  {len(section.rows):,}"
    while len(name) > 1 and cell_len(start + name + end) > width:
        name = "…" + name[2:]
    return Text.assemble((start + name, "bold" if section.level else "bold accent"), (end, "quiet"))
