"""What a proposal asks beyond "remember this", and the order in which the queue shows them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from memdesk.core.model import Memory, MemoryType, Tier
from memdesk.core.model.activity import Usage
from memdesk.core.model.review import Advice, Duplicate, Proposal, ProposalKind, Waiting
from memdesk.core.store import memory_rows, visibility
from memdesk.core.store.sql import Connection
from memdesk.core.text.similarity import text_hash

NO_BASIS = "0" * 32
ANY_BASIS = "f" * 32
"""For what a merge asks: a choice between two machines' changes, made against no one text."""


# What was said in the most sessions comes first. A plain proposal's usefulness is 0.
# Handoffs work unreviewed, and an import can bring thousands.
QUEUE_ORDER = """m.source IS NOT NULL, m.type = 'handoff',
    CASE WHEN m.said IS NULL THEN 0
         ELSE (SELECT count(DISTINCT json_extract(value, '$[2]')) FROM json_each(m.said)) END DESC,
    coalesce((SELECT usefulness FROM proposals WHERE memory = m.id LIMIT 1), 0) DESC, m.row"""


def put(db: Connection, memory_id: str, proposal: Proposal, basis: str | None = None) -> None:
    """Store what a proposal asks, with a hash of each target as it now stands: its basis.

    `basis` is for a proposal from another store, which was made against the text there.
    """
    advice = proposal.advice and json.dumps(asdict(proposal.advice), default=datetime.isoformat)
    db.run("DELETE FROM proposals WHERE memory = ?", memory_id)
    for position, target_id in enumerate(proposal.targets):
        target = memory_rows.find(db, target_id)
        own = target and basis_of(proposal.kind, target)
        given = basis if position == 0 else None
        db.run(
            "INSERT OR IGNORE INTO proposals VALUES (?, ?, ?, ?, ?, ?, ?)",
            memory_id,
            position,
            proposal.kind,
            target_id,
            given or own,
            proposal.usefulness,
            advice,
        )


def get(db: Connection, memory_id: str) -> Proposal | None:
    """What a memory asks beyond being remembered, or None if that is all."""
    query = "SELECT * FROM proposals WHERE memory = ? ORDER BY position"
    rows = db.run(query, memory_id).fetchall()
    if not rows:
        return None
    first, others = rows[0], tuple(row["target"] for row in rows[1:])
    advice = first["advice"] and _advice(first["advice"])
    return Proposal(ProposalKind(first["kind"]), first["target"], advice, others)


def current_target(db: Connection, target_id: str) -> Memory | None:
    """A proposal's target, or the exact copy that has since taken its part."""
    target = memory_rows.find(db, target_id)
    if target and target.is_folded:
        return memory_rows.find(db, target.superseded_by or "") or target
    return target


def basis_of(kind: ProposalKind, target: Memory) -> str:
    """A hash of as much of the target as approving such a proposal would overrule."""
    labels = [target.type, target.context or "", json.dumps(target.tags, ensure_ascii=False)]
    overruled = [target.text, *(labels if kind is ProposalKind.EDIT else [])]
    if target.triggers:
        overruled.append(json.dumps(target.triggers))
    return text_hash("\n".join(overruled)).hex()


def basis(db: Connection, memory_id: str, target_id: str) -> str | None:
    """The hash of a target as it stood when the proposal came. None if it was not in the store."""
    query = "SELECT basis FROM proposals WHERE memory = ? AND target = ?"
    return db.value(query, memory_id, target_id)


def pin_bases(db: Connection, target: Memory) -> None:
    """Tie a merge's proposals to their target's present text, before a person edits it."""
    update = "UPDATE proposals SET basis = ? WHERE target = ? AND kind = ? AND basis = ?"
    for kind in ProposalKind:
        db.run(update, basis_of(kind, target), target.id, kind, ANY_BASIS)


def forget_bases(db: Connection, target_id: str) -> None:
    """Drop the hashes of an erased text. What was proposed against it cannot be approved now."""
    update = "UPDATE proposals SET basis = ? WHERE target = ? AND basis IS NOT ?"
    db.run(update, NO_BASIS, target_id, ANY_BASIS)


def set_basis(db: Connection, memory_id: str, basis: str) -> None:
    """Replace the hash of the first target that a proposal was made against."""
    update = "UPDATE proposals SET basis = ? WHERE memory = ? AND position = 0"
    db.run(update, basis, memory_id)


def edits_of(db: Connection, target: str) -> list[str]:
    """The ids of the proposals to edit a memory."""
    query = "SELECT memory FROM proposals WHERE target = ? AND kind = ?"
    return db.column(query, target, ProposalKind.EDIT)


def waiting_against(db: Connection, kind: ProposalKind, target: Memory) -> list[Memory]:
    """The waiting proposals of one kind that were made against a memory as it stands."""
    where = """+m.status = 'pending' AND m.id IN (
        SELECT memory FROM proposals
        WHERE target = :id AND kind = :kind AND basis = :basis AND position = 0)"""
    basis = basis_of(kind, target)
    return list(memory_rows.select(db, where, id=target.id, kind=kind, basis=basis))


def count_waiting(db: Connection, session: str | None) -> int:
    """How many of a session's proposals wait for review, apart from those that it imported."""
    query = """SELECT count(*) FROM memories
               WHERE session = ? AND status = 'pending' AND source IS NULL"""
    return db.number(query, session)


def waiting_by_source(db: Connection, view: visibility.View) -> list[Waiting]:
    """How many of a view's memories each source brought, in each project."""
    query = f"""SELECT m.source, coalesce(p.name, 'global'), count(*)
                FROM memories m LEFT JOIN projects p ON p.id = m.project
                WHERE {view.rule} AND m.source IS NOT NULL GROUP BY m.source, m.project"""
    return [Waiting(*row) for row in db.run(query, **view.parameters)]


def by_file_and_heading(db: Connection, rows: Sequence[int]) -> list[list[list[int]]]:
    """The imported ones of these rows: a list for each file, and in it one for each heading."""
    query = """SELECT row, project, source, context FROM memories
               WHERE row IN (SELECT value FROM json_each(?)) AND +source IS NOT NULL ORDER BY row"""
    files: dict[tuple[str, str], dict[str, list[int]]] = {}
    for row, project, source, heading in db.run(query, rows):
        files.setdefault((project, source), {}).setdefault(heading, []).append(row)
    return [list(headings.values()) for headings in files.values()]


def reminders(db: Connection, view: visibility.View) -> list[int]:
    """The rows of a project's own proposals, not imported, that only add a memory or triggers."""
    query = f"""SELECT m.row FROM memories m
                WHERE {view.rule} AND m.project IS :project AND m.source IS NULL
                    AND m.type <> 'handoff' AND m.tier = 'durable'
                    AND m.id NOT IN (SELECT memory FROM facts) AND NOT EXISTS (
                        SELECT 1 FROM proposals p LEFT JOIN memories t ON t.id = p.target
                        WHERE p.memory = m.id AND NOT (p.kind = 'edit' AND t.text IS m.text
                                                       AND t.project IS m.project))
                ORDER BY m.row"""
    return db.column(query, **view.parameters)


def was_promoted(db: Connection, scratch_id: str) -> bool:
    """Whether this scratch was ever proposed for keeping, whatever the decision."""
    return db.has_row("SELECT 1 FROM memories WHERE promoted_from = ?", scratch_id)


def _advice(stored: str) -> Advice:
    fields = json.loads(stored)
    last = fields["usage"].pop("last_recall")
    return Advice(
        MemoryType(fields["type"]),
        Tier(fields["tier"]),
        fields["confidence"],
        Usage(**fields["usage"], last_recall=last and datetime.fromisoformat(last)),
        fields["should_write"],
        tuple(fields["reasons"]),
        tuple(Duplicate(**each) for each in fields["duplicates"]),
    )
