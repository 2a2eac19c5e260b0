"""Flags the rows that a search may see, so that the indexes can filter before they cut."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from memdesk.core.model.activity import LogPosition
from memdesk.core.store import audit, search_rows
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text.times import Period

_VIEWS_KEPT = 8

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class _CachedFlags:
    flags: Flags
    position: LogPosition
    at: float


class RowFilter:
    """Keeps the flags of the latest views between searches.

    It asks SQLite again only about the rows that changed or crossed a date since last time.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[View, str | None], _CachedFlags] = {}

    def flags(self, db: Connection, view: View, size: int) -> Flags:
        """For each of `size` rows, whether the view holds it."""
        # Sessions differ only in their own rows, so they share a mask.
        shared = replace(view, session=None)
        # Renaming a project changes what a filter by name keeps, and changes no memory.
        key = shared, search_rows.project_names(db) if view.filters.project else ""
        kept = self._kept.pop(key, None)
        if kept and kept.at <= db.now.timestamp() and audit.continues(db, kept.position):
            flags = np.pad(kept.flags, (0, size - len(kept.flags)))
            since = kept.position.change
            for row, is_visible in search_rows.visibility_since(db, shared, since, kept.at):
                flags[row] = bool(is_visible)
        else:
            flags = _flags(search_rows.visible_rows(db, shared), size)
        self._kept[key] = _CachedFlags(flags.copy(), audit.position(db), db.now.timestamp())
        if len(self._kept) > _VIEWS_KEPT:
            del self._kept[next(iter(self._kept))]
        if view.session:
            for row, is_visible in search_rows.visibility_in_session(db, view):
                flags[row] = bool(is_visible)
        return flags


def written_in(db: Connection, period: Period, view: View, visible: Flags) -> Flags:
    """Those of the visible rows that were written then. It reads the index of dates alone."""
    start = period.start.timestamp() if period.start else -np.inf
    end = period.end.timestamp() if period.end else np.inf
    return visible & _flags(search_rows.rows_written_in(db, view, start, end), len(visible))


def _flags(rows: str | None, size: int) -> Flags:
    """A flag for each row, set for those that are listed with commas."""
    flags = np.zeros(size, np.bool_)
    flags[np.fromstring(rows or "", np.intp, sep=",")] = True
    return flags
