"""Which candidates count as matches, and every point that they score. Pure: no store, no clock."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from memdesk.core.model import AUTOMATIC_REVIEWER, Memory, MemoryType, Status, Tier
from memdesk.core.search.keywords import Keyword
from memdesk.core.search.results import Reason
from memdesk.core.times import ago

CLOSE_ALONE = 0.42
"""Closeness in meaning that makes a match with no word in common."""
COVERAGE_ALONE = 0.6
"""The share of the query, weighted by rarity, that makes a match whatever the meaning."""
COVERAGE_FOR_CLOSENESS = 0.5
"""Between those two, how much closeness a whole query's worth of words stands in for."""
COVERAGE_WITHOUT_MODEL = 0.3
NEIGHBOUR_PULL = 0.4
SESSION_PULL = 0.2

_CLOSE_ENOUGH = 0.5
_TYPE_POINTS = {
    MemoryType.CONSTRAINT: 0.03,
    MemoryType.USER_PREFERENCE: 0.03,
    MemoryType.DECISION: 0.02,
    MemoryType.LESSON: 0.02,
    MemoryType.FACT: 0.01,
}
_TIER_POINTS = {Tier.LOCKED: 0.04, Tier.WORKING: -0.01, Tier.EPHEMERAL: -0.02}
_SHORT_LIVED = (MemoryType.HANDOFF, MemoryType.TASK_STATE)
MOST_ADJUSTMENT = 0.31
"""The most that adjustments can add, so that a hit further below the cut need not be read."""


@dataclass(frozen=True)
class Evidence:
    row: int
    bm25: float
    matched: Sequence[Keyword]
    coverage: float
    closeness: float | None
    """The cosine, rescaled so that unrelated texts give 0. None when there is no vector."""
    session: str | None = None
    period: str | None = None
    """The time that the query names, if the memory was written then."""


def is_match(evidence: Evidence) -> bool:
    """Judged on raw evidence, since scaled scores always yield a winner."""
    if any(_is_telling(keyword) for keyword in evidence.matched):
        return True
    if evidence.closeness is None:
        return evidence.coverage >= COVERAGE_WITHOUT_MODEL or len(evidence.matched) >= 3
    if evidence.coverage >= COVERAGE_ALONE:
        return True
    return evidence.closeness + COVERAGE_FOR_CLOSENESS * evidence.coverage >= CLOSE_ALONE


def _is_telling(keyword: Keyword) -> bool:
    """An identifier, path or flag finds its note from inside any paste. "well-known" does not."""
    label = keyword.label
    is_hyphenated = "-" in label and all(part.isalpha() for part in label.split("-"))
    return keyword.is_exact and len(label) > 4 and not is_hyphenated


def relevance(candidates: Sequence[Evidence], floor: float) -> dict[int, list[Reason]]:
    """Words and meaning, each scaled to its best candidate, and worth half a point at most.

    `floor` is the closeness that earns nothing.
    """
    best_bm25 = max((each.bm25 for each in candidates), default=0) or 1
    # A best match that is itself far in meaning does not earn the full half point.
    closest = max([_CLOSE_ENOUGH, *(each.closeness or 0 for each in candidates)])
    reasons: dict[int, list[Reason]] = {}
    for each in candidates:
        own = reasons[each.row] = []
        if each.matched:
            # With no vector to speak for it, a memory's words carry the whole weight.
            weight = 1 if each.closeness is None else 0.5
            words = _listed(each.matched)
            own.append(_reason(f"words: {words}", weight * each.bm25 / best_bm25, "words"))
        if each.closeness is not None and each.closeness > floor:
            share = (each.closeness - floor) / (closest - floor)
            own.append(_reason(f"close in meaning ({each.closeness:.2f})", share / 2, "meaning"))
        if each.period:
            own.append(_reason(f"written at the time asked for: {each.period}", 0.25, "time"))
    return reasons


def context(candidates: Sequence[Evidence], points: Mapping[int, float]) -> dict[int, Reason]:
    """Credit from stronger hits in the same session, whose notes lean on one another.

    It closes part of the gap to the stronger hit, so it never lifts a memory above its source.
    """
    sessions = {each.row: each.session for each in candidates if each.session}
    best: dict[str, float] = {}
    for row, session in sessions.items():
        best[session] = max(best.get(session, 0), points[row])
    reasons = {}
    for row, session in sessions.items():
        beside = [points[other] for other in (row - 1, row + 1) if sessions.get(other) == session]
        from_neighbour = NEIGHBOUR_PULL * max(0, max(beside, default=0) - points[row])
        from_session = SESSION_PULL * (best[session] - points[row] - from_neighbour)
        label = "written next to" if from_neighbour else "from the same session as"
        reasons[row] = _reason(f"{label} a stronger hit", from_neighbour + from_session, "context")
    return reasons


def adjustments(
    memory: Memory, project: str | None, sessions_served: int, now: datetime
) -> Iterator[Reason]:
    """What a memory is, apart from the query. These are small beside relevance."""
    if sessions_served > 1:
        label = f"repeated use: the best hit in {sessions_served} sessions"
        yield _reason(label, min(0.03, 0.005 * sessions_served), "used")
    if memory.project and memory.project.id == project:
        yield _reason("same project", 0.05, "project")
    if memory.author.is_person and memory.source is None:
        yield _reason("written by a person", 0.03, "person")
    elif memory.reviewed_by not in (None, AUTOMATIC_REVIEWER) and memory.status != Status.REJECTED:
        yield _reason("approved by a person", 0.03, "approved")
    kind = memory.type.replace("_", " ")
    yield _reason(f"a {kind}", _TYPE_POINTS.get(memory.type, 0), kind.split()[-1])
    yield _reason(f"{memory.tier} tier", _TIER_POINTS.get(memory.tier, 0), memory.tier)
    if memory.confidence is not None:
        label = f"confidence {memory.confidence:.2f}"
        yield _reason(label, 0.06 * (memory.confidence - 0.5), "confidence")
    days = max(0, (now - memory.created_at).total_seconds() / 86400)
    written = ago(memory.created_at, now)
    if memory.type in _SHORT_LIVED:
        points = 0.16 * 0.5 ** (days / 3) - 0.06
        yield _reason(f"{kind} written {written}", points, "recent" if points > 0 else "old")
    else:
        yield _reason(f"written {written}", 0.02 * 0.5 ** (days / 30), "recent")
    if memory.status not in (Status.ACTIVE, Status.PENDING):
        yield _reason(f"retired: {memory.status}", -0.1, memory.status)


def _reason(label: str, points: float, brief: str) -> Reason:
    return Reason(label, round(points, 3), brief)


def _listed(matched: Sequence[Keyword], most: int = 6) -> str:
    """The rarest first, and without the parts of an identifier that matched whole."""
    wholes = [keyword.label for keyword in matched if keyword.is_exact]
    labels = [
        keyword.label[:40]
        for keyword in sorted(matched, key=lambda keyword: -keyword.rarity)
        if not any(keyword.label in whole and keyword.label != whole for whole in wholes)
    ]
    return ", ".join(labels[:most]) + (f" and {len(labels) - most} more" if labels[most:] else "")
