"""A memory as a JSON object, both ways. Export, `--json` and MCP all use this one shape."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime

from memdesk.core import limits, times
from memdesk.core.errors import InvalidInput
from memdesk.core.evidence.failures import Failure
from memdesk.core.evidence.remedies import Remedy
from memdesk.core.evidence.runs import Run
from memdesk.core.facts.queries import Fact
from memdesk.core.facts.statement import Statement
from memdesk.core.guard.gate import Find, SecretRefused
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
from memdesk.core.review.advice import Advice
from memdesk.core.review.proposals import Kind, Proposal
from memdesk.core.search.results import Hit, Results
from memdesk.core.store.audit import Event
from memdesk.core.writing import Outcome, Written

Json = dict[str, object]

EXPORT_FORMAT = 1
_ID = re.compile(r"[0-9a-f]{32}")


def of_memory(memory: Memory) -> Json:
    def moment(value: datetime | None) -> str | None:
        return times.iso(value) if value else None

    return {
        "id": memory.id,
        "text": memory.text,
        "status": memory.status,
        "type": memory.type,
        "tier": memory.tier,
        "tags": list(memory.tags),
        "scope": memory.scope,
        "project": memory.project_id,
        "author_kind": memory.author.kind,
        "author": memory.author.name,
        "session": memory.author.session,
        "created_at": moment(memory.created_at),
        "expires_at": moment(memory.expires_at),
        "confidence": memory.confidence,
        "source": memory.source,
        "source_hash": memory.source_hash,
        "promoted_from": memory.promoted_from,
        "duplicate_of": memory.duplicate_of,
        "superseded_by": memory.superseded_by,
        "reviewed_by": memory.reviewed_by,
        "reviewed_at": moment(memory.reviewed_at),
        "review_reason": memory.review_reason,
        "flagged": memory.flagged,
        **(_interval("valid", memory.valid) if memory.valid else {}),
    }


def of_hit(hit: Hit) -> Json:
    record = of_memory(hit.memory)
    shown = ("id", "text", "status", "type", "tier", "tags", "scope", "author", "created_at")
    reasons = [{"label": reason.label, "points": reason.points} for reason in hit.reasons]
    cut = {"cut": True} if hit.is_cut else {}
    return {key: record[key] for key in shown} | {"score": hit.score, "reasons": reasons} | cut


def of_results(results: Results) -> Json:
    return {
        "hits": [of_hit(hit) for hit in results.hits],
        "pending_matches": results.pending_matches,
        "omitted": results.omitted,
        "notice": results.notice,
    }


def of_fact(fact: Fact) -> Json:
    return {
        "id": fact.memory.id,
        **asdict(fact.statement),
        **_interval("valid", fact.valid),
        **_interval("believed", fact.believed),
        "scope": fact.memory.scope,
    }


def of_run(run: Run) -> Json:
    same = ("id", "origin", "author", "folder", "command", "exit_code", "seconds", "failure")
    fields: Json = {name: getattr(run, name) for name in (*same, "compacted_by", "scope")}
    return fields | {"at": times.iso(run.at)}


def of_failure(failure: Failure, remedies: list[Remedy]) -> Json:
    return {
        "id": failure.id,
        "count": failure.count,
        "headline": failure.latest.headline,
        "command": failure.latest.command,
        "last_at": times.iso(failure.latest.at),
        "lessons": [{"id": lesson.id, "text": lesson.text} for lesson in failure.lessons],
        "pending_lessons": failure.waiting,
        "helped": [asdict(remedy) for remedy in remedies],
        **({"reason": failure.why} if failure.why else {}),
    }


def of_advice(advice: Advice) -> Json:
    usage = advice.usage
    return {
        "suggested_type": advice.type,
        "suggested_tier": advice.tier,
        "confidence": advice.confidence,
        "recall_count": usage.recalls,
        "distinct_queries": usage.queries,
        "last_recall": usage.last_recall and times.iso(usage.last_recall),
        "mean_relevance": usage.mean_relevance,
        "should_write": advice.should_write,
        "reasons": list(advice.reasons),
        "duplicates": [{"id": d.id, "similarity": d.similarity} for d in advice.duplicates],
    }


def _interval(clock: str, interval: Interval) -> Json:
    end = interval.end and times.iso(interval.end)
    return {f"{clock}_from": times.iso(interval.start), f"{clock}_to": end}


def of_find(find: Find) -> Json:
    return {"kind": find.kind, "number": find.number, "field": find.field, "line": find.line}


def of_written(written: Written) -> Json:
    declined = written.outcome is Outcome.DECLINED
    return {
        "id": written.memory.id,
        "status": Status.REJECTED if declined else written.memory.status,
        "findings": [of_find(find) for find in written.finds],
        "outcome": written.outcome.name.lower(),
        "scope": written.memory.scope,
        "reason": written.memory.review_reason if declined else None,
    }


def of_event(event: Event) -> Json:
    return {
        "number": event.number,
        "at": times.iso(event.at),
        "actor": event.actor.name,
        "actor_kind": event.actor.kind,
        "session": event.actor.session,
        "action": event.action,
        "memory": event.memory,
        "other": event.other,
        "detail": event.detail,
    }


def of_error(error: Exception) -> Json:
    if isinstance(error, SecretRefused):
        finds = [of_find(find) for find in error.finds]
        return {"error": str(error), "id": None, "status": "refused", "findings": finds}
    return {"error": str(error)}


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
