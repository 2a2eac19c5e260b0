"""Reads the fields of one imported JSON object."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from memdesk.core import limits, times
from memdesk.core.errors import InvalidInput
from memdesk.core.facts.statement import Statement
from memdesk.core.model import (
    Actor,
    AuthorKind,
    Draft,
    Interval,
    Memory,
    MemoryType,
    Project,
    Status,
    Tier,
)
from memdesk.core.review.proposals import Kind, Proposal

_ID = re.compile(r"[0-9a-f]{32}")


class Record:
    """One imported object. An error names the field, never its value, which may be a secret."""

    def __init__(self, fields: Mapping[str, object]) -> None:
        self._fields = {
            re.sub(r"[\s_-]", "", key).lower(): value
            for key, value in fields.items()
            if value is not None and value != ""
        }

    def value(self, name: str) -> object:
        return self._fields.get(name.replace("_", ""))

    def text(self, name: str, limit: int = limits.LABEL_BYTES) -> str | None:
        value = self.value(name)
        if isinstance(value, int) and not isinstance(value, bool):
            return str(value)
        if value is not None and not isinstance(value, str):
            raise InvalidInput(f'"{name}" is not a string. Put it in double quotes.')
        return value and limits.check_size(name, value, limit)

    def id(self, name: str) -> str | None:
        value = self.text(name)
        if value and not _ID.fullmatch(value):
            raise InvalidInput(f'"{name}" is not a memdesk id. Export the store again.')
        return value

    def moment(self, name: str) -> datetime | None:
        value = self.value(name)
        try:
            if isinstance(value, int | float):
                return times.parse_epoch(min(value, 1e15))
            if isinstance(value, str) and re.fullmatch(r"\s*\d{10}(\d{3})?(\.\d+)?\s*", value):
                return times.parse_epoch(float(value))
            return None if value is None else times.parse_date(str(value))
        except InvalidInput as error:
            raise InvalidInput(f'"{name}": {error}') from None

    def draft(self) -> Draft:
        text = self.text("text", limits.TEXT_BYTES)
        if text is None:
            raise InvalidInput('It has no "text". Each line needs one: {"text": "..."}')
        return Draft(
            text=text,
            type=MemoryType.parse(self.text("type") or MemoryType.NOTE),
            tier=Tier.parse(self.text("tier") or Tier.DURABLE),
            tags=self._tags(),
            confidence=self._confidence(),
        )

    def validity(self, memory: Memory) -> Interval | None:
        start = self.moment("valid_from")
        is_fact = memory.type is MemoryType.FACT and Statement.read(memory.text)
        if start and is_fact and not memory.tier.is_scratch:
            return Interval.checked(start, self.moment("valid_to"))
        return None

    def proposal(self) -> Proposal | None:
        """What an exported proposal asked. A promotion's evidence stays with its store."""
        kind, target = self.text("proposes"), self.id("target")
        if kind and target and Kind.parse(kind) is not Kind.PROMOTION:
            return Proposal(Kind.parse(kind), target)
        return None

    def exported(self, fresh: Memory, project: Project | None) -> Memory:
        """The memory as an export recorded it, over the fields that any import reads."""
        author = self.text("author") or fresh.author.name
        kind = AuthorKind.parse(self.text("author_kind") or AuthorKind.AGENT)
        status = Status.parse(self.text("status") or Status.PENDING)
        if status is Status.PURGED:
            raise InvalidInput("It is marked purged, yet has a text. Remove the line.")
        return replace(
            fresh,
            id=self.id("id") or fresh.id,
            status=status,
            project=project,
            author=Actor(kind, author, self.text("session")),
            expires_at=self.moment("expires_at"),
            source=self.text("source"),
            source_hash=self.id("source_hash"),
            promoted_from=self.id("promoted_from"),
            duplicate_of=self.id("duplicate_of"),
            superseded_by=self.id("superseded_by"),
            reviewed_by=self.text("reviewed_by"),
            reviewed_at=self.moment("reviewed_at"),
            review_reason=self.text("review_reason", limits.REASON_BYTES),
        )

    def _tags(self) -> tuple[str, ...]:
        tags = self.value("tags") or []
        if isinstance(tags, str):
            return tuple(re.split("[,;]", tags))
        if not isinstance(tags, list) or not all(isinstance(tag, str | int) for tag in tags):
            raise InvalidInput('"tags" is not a list of strings. Write it as ["ci", "db"].')
        return tuple(map(str, tags))

    def _confidence(self) -> float | None:
        value = self.value("confidence")
        try:
            return None if value is None else float(str(value))
        except ValueError:
            return math.nan  # Which the range check refuses, in its own words.
