"""What the promises say a store holds, with no SQL and no index."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

SCRATCH_LIFE = {"ephemeral": timedelta(hours=24), "working": timedelta(days=7)}
RETIRED = ("rejected", "expired", "stale", "superseded")


class Forbidden(Exception):
    """The store must refuse this change."""


@dataclass(frozen=True)
class Note:
    text: str
    status: str
    tier: str
    project: str | None
    expires: datetime | None = None
    private_to: str | None = None
    """The session whose scratch this is."""
    tombstone: str | None = None
    asks: tuple[str, str] | None = None
    """For a correction, "dispute" or "replace" and the key of its target."""

    def at(self, now):
        is_over = self.status == "active" and self.expires and self.expires <= now
        return replace(self, status="expired") if is_over else self

    def reaches(self, project):
        return self.project in (None, project)

    def is_shown(self, project, session):
        """`session` is None for a person, who sees all scratch."""
        is_theirs = session is None or self.private_to in (None, session)
        return self.status == "active" and self.reaches(project) and is_theirs


def expiry(tier, now):
    return now + SCRATCH_LIFE[tier] if tier in SCRATCH_LIFE else None


def folded(text):
    return " ".join(text.lower().split())


def require(condition):
    if not condition:
        raise Forbidden


def decide(verb, note, now):
    """The note after a person's decision, and the event that records it."""
    is_free = note.status == "active" and note.tier != "locked"
    match verb:
        case "approve":
            require(note.status == "pending")
            return replace(note, status="active"), "approved"
        case "reject":
            require(note.status == "pending")
            return replace(note, status="rejected", tombstone=folded(note.text)), "rejected"
        case "lock":
            require(note.status == "active")
            locked = replace(note, tier="locked", expires=None, private_to=None)
            return locked, "locked" if is_free else None
        case "unlock":
            require(note.tier == "locked" and note.status == "active")
            return replace(note, tier="durable"), "unlocked"
        case "mark_stale":
            require(is_free)
            return replace(note, status="stale"), "marked_stale"
        case "expire":
            require(is_free)
            return replace(note, status="expired", expires=now), "expired"
        case "restore":
            require(note.status in RETIRED)
            if note.status == "rejected":
                return replace(note, status="pending", tombstone=None), "restored"
            expires = (
                expiry(note.tier, now) if note.expires and note.expires <= now else note.expires
            )
            return replace(note, status="active", expires=expires), "restored"


def approve(notes, key, now):
    """Each note that an approval changes, with its key and its event."""
    approved, event = decide("approve", notes[key], now)
    kind, target = approved.asks or (None, None)
    status = notes[target].status if target in notes else None
    if kind == "dispute":
        applied = (key, replace(approved, status="applied"), event)
        retires = status == "active"
        return [
            applied,
            *([(target, *decide("mark_stale", notes[target], now))] if retires else []),
        ]
    if status in ("active", "stale", "expired"):
        return [(key, approved, event), (target, *supersede(notes[target], approved))]
    return [(key, approved, event)]


def edit(note, text):
    require(note.status in ("pending", "active") and note.tier != "locked")
    return replace(note, text=text), "edited"


def supersede(old, new):
    require(old is not new and old.tier != "locked")
    require(old.status in ("active", "stale", "expired") and new.status in ("active", "pending"))
    require(new.reaches(old.project) and (old.tier in SCRATCH_LIFE or new.tier not in SCRATCH_LIFE))
    return replace(old, status="superseded"), "superseded"


def purge(note):
    require(note.tier != "locked" or note.status != "active")
    return replace(note, text="", status="purged"), None if note.status == "purged" else "purged"
