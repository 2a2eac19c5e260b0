"""The rows of facts: when each is true, and when it was believed."""

from memdesk.core.model import Interval, Memory, Statement, Status, fold
from memdesk.core.model.queries import Question
from memdesk.core.store import visibility
from memdesk.core.store.sql import Connection
from memdesk.core.store.visibility import holds


def update_clocks(db: Connection, memory: Memory) -> None:
    """Keep a fact's rows in step with its memory. Belief is stamped here, and by no caller."""
    if memory.status is Status.PURGED:
        for table in ("facts", "beliefs"):
            db.run(f"DELETE FROM {table} WHERE memory = ?", memory.id)
        return
    valid = memory.valid
    if valid is None:
        return
    statement = Statement.read(memory.text) or Statement(memory.short_id, "", "")
    names = (fold(statement.subject), fold(statement.predicate))
    db.run("REPLACE INTO facts VALUES (?, ?, ?, ?, ?)", memory.id, *names, valid.start, valid.end)
    if memory.status is Status.ACTIVE:
        stamp = """INSERT INTO beliefs SELECT NULL, :id, :now, NULL WHERE NOT EXISTS
                   (SELECT 1 FROM beliefs WHERE memory = :id AND believed_to IS NULL)"""
    else:
        stamp = """UPDATE beliefs SET believed_to = max(:now, believed_from)
                   WHERE memory = :id AND believed_to IS NULL"""
    db.run(stamp, id=memory.id)


def beliefs(db: Connection, memory_id: str) -> list[Interval]:
    """The stretches of time in which a fact was active, oldest first."""
    query = "SELECT believed_from, believed_to FROM beliefs WHERE memory = ? ORDER BY number"
    return [Interval.stored(*row) for row in db.run(query, memory_id)]


def set_beliefs(db: Connection, memory_id: str, believed: list[Interval]) -> None:
    """Replace a fact's periods of belief, with those that a merge brings from another store."""
    db.run("DELETE FROM beliefs WHERE memory = ?", memory_id)
    for each in believed:
        db.run("INSERT INTO beliefs VALUES (NULL, ?, ?, ?)", memory_id, each.start, each.end)


def periods(
    db: Connection, view: visibility.View, question: Question, subjects: set[str] | None
) -> list[tuple[int, Interval, Interval, bool, bool]]:
    """Each period of belief in a fact: its memory's row, and then the other fields of a `Fact`.

    `subjects` are the folded names of the question's subject, if it has one.
    """
    as_of = question.as_of or db.now
    query = f"""SELECT m.row, valid_from, valid_to, believed_from, believed_to,
                    {holds("believed", ":as_of")}, {holds("valid", ":valid_at")}
                FROM facts f JOIN beliefs USING (memory) JOIN memories m ON m.id = memory
                WHERE {view.scope_rule} AND (:predicate IS NULL OR predicate = :predicate)
                    {"AND subject IN (SELECT value FROM json_each(:names))" if subjects else ""}
                ORDER BY subject, predicate, valid_from, believed_from, m.row"""
    rows = db.run(
        query,
        as_of=as_of,
        valid_at=question.valid_at or as_of,
        predicate=fold(question.predicate) if question.predicate else None,
        names=subjects,
        **view.parameters,
    )
    return [
        (row, Interval.stored(*times[:2]), Interval.stored(*times[2:]), bool(believed), bool(true))
        for row, *times, believed, true in rows
    ]
