"""The visibility rule as one flag per row, so that the indexes can filter before they cut."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memdesk.core.store import audit, visibility
from memdesk.core.store.audit import Position
from memdesk.core.store.visibility import View

_VIEWS_KEPT = 8


@dataclass(frozen=True)
class _Mask:
    flags: NDArray[np.bool_]
    position: Position
    at: datetime


class Masks:
    """Asks SQLite again only about the rows that changed or crossed a date since last time."""

    def __init__(self) -> None:
        self._kept: dict[View, _Mask] = {}

    def of(self, db: sqlite3.Connection, view: View, now: datetime, size: int) -> NDArray[np.bool_]:
        rule, parameters = visibility.condition(view, now)
        kept = self._kept.pop(view, None)
        if kept and kept.at <= now and audit.continues(db, kept.position):
            flags = np.pad(kept.flags, (0, size - len(kept.flags)))
            touched = db.execute(
                f"""SELECT m.row, {rule} FROM memories m WHERE m.row IN (
                        SELECT row FROM memories WHERE change > :change
                        UNION SELECT row FROM memories WHERE expires_at BETWEEN :then AND :now
                        UNION SELECT row FROM facts JOIN memories ON id = memory
                            WHERE valid_from BETWEEN :then AND :now
                               OR valid_to BETWEEN :then AND :now)""",
                parameters | {"change": kept.position.change, "then": kept.at.timestamp()},
            )
            for row, is_visible in touched:
                flags[row] = bool(is_visible)
        else:
            flags = np.zeros(size, np.bool_)
            flags[visibility.rows(db, view, now, order="NULL")] = True
        self._kept[view] = _Mask(flags, audit.position(db), now)
        if len(self._kept) > _VIEWS_KEPT:
            del self._kept[next(iter(self._kept))]
        return flags
