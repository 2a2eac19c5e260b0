"""Who may do what to a memory, from which status, and whether a lock stands in the way."""

from dataclasses import dataclass, fields
from enum import Enum, auto

from memdesk.core.errors import NeedsPerson, NotAllowed
from memdesk.core.model import ACTIVE, PENDING, RETIRED, Actor, Memory, Status
from memdesk.core.model.activity import Action

NEW = (None,)
CURRENT = PENDING + ACTIVE
REPLACEABLE = (Status.ACTIVE, Status.STALE, Status.EXPIRED)
_STORED = tuple(Status)
_UNPURGED = tuple(status for status in Status if status is not Status.PURGED)
_COMPARED = tuple(each.name for each in fields(Memory) if each.compare)


class Who(Enum):
    """Whom a transition is open to."""

    PERSON = auto()
    ANYONE = auto()
    OWN_SESSION = auto()
    """The session that wrote it, while it is scratch that no person has reviewed."""
    ITS_FILE = auto()
    """Whoever reads the file that it came from, while no person has decided on it."""

    def admits(self, actor: Actor, memory: Memory) -> bool:
        match self:
            case Who.PERSON:
                return actor.is_person
            case Who.OWN_SESSION:
                is_own = not memory.author.is_person and memory.author.session == actor.session
                return is_own and memory.tier.is_scratch and memory.reviewed_by is None
            case Who.ITS_FILE:
                return memory.source is not None and memory.reviewed_by is None
        return True


@dataclass(frozen=True)
class Transition:
    """One allowed change: who may take the action, and between which statuses."""

    action: Action
    who: Who
    before: tuple[Status | None, ...]
    after: tuple[Status, ...] = ()
    """Empty where the status stays as it is."""
    only: tuple[str, ...] | None = None
    """The fields that it may change beside the status. Every row open to an agent names them."""
    under_lock: bool = False


_REVIEW = ("reviewed_by", "reviewed_at")
_STALE, _SUPERSEDED = (Status.STALE,), (Status.SUPERSEDED,)
TRANSITIONS = (
    Transition(Action.REMEMBERED, Who.PERSON, NEW, ACTIVE),
    Transition(Action.REMEMBERED, Who.OWN_SESSION, NEW, ACTIVE),
    Transition(Action.PROPOSED, Who.ANYONE, NEW, PENDING),
    Transition(Action.PROPOSED, Who.ANYONE, PENDING, only=("promoted_from", "said")),
    Transition(Action.IMPORTED, Who.ANYONE, NEW, PENDING),
    Transition(Action.IMPORTED, Who.PERSON, NEW, ACTIVE + REPLACEABLE + _SUPERSEDED),
    # `write_path.apply` also requires the switch, which only a person can set.
    Transition(Action.AUTO_APPROVED, Who.ANYONE, PENDING, ACTIVE, only=_REVIEW),
    Transition(Action.APPROVED, Who.PERSON, PENDING, (*ACTIVE, *_SUPERSEDED, Status.APPLIED)),
    Transition(Action.REJECTED, Who.PERSON, PENDING, (Status.REJECTED,)),
    Transition(Action.EDITED, Who.PERSON, CURRENT),
    Transition(Action.LOCKED, Who.PERSON, ACTIVE),
    Transition(Action.UNLOCKED, Who.PERSON, ACTIVE, only=("tier",), under_lock=True),
    Transition(Action.EXPIRED, Who.PERSON, ACTIVE, (Status.EXPIRED,)),
    Transition(Action.MARKED_STALE, Who.PERSON, ACTIVE, _STALE),
    Transition(Action.MARKED_STALE, Who.OWN_SESSION, ACTIVE, _STALE, only=()),
    Transition(Action.SUPERSEDED, Who.PERSON, REPLACEABLE, _SUPERSEDED),
    Transition(
        Action.SUPERSEDED, Who.OWN_SESSION, PENDING + REPLACEABLE, _SUPERSEDED, ("superseded_by",)
    ),
    Transition(Action.RESTORED, Who.PERSON, RETIRED, CURRENT),
    Transition(Action.UNDONE, Who.PERSON, _UNPURGED, _UNPURGED, under_lock=True),
    Transition(Action.PURGED, Who.PERSON, _STORED, (Status.PURGED,)),
    # A lock keeps a rule in force, and is no reason to keep a secret on the disk.
    Transition(Action.SECRET_MASKED, Who.PERSON, _STORED, under_lock=True),
    Transition(Action.LINKED, Who.PERSON, CURRENT, only=(), under_lock=True),
    Transition(Action.UNLINKED, Who.PERSON, CURRENT, only=(), under_lock=True),
    Transition(Action.LINKED, Who.OWN_SESSION, ACTIVE, only=()),
    Transition(Action.LINKED, Who.ANYONE, PENDING, only=()),
    Transition(Action.WITHDRAWN, Who.ITS_FILE, PENDING, _STALE, only=()),
    Transition(Action.REINSTATED, Who.ITS_FILE, _STALE, PENDING, only=()),
    Transition(Action.CITED, Who.ANYONE, _UNPURGED, only=("source", "place"), under_lock=True),
    Transition(Action.MOVED, Who.PERSON, _STORED, only=("project",), under_lock=True),
    # A merge takes over what a person did in another store, where this table held too.
    Transition(Action.MERGED, Who.PERSON, NEW + _UNPURGED, _STORED, under_lock=True),
    Transition(
        Action.MERGED, Who.PERSON, (Status.PURGED,), only=("type", "project", "reviewed_by")
    ),
    Transition(Action.DECLINED, Who.PERSON, PENDING, (Status.REJECTED,)),
    Transition(Action.FOLDED, Who.PERSON, CURRENT, (*_SUPERSEDED, Status.APPLIED)),
    Transition(Action.FOLDED, Who.PERSON, _SUPERSEDED, _SUPERSEDED + CURRENT),
)


def require(actor: Actor, action: Action, memory: Memory) -> list[Transition]:
    """The transitions by which an actor may take an action on a stored memory. Raises if none."""
    rows = _open_to(actor, action, memory)
    statuses = (status for row in rows for status in row.before if status)
    require_status(memory, action.words.replace("superseded", "replaced"), *statuses)
    rows = [row for row in rows if memory.status in row.before]
    if memory.is_locked:
        rows = [row for row in rows if row.under_lock]
        if not rows:
            raise NotAllowed(f"{memory.short_id} is locked. Unlock it first.")
    return rows


def check(actor: Actor, action: Action, before: Memory | None, after: Memory) -> None:
    """Raise unless a transition allows this actor to turn `before` into `after`."""
    if before is None:
        rows = _open_to(actor, action, after)
        is_allowed = any(None in row.before and after.status in row.after for row in rows)
    else:
        changed = {name for name in _COMPARED if getattr(before, name) != getattr(after, name)}
        is_allowed = any(
            after.status in (row.after or (before.status,))
            and (row.only is None or changed <= {"status", *row.only})
            for row in require(actor, action, before)
        )
    if not is_allowed:
        raise NotAllowed(f"{after.short_id} cannot be {action.words} in that way.")


def require_status(memory: Memory, outcome: str, *statuses: Status) -> None:
    """Raise NotAllowed, with the next step, unless the memory has one of the statuses."""
    if memory.status in statuses:
        return
    state, advice = str(memory.status), ""
    if memory.status is Status.PENDING:
        state, advice = "waiting for review", " Approve or reject it first."
    elif memory.status is Status.ACTIVE and statuses == PENDING:
        state = f"already approved by {memory.reviewed_by}" if memory.reviewed_by else "active"
        advice = " To retire it, mark it stale." if outcome == "rejected" else ""
    elif memory.status is Status.REJECTED:
        state, advice = f"already rejected by {memory.reviewed_by}", " Restore it first."
    elif memory.valid and memory.status is Status.SUPERSEDED:
        state, advice = "an earlier version of a fact", " Take the id from: memdesk fact list"
    elif memory.valid and memory.status is Status.STALE:
        state = "already retracted"
    elif memory.status in RETIRED:
        advice = " Restore it first."
    raise NotAllowed(f"{memory.short_id} is {state}, so it cannot be {outcome}.{advice}")


def _open_to(actor: Actor, action: Action, memory: Memory) -> list[Transition]:
    rows = [row for row in TRANSITIONS if row.action is action and row.who.admits(actor, memory)]
    if rows:
        return rows
    raise NeedsPerson(f"Only a person can have {memory.short_id} {action.words}.")
