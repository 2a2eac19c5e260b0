"""Remembers which texts a person has said no to, so that they are not proposed again.

A rejection leaves a tombstone with a hash of the text, and so does purging what came from a file.
"""

from memdesk.core.desk import Change
from memdesk.core.model import Interval, Memory, Project, Status
from memdesk.core.store import memory_rows
from memdesk.core.store.visibility import View
from memdesk.core.text import rule_wording
from memdesk.core.text.similarity import folded_hash


def add_tombstone(change: Change, memory: Memory, text: str) -> None:
    """Record that a person said no to this text of a memory."""
    memory_rows.put_tombstone(change.db, memory, tombstone_hash(change, text))


def tombstone_hash(change: Change, text: str) -> bytes:
    """Hash a text for its tombstone, with its secrets masked so that it derives from none."""
    return folded_hash(change.desk.guard.mask(change.db, text))


def earlier_rejection(change: Change, memory: Memory, home: Project | None) -> Memory | None:
    """The rejected or purged memory that keeps this one out of a project, if there is one."""
    if not memory_rows.has_tombstones(change.db):
        return None
    for text in dict.fromkeys([memory.text, change.desk.guard.mask(change.db, memory.text)]):
        for memory_id in memory_rows.tombstones_matching(change.db, folded_hash(text), home):
            refused = memory_rows.find(change.db, memory_id)
            if (
                refused
                and _rejection_applies(refused, memory)
                and not _is_other_use(change, refused, memory)
            ):
                return refused
    return None


def _is_other_use(change: Change, refused: Memory, memory: Memory) -> bool:
    """Tell whether the no was only to a heading or a trigger: it was, if the words are in use."""
    if (refused.triggers, refused.context) == (memory.triggers, memory.context):
        return False
    view = View(project=memory.project_id)
    return bool(memory_rows.with_text(change.db, memory.text, view, passages=memory.is_passage))


def _rejection_applies(refused: Memory, memory: Memory) -> bool:
    """Tell whether the no to `refused` is also one to this memory with the same words."""
    if refused.status is Status.PURGED:
        return True
    # A person's --approve is no bar to what they once turned down from an agent.
    if memory.status is not Status.PENDING and refused.source is None:
        return False
    # A no to "Force push" under Allowed is none to the same words under Forbidden.
    is_opposite = rule_wording.forbids(memory.context) != rule_wording.forbids(refused.context)
    if memory.context and is_opposite:
        return False
    # A fact may have been turned down for its dates, so other dates make another proposal.
    is_dated = memory.valid and memory.valid != Interval(memory.created_at)
    return not (is_dated and refused.valid) or refused.valid == memory.valid
