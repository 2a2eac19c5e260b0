"""Rows of the secret report, and of the values that a person declared harmless."""

from collections.abc import Callable

from memdesk.core.errors import Find, NotFound
from memdesk.core.model import Memory, Project, id_prefix
from memdesk.core.model.secrets import Finding, FindingState
from memdesk.core.store.audit import Transaction
from memdesk.core.store.sql import Connection, from_row


def list_findings(db: Connection) -> list[Finding]:
    """Every open item: those that need action first, and the newest first among them."""
    order = list(FindingState)
    found = _select(db, "1 ORDER BY at DESC, f.rowid DESC")
    return sorted(found, key=lambda finding: order.index(finding.state))


def count(db: Connection) -> int:
    """How many items the secret report has."""
    return db.number("SELECT count(*) FROM findings")


def get(db: Connection, id_or_prefix: str) -> Finding:
    """The one finding whose id, or whose memory's id, starts so. Raises NotFound otherwise."""
    prefix = id_prefix(id_or_prefix, "finding")
    found = _select(db, "f.id BETWEEN ? AND ?", prefix, prefix + "g")
    # A reply that tells of a doubt names the memory, so its id will do.
    found = found or _select(db, "f.memory BETWEEN ? AND ?", prefix, prefix + "g")
    if len(found) != 1:
        raise NotFound(f"No single open finding has the id {prefix}. List them with: memdesk scan")
    return found[0]


def of_memory(db: Connection, memory_id: str | None) -> list[Finding]:
    """The findings in one memory. With None, those of refused writes and captured runs."""
    return _select(db, "memory IS ?", memory_id)


def same_refusal(change: Transaction, find: Find, origin: str | None) -> list[Finding]:
    """The finding for an earlier refusal of this very write by the same author, if there is one."""
    where = """memory IS NULL AND state = 'refused'
               AND excerpt = ? AND author_name = ? AND origin IS ?"""
    return _select(change.db, where, find.excerpt, change.actor.name, origin)


def same_capture(db: Connection, origin: str, project: Project | None) -> list[Finding]:
    """The finding for a program's earlier output in this project, if there is one."""
    where = "state = 'captured' AND origin = ? AND project IS ?"
    return _select(db, where, origin, project)


def memories_holding(db: Connection, value: str) -> list[str]:
    """The ids of the memories with a found or doubted secret whose text holds this value."""
    query = """SELECT DISTINCT memory FROM findings JOIN memories m ON m.id = memory
               WHERE state IN ('found', 'doubted') AND instr(m.text, ?)"""
    return db.column(query, value)


def put(
    change: Transaction,
    finding_id: str,
    state: FindingState,
    find: Find,
    *,
    project: Project | None,
    memory: Memory | None = None,
    origin: str | None = None,
    times: int = 1,
    run: str | None = None,
) -> None:
    """Add a finding to the secret report, or replace the one with this id."""
    author = memory.author if memory and state.is_stored else change.actor
    row = find._asdict() | {
        "id": finding_id,
        "state": state,
        "memory": memory and memory.id,
        "origin": origin,
        "author_name": author.name,
        "project": project,
        "at": change.now,
        "times": times,
        "run": run,
    }
    row["ordinal"] = row.pop("number")
    change.db.insert("findings", row, "REPLACE")


def remove(db: Connection, ids: set[str]) -> None:
    """Delete the findings with these ids."""
    db.run("DELETE FROM findings WHERE id IN (SELECT value FROM json_each(?))", ids)


def rewrite_excerpts(db: Connection, findings: list[Finding], mask: Callable[[str], str]) -> None:
    """Pass the words that these findings quote through `mask`."""
    update = "UPDATE findings SET excerpt = ?1 WHERE id = ?2 AND excerpt <> ?1"
    for finding in findings:
        db.run(update, mask(finding.find.excerpt), finding.id)


def is_harmless(db: Connection, digest: bytes) -> bool:
    """Whether a person has declared the value with this hash harmless."""
    return db.has_row("SELECT 1 FROM harmless WHERE hash = ?", digest)


def add_harmless(db: Connection, digest: bytes, event_id: str) -> bool:
    """Record the hash of a harmless value. Returns False if it is recorded already."""
    insert = "INSERT OR IGNORE INTO harmless VALUES (?, ?)"
    return bool(db.run(insert, digest, event_id).rowcount)


def remove_harmless(db: Connection, digest: bytes | None) -> int:
    """Forget one harmless value's hash, or with None all. Returns how many went."""
    return db.run("DELETE FROM harmless WHERE coalesce(hash = ?, 1)", digest).rowcount


def _select(db: Connection, where: str, *parameters: object) -> list[Finding]:
    query = f"""SELECT f.rowid AS row, f.*, ordinal AS number, author_name AS author,
                    coalesce(p.name, 'global') AS scope
                FROM findings f LEFT JOIN projects p ON p.id = f.project WHERE {where}"""
    rows = db.run(query, *parameters)
    return [from_row(Finding, row, find=from_row(Find, row)) for row in rows]
