"""The secret report: refused writes, flagged memories, rescans and harmless values."""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memdesk.core.display import count
from memdesk.core.errors import Find, NotAllowed
from memdesk.core.model import Memory, Project
from memdesk.core.model.activity import Action
from memdesk.core.model.secrets import Finding, FindingState
from memdesk.core.secrets.guard import Guard, Screening, declare_harmless
from memdesk.core.store import finding_rows, memory_rows, search_rows
from memdesk.core.store.audit import Transaction
from memdesk.core.store.database import Database

# One pasted file can hold thousands of keys. The report shows the first few of each write.
_MOST_PER_WRITE = 20

_BATCH = 500


def record_refusal(
    change: Transaction, finds: Sequence[Find], project: Project | None, origin: str | None = None
) -> None:
    """Add a write that was refused for its secrets to the report."""
    change.log(Action.SECRET_REFUSED, detail=_kinds(finds))
    for find in finds[:_MOST_PER_WRITE]:
        # An agent that keeps retrying counts up one item.
        finding_id, times = _counted(finding_rows.same_refusal(change, find, origin))
        finding_rows.put(
            change,
            finding_id,
            FindingState.REFUSED,
            find,
            project=project,
            origin=origin,
            times=times,
        )


def record_flags(change: Transaction, memory: Memory, finds: Sequence[Find]) -> None:
    """Add the secrets that were masked in a scratch memory to the report."""
    if finds:
        change.log(Action.SECRET_FLAGGED, memory.id, detail=_kinds(finds))
    for find in finds[:_MOST_PER_WRITE]:
        finding_id = uuid.uuid4().hex
        finding_rows.put(
            change, finding_id, FindingState.FLAGGED, find, project=memory.project, memory=memory
        )


def record_captured(
    change: Transaction, run: str, program: str, project: Project | None, finds: Sequence[Find]
) -> None:
    """Add the secrets that were masked in a captured run to the report.

    A program has one item for each project, or one that prints a key would fill the report.
    """
    if not finds:
        return
    origin = f"captured from {program}"
    finding_id, times = _counted(finding_rows.same_capture(change.db, origin, project))
    finds = sorted(finds, key=lambda find: not find.sure)
    kinds = list(dict.fromkeys(find.kind for find in finds))
    summary = finds[0]._replace(kind=", ".join(kinds[:3]) + (", …" if kinds[3:] else ""))
    finding_rows.put(
        change,
        finding_id,
        FindingState.CAPTURED,
        summary,
        project=project,
        origin=origin,
        times=times,
        run=run,
    )


def refresh(change: Transaction, guard: Guard, memory_id: str) -> None:
    """Bring one memory's found secrets and doubts up to date. An unchanged one keeps its id."""
    memory = memory_rows.get(change.db, memory_id)
    finds = guard.screen_stored(change.db, memory).finds
    doubts = [find for find in finds if not find.sure][:_MOST_PER_WRITE]
    current = {
        hashlib.sha256(f"{memory.id} {find}".encode()).hexdigest()[:32]: find
        for find in (*(find for find in finds if find.sure), *doubts)
    }
    listed = finding_rows.of_memory(change.db, memory.id)
    recorded = {finding.id for finding in listed if finding.state.is_stored}
    finding_rows.remove(change.db, recorded - current.keys())
    for finding_id, find in current.items():
        if finding_id not in recorded:
            state = FindingState.FOUND if find.sure else FindingState.DOUBTED
            finding_rows.put(change, finding_id, state, find, project=memory.project, memory=memory)


def clear(change: Transaction, finding: Finding) -> None:
    """Take an item off the report, unless its value is still stored."""
    if finding.state.is_stored:
        raise NotAllowed("That value is still stored. Mask it, purge it or declare it harmless.")
    finding_rows.remove(change.db, {finding.id})
    change.log(
        Action.FINDING_CLEARED, finding.memory, detail=f"{finding.state} {finding.find.kind}"
    )


def scan_in_batches(database: Database, guard: Guard) -> Iterator[tuple[int, int, list[str]]]:
    """Walk the store in batches: how many are done, of how many, and which need a refresh."""
    with database.read() as db:
        total = search_rows.last_row(db)
    for done in range(0, total, _BATCH):
        last = min(done + _BATCH, total)
        with database.read() as db:
            batch = memory_rows.between(db, done + 1, last)
            ids = [
                m.id for m in batch if m.exposed or m.doubted or guard.screen_stored(db, m).kinds
            ]
        yield last, total, ids


@dataclass(frozen=True)
class HarmlessValue:
    """A value that a person has just declared harmless, as undo needs to know it."""

    digest: bytes
    memories: frozenset[str]
    """Those in which a rescan had found the value."""


def declare(
    change: Transaction, guard: Guard, memory: Memory, screening: Screening
) -> HarmlessValue:
    """Declare the one value in `screening` harmless, and close its entries in the report."""
    value = screening.value(1)
    digest = declare_harmless(change, value, screening.kinds[value], memory.id)
    others = finding_rows.memories_holding(change.db, value)
    declared = HarmlessValue(digest, frozenset({memory.id, *others}))
    for memory_id in declared.memories:
        refresh(change, guard, memory_id)
    return declared


def withdraw(change: Transaction, guard: Guard, declared: HarmlessValue | None) -> None:
    """Withdraw a declaration that a value is harmless, or with None all of them."""
    gone = finding_rows.remove_harmless(change.db, declared.digest if declared else None)
    change.log(Action.HARMLESS_WITHDRAWN, detail=count(gone, "value"))
    for memory_id in declared.memories if declared else ():
        refresh(change, guard, memory_id)


def _counted(earlier: Sequence[Finding]) -> tuple[str, int]:
    """The id and the new count of the item that this repeats, or of a new one."""
    return (earlier[0].id, earlier[0].times + 1) if earlier else (uuid.uuid4().hex, 1)


def _kinds(finds: Sequence[Find]) -> str:
    return ", ".join(dict.fromkeys(find.kind for find in finds))
