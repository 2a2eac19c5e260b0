"""The eight promises, as checks of one step and of a store at rest."""

from dataclasses import dataclass, replace

import pytest

from memdesk.core import display
from memdesk.core.agent import Agent
from memdesk.core.model import Status
from memdesk.core.store import audit, memory_rows
from tests.durability.simple_model import folded, is_shown, reaches
from tests.support import files_holding, password

SECRET = f"DB_PASSWORD={password()}"
SESSIONS = ("first", "second")
NO_PERSON = ("agent", "file", "nobody")


@dataclass(frozen=True)
class Snapshot:
    memories: dict
    earlier_texts: set
    events: list


@dataclass(frozen=True)
class Step:
    by: str
    before: Snapshot
    after: Snapshot

    @property
    def events(self):
        return self.after.events[len(self.before.events) :]

    @property
    def changes(self):
        pairs = ((self.before.memories.get(key), new) for key, new in self.after.memories.items())
        return [(old, new) for old, new in pairs if old != new]


def snapshot(person):
    with person.desk.database.read() as db:
        memories = {it.id: it for it in memory_rows.select(db, "1 ORDER BY m.row")}
        earlier = set(map(tuple, db.execute("SELECT memory, text FROM revisions")))
        rows = db.execute("SELECT * FROM events ORDER BY number")
        return Snapshot(memories, earlier, list(map(audit._from_row, rows)))


def texts(person):
    now = snapshot(person)
    return [it.text for it in now.memories.values()] + [text for _, text in now.earlier_texts]


def check_step(step):
    only_a_person_decides(step)
    a_no_is_remembered(step)
    a_write_survives(step)
    every_change_is_on_record(step)


def check_store(person, folder):
    assert files_holding(folder, password()) == [], "promise 2"
    readers_see_what_they_may(person)


def only_a_person_decides(step):
    for old, new in step.changes:
        is_kept = [
            it and it.status is Status.ACTIVE and not it.tier.is_scratch for it in (old, new)
        ]
        if step.by in NO_PERSON and any(is_kept):
            assert old and _uncited(old) == _uncited(new), "promise 1"
        if old and old.is_locked and step.by not in ("unlock", "undo", "merge"):
            assert new.is_locked and (old.text, old.context) == (new.text, new.context), "a lock"
        if is_kept[1]:
            assert new.is_vouched_for, "promise 1"


def a_no_is_remembered(step):
    rejected = [it for it in step.before.memories.values() if it.status is Status.REJECTED]
    for old, new in step.changes:
        is_queued = new.status is Status.PENDING and not (old and old.status is Status.PENDING)
        if is_queued and step.by in NO_PERSON:
            noes = [folded(it.text) for it in rejected if reaches(it, new.project)]
            assert folded(new.text) not in noes, "promise 5"
        if old and old.status is Status.PURGED:
            assert (new.status, new.text) == (Status.PURGED, ""), "promise 5"


def a_write_survives(step):
    after = step.after
    assert step.before.memories.keys() <= after.memories.keys(), "promise 6"
    assert step.by != "nobody" or not step.changes, "promise 6"
    for old, new in step.changes:
        if new.status is Status.PURGED:
            assert step.by in ("purge", "merge"), "promise 6"
        elif old and old.text != new.text:
            is_offered = step.by == "merge" and old.text in (
                m.text for m in after.memories.values()
            )
            assert is_offered or (old.id, old.text) in after.earlier_texts, "promise 6"


def every_change_is_on_record(step):
    assert step.after.events[: len(step.before.events)] == step.before.events, "promise 7"
    recorded = {event.memory for event in step.events}
    for old, new in step.changes:
        has_only_moved = old and replace(old, place=new.place) == new
        assert has_only_moved or new.id in recorded, "promise 7"


def readers_see_what_they_may(person):
    memories, now = snapshot(person).memories.values(), person.now()
    with person.desk.database.read() as db:
        project = person.desk.project(db)
    for session in (None, *SESSIONS):
        agent = Agent(person.desk, "codex", session)
        handle = session and agent.actor.session
        shown = {it.id: it.text for it in memories if is_shown(it, project, handle, now)}
        hits = (agent._reader if session else person).search("memo", 500).hits
        found = {hit.memory.id for hit in hits}
        assert {it for it in shown if "memo" in shown[it].lower()} <= found, "promise 3"
        assert found <= shown.keys(), "promise 3"
        assert session or {it.id for it in person.at_rows(person.browse())} == shown.keys()
        for hit in hits:
            points = [each.points for each in hit.reasons]
            assert points and hit.score == pytest.approx(sum(points)), "promise 4"


def text_stays_text(person, text, written):
    assert written or SECRET.lower() in folded(text), "promise 6"
    if SECRET.lower() not in folded(text):
        stored = person.own(written.memory)
        assert stored.text == text and "\x1b" not in display.visible(text), "promise 8"
        is_found = stored.id in (hit.memory.id for hit in person.search(text, 500).hits)
        assert is_found or stored.status is Status.PENDING or stored.is_private, "promise 8"


def stores_agree(one, other):
    """On all but where a memory stands in a file, which each machine reads from its own."""
    ours, theirs = (
        {
            key: replace(_uncited(it), context=it.context, project=None, source_hash=None)
            for key, it in snapshot(each).memories.items()
            if it.status is not Status.PURGED
        }
        for each in (one, other)
    )
    assert ours == theirs, "agreement"


def restored_but_for_purges(then, before, after):
    purged = {key for key, it in before.memories.items() if it.status is Status.PURGED}
    for key, memory in then.memories.items():
        restored = after.memories[key]
        if key in purged:
            assert restored.text == "", "promise 5"
        elif restored.status is not Status.PURGED or not (memory.is_folded or memory.source):
            assert restored.text == memory.text, "promise 6"


def _uncited(memory):
    return replace(memory, source=None, place=None, context=None)
