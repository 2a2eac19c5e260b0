"""A rule's triggers, and the edits that they are held against."""

from typing import NamedTuple


class FileEdit(NamedTuple):
    """A change that an agent's tool is about to make to a file."""

    path: str
    new: str
    old: str | None = None
    """The text that `new` replaces. None if it replaces the whole file, as a deletion does too."""
    replaces_all: bool = False
