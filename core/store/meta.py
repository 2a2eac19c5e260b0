"""The few switches and marks that are kept in the store itself."""

from enum import StrEnum

from memdesk.core.store.sql import Connection


class Key(StrEnum):
    """The name of a switch or a mark."""

    AUTO_APPROVE = "auto_approve"
    FOLDED_UNTIL = "folded_until"
    """The time of the latest showing that is kept only in the counts."""
    GENERATION = "generation"
    """Changes when text is erased or a backup restored: every index must then start afresh."""
    SCRUB_DUE = "scrub_due"
    """Set while erased text may still lie in free pages, the log or the keyword index."""
    VERIFIED_SCHEMA = "verified_schema"
    """A digest of the schema when it was last found complete."""


def get(db: Connection, key: str) -> str | None:
    """The value of a key, or None if it is not set."""
    return db.value("SELECT value FROM meta WHERE key = ?", key)


def put(db: Connection, key: str, value: str | None) -> None:
    """Set a key, or with None clear it."""
    if value is None:
        db.run("DELETE FROM meta WHERE key = ?", key)
    else:
        db.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)
