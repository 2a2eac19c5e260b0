"""Loads memories for whoever shows them, with every found secret masked.

A rescan can find a secret in a stored memory, and it stays there until a person erases it. Code
that changes a memory needs the stored text, and loads it with `store/memory_rows.py`. import-linter
keeps that module from all code that only reads.
"""

from collections.abc import Sequence
from dataclasses import replace

from memdesk.core.model import Memory, Revision
from memdesk.core.secrets.guard import Guard, revision_field, with_fields
from memdesk.core.store import memory_rows
from memdesk.core.store.database import Connection


class MaskedLoader:
    """Reads memories from the store, and masks the secrets that a rescan found in them."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def get(self, db: Connection, id_or_prefix: str) -> Memory:
        """The one memory whose id starts so. Raises NotFound otherwise."""
        return self.masked(db, memory_rows.get(db, id_or_prefix))

    def with_ids(self, db: Connection, ids: Sequence[str]) -> list[Memory]:
        """Those of the memories that this store holds, in the order given."""
        return [self.masked(db, each) for each in memory_rows.with_ids(db, ids)]

    def at_rows(self, db: Connection, rows: Sequence[int]) -> list[Memory]:
        """The memories at these rows, in the order given."""
        return [self.masked(db, each) for each in memory_rows.at_rows(db, rows)]

    def revisions(self, db: Connection, memory_id: str) -> list[Revision]:
        """A memory's earlier texts, oldest first. A secret in one is masked with no rescan."""
        stored = memory_rows.get(db, memory_id)
        masked = self._guard.screen_stored(db, stored).sure.masked
        return [
            replace(revision, text=masked[revision_field(position)])
            for position, revision in enumerate(memory_rows.revisions(db, memory_id), 1)
        ]

    def masked(self, db: Connection, memory: Memory) -> Memory:
        """A stored memory as it may be shown, for a writer that returns what it has changed."""
        if not memory.exposed:
            return memory
        return with_fields(memory, self._guard.screen_stored(db, memory).sure.masked)
