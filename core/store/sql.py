"""The common shapes of a query, and the one way to turn a row into a dataclass and back.

A query's parameters are given by position or by name, as `has_row(db, query, id=memory.id)`.
"""

import inspect
import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from enum import EnumType
from functools import cache, lru_cache
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def has_row(db: sqlite3.Connection, query: str, /, *values: object, **named: object) -> bool:
    """Whether a query finds any row."""
    return db.execute(query, named or values).fetchone() is not None


def one_value(
    db: sqlite3.Connection, query: str, /, *values: object, **named: object
) -> Any | None:
    """The first column of a query's first row, or None if it finds no row."""
    row = db.execute(query, named or values).fetchone()
    return row[0] if row else None


def one_number(db: sqlite3.Connection, query: str, /, *values: object, **named: object) -> int:
    """The number that a query gives, or 0 if it gives none."""
    return int(one_value(db, query, *values, **named) or 0)


def first_column(
    db: sqlite3.Connection, query: str, /, *values: object, **named: object
) -> list[Any]:
    """The first column of every row that a query finds."""
    return [row[0] for row in db.execute(query, named or values)]


def insert_row(
    db: sqlite3.Connection, table: str, row: Mapping[str, object], verb: str = "INSERT"
) -> None:
    """Insert a row, given by column. The verb may also be REPLACE, or INSERT OR IGNORE."""
    db.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", dict(row))


def to_row(source: object, names: Iterable[str]) -> dict[str, object]:
    """The named fields of a dataclass as they are stored: times as seconds, tuples as JSON."""
    row = {}
    for name in names:
        value = getattr(source, name)
        if isinstance(value, datetime):
            value = value.timestamp()
        elif isinstance(value, tuple):
            value = json.dumps(value, ensure_ascii=False)
        row[name] = value
    return row


def from_row(kind: type[_Value], row: sqlite3.Row, /, **given: object) -> _Value:
    """Build a dataclass. Each field that is not given is read from the column of its name."""
    for name, convert in _converters(kind):  # type: ignore[arg-type]
        if name not in given:
            given[name] = convert(row[name]) if convert else row[name]
    return kind(**given)


@cache
def _converters(kind: type) -> list[tuple[str, Callable[[Any], object] | None]]:
    """Each field of a dataclass, with the function that its type needs to read a column."""
    by_type: dict[object, Callable[[Any], object]] = {
        bool: bool,
        datetime: _time,
        datetime | None: _time,
        tuple[str, ...]: _strings,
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
