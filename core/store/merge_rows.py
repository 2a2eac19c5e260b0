"""What export and merge need of the store: each memory's versions, and what may be there twice.

Versions stand in one total order, in which a change always follows what it changed. A merge keeps
the greater, so its result does not depend on who merges what first, nor on either machine's clock.
"""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from memdesk.core.model import RETIRED, Memory, Status
from memdesk.core.model.activity import Action
from memdesk.core.model.triggers import SINGLE_CHECKS, TRIGGER_LISTS, TRIGGERS
from memdesk.core.store import audit, memory_rows
from memdesk.core.store.sql import Connection, from_row

MERGE_AUTHOR = "merge"
"""The author of the review items that a merge raises."""

_NUMBERS = {
    "events": f"SELECT number AS n FROM {audit.ACTIVITY}",
    "runs": "SELECT number AS n FROM runs",
    "memories": "SELECT row AS n FROM memories",
}
DECIDED = 1_000_000
"""Unattended changes only count ticks from zero, so a later time than this is a person's."""

_TICK = 0.001
# Nobody decided these, so each takes the least version that it can, and yields to any decision.
_UNATTENDED = (Action.WITHDRAWN, Action.REINSTATED, Action.FOLDED, Action.DECLINED, Action.CITED)


class Aspect(StrEnum):
    """The two parts of a memory that have a version each.

    They merge apart, so that an edit on one machine and an approval on another both hold.
    """

    CONTENT = "content"
    STANDING = "standing"

    def of(self, memory: Memory) -> dict[str, object]:
        """A memory's fields that belong to this aspect."""
        return {name: getattr(memory, name) for name in _FIELDS[self]}

    def onto(self, memory: Memory, source: Memory) -> Memory:
        """The memory, with this aspect's fields taken from `source`."""
        return replace(memory, **self.of(source))  # type: ignore[arg-type]


CONTENT, STANDING = Aspect
_FIELDS = {
    CONTENT: (*("text", "context", "tags", "type", "project", "confidence", "said"), *TRIGGERS),
    STANDING: (
        *("status", "tier", "expires_at", "reviewed_by", "reviewed_at", "review_reason"),
        *("superseded_by", "promoted_from", "duplicate_of"),
    ),
}

RULE, CUTS = "rule", "cuts"
PARTS = {
    **{name: (name,) for name in ("text", "context", "tags", "type", "confidence", "said", "when")},
    RULE: ("project", *TRIGGER_LISTS, *SINGLE_CHECKS),
    CUTS: (),
}
"""The parts of the content that merge apart, each with its fields.

What a rule denies and where is one part, since a mix of two could deny what nobody has approved.
CUTS holds no field. It counts as changed whenever RULE loses something.
"""

_DECIDED = f"m.id IN (SELECT memory FROM versions WHERE at > {DECIDED})"
_EDITED = f"m.id IN (SELECT memory FROM versions WHERE at > {DECIDED} AND aspect = 'content')"
_UNTOUCHED = f"m.status = 'pending' AND NOT {_DECIDED}"
_PLAIN = f"""NOT {_EDITED} AND m.id NOT IN (SELECT memory FROM facts)
    AND (m.status = 'active' OR m.id NOT IN (SELECT memory FROM proposals))"""
_FOLDED = "m.status = 'superseded' AND m.superseded_by = m.duplicate_of"
_QUESTION = f"""m.id IN (SELECT memory FROM proposals WHERE kind <> 'promotion')
    AND (m.source IS NOT NULL OR m.author_name = '{MERGE_AUTHOR}')"""
"""A question is a review item that each machine raises by itself: a file's, or a merge's."""


class Group(StrEnum):
    """The groups of memories in which a merge looks for what two machines have each done."""

    MAYBE_REJECTED = f"{_UNTOUCHED} AND EXISTS (SELECT 1 FROM tombstones) AND {_PLAIN}"
    """The untouched proposals, if anything was ever rejected."""

    REPEATED_TEXTS = f"""m.text_hash IN
        (SELECT text_hash FROM memories GROUP BY 1 HAVING count(*) > 1)
        AND m.status IN ('active', 'pending') AND m.tier = 'durable' AND m.expires_at IS NULL
        AND m.duplicate_of IS NULL AND {_PLAIN}
        ORDER BY m.text_hash, m.status, m.created_at, m.id"""
    """The unedited memories whose text another has too: by text, the approved and oldest first."""

    FACT_REMAINDERS = """m.id IN (SELECT memory FROM facts)
        AND m.status = 'active' AND m.tier = 'durable'
        AND m.created_at = (SELECT created_at FROM memories WHERE id = m.duplicate_of)
        ORDER BY m.id"""
    """The facts that an update split off, to cover the time that it did not change."""

    ORPHANED_COPIES = f"""{_FOLDED} AND m.superseded_by IN
        (SELECT id FROM memories m WHERE m.status = 'purged' OR {_FOLDED})"""
    """The duplicates that were folded into a memory which is now purged, or folded itself."""

    EDITED_COPIES = f"{_FOLDED} AND {_EDITED}"
    """The duplicates that one machine folded and a person edited on another."""

    OPEN_QUESTIONS = f"{_UNTOUCHED} AND {_QUESTION}"
    """The questions that nobody has touched."""

    ALL_QUESTIONS = f"""{_QUESTION} AND (m.status = 'pending' OR m.reviewed_by IS NOT NULL)
        AND NOT coalesce({_FOLDED}, 0) ORDER BY {_UNTOUCHED}, m.created_at, m.id"""
    """First the questions that a person has touched, and then the oldest."""

    FOLDED_QUESTIONS = f"{_FOLDED} AND {_QUESTION} AND m.id IN (SELECT memory FROM source_items)"
    """The questions that were folded into another while a followed file still links to them."""

    def select(self, db: Connection) -> Iterator[Memory]:
        return memory_rows.select(db, self)


def next_number(db: Connection, records: str, least: int) -> int | None:
    """The first number from `least` on that one of the "events", "runs" or "memories" has."""
    query = f"SELECT n FROM ({_NUMBERS[records]}) WHERE n >= ? ORDER BY n LIMIT 1"
    return db.value(query, least)


def harmless_values(db: Connection) -> list[sqlite3.Row]:
    """The hash of each value that was declared harmless, with the id of that event."""
    return db.execute("SELECT hash, event FROM harmless").fetchall()


def replaced_by(db: Connection, memory_id: str) -> list[str]:
    """The ids of what a memory has replaced, itself or through a duplicate folded into it."""
    query = """SELECT id FROM memories WHERE superseded_by = :id OR superseded_by IN
        (SELECT id FROM memories WHERE superseded_by = :id AND duplicate_of = :id)"""
    return db.column(query, id=memory_id)


class Stamp(NamedTuple):
    """The version that last changed one part of the content. The greater of two stands."""

    masks: int = 0
    locks: int = 0
    refusals: int = 0
    """How often a rule in use has gained a denial, or a proposal has had one struck."""
    at: float = 0
    id: str = ""


@dataclass(frozen=True, order=True)
class Version:
    """One aspect's place in the order of changes. The default is a memory as first written.

    The three counts outrank time. Of two changes made apart, masking a secret beats a lock, a lock
    beats any other change, and a "no" beats a "yes".
    """

    masks: int = 0
    locks: int = 0
    retirements: int = 0
    at: float = 0
    id: str = ""
    seen: tuple[str, ...] = field(default=(), compare=False)
    """The versions that it replaced, or that a merge has already set against it."""
    parts: dict[str, Stamp] = field(default_factory=dict, compare=False)
    """The stamp of each part of the content that has ever changed."""

    def has_met(self, version_id: str) -> bool:
        return version_id in ("", self.id, *self.seen)

    def stamps(self, other: "Version") -> dict[str, Stamp]:
        """The stamp of every part, for setting against another version's.

        Release 0.2 kept none, so its version has changed every part, unless the other has met it.
        """
        whole = Stamp(self.masks, self.locks, 0, self.at, self.id)
        if self.parts or other.has_met(self.id):
            whole = Stamp()
        return dict.fromkeys(PARTS, whole) | self.parts

    def loses_to(self, other: "Version") -> bool:
        """Whether the other is greater, though it neither follows this one nor has met it."""
        return self < other and not other.has_met(self.id)

    def joined(self, other: "Version") -> "Version":
        """The later of two versions, marked as having seen both."""
        later = max(self, other)
        seen = {*self.seen, *other.seen, self.id, other.id} - {later.id, ""}
        parts = {}
        if self.parts or other.parts:
            own, given = self.stamps(other), other.stamps(self)
            parts = {it: max(own[it], given[it]) for it in PARTS if own[it].id or given[it].id}
        return replace(later, seen=tuple(sorted(seen)), parts=parts)

    def successor(self, at: float, new_id: str) -> "Version":
        """A new version that follows this one, even if the clock has gone back."""
        return self.joined(replace(self, at=max(at, self.at + _TICK), id=new_id[:16]))


Versions = Mapping[Aspect, Version]


def versions_of(db: Connection, memory_id: str) -> dict[Aspect, Version]:
    """A memory's version of each aspect."""
    versions = dict.fromkeys(Aspect, Version())
    for row in db.run("SELECT * FROM versions WHERE memory = ?", memory_id):
        # The parts are in a column where release 0.2 had an array, which nothing needs now.
        stored = json.loads(row["replaced"]) if row["replaced"].startswith("{") else {}
        parts = {part: Stamp(*stamp) for part, stamp in stored.items()}
        versions[Aspect(row["aspect"])] = from_row(Version, row, parts=parts)
    return versions


def put_versions(db: Connection, memory_id: str, versions: Versions) -> None:
    """Store a memory's versions. One that has never changed needs no row."""
    for aspect, version in versions.items():
        if version.id:
            row = vars(version) | {"memory": memory_id, "aspect": aspect, "reviews": 0}
            row["replaced"] = json.dumps(row.pop("parts"))
            db.insert("versions", row, "REPLACE")


def advance_versions(
    db: Connection, before: Memory, after: Memory, action: Action, new_id: str = ""
) -> None:
    """Give a change that was made in this store its version, whose id is random unless given."""
    is_decided = action not in _UNATTENDED
    retires = is_decided and after.status in RETIRED and before.status not in RETIRED
    advanced = {}
    for aspect, old in versions_of(db, after.id).items():
        new = old
        if aspect is CONTENT:
            if action is Action.SECRET_MASKED:
                new = replace(new, masks=old.masks + 1)
            if after.is_locked and not before.is_locked:
                new = replace(new, locks=old.locks + 1)
        else:
            # This counts unlocks too. So if a lock wins here, a text that was locked wins too.
            if after.is_locked != before.is_locked:
                new = replace(new, locks=old.locks + 1)
            if retires:
                new = replace(new, retirements=old.retirements + 1)
        if new != old or aspect.of(before) != aspect.of(after):
            at = db.now.timestamp() if is_decided else 0
            advanced[aspect] = new.successor(at, new_id or uuid.uuid4().hex)
            if aspect is CONTENT:
                advanced[aspect] = _with_stamps(advanced[aspect], old, before, after)
    put_versions(db, after.id, advanced)


def _with_stamps(new: Version, old: Version, before: Memory, after: Memory) -> Version:
    """Stamp the parts that a change has touched. A lock or a mask touches them all."""
    changed = [
        part
        for part, names in PARTS.items()
        if (new.masks, new.locks) != (old.masks, old.locks)
        or any(getattr(before, name) != getattr(after, name) for name in names)
    ]
    if rule_entries(before) - rule_entries(after):
        changed.append(CUTS)
    refused = set(after.denials) - set(before.denials)
    if before.status is Status.PENDING:
        refused = set(before.denials) - set(after.denials)
    stamps = old.stamps(Version())
    for part in changed:
        refusals = stamps[part].refusals + bool(part == RULE and refused)
        stamps[part] = Stamp(new.masks, new.locks, refusals, new.at, new.id)
    return replace(new, parts={part: stamp for part, stamp in stamps.items() if stamp.id})


def rule_entries(memory: Memory) -> set[tuple[str, object]]:
    """Each name and value in a memory's RULE part, with a list's entries one by one."""
    listed = {(name, each) for name in TRIGGER_LISTS for each in getattr(memory, name)}
    single = {(name, value) for name, value in memory.triggers.items() if name in SINGLE_CHECKS}
    return {("project", memory.project_id), *listed, *single}


def with_parts(memory: Memory, source: Memory, parts: Iterable[str]) -> Memory:
    """The memory, with these parts taken from `source`."""
    return replace(memory, **{name: getattr(source, name) for it in parts for name in PARTS[it]})
