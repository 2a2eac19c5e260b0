"""Core's values as JSON objects. Export, `--json` and MCP all use these shapes."""

from dataclasses import asdict, replace
from datetime import datetime

from memdesk.core.display import agent_text, one_line
from memdesk.core.errors import Find, SecretRefused
from memdesk.core.model import Interval, Memory, MemoryType, Outcome, Status, Tier, Written
from memdesk.core.model.activity import AuditEvent, Delivered, Failure, Remedy, Run
from memdesk.core.model.queries import Fact, Hit, Results
from memdesk.core.model.review import Advice, Related
from memdesk.core.text import times

Json = dict[str, object]

_DATED = (MemoryType.HANDOFF, MemoryType.TASK_STATE)


def given(**fields: object) -> Json:
    """Those of the fields that have something to say: none that is empty or false."""
    return {name: value for name, value in fields.items() if value}


def _moment(value: datetime | None) -> str | None:
    return times.iso(value) if value else None


def of_memory(memory: Memory) -> Json:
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
        "created_at": _moment(memory.created_at),
        "expires_at": _moment(memory.expires_at),
        "confidence": memory.confidence,
        "source": memory.source,
        "source_hash": memory.source_hash,
        "place": memory.place,
        "context": memory.context,
        "promoted_from": memory.promoted_from,
        "duplicate_of": memory.duplicate_of,
        "superseded_by": memory.superseded_by,
        "reviewed_by": memory.reviewed_by,
        "reviewed_at": _moment(memory.reviewed_at),
        "review_reason": memory.review_reason,
        "flagged": memory.flagged,
        **given(
            doubted=memory.doubted,
            **memory.triggers,
            workplace=memory.workplace,
        ),
        **(_interval("valid", memory.valid) if memory.valid else {}),
    }


def of_quotes(memory: Memory) -> Json:
    """What the person typed. It is kept apart, so that no list of memories hands it to an agent."""
    return {"said": [each._asdict() for each in memory.said]} if memory.said else {}


def of_hit(hit: Hit) -> Json:
    memory, record = hit.memory, of_memory(hit.memory)
    always = ("id", "text", "status", "type", "tier", "tags", "scope", "author", "created_at")
    return {
        **{key: record[key] for key in always},
        **given(context=memory.context, source=memory.source, place=memory.place),
        **memory.triggers,
        "standing": agent_text.standing(memory),
        "score": hit.score,
        "reasons": [{"label": reason.label, "points": reason.points} for reason in hit.reasons],
        **_marks(hit),
    }


def of_recalled(hit: Hit) -> Json:
    """A hit for an agent, which pays for each byte: nothing that is empty or as usual."""
    memory = hit.memory
    unusual = given(
        standing=agent_text.standing(memory),
        type=memory.type is not MemoryType.NOTE and memory.type,
        tier=memory.tier is not Tier.DURABLE and memory.tier,
        tags=list(memory.tags),
        context=memory.context,
        **memory.triggers,
        source=memory.reviewed_citation,
        written=memory.type in _DATED and times.iso(memory.created_at),
    )
    reasons = [
        {"label": each.label if each.brief == "words" else each.brief, "points": each.points}
        for each in hit.main_reasons
    ]
    score = round(hit.score, 2)
    record: Json = {"id": memory.id, "text": memory.text, "score": score, "reasons": reasons}
    # A new name is whatever its committer chose, and no reviewer has seen it.
    outdated = tuple(replace(each, new_name=None) for each in memory.outdated)
    marks = _marks(replace(hit, memory=replace(memory, outdated=outdated)))
    return record | unusual | marks


def of_recall(results: Results) -> Json:
    return {
        "hits": [of_recalled(hit) for hit in results.hits],
        "pending_matches": results.pending_matches,
        **given(omitted=results.omitted, notice=results.notice),
    }


def of_stored(memory: Memory, delivered: Delivered) -> Json:
    """A memory with its deliveries and outdated names, which no export carries."""
    fared: Json = {"times_delivered": delivered.times, "last_delivered": _moment(delivered.last)}
    return of_memory(memory) | fared | _outdated(memory)


def _outdated(memory: Memory) -> Json:
    gone = [
        {"name": it.name.text, "kind": it.name.kind, "commit": it.commit, "new_name": it.new_name}
        for it in memory.outdated
    ]
    return given(outdated=gone)


def _marks(hit: Hit) -> Json:
    marks = given(weak=hit.is_weak, cut=hit.is_cut, source_changed=hit.memory.source_changed)
    return marks | _outdated(hit.memory)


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
        "standing": agent_text.standing(fact.memory),
    }


def of_run(run: Run) -> Json:
    same = ("id", "origin", "author", "folder", "command", "exit_code", "seconds", "failure")
    fields: Json = {name: getattr(run, name) for name in (*same, "compacted_by", "scope")}
    return fields | {"at": times.iso(run.at)}


def of_lesson(lesson: Memory) -> Json:
    return {"id": lesson.id, "text": lesson.text, "standing": agent_text.standing(lesson)}


def of_failure(failure: Failure, remedies: list[Remedy]) -> Json:
    return {
        "id": failure.id,
        "count": failure.count,
        "headline": failure.latest.headline,
        "command": failure.latest.command,
        "last_at": times.iso(failure.latest.at),
        "lessons": [of_lesson(lesson) for lesson in failure.lessons],
        "pending_lessons": failure.waiting,
        "helped": [asdict(remedy) for remedy in remedies],
        **given(
            quoted_by=[of_lesson(memory) for memory in failure.quoting],
            dismissed=failure.is_dismissed,
            reason=failure.why,
        ),
    }


def of_advice(advice: Advice) -> Json:
    usage = advice.usage
    return {
        "suggested_type": advice.type,
        "suggested_tier": advice.tier,
        "confidence": advice.confidence,
        "recall_count": usage.recalls,
        "distinct_queries": usage.queries,
        "last_recall": _moment(usage.last_recall),
        "mean_relevance": usage.mean_relevance,
        "should_write": advice.should_write,
        "reasons": list(advice.reasons),
        "duplicates": [{"id": d.id, "similarity": d.similarity} for d in advice.duplicates],
    }


def _interval(clock: str, interval: Interval) -> Json:
    return {f"{clock}_from": times.iso(interval.start), f"{clock}_to": _moment(interval.end)}


def of_find(find: Find) -> Json:
    return {
        "kind": find.kind,
        "sure": find.sure,
        "number": find.number,
        "field": find.field,
        "line": find.line,
    }


def of_related(related: Related) -> Json:
    return {
        "id": related.memory.id,
        "relation": related.label,
        "similarity": round(related.similarity, 2),
        "status": related.memory.status,
        "text": one_line(related.memory.text, 300),
    }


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


def of_event(event: AuditEvent) -> Json:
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
