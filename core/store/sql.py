"""A connection with the common shapes of a query, and the one way from a row to a dataclass."""

import inspect
import json
import os
import sqlite3
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from enum import EnumType
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from memdesk.core.model import Project

_Value = TypeVar("_Value")


class Connection(sqlite3.Connection):
    """A connection to a store, which knows when and from where its memories are being read."""

    now: datetime
    """When its transaction began. What has expired and which facts are true depend on it."""
    work_trees = ""
    """Whether a memory is outdated depends on the work tree that it is read from."""
    is_read_only = False
    inode = 0
    """That of the store's file when it was borrowed."""

    def run(self, query: str, /, *values: object, **named: object) -> sqlite3.Cursor:
        """Run a statement, with its parameters by position or by name. Named ones include `:now`.

        A time is bound as seconds, a project as its id, a path as bytes, and a collection as JSON.
        """
        if not named:
            return self.execute(query, list(map(_stored, values)))
        named["now"] = self.now
        return self.execute(query, {name: _stored(value) for name, value in named.items()})

    def has_row(self, query: str, /, *values: object, **named: object) -> bool:
        """Whether a query finds any row."""
        return self.run(query, *values, **named).fetchone() is not None

    def value(self, query: str, /, *values: object, **named: object) -> Any | None:
        """The first column of a query's first row, or None if it finds no row."""
        row = self.run(query, *values, **named).fetchone()
        return row[0] if row else None

    def number(self, query: str, /, *values: object, **named: object) -> int:
        """The number that a query gives, or 0 if it gives none."""
        return int(self.value(query, *values, **named) or 0)

    def column(self, query: str, /, *values: object, **named: object) -> list[Any]:
        """The first column of every row that a query finds."""
        return [row[0] for row in self.run(query, *values, **named)]

    def insert(self, table: str, row: Mapping[str, object], verb: str = "INSERT") -> None:
        """Insert a row, given by column. The verb may also be REPLACE, or INSERT OR IGNORE."""
        marks = ", ".join("?" * len(row))
        self.run(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def update(self, table: str, row_id: str, row: Mapping[str, object]) -> bool:
        """Set some columns of the row with this id. Returns False if there is none."""
        assignments = ", ".join(f"{column} = ?" for column in row)
        update = f"UPDATE {table} SET {assignments} WHERE id = ?"
        return bool(self.run(update, *row.values(), row_id).rowcount)


def _stored(value: object) -> object:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, (list, tuple, set)):
        return json.dumps(list(value))
    if isinstance(value, Project):
        return value.id
    return os.fsencode(value) if isinstance(value, Path) else value


def from_row(kind: type[_Value], row: sqlite3.Row, /, **given: object) -> _Value:
    """Build a dataclass. Each field that is not given is read from the column of its name."""
    for name, convert in _converters(kind):  # type: ignore[arg-type]
        if name not in given:
            given[name] = convert(row[name]) if convert else row[name]
    return kind(**given)


def project_in(row: sqlite3.Row) -> Project | None:
    """The project of a row that has the columns `project` and `project_name`."""
    return Project(row["project"], row["project_name"]) if row["project"] else None


@cache
def _converters(kind: type) -> list[tuple[str, Callable[[Any], object] | None]]:
    """Each field of a dataclass, with the function that its type needs to read a column."""
    by_type: dict[object, Callable[[Any], object]] = {
        bool: bool,
        datetime: _time,
        datetime | None: _time,
        tuple[str, ...]: _strings,
        Path: _path,
        Path | None: _path,
    }
    return [
        (name, hint if isinstance(hint, EnumType) else by_type.get(hint))
        for each in reversed(kind.__mro__)
        for name, hint in inspect.get_annotations(each).items()
    ]


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


@lru_cache(maxsize=1024)  # Most memories have the same few lists, above all the empty one.
def _strings(stored: str | None) -> tuple[str, ...]:
    return tuple(json.loads(stored)) if stored else ()


def _path(stored: bytes) -> Path | None:
    return Path(os.fsdecode(stored)) if stored else None
